/* Cells and fields as people read them. */
#include "base/clock.h"
#include "base/units.h"
#include "render/table.h"
#include <math.h>

/* Rounding never makes a part look like nothing or like the whole. */
static const char *share_text(pdb_pool *pool, double share) {
    double size = fabs(share);
    if (size == 0 || size >= 1e9)
        return pdb_format(pool, "%.0f%%", size ? share * 100 : 0);
    if (size < 0.00005)
        return share < 0 ? ">-0.01%" : "<0.01%";
    if (share < 1 && share >= 0.9995)
        return ">99.9%";
    int places = size < 0.00995 ? 2 : 1;
    long long scale = places == 2 ? 100 : 10, units = llround(size * 100 * (double)scale);
    return pdb_format(pool, "%s%lld.%0*lld%%", share < 0 ? "-" : "", units / scale, places, units % scale);
}

static const char *time_text(pdb_pool *pool, int64_t time_ns) {
    const char *full = pdb_time_text(pool, time_ns);
    return pdb_format(pool, "%.10s %.8s", full, full + 11);
}

/* {"a":"b","c":["d","e"]} reads as a=b c=d,e. */
/* NOLINTNEXTLINE(misc-no-recursion): reports nest their cells only a few levels deep. */
static void put_compound(pdb_buffer *out, const pdb_compound *compound, const char *separator) {
    char digits[PDB_NUMBER_SIZE];
    PDB_EACH (field, compound->fields) {
        pdb_cell value = field->value;
        pdb_puts(out, field == compound->fields.items ? "" : separator);
        if (field->name)
            pdb_putf(out, "%s=", field->name);
        if (value.type == PROFDB_JSON)
            put_compound(out, value.compound, ",");
        else
            pdb_puts(out, value.type == PROFDB_TEXT   ? value.text
                          : value.type == PROFDB_NULL ? "null"
                                                      : pdb_cell_digits(value, digits));
    }
}

const char *pdb_human_text(pdb_pool *pool, pdb_cell cell, profdb_role role, const char *unit) {
    switch (cell.type) {
    case PROFDB_NULL:
        return "-";
    case PROFDB_TEXT:
        return cell.text;
    case PROFDB_JSON: {
        pdb_buffer text = pdb_buffer_new(pool);
        put_compound(&text, cell.compound, " ");
        return text.data;
    }
    case PROFDB_BOOLEAN:
        return cell.units ? "yes" : "no";
    case PROFDB_TIME:
        return time_text(pool, (int64_t)cell.units);
    default:
        break;
    }
    if (!pdb_is_quantity(role))
        return pdb_strdup(pool, pdb_cell_value(cell).digits);
    if (role == PROFDB_SHARE)
        return share_text(pool, pdb_cell_real(cell));
    unit = role == PROFDB_DURATION ? "nanoseconds" : role == PROFDB_SIZE ? "bytes" : unit ? unit : "count";
    return pdb_quantity_text(pool, pdb_cell_real(cell), unit);
}

/* The unit that the result's fields give for a role, or NULL. */
static const char *unit_of(const profdb_result *result, profdb_role role) {
    if (role != PROFDB_AMOUNT && role != PROFDB_HEIGHT)
        return NULL;
    return pdb_text_of(pdb_field_cell(result, role == PROFDB_HEIGHT ? "height_unit" : "unit"));
}

const char *pdb_cell_text(pdb_pool *pool, const profdb_result *result, size_t row, size_t column) {
    profdb_role role = result->columns[column].role;
    int unit_column = role == PROFDB_AMOUNT ? pdb_column_with_role(result, PROFDB_UNIT) : -1;
    const char *unit = unit_column < 0 ? NULL : pdb_text_of(pdb_result_cell(result, row, (size_t)unit_column));
    return pdb_human_text(pool, pdb_result_cell(result, row, column), role, unit ? unit : unit_of(result, role));
}

const char *pdb_named_text(pdb_pool *pool, const profdb_result *result, size_t row, const char *column) {
    return pdb_cell_text(pool, result, row, (size_t)profdb_result_column(result, column));
}

const char *pdb_signed_text(pdb_pool *pool, double value, profdb_role role, const char *unit) {
    const char *text = pdb_human_text(pool, pdb_real(value), role, unit);
    return value > 0 && *text != '<' ? pdb_format(pool, "+%s", text) : text;
}

