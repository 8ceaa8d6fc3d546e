/* Event logs with one record an event: a table with a header (CSV, TSV), or JSON objects (one a line, or an array). */
#include "base/units.h"
#include "read/events/csv.h"
#include "read/events/log.h"
#include "read/json/cursor.h"

#include <strings.h>

enum { ROWS_TO_SEARCH = 64, NAMES_SHOWN = 40, RECORDS_TO_LIST = 100 };

/* Each record with a time could start a profile, and a batch's recording holds only so many. */
enum { MAX_TIMED_RECORDS = PDB_MAX_PROFILES / 4 };

static const char delimiters[] = ",;\t|";

/* What the start of a file shows. */
typedef struct dialect {
    bool json, json_lines;
    bool array;     /* the JSON records are in an array */
    bool commented; /* comments come before JSON that is not one record a line */
    char delimiter;
    size_t header_row;
    size_t found;   /* how many of the wanted fields the header names */
    size_t support; /* the cells in the rows that are as wide as the header */
    bool regular;   /* most rows are that wide, or there are several JSON records */
    pdb_strings names, examples;
} dialect;

typedef struct events_reader {
    pdb_event_log log;
    dialect file;
    size_t width;     /* of a table's header */
    bool past_header; /* some other row has come since the latest header */
    pdb_buffer step;  /* room for a part of a JSON member's path */
} events_reader;

static bool is_number(const char *text) {
    pdb_written_number number;
    return pdb_cell_number(pdb_slice_of(text), &number) && !number.unit.size;
}

static size_t count_found(const pdb_strings *names, const pdb_event_fields *fields) {
    size_t found = 0;
    PDB_EACH (field, *fields) {
        bool any = false;
        PDB_EACH (name, *names)
            any |= pdb_event_name_score(pdb_slice_of(*name), field->name) > 0;
        found += any;
    }
    return found;
}

static bool could_be_header(const pdb_strings *row) {
    size_t named = 0;
    PDB_EACH (cell, *row) {
        if (is_number(*cell) || strlen(*cell) > 64)
            return false;
        named += **cell != '\0';
    }
    return named >= 2 && named * 2 > row->count;
}

/* The header is the first row that names the most wanted fields; failing that, the one that most rows fit. */
static void find_header(pdb_pool *pool, pdb_slice text, char delimiter, const pdb_event_fields *fields, dialect *best) {
    pdb_csv csv = pdb_csv_new(pool, pdb_input_from_memory(pool, text, INT64_MAX), delimiter);
    pdb_strings rows[ROWS_TO_SEARCH + 1] = {{0}};
    size_t widths[ROWS_TO_SEARCH], count = 0;
    for (; count < ROWS_TO_SEARCH && pdb_csv_next(&csv); count++) {
        widths[count] = csv.filled ? csv.cells.count : 0;
        for (size_t at = 0; at < csv.filled; at++)
            PDB_PUSH(pool, rows[count], pdb_valid_copy(pool, csv.cells.items[at]));
    }
    for (size_t row = 0; row < count; row++) {
        size_t found = count_found(&rows[row], fields), alike = 0, filled = 0, first = ROWS_TO_SEARCH;
        for (size_t later = count; later-- > row + 1; filled += widths[later] > 0)
            if (widths[later] && widths[later] == widths[row])
                alike++, first = later;
        size_t support = found || could_be_header(&rows[row]) ? (alike + 1) * rows[row].count : 0;
        if (found > best->found ||
            (found == best->found && support > best->support && !(found && best->delimiter == delimiter)))
            *best = (dialect){.delimiter = delimiter,
                              .header_row = row,
                              .found = found,
                              .support = support,
                              .regular = alike && alike * 5 >= filled * 4,
                              .names = rows[row],
                              .examples = rows[first]};
    }
}

