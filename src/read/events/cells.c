#include "read/events/cells.h"

#include "base/clock.h"
#include "read/scan.h"
#include <stdio.h>
#include <strings.h>

enum { MAX_CELL = 80 };

bool pdb_cell_is_missing(pdb_slice cell) {
    static const char *const spellings[] = {"-",    "--",   "–",    "—",   "na",  "n/a",
                                            "#n/a", "null", "none", "nil", "nan", "\\N"};
    if (!cell.size || pdb_is_digit(cell.data[0]))
        return !cell.size;
    for (size_t index = 0; index < PDB_COUNT(spellings); index++)
        if (strlen(spellings[index]) == cell.size && strncasecmp(cell.data, spellings[index], cell.size) == 0)
            return true;
    return false;
}

static bool take_space(pdb_slice *text) {
    return pdb_slice_take(text, " ") || pdb_slice_take(text, "\xC2\xA0") || pdb_slice_take(text, "\xE2\x80\xAF") ||
           pdb_slice_take(text, "\xE2\x80\x89");
}

/* Runs of digits, and the marks between them. A space stands for any mark that can only group. */
typedef struct digit_runs {
    pdb_slice runs[MAX_CELL];
    char marks[MAX_CELL]; /* the one before each run */
    size_t count;
} digit_runs;

static void take_runs(pdb_slice *text, digit_runs *all) {
    all->runs[0] = pdb_take_digits(text);
    for (all->count = 1;; all->count++) {
        pdb_slice rest = *text;
        char mark = pdb_slice_take(&rest, ".") ? '.' : pdb_slice_take(&rest, ",") ? ',' : 0;
        if (!mark && (take_space(&rest) || pdb_slice_take(&rest, "'") || pdb_slice_take(&rest, "’") ||
                      pdb_slice_take(&rest, "_")))
            mark = ' ';
        all->runs[all->count] = pdb_take_digits(&rest);
        if (!mark || !all->runs[all->count].size)
            return;
        all->marks[all->count] = mark;
        *text = rest;
    }
}

/* Whether the first `count` runs are one whole number, grouped in threes or, as in India, in twos and a three. */
static bool is_grouped(const digit_runs *all, size_t count) {
    if (count == 1)
        return true;
    if (!all->runs[0].size || all->runs[0].size > 3 || all->runs[0].data[0] == '0' || all->runs[count - 1].size != 3)
        return false;
    for (size_t at = 1; at + 1 < count; at++)
        if (all->marks[at] != all->marks[at + 1] || all->runs[at].size != all->runs[1].size ||
            all->runs[at].size < 2 + (size_t)(all->marks[at] != ',') || all->runs[at].size > 3)
            return false;
    return true;
}

static pdb_slice take_exponent(pdb_slice *text) {
    pdb_slice rest = *text;
    const char *start = text->data;
    if ((pdb_slice_take(&rest, "e") || pdb_slice_take(&rest, "E")) &&
        (pdb_slice_take(&rest, "+") || pdb_slice_take(&rest, "-") || rest.size) && pdb_take_digits(&rest).size)
        *text = rest;
    return pdb_slice_between(start, text->data);
}

static size_t append(char *text, size_t size, pdb_slice more) {
    memcpy(text + size, more.data, more.size);
    return size + more.size;
}

bool pdb_cell_number(pdb_slice cell, pdb_written_number *number) {
    *number = (pdb_written_number){0};
    uint64_t bits;
    if (pdb_parse_0x(cell, &bits)) {
        number->value.units = bits;
        return true;
    }
    if (cell.size > MAX_CELL - 2)
        return false;
    pdb_slice_take(&cell, "'");
    bool negative = pdb_slice_take(&cell, "-") || pdb_slice_take(&cell, "−");
    if (!negative)
        pdb_slice_take(&cell, "+");
    digit_runs all;
    take_runs(&cell, &all);
    pdb_slice exponent = take_exponent(&cell);
    char last = all.count > 1 ? all.marks[all.count - 1] : 0;
    bool fraction = last && last != ' ' && (all.count == 2 || all.marks[all.count - 2] != last);
    if (!is_grouped(&all, all.count - fraction))
        return false;
    if (fraction && all.count == 2 && !exponent.size && is_grouped(&all, 2))
        number->ambiguous = last;
    else if (last && last != ' ')
        number->decimal_mark = fraction ? last : last == '.' ? ',' : '.';
    char plain[MAX_CELL];
    size_t size = append(plain, 0, pdb_slice_of(negative ? "-" : ""));
    for (size_t at = 0; at < all.count; at++) {
        size = append(plain, size, pdb_slice_of(fraction && at + 1 == all.count ? "." : ""));
        size = append(plain, size, all.runs[at]);
    }
    size = append(plain, size, exponent);
    take_space(&cell);
    number->unit = cell;
    return pdb_parse_decimal((pdb_slice){plain, size}, 0, &number->value);
}

