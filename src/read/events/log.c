#include "read/events/log.h"

#include "base/clock.h"
#include "base/units.h"
#include <math.h>

/* A value such as `1,234` waits until other values of its field have shown what the mark is. */
typedef struct pdb_pending_value {
    pdb_written_number number;
    int64_t factor;
    pdb_profile *profile;
    pdb_stack_index stack;
    pdb_labels_index labels;
    pdb_event_field *field;
    int64_t line;
} pending_value;

enum { MAX_PENDING = 1 << 17, MAX_UNIT = 16 };

static const char *const id_names[] = {"pid", "tid", "ppid", "tgid", "uid", "gid", "fd", "cpu", "port", "inode"};

void pdb_event_log_begin_batch(pdb_event_log *log) {
    pdb_recording *recording = log->reading->recording;
    recording->clock_is_epoch = log->clock_is_epoch;
    memset(&log->labels, 0, sizeof log->labels);
    memset(&log->pending, 0, sizeof log->pending);
    const char *count = "count";
    PDB_EACH (field, log->fields)
        if (field->role == PDB_AS_VALUE && pdb_event_name_score(pdb_slice_of("count"), field->name))
            count = "records";
    log->count_metric = recording->default_metric = pdb_recording_metric(recording, "event", count, "count");
    PDB_EACH (field, log->fields) {
        memset(&field->parts, 0, sizeof field->parts);
        field->negatives = field->absent_name = 0;
        field->unit_factor = pdb_unit_from(field->unit).factor;
        if (field->role == PDB_AS_VALUE) {
            field->metric = pdb_recording_metric(recording, "event", field->name, pdb_unit_from(field->unit).name);
            if (field->metric == log->count_metric)
                pdb_fail(PROFDB_USAGE, "--values cannot name both 'count' and 'records'");
            if (pdb_event_name_score(pdb_slice_of("count"), field->name))
                recording->default_metric = field->metric;
        }
        /* The stack's fields are labels too, so that --by can put them in another order. */
        bool labelled = field->role == PDB_AS_FRAME || field->role == PDB_AS_LABEL;
        for (const pdb_event_field *other = log->fields.items; other < field; other++)
            labelled &= !(other->key && pdb_same(other->name, field->name));
        for (size_t index = 0; index < PDB_COUNT(id_names); index++)
            field->is_id |= pdb_event_name_score(pdb_slice_of(field->name), id_names[index]) > 0;
        field->key = labelled ? pdb_recording_text(recording, field->name) : 0;
    }
}

/* The decimal mark of the field's numbers, as far as is known, given one that holds `ambiguous`; else 0. */
static char decimal_mark(const pdb_event_log *log, const pdb_event_field *field, char ambiguous) {
    if (field->decimal_mark)
        return field->decimal_mark;
    bool points = field->seen_points, commas = field->seen_commas;
    if (!points && !commas)
        PDB_EACH (other, log->fields)
            points |= other->seen_points, commas |= other->seen_commas;
    if (points || commas)
        return points == commas ? 0 : points ? '.' : ',';
    return ambiguous == '.' && !log->semicolons ? '.' : 0;
}

/* An ambiguous number, with its mark taken as grouping digits. */
static pdb_int128 as_grouped(pdb_written_number number) {
    return number.value.units * pdb_power_of_ten(3 - number.value.decimals);
}

static const char *how_to_state_mark(const pdb_event_log *log, const pdb_event_field *field) {
    const char *unit = field->unit ? field->unit : "";
    return pdb_format(log->reading->scratch, "say which with %s %s:%s:decimal-comma or %s:%s:decimal-point",
                      PDB_REWORD(field->role == PDB_AS_TIME ? "--time-field" : "--values"), field->name, unit,
                      field->name, unit);
}

/* Numbers that have been added cannot be read again, and the other mark would make them 1000 times off. */
static void refuse_changed_mark(const pdb_event_log *log, const pdb_event_field *field) {
    char mark = field->assumed_mark ? decimal_mark(log, field, field->assumed_mark) : 0;
    if (mark && mark != field->assumed_mark)
        pdb_fail(PROFDB_BAD_INPUT,
                 "earlier numbers in '%s' were read with '%c' as their decimal mark, but later ones show '%c'; %s",
                 field->name, field->assumed_mark, mark, how_to_state_mark(log, field));
}