static void list_members(pdb_pool *pool, const pdb_json_value *record, pdb_interner *known, dialect *found) {
    for (size_t at = 0; at < pdb_json_count(record); at++) {
        const pdb_json_value *outer = pdb_json_at(record, at);
        bool nested = outer->kind == PDB_JSON_OBJECT;
        for (size_t inner = 0; inner < (nested ? pdb_json_count(outer) : 1); inner++) {
            const char *name = pdb_format(pool, "%.*s%s%.*s", PDB_SHOW(pdb_json_key(record, at)), nested ? "." : "",
                                          PDB_SHOW(pdb_json_key(outer, inner)));
            if (pdb_intern_text(known, name) < found->names.count)
                continue;
            PDB_PUSH(pool, found->names, name);
            PDB_PUSH(pool, found->examples,
                     pdb_valid_copy(pool, pdb_json_text(nested ? pdb_json_at(outer, inner) : outer)));
        }
    }
}

static bool is_comment(pdb_slice line) {
    return pdb_slice_starts(line, "#") || pdb_slice_starts(line, "//") || pdb_slice_starts(line, "```");
}

/* A line of JSON without what may surround a record; empty if it holds none. */
static pdb_slice record_in(pdb_slice line, bool in_array) {
    line = pdb_without_bom(line);
    pdb_slice_take(&line, "\x1E");
    line = pdb_slice_trim(line);
    if (in_array) {
        (void)(pdb_slice_take(&line, "[") || pdb_slice_take(&line, ","));
        line.size -= pdb_slice_ends(line, "]");
        line = pdb_slice_trim(line);
    }
    line.size = is_comment(line) ? 0 : line.size - pdb_slice_ends(line, "},");
    return line;
}

static dialect detect_json_lines(pdb_pool *pool, pdb_slice text, bool array) {
    pdb_input *input = pdb_input_from_memory(pool, text, INT64_MAX);
    pdb_json *json = pdb_json_over(pool, pdb_slice_of(""));
    pdb_interner known = {.pool = pool};
    dialect found = {.array = array};
    size_t records = 0, others = 0;
    const char *cause;
    for (pdb_slice line; records + others < RECORDS_TO_LIST && pdb_input_line(input, &line);) {
        line = record_in(line, array);
        const pdb_json_value *record = pdb_json_parse(json, line, &cause);
        if (record && record->kind == PDB_JSON_OBJECT) {
            list_members(pool, record, &known, &found);
            records++;
        } else {
            others += line.size > 0;
        }
    }
    found.json = found.json_lines = records && records >= others;
    found.regular = records >= 2;
    return found;
}

static dialect detect_dialect(pdb_pool *pool, pdb_slice text, const pdb_event_fields *fields) {
    text.size = text.size < PDB_HEAD_SIZE ? text.size : PDB_HEAD_SIZE;
    pdb_slice start = pdb_slice_trim(text), line;
    size_t comments = 0;
    for (; is_comment(start) && pdb_slice_cut(&start, '\n', &line); comments++)
        start = pdb_slice_trim(start);
    bool array = pdb_slice_starts(start, "[") && pdb_slice_starts(pdb_slice_trim(pdb_slice_after(start, 1)), "{");
    dialect found = array ? (dialect){0} : detect_json_lines(pool, text, false);
    if (found.json)
        return found;
    if (array || pdb_slice_starts(start, "{"))
        return (dialect){.json = true, .array = array, .commented = comments > 0};
    found = (dialect){0};
    for (const char *delimiter = delimiters; *delimiter; delimiter++)
        find_header(pool, text, *delimiter, fields, &found);
    return found;
}

static const char *listed(pdb_pool *pool, pdb_strings names) {
    pdb_buffer text = pdb_buffer_new(pool);
    pdb_put_choices(&text, pdb_strings_list(pool, &names), NAMES_SHOWN);
    return text.data;
}

static void append_name(pdb_buffer *list, const char *name, const char *unit) {
    pdb_puts(list, list->size ? "," : "");
    for (; *name; name++)
        pdb_putc(list, *name == ' ' ? '_' : *name);
    pdb_putf(list, "%s%s", unit ? ":" : "", unit ? unit : "");
}

static const char *flag(pdb_pool *pool, const char *name, const pdb_buffer *list) {
    const char *quote = strpbrk(list->data, "()[]$&;|<>*?#") ? "'" : "";
    return list->size ? pdb_format(pool, " %s %s%s%s", name, quote, list->data, quote) : "";
}