static bool take_small(pdb_slice *text, size_t max_digits, int *number) {
    pdb_slice digits = pdb_take_digits(text);
    int64_t value;
    if (digits.size > max_digits || !pdb_parse_int(digits, &value))
        return false;
    *number = (int)value;
    return true;
}

/* `Jan` or `January`, from 1; else 0. */
static int take_month_name(pdb_slice *text) {
    static const char *const months[] = {"january", "february", "march",     "april",   "may",      "june",
                                         "july",    "august",   "september", "october", "november", "december"};
    for (size_t month = 0; month < PDB_COUNT(months); month++)
        for (size_t size = strlen(months[month]); size >= 3; size--)
            if (size <= text->size && strncasecmp(text->data, months[month], size) == 0) {
                *text = pdb_slice_after(*text, size);
                return (int)month + 1;
            }
    return 0;
}

typedef struct calendar_day {
    int year, month, day;
} calendar_day;

static pdb_written_time order_day(calendar_day *date, bool dotted, pdb_day_order *order) {
    int first = date->day, second = date->month;
    if (!*order && (dotted || first > 12 || second > 12))
        *order = dotted || first > 12 ? PDB_DAY_FIRST : PDB_MONTH_FIRST;
    if (*order == PDB_MONTH_FIRST)
        date->month = first, date->day = second;
    return *order || first == second ? PDB_DATE : PDB_AMBIGUOUS_DATE;
}

static pdb_written_time take_day(pdb_slice *text, pdb_day_order *order, calendar_day *date) {
    int parts[3], named = -1;
    bool dotted = false;
    for (int at = 0; at < 3; at++) {
        if (at && !(dotted = pdb_slice_take(text, ".")) && !pdb_slice_take(text, "/") && !pdb_slice_take(text, "-") &&
            !pdb_slice_take(text, ",") && !pdb_slice_starts(*text, " "))
            return PDB_NO_TIME;
        pdb_slice_take(text, " ");
        if (at < 2 && named < 0 && (parts[at] = take_month_name(text)))
            named = at;
        else if (!take_small(text, 4, &parts[at]))
            return PDB_NO_TIME;
    }
    bool year_first = parts[0] > 1000;
    *date = year_first   ? (calendar_day){parts[0], parts[1], parts[2]}
            : named == 0 ? (calendar_day){parts[2], parts[0], parts[1]}
                         : (calendar_day){parts[2], parts[1], parts[0]};
    /* With a year of two digits, even which part is the year is a guess. */
    if (date->year < 100 && named < 0 && !*order && !dotted)
        return PDB_AMBIGUOUS_DATE;
    date->year += date->year < 100 ? 2000 : 0;
    return year_first || named >= 0 ? PDB_DATE : order_day(date, dotted, order);
}

/* Takes AM or PM off the end, and applies it. */
static bool take_half_day(pdb_slice *text, int *hour) {
    if (text->size < 2 || (text->data[text->size - 1] | 0x20) != 'm')
        return true;
    char half = (char)(text->data[text->size - 2] | 0x20);
    text->size -= 2;
    text->size -= pdb_slice_ends(*text, "\xE2\x80\xAF") ? 3 : pdb_slice_ends(*text, " ");
    bool valid = (half == 'a' || half == 'p') && *hour >= 1 && *hour <= 12;
    *hour = *hour % 12 + (half == 'p' ? 12 : 0);
    return valid;
}

/* Other spellings are rewritten as RFC 3339, whose parser checks them. */
pdb_written_time pdb_cell_time(pdb_slice cell, pdb_day_order *order, int64_t *time_ns) {
    if (cell.size > MAX_CELL)
        return PDB_NO_TIME;
    if (cell.size > 4 && cell.data[4] == '-' && pdb_parse_date(cell, time_ns))
        return PDB_DATE;
    calendar_day date = {1970, 1, 1};
    bool only_time = cell.size > 2 && (cell.data[1] == ':' || cell.data[2] == ':');
    pdb_slice rest = cell;
    pdb_written_time kind = only_time ? PDB_TIME_OF_DAY : take_day(&rest, order, &date);
    if (kind == PDB_NO_TIME)
        return memchr(cell.data, 'T', cell.size) && pdb_parse_date(cell, time_ns) ? PDB_DATE : PDB_NO_TIME;
    if (kind == PDB_AMBIGUOUS_DATE)
        return kind;
    (void)(pdb_slice_take(&rest, ",") || pdb_slice_take(&rest, "T"));
    rest = pdb_slice_trim(rest);
    int hour = 0;
    if (!rest.size)
        rest = pdb_slice_of(":00");
    else if (!take_small(&rest, 2, &hour) || !take_half_day(&rest, &hour))
        return PDB_NO_TIME;
    char text[2 * MAX_CELL];
    snprintf(text, sizeof text, "%04d-%02d-%02dT%02d%.*s", date.year, date.month, date.day, hour, (int)rest.size,
             rest.data);
    return pdb_parse_date(pdb_slice_of(text), time_ns) ? kind : PDB_NO_TIME;
}