static pdb_decimal resolve(const pdb_event_log *log, pdb_event_field *field, pdb_written_number number) {
    if (!number.ambiguous)
        return number.value;
    refuse_changed_mark(log, field);
    char mark = field->assumed_mark = decimal_mark(log, field, number.ambiguous);
    if (mark == number.ambiguous)
        return number.value;
    pdb_int128 digits = as_grouped(number);
    if (mark)
        return (pdb_decimal){.units = digits};
    char small[PDB_NUMBER_SIZE], large[PDB_NUMBER_SIZE];
    pdb_fail(PROFDB_BAD_INPUT, "'%s%d%c%03d' in '%s' could be %s or %s, and its other values do not tell; %s",
             digits < 0 ? "-" : "", (int)(pdb_abs(digits) / 1000), number.ambiguous, (int)(pdb_abs(digits) % 1000),
             field->name, pdb_format_decimal(number.value.units, number.value.decimals, small),
             pdb_format_decimal(digits, 0, large), how_to_state_mark(log, field));
}

/* The unit after a number, else its field's. */
static pdb_unit unit_of(const pdb_event_field *field, pdb_slice written) {
    char text[MAX_UNIT + 1] = {0};
    if (!written.size)
        return (pdb_unit){"", field->unit_factor};
    memcpy(text, written.data, written.size < MAX_UNIT ? written.size : MAX_UNIT);
    pdb_unit unit = pdb_unit_from(text);
    return unit.name == text ? (pdb_unit){pdb_slice_is(written, field->unit ? field->unit : "") ? field->unit : "", 1}
                             : unit;
}

/* The cell's number, with `factor` converting it to the stored unit; false if it is none of that kind. */
static bool read_number(pdb_event_field *field, const char *measure, int64_t *factor) {
    pdb_written_number *number = &field->number;
    if (field->is_json_number) {
        *number = (pdb_written_number){0};
        if (!pdb_parse_decimal(field->cell, 0, &number->value))
            return false;
    } else if (!pdb_cell_number(field->cell, number)) {
        return false;
    }
    pdb_unit unit = unit_of(field, number->unit);
    *factor = unit.factor;
    if (number->unit.size && !pdb_same(unit.name, measure))
        return false;
    field->seen_points |= number->decimal_mark == '.';
    field->seen_commas |= number->decimal_mark == ',';
    return true;
}

/* A number with no unit must be a time since 1970; the ranges of the units do not overlap. */
static const char *infer_time_unit(pdb_event_log *log, const pdb_event_field *field, pdb_decimal number) {
    static const char *const units[] = {"s", "ms", "us", "ns"};
    for (size_t index = 0; index < PDB_COUNT(units); index++) {
        pdb_int128 whole = number.units / pdb_power_of_ten(number.decimals),
                   factor = pdb_unit_from(units[index]).factor;
        if (!pdb_fits_int64(whole) || !pdb_fits_int64(whole * factor) ||
            !pdb_time_is_plausible((int64_t)(whole * factor)))
            continue;
        /* Nanoseconds since boot reach these two ranges. */
        if (index == 1 || index == 2)
            pdb_recording_warn(log->reading->recording, "time_unit_guessed",
                               "'%s' was taken for %s since 1970; --time-field %s:UNIT gives its unit", field->name,
                               units[index], field->name);
        return units[index];
    }
    pdb_fail(PROFDB_BAD_INPUT, "the time '%.*s' has no unit; give it as in --time-field %s:ns (or us, ms, s)",
             PDB_SHOW(field->cell), field->name);
}

static bool read_numeric_time(pdb_event_log *log, pdb_event_field *field, int64_t *time_ns) {
    int64_t factor;
    if (!read_number(field, "nanoseconds", &factor))
        return false;
    pdb_decimal number = resolve(log, field, field->number);
    if (!field->unit && !field->number.unit.size) {
        field->unit = infer_time_unit(log, field, number);
        factor = field->unit_factor = pdb_unit_from(field->unit).factor;
    }
    pdb_int128 time = pdb_divide_rounded(pdb_multiply(number.units, factor), pdb_power_of_ten(number.decimals));
    *time_ns = (int64_t)time;
    return pdb_abs(time) < INT64_MAX / 2;
}