/* Suggests text fields for the stack, and as values the numbers whose names show a unit. */
_Noreturn static void fail_without_frames(pdb_pool *pool, const dialect *file) {
    if (!file->names.count)
        pdb_fail(PROFDB_BAD_INPUT, "an event log needs --frames FIELD,... to name the fields that make its stacks");
    pdb_buffer frames = pdb_buffer_new(pool), values = pdb_buffer_new(pool);
    for (size_t at = 0, chosen = 0; at < file->names.count && at < NAMES_SHOWN; at++) {
        const char *name = file->names.items[at], *example = at < file->examples.count ? file->examples.items[at] : "";
        const char *unit = pdb_event_unit_in(pool, pdb_slice_of(name));
        if (is_number(example) && unit && !strcasestr(name, "time") && strncasecmp(name, "ts", 2) != 0)
            append_name(&values, name, unit);
        else if (*name && *example && !pdb_is_digit(*example) && !is_number(example) && chosen++ < 2)
            append_name(&frames, name, NULL);
    }
    if (!frames.size)
        pdb_puts(&frames, "FIELD");
    pdb_fail(PROFDB_BAD_INPUT,
             "it looks like an event log; name the fields that make its stacks with --frames, as in `profdb ingest%s%s "
             "FILE` (see also --label-fields and --time-field). Its fields are %s",
             flag(pool, "--frames", &frames), flag(pool, "--values", &values), listed(pool, file->names));
}

_Noreturn static void fail_no_field(pdb_reading *reading, const char *name, pdb_strings names) {
    reading->input->line = 0;
    if (!names.count)
        pdb_fail(PROFDB_BAD_INPUT,
                 "no header or record in it has the field '%s'; a table needs a header, and commas, semicolons, tabs "
                 "or bars between its cells",
                 name);
    pdb_fail_unknown(reading->scratch, PROFDB_BAD_INPUT, "field", name, pdb_strings_list(reading->scratch, &names));
}

static void find_column(pdb_event_log *log, pdb_event_field *field, pdb_strings names) {
    int best = 0;
    size_t equals = 0;
    for (size_t at = 0; at < names.count; at++) {
        int fit = pdb_event_name_score(pdb_slice_of(names.items[at]), field->name);
        if (fit > best)
            best = fit, field->column = at, equals = 0;
        equals += fit == best;
    }
    if (!best)
        fail_no_field(log->reading, field->name, names);
    if (equals > 1)
        pdb_fail(PROFDB_BAD_INPUT, "%zu columns are named '%s'; rename all but one", equals, field->name);
    const char *shown = pdb_event_unit_in(log->reading->scratch, pdb_slice_of(names.items[field->column]));
    pdb_unit own = pdb_unit_from(shown), given = pdb_unit_from(field->unit);
    if (shown && field->unit && pdb_same(own.name, given.name) && own.factor != given.factor)
        pdb_recording_warn(log->reading->recording, "unit_overridden",
                           "the column '%s' is read in %s, as the option says", names.items[field->column],
                           field->unit);
    field->unit = field->unit ? field->unit : shown;
}

static bool repeats_header(const pdb_csv *csv, const pdb_strings *names) {
    for (size_t at = 0; at < names->count; at++)
        if (*names->items[at] && !pdb_event_name_score(pdb_csv_cell(csv, at), names->items[at]))
            return false;
    return true;
}

/* `Total`, or a subtotal's `nginx Total`. */
static bool says_total(pdb_slice cell) {
    static const char *const words[] = {"total", "totals", "total:", "grand total", "subtotal", "sum"};
    for (size_t index = 0; index < PDB_COUNT(words); index++)
        if (pdb_event_name_score(cell, words[index]) >= 2)
            return true;
    return pdb_slice_ends(cell, " Total");
}

/* A spreadsheet's row of sums would count everything twice. It has numbers, and perhaps a caption. Since an event may
 * look the same, a caption needs an empty cell or the right sum beside it, and bare numbers need both. */
static bool is_total(const pdb_event_log *log, const pdb_csv *csv) {
    const pdb_slice *cells = csv->cells.items;
    size_t first = 0, empty = 0;
    while (!cells[first].size)
        first++;
    for (size_t at = 0; at < csv->cells.count; at++)
        empty += !cells[at].size;
    bool named = says_total(cells[first]);
    if (!named && !empty)
        return false;
    pdb_written_number number;
    for (size_t at = first + 1; at < csv->filled; at++)
        if (cells[at].size && !pdb_cell_number(cells[at], &number))
            return false;
    if (named)
        return empty || pdb_event_log_is_summed(log);
    return first && pdb_cell_number(cells[first], &number) && pdb_event_log_is_summed(log);
}