const char *pdb_bar_text(pdb_pool *pool, double fraction, size_t width) {
    static const char *const parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    size_t eighths = fraction > 0 ? (size_t)lround(fmin(fraction, 1) * 8 * (double)width) : 0;
    pdb_buffer bar = pdb_buffer_new(pool);
    pdb_put_repeated(&bar, "█", eighths / 8);
    pdb_puts(&bar, parts[eighths % 8]);
    return bar.data;
}

static const char *field_text(pdb_pool *pool, const profdb_result *result, const char *name) {
    PDB_EACH (field, result->fields)
        if (pdb_same(field->name, name))
            return pdb_human_text(pool, field->value, field->role, unit_of(result, field->role));
    return "-";
}

static bool has_field(const profdb_result *result, const char *name) {
    return pdb_field_cell(result, name).type != PROFDB_NULL;
}

/* A short heading, from the fields that every query has. */
static pdb_strings summary_of(pdb_pool *pool, const profdb_result *result) {
    pdb_strings parts = {0};
    PDB_PUSH(pool, parts, field_text(pool, result, "metric"));
    if (has_field(result, "total")) {
        const char *total = pdb_format(pool, "total %s", field_text(pool, result, "total"));
        double share =
            pdb_cell_real(pdb_field_cell(result, "total")) / pdb_cell_real(pdb_field_cell(result, "unfiltered_total"));
        if (isfinite(share))
            total = pdb_format(pool, "%s (%s of %s)", total, share_text(pool, share),
                               field_text(pool, result, "unfiltered_total"));
        PDB_PUSH(pool, parts, total);
    }
    if (has_field(result, "profiles")) {
        const char *count = field_text(pool, result, "profiles");
        const char *how = pdb_text_of(pdb_field_cell(result, "aggregate"));
        const char *unit = unit_of(result, PROFDB_AMOUNT);
        if (unit && (pdb_same(unit, "cores") || strchr(unit, '/')))
            how = NULL; /* a rate is neither a sum nor a mean */
        PDB_PUSH(pool, parts,
                 pdb_same(count, "1") ? "1 profile"
                                      : pdb_format(pool, "%s%s%s profiles", how ? how : "", how ? " of " : "", count));
    }
    if (has_field(result, "all_instances"))
        PDB_PUSH(pool, parts, "all instances together");
    if (has_field(result, "first_time") && has_field(result, "last_time")) {
        const char *first = field_text(pool, result, "first_time"), *last = field_text(pool, result, "last_time");
        PDB_PUSH(pool, parts,
                 pdb_same(first, last) ? pdb_format(pool, "%s UTC", first)
                                       : pdb_format(pool, "%.16s to %.16s UTC", first, last));
    }
    if (has_field(result, "height_metric"))
        PDB_PUSH(pool, parts, pdb_format(pool, "height %s", field_text(pool, result, "height_metric")));
    return parts;
}

static pdb_strings all_fields_of(pdb_pool *pool, const profdb_result *result) {
    pdb_strings parts = {0};
    PDB_EACH (field, result->fields) {
        if (field->value.type == PROFDB_NULL)
            continue;
        char *name = pdb_replace_bytes(pool, field->name, "_", ' ');
        if (field->role == PROFDB_DURATION && pdb_slice_ends(pdb_slice_of(field->name), "_ns"))
            name[strlen(name) - 3] = 0;
        PDB_PUSH(pool, parts, pdb_format(pool, "%s: %s", name, field_text(pool, result, field->name)));
    }
    return parts;
}

void pdb_draw_heading(pdb_printer *printer, const profdb_result *result) {
    pdb_pool *pool = printer->pool;
    bool brief = has_field(result, "metric") && !printer->options.details;
    pdb_strings parts = brief ? summary_of(pool, result) : all_fields_of(pool, result);
    size_t room = printer->options.width > 0 ? (size_t)printer->options.width : SIZE_MAX, used = 0;
    PDB_EACH (part, parts) {
        pdb_buffer text = pdb_buffer_new(pool);
        size_t width = pdb_put_shortened(&text, pdb_safe_text(pool, *part), room);
        bool wraps = used && used + 3 + width > room;
        pdb_puts(&printer->sink.text, wraps ? "\n" : used ? " · " : "");
        used = wraps || !used ? width : used + 3 + width;
        pdb_draw_text(printer, brief && part == parts.items ? PDB_BOLD : NULL, text.data);
    }
    if (parts.count)
        pdb_puts(&printer->sink.text, result->row_count ? "\n\n" : "\n");
}