static bool read_time(pdb_event_log *log, pdb_event_field *field, int64_t *time_ns) {
    pdb_recording *recording = log->reading->recording;
    pdb_written_time kind =
        field->is_json_number ? PDB_NO_TIME : pdb_cell_time(field->cell, &field->day_order, time_ns);
    if (kind == PDB_AMBIGUOUS_DATE)
        pdb_fail(PROFDB_BAD_INPUT,
                 "the date '%.*s' could have its day or its month first; say which with --time-field %s:dmy or %s:mdy",
                 PDB_SHOW(field->cell), field->name, field->name);
    if (kind == PDB_NO_TIME && !read_numeric_time(log, field, time_ns))
        return false;
    if (kind == PDB_TIME_OF_DAY) {
        /* Of the days that it could be on, take the one nearest to the record before. */
        if (log->records)
            *time_ns += PDB_DAY * pdb_floor_divide(log->last_time_of_day - *time_ns + PDB_DAY / 2, PDB_DAY);
        if (*time_ns >= INT64_MAX / 2 || *time_ns <= INT64_MIN / 2)
            return false;
        log->last_time_of_day = *time_ns;
    }
    bool from_1970 = kind == PDB_DATE || (kind == PDB_NO_TIME && pdb_time_is_plausible(*time_ns));
    if (!log->records)
        recording->clock_is_epoch = log->clock_is_epoch = from_1970;
    return from_1970 == recording->clock_is_epoch;
}

static void add_value(pdb_event_log *log, const pending_value *value) {
    pdb_decimal number = resolve(log, value->field, value->number);
    number.units = pdb_multiply(number.units, value->factor);
    while (number.decimals && number.units % 10 == 0)
        number.units /= 10, number.decimals--;
    pdb_recording_add_decimal(log->reading->recording, value->profile, value->field->metric, value->stack,
                              value->labels, number);
}

static void add_pending_values(pdb_event_log *log) {
    log->reading->place = "line";
    PDB_EACH (value, log->pending) {
        log->reading->position = value->line;
        add_value(log, value);
    }
    log->reading->place = NULL;
    log->pending.count = 0;
}

static pdb_stack_index call(pdb_event_log *log, pdb_stack_index stack, pdb_string_index name) {
    pdb_recording *recording = log->reading->recording;
    return pdb_recording_call(recording, stack, pdb_recording_frame(recording, (pdb_frame){.name = name}));
}

/* A label is text, kept as written. But a spreadsheet takes an id for a number, and saves it as `2,204` or `811.0`. */
static pdb_string_index label_text(pdb_recording *recording, const pdb_event_field *field) {
    pdb_slice cell = field->cell;
    /* Tracers pad names to a fixed width. */
    while (cell.size && !cell.data[cell.size - 1])
        cell.size--;
    pdb_written_number number;
    char digits[PDB_NUMBER_SIZE];
    if (field->is_id && !pdb_slice_starts(cell, "0") && pdb_cell_number(cell, &number) && !number.unit.size) {
        if (number.ambiguous && (number.value.decimals || number.ambiguous == ','))
            number.value = (pdb_decimal){.units = as_grouped(number)};
        if (!number.value.decimals)
            cell = pdb_slice_of(pdb_format_decimal(number.value.units, 0, digits));
    }
    return pdb_recording_string(recording, cell);
}

static pdb_stack_index read_stack_and_labels(pdb_event_log *log, pdb_labels_index *labels) {
    pdb_recording *recording = log->reading->recording;
    pdb_stack_index stack = 0;
    log->labels.count = 0;
    PDB_EACH (field, log->fields) {
        pdb_string_index text = field->key ? label_text(recording, field) : 0;
        if (text)
            PDB_PUSH(log->reading->scratch, log->labels, (pdb_label){field->key, text});
        if (field->role != PDB_AS_FRAME)
            continue;
        PDB_EACH (part, field->parts)
            stack = call(log, stack, pdb_recording_string(recording, *part));
        if (!text && !field->parts.count && !field->absent_name)
            field->absent_name =
                pdb_recording_text(recording, pdb_format(log->reading->scratch, "[no %s]", field->name));
        if (!field->parts.count)
            stack = call(log, stack, text ? text : field->absent_name);
    }
    *labels = pdb_recording_labels(recording, log->labels.items, log->labels.count);
    return stack;
}

