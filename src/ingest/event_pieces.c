/* The pieces of an event log: a table keeps its header, its decimal marks and its order of day and month. */
#include "ingest/pieces.h"

#include "read/events/csv.h"

enum {
    ROWS_TO_SEARCH = 64,
    DECOYS = 100,             /* as many lines as the reader looks at to tell JSON Lines */
    MAX_TIMED_RECORDS = 50000 /* each could start a profile, and a recording has only so many */
};

static bool find_columns(pdb_form *form, const pdb_csv *csv) {
    PDB_EACH (field, form->fields) {
        int best = 0;
        for (size_t at = 0; at < csv->filled; at++) {
            int fit = pdb_event_name_fit(csv->cells.items[at], field->name);
            if (fit > best)
                best = fit, field->column = at;
        }
        if (!best)
            return false;
    }
    return true;
}

static bool find_header(pdb_pool *pool, pdb_form *form, pdb_slice lines) {
    for (const char *delimiter = ",;\t|"; *delimiter; delimiter++) {
        pdb_csv csv = pdb_csv_new(pool, pdb_form_input(pool, form, lines), *delimiter);
        for (int row = 0; row < ROWS_TO_SEARCH && pdb_csv_next(&csv); row++)
            if (!csv.unclosed && find_columns(form, &csv)) {
                form->delimiter = *delimiter;
                form->heading_size = (size_t)pdb_input_offset(csv.input);
                pdb_put(&form->preamble, lines.data, form->heading_size);
                return true;
            }
    }
    return false;
}

static bool has_json_line(pdb_slice lines, char line_end) {
    for (pdb_slice line; pdb_slice_cut(&lines, line_end, &line);) {
        line = pdb_slice_trim(line);
        const char *brace = memchr(line.data, '{', line.size < 4 ? line.size : 4);
        if (brace && (pdb_slice_ends(line, "}") || pdb_slice_ends(line, "},")))
            return true;
    }
    return false;
}

/* Records that name every field but count for nothing keep the reader from doubting the syntax, or a rare field. */
static void add_decoys(pdb_form *form) {
    for (form->decoys = 0; form->decoys < DECOYS; form->decoys++) {
        pdb_putc(&form->preamble, '{');
        for (size_t at = 0; !form->decoys && at < form->fields.count; at++) {
            pdb_puts(&form->preamble, at ? "," : "");
            pdb_put_json(&form->preamble, form->fields.items[at].name);
            pdb_puts(&form->preamble, ":{}");
        }
        pdb_putf(&form->preamble, "}%c", form->line_end);
    }
}

bool pdb_learn_events(pdb_form *form, pdb_slice lines) {
    pdb_pool *scratch = pdb_scratch();
    form->fields = pdb_event_fields_from(form->pool, &form->options);
    bool table = find_header(scratch, form, lines);
    pdb_pool_free(scratch);
    if (table || !has_json_line(lines, form->line_end))
        return table;
    form->syntax = PDB_JSON_LINES;
    add_decoys(form);
    return true;
}

/* Returns whether the row showed something new. */
static bool learn_from_row(pdb_form *form, const pdb_csv *csv) {
    bool learnt = false;
    PDB_EACH (field, form->fields) {
        pdb_slice cell = pdb_csv_cell(csv, field->column);
        pdb_written_number number;
        int64_t time_ns;
        if (field->role == PDB_AS_TIME && !field->day_order) {
            pdb_cell_time(cell, &field->day_order, &time_ns);
            learnt |= field->day_order != 0;
        }
        if ((field->role == PDB_AS_VALUE || field->role == PDB_AS_TIME) && pdb_cell_number(cell, &number) &&
            number.decimal_mark) {
            bool *seen = number.decimal_mark == ',' ? &field->seen_commas : &field->seen_points;
            learnt |= !*seen;
            *seen = true;
        }
    }
    return learnt;
}

static const char *hint_for(const pdb_form *form, const pdb_event_field *field) {
    if (field->day_order)
        return field->day_order == PDB_DAY_FIRST ? ":dmy" : ":mdy";
    bool points = field->decimal_mark ? field->decimal_mark == '.' : field->seen_points;
    bool commas = field->decimal_mark ? field->decimal_mark == ',' : field->seen_commas;
    for (size_t at = 0, own = points || commas; !own && at < form->fields.count; at++) {
        points |= form->fields.items[at].seen_points;
        commas |= form->fields.items[at].seen_commas;
    }
    return points == commas ? "" : points ? ":decimal-point" : ":decimal-comma";
}

/* The option that names the fields of that role, with what has been learnt about them. */
static const char *restated(const pdb_form *form, pdb_event_role role) {
    pdb_buffer option = pdb_buffer_new(form->pool);
    PDB_EACH (field, form->fields)
        if (field->role == role)
            pdb_putf(&option, "%s%s:%s%s", option.size ? "," : "", field->name, field->unit ? field->unit : "",
                     hint_for(form, field));
    return option.size ? option.data : NULL;
}

size_t pdb_cut_events(pdb_form *form, pdb_slice lines, bool closed) {
    pdb_pool *pool = pdb_scratch();
    pdb_csv csv = pdb_csv_new(pool, pdb_form_input(pool, form, lines), form->delimiter);
    bool table = form->syntax == PDB_TABLE, learnt = false;
    size_t size = 0, left = form->options.time_field ? MAX_TIMED_RECORDS : SIZE_MAX;
    while (left-- && (table ? pdb_csv_next(&csv) : pdb_input_line(csv.input, &csv.line)) && (closed || !csv.unclosed)) {
        size = (size_t)pdb_input_offset(csv.input);
        learnt |= table && learn_from_row(form, &csv);
    }
    pdb_pool_free(pool);
    if (learnt) {
        form->options.values = restated(form, PDB_AS_VALUE);
        form->options.time_field = restated(form, PDB_AS_TIME);
    }
    return size;
}