/* `ms`, `[KB]`, `%` or `req/s`. */
static bool is_unit(pdb_pool *pool, pdb_slice cell) {
    if ((pdb_slice_ends(cell, ")") && pdb_slice_take(&cell, "(")) ||
        (pdb_slice_ends(cell, "]") && pdb_slice_take(&cell, "[")))
        cell.size--;
    const char *word = pdb_base_name(pdb_strndup(pool, cell.data, cell.size));
    return pdb_same(word, "%") || pdb_unit_from(word).name != word;
}

/* Such a row has only units and placeholders, and only placeholders where an event has its stack. */
static bool is_row_of_units(const pdb_event_log *log, const pdb_csv *csv) {
    PDB_EACH (field, log->fields)
        if (field->role == PDB_AS_FRAME && !pdb_cell_is_missing(field->cell))
            return false;
    PDB_EACH (cell, csv->cells)
        if (!pdb_cell_is_missing(*cell) && !is_unit(log->reading->scratch, *cell))
            return false;
    return true;
}

/* Why the row is no event, or NULL. */
static const char *why_no_event(const pdb_event_log *log, const pdb_csv *csv, size_t named, size_t width) {
    if (csv->filled > width)
        return "it has more cells than the header";
    if (csv->cells.count < named)
        return "it has fewer cells than the header";
    if (is_total(log, csv))
        return "it is a row of totals";
    return csv->filled == 1 && named > 2 ? "only its first cell is filled, like a note's" : NULL;
}

static void read_header(events_reader *self) {
    const dialect *file = &self->file;
    pdb_csv csv = pdb_csv_new(self->log.reading->scratch, self->log.reading->input, file->delimiter);
    for (size_t row = 0; row <= file->header_row && file->names.count; row++)
        pdb_csv_next(&csv);
    self->width = csv.cells.count;
    PDB_EACH (field, self->log.fields)
        find_column(&self->log, field, file->names);
    self->log.semicolons = file->delimiter == ';';
    if (csv.unclosed)
        pdb_fail(PROFDB_BAD_INPUT, "a quote in the header does not close");
}

static void read_rows(events_reader *self) {
    pdb_event_log *log = &self->log;
    const dialect *file = &self->file;
    pdb_reading *reading = log->reading;
    pdb_csv csv = pdb_csv_new(reading->scratch, reading->input, file->delimiter);
    while (pdb_csv_next(&csv)) {
        if (csv.unclosed || csv.stray) {
            reading->input->line = csv.stray ? csv.stray : csv.unclosed;
            pdb_fail(PROFDB_BAD_INPUT, "a quote opens here and does not close at the end of a cell; if it is part of "
                                       "the text, put the cell in quotes and double it");
        }
        if (!csv.filled)
            continue;
        bool under_header = !self->past_header;
        if (!(self->past_header = !repeats_header(&csv, &file->names)))
            continue;
        PDB_EACH (field, log->fields)
            field->cell = pdb_csv_cell(&csv, field->column);
        const char *fault = under_header && is_row_of_units(log, &csv)
                                ? "it is a row of units"
                                : why_no_event(log, &csv, file->names.count, self->width);
        if (fault && !(is_comment(csv.line) && csv.cells.count < self->width))
            pdb_reading_bad_line(reading, csv.line, fault);
        if (!fault)
            pdb_event_log_add(log, csv.line);
    }
}

static const pdb_json_value *best_member(const pdb_json_value *object, const char *name) {
    const pdb_json_value *best = pdb_json_get(object, name);
    for (size_t at = 0; best->kind == PDB_JSON_NONE && at < pdb_json_count(object); at++)
        if (pdb_event_name_score(pdb_json_key(object, at), name) >= 2)
            best = pdb_json_at(object, at);
    return best;
}