/* Reads the record's numbers and time; returns the first field that has neither. */
static const pdb_event_field *read_quantities(pdb_event_log *log, bool *timed, int64_t *time_ns) {
    const pdb_metric *metrics = log->reading->recording->metrics.items;
    PDB_EACH (field, log->fields) {
        if (field->role == PDB_AS_TIME && !(*timed = read_time(log, field, time_ns)))
            return field;
        if (field->role != PDB_AS_VALUE)
            continue;
        field->number = (pdb_written_number){0};
        if (field->parts.count ||
            (!pdb_cell_is_missing(field->cell) && !read_number(field, metrics[field->metric].unit, &field->factor)))
            return field;
    }
    return NULL;
}

static double value_of(pdb_written_number number, bool grouped) {
    if (grouped && number.ambiguous)
        return (double)as_grouped(number);
    return (double)number.value.units / (double)pdb_power_of_ten(number.value.decimals);
}

/* A spreadsheet saves its numbers rounded, as it shows them. */
static bool is_near(double shown, double sum) {
    return fabs(shown - sum) < fabs(sum) / 1000;
}

bool pdb_event_log_is_summed(const pdb_event_log *log) {
    bool any = false;
    PDB_EACH (field, log->fields) {
        pdb_written_number number;
        if (field->role != PDB_AS_VALUE || !pdb_cell_number(field->cell, &number))
            continue;
        any |= is_near(value_of(number, false), field->sums[0]) || is_near(value_of(number, true), field->sums[1]);
    }
    return any && log->records >= 2;
}

void pdb_event_log_add(pdb_event_log *log, pdb_slice line) {
    pdb_reading *reading = log->reading;
    bool timed = false;
    int64_t time_ns = 0;
    const pdb_event_field *unreadable = read_quantities(log, &timed, &time_ns);
    if (unreadable) {
        /* Only the first cause is ever shown. */
        const char *cause =
            reading->first_bad_line
                ? ""
                : pdb_format(reading->scratch, "'%.*s' in '%s' is not %s", PDB_SHOW(unreadable->cell), unreadable->name,
                             unreadable->role == PDB_AS_TIME ? "a time like the others" : "a number in its unit");
        pdb_reading_bad_line(reading, line, cause);
        return;
    }
    if (timed && pdb_reading_skips_future(reading, line, time_ns))
        return;
    pending_value value = {.line = reading->input->line};
    value.profile = timed ? pdb_recording_profile_at(reading->recording, 0, 0, time_ns)
                          : pdb_recording_profile(reading->recording, 0, 0);
    value.stack = read_stack_and_labels(log, &value.labels);
    pdb_recording_add(reading->recording, value.profile, log->count_metric, value.stack, value.labels, 1);
    log->records++;
    PDB_EACH (field, log->fields) {
        if (field->role != PDB_AS_VALUE)
            continue;
        value.field = field, value.number = field->number, value.factor = field->factor;
        field->sums[0] += value_of(field->number, false);
        field->sums[1] += value_of(field->number, true);
        field->negatives += field->number.value.units < 0;
        if (value.number.ambiguous)
            PDB_PUSH(reading->scratch, log->pending, value);
        else
            add_value(log, &value);
    }
    if (log->pending.count >= MAX_PENDING)
        add_pending_values(log);
}

void pdb_event_log_end_batch(pdb_event_log *log) {
    pdb_reading *reading = log->reading;
    add_pending_values(log);
    PDB_EACH (field, log->fields) {
        refuse_changed_mark(log, field);
        if (field->seen_points && field->seen_commas)
            pdb_recording_warn(reading->recording, "mixed_decimal_marks",
                               "'%s' has both decimal points and decimal commas", field->name);
        if (field->negatives)
            pdb_recording_warn(reading->recording, "negative_values",
                               "'%s' is negative in %lld record%s; if these are error codes, its sums are too low",
                               field->name, (long long)field->negatives, pdb_plural(field->negatives));
    }
}