/* `args.path` is the member of that name, or else `path` within `args`. */
static const pdb_json_value *member_at(const pdb_json_value *object, const char *path, pdb_buffer *step) {
    for (;;) {
        const pdb_json_value *whole = best_member(object, path);
        const char *dot = strchr(path, '.');
        if (whole->kind != PDB_JSON_NONE || !dot)
            return whole;
        pdb_buffer_set_size(step, 0);
        pdb_put(step, path, (size_t)(dot - path));
        object = best_member(object, step->data);
        path = dot + 1;
    }
}

/* An API's answer holds its records in a list under some key. */
static void refuse_if_wrapped(events_reader *self, const pdb_json_value *record) {
    for (size_t at = 0; record->kind == PDB_JSON_OBJECT && at < pdb_json_count(record); at++) {
        const pdb_json_value *list = pdb_json_at(record, at);
        if (list->kind == PDB_JSON_ARRAY &&
            member_at(pdb_json_at(list, 0), self->log.fields.items[0].name, &self->step)->kind != PDB_JSON_NONE)
            pdb_fail(PROFDB_BAD_INPUT, "its records are in the list '%.*s'; take them out with `jq -c '.%.*s[]' FILE`",
                     PDB_SHOW(pdb_json_key(record, at)), PDB_SHOW(pdb_json_key(record, at)));
    }
}

static void add_object(events_reader *self, const pdb_json_value *record, pdb_slice line) {
    pdb_event_log *log = &self->log;
    const char *fault = record->kind == PDB_JSON_OBJECT ? "it has none of the fields" : "it is not an object";
    bool compound = false;
    PDB_EACH (field, log->fields) {
        const pdb_json_value *value = member_at(record, field->name, &self->step);
        field->cell = pdb_slice_trim(pdb_json_text(value));
        field->is_json_number = value->kind == PDB_JSON_NUMBER;
        field->parts.count = 0;
        compound |= value->kind == PDB_JSON_OBJECT || (value->kind == PDB_JSON_ARRAY && field->role != PDB_AS_FRAME);
        PDB_JSON_EACH (item, value) {
            compound |= item->kind >= PDB_JSON_ARRAY;
            PDB_PUSH(log->reading->scratch, field->parts, pdb_json_text(item));
        }
        field->ever_given |= value->kind != PDB_JSON_NONE;
        fault = value->kind != PDB_JSON_NONE ? NULL : fault;
    }
    if (fault && !log->records)
        refuse_if_wrapped(self, record);
    if (fault || compound)
        pdb_reading_bad_line(log->reading, line, fault ? fault : "a field holds an object or a list, not one value");
    else
        pdb_event_log_add(log, line);
}

static void read_json_lines(events_reader *self) {
    pdb_reading *reading = self->log.reading;
    pdb_json *json = pdb_json_over(reading->scratch, pdb_slice_of(""));
    const char *cause;
    for (pdb_slice line; pdb_input_line(reading->input, &line);) {
        line = record_in(line, self->file.array);
        if (!line.size)
            continue;
        const pdb_json_value *record = pdb_json_parse(json, line, &cause);
        if (record)
            add_object(self, record, line);
        else
            pdb_reading_bad_line(reading, line, cause);
    }
}

/* An array of records, or records spread over several lines each. */
static void read_json_documents(events_reader *self) {
    pdb_reading *reading = self->log.reading;
    pdb_json *json = pdb_json_new(reading->scratch, reading->input);
    for (bool in_array = false; pdb_json_next_document(json, &in_array);) {
        const pdb_json_value *record = pdb_json_read(json);
        if (!self->file.names.count && record->kind == PDB_JSON_OBJECT)
            list_members(reading->scratch, record, &(pdb_interner){.pool = reading->scratch}, &self->file);
        if (!reading->options->frames)
            return;
        add_object(self, record, pdb_slice_of("{...}"));
    }
}

static void open_events(pdb_reading *reading) {
    pdb_pool *pool = reading->scratch;
    events_reader *self = reading->state = PDB_NEW(pool, events_reader, 1);
    pdb_event_log *log = &self->log;
    dialect *file = &self->file;
    *log = (pdb_event_log){.reading = reading, .fields = pdb_event_fields_from(pool, reading->options)};
    *file = detect_dialect(pool, pdb_input_peek(reading->input, PDB_HEAD_SIZE), &log->fields);
    self->step = pdb_buffer_new(pool);
    if (file->commented)
        pdb_fail(PROFDB_BAD_INPUT, "it does not start with JSON; remove the text around the JSON");
    /* A stream is cut between lines, so its array is read as lines too. */
    if (reading->followed && file->array)
        *file = detect_json_lines(pool, pdb_input_peek(reading->input, PDB_HEAD_SIZE), true);
    if (reading->followed && (file->json || file->array) && !file->json_lines)
        pdb_fail(PROFDB_BAD_INPUT, "only JSON with one record a line can be followed");
    if (!reading->options->frames && file->json && !file->json_lines)
        read_json_documents(self);
    if (!log->fields.count || log->fields.items[0].role != PDB_AS_FRAME) {
        reading->input->line = 0;
        reading->guessed = false;
        fail_without_frames(pool, file);
    }
    if (!file->json)
        read_header(self);
    PDB_EACH (field, log->fields)
        field->unit = field->unit ? field->unit : pdb_event_unit_in(pool, pdb_slice_of(field->name));
}

static void feed_events(pdb_reading *reading) {
    events_reader *self = reading->state;
    pdb_event_log_begin_batch(&self->log);
    if (self->file.json_lines)
        read_json_lines(self);
    else if (self->file.json)
        read_json_documents(self);
    else
        read_rows(self);
    pdb_event_log_end_batch(&self->log);
    /* A stream may never end, and the field may only be rare. */
    PDB_EACH (field, self->log.fields)
        if (reading->followed && self->file.json && !field->ever_given)
            pdb_recording_warn(reading->recording, "field_not_seen", "no record so far has the field '%s'",
                               field->name);
}

static void finish_events(pdb_reading *reading) {
    const events_reader *self = reading->state;
    PDB_EACH (field, self->log.fields)
        if (self->file.json && !field->ever_given)
            fail_no_field(reading, field->name, self->file.names);
    reading->input->line = 0;
    if (reading->bad_lines > self->log.records)
        pdb_fail(PROFDB_BAD_INPUT, "%lld of its %lld records cannot be read; the first is %s",
                 (long long)reading->bad_lines, (long long)reading->bad_lines + self->log.records,
                 reading->first_bad_line);
    if (!self->log.records)
        pdb_recording_warn(reading->recording, "no_samples", "it holds no events");
}

static size_t whole_records(pdb_reading *reading, bool closed) {
    const dialect *file = &((events_reader *)reading->state)->file;
    pdb_csv csv = pdb_csv_new(reading->scratch, reading->input, file->delimiter);
    pdb_slice line;
    size_t size = 0, left = reading->options->time_field ? MAX_TIMED_RECORDS : SIZE_MAX;
    while (left-- && (file->json ? pdb_input_line(reading->input, &line) : pdb_csv_next(&csv)) &&
           (closed || !csv.unclosed))
        size = (size_t)pdb_input_offset(csv.input);
    return size;
}

static pdb_certainty detect_events(const pdb_head *head) {
    if (head->options->frames)
        return PDB_CERTAIN;
    dialect file = detect_dialect(head->scratch, head->text, &(pdb_event_fields){0});
    if (file.commented)
        return PDB_NO;
    if (file.json)
        return file.regular || pdb_slice_starts(pdb_slice_trim(head->text), "[") ? PDB_MAYBE : PDB_NO;
    /* Collapsed stacks have semicolons and commas too, but there the first line ends in a number as well. */
    const char *last = file.names.count ? file.names.items[file.names.count - 1] : "", *space = strrchr(last, ' ');
    if (!file.regular || (space && is_number(space + 1)))
        return PDB_NO;
    bool numbers = false, stacks = file.examples.count == 2 && strchr(file.examples.items[0], ';');
    PDB_EACH (example, file.examples)
        numbers |= is_number(*example);
    return numbers && !stacks ? PDB_LIKELY : PDB_MAYBE;
}

const pdb_reader pdb_reader_events = {
    .name = "events",
    .summary = "event logs in CSV, TSV or JSON Lines, with --frames",
    .text = true,
    .streams = true,
    .detect = detect_events,
    .open = open_events,
    .feed = feed_events,
    .finish = finish_events,
    .whole_records = whole_records,
};
