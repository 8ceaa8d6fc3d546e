#include "base/clock.h"

#include "base/number.h"
#include <stdio.h>
#include <time.h>

static const struct {
    const char *name;
    int64_t ns;
} duration_units[] = {{"w", 7 * PDB_DAY}, {"d", PDB_DAY},  {"h", PDB_HOUR}, {"m", PDB_MINUTE}, {"min", PDB_MINUTE},
                      {"s", PDB_SECOND},  {"ms", 1000000}, {"us", 1000},    {"µs", 1000},      {"ns", 1}};

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return pdb_timespec_ns(now);
}

int64_t pdb_now_ns(void) {
    return read_clock(CLOCK_REALTIME);
}

int64_t pdb_monotonic_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

static void skip(pdb_slice *text, size_t count) {
    *text = pdb_slice_after(*text, count);
}

static bool take_any(pdb_slice *text, const char *choices) {
    bool found = text->size && text->data[0] && strchr(choices, text->data[0]);
    skip(text, found);
    return found;
}

static bool take_digits(pdb_slice *text, size_t count, int largest, int *number) {
    int value = 0;
    for (size_t at = 0; at < count; at++) {
        if (at >= text->size || !pdb_is_digit(text->data[at]))
            return false;
        value = value * 10 + (text->data[at] - '0');
    }
    if (value > largest)
        return false;
    skip(text, count);
    *number = value;
    return true;
}

/* Takes an optional separator and two digits, or nothing. */
static bool take_field(pdb_slice *text, const char *separators, int largest, int *number) {
    pdb_slice rest = *text;
    take_any(&rest, separators);
    if (!take_digits(&rest, 2, largest, number))
        return false;
    *text = rest;
    return true;
}

static int64_t take_fraction(pdb_slice *text) {
    int64_t ns = 0;
    if (text->size < 2 || !pdb_is_digit(text->data[1]) || !take_any(text, ".,"))
        return 0;
    for (int64_t place = PDB_SECOND / 10; text->size && pdb_is_digit(text->data[0]); place /= 10, skip(text, 1))
        ns += (text->data[0] - '0') * place;
    return ns;
}

/* In a file name, a dash and digits after the time are more likely a counter than a zone. */
static int64_t take_zone(pdb_slice *text, bool in_name) {
    pdb_slice rest = *text;
    int hours, minutes = 0;
    take_any(&rest, " ");
    if (pdb_slice_take(&rest, "UTC") || take_any(&rest, "Zz")) {
        *text = rest;
        return 0;
    }
    bool west = pdb_slice_starts(rest, "-");
    if (!take_any(&rest, "+-") || !take_digits(&rest, 2, 23, &hours) ||
        (in_name && west && !pdb_slice_starts(rest, ":")))
        return 0;
    take_field(&rest, ":", 59, &minutes);
    *text = rest;
    return (west ? -1 : 1) * (hours * PDB_HOUR + minutes * PDB_MINUTE);
}

static bool take_date(pdb_slice *text, bool in_name, int64_t *time_ns) {
    const char *in_date = in_name ? "-_." : "-/", *in_time = in_name ? ":-_." : ":";
    int year, month, day, hour, minute, second = 0;
    if (!take_digits(text, 4, 2261, &year) || year < 1678 || !take_field(text, in_date, 12, &month) ||
        !take_field(text, in_date, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *time_ns = timegm(&date) * PDB_SECOND;
    if (date.tm_mon != month - 1 || date.tm_mday != day)
        return false;
    pdb_slice rest = *text;
    if (!take_field(&rest, in_name ? "Tt _-." : "Tt ", 23, &hour) || !take_field(&rest, in_time, 59, &minute))
        return true;
    if (take_field(&rest, in_time, 60, &second))
        *time_ns += take_fraction(&rest);
    *time_ns += hour * PDB_HOUR + minute * PDB_MINUTE + second * PDB_SECOND - take_zone(&rest, in_name);
    if (!rest.size || !pdb_is_digit(rest.data[0]) || pdb_is_digit(text->data[0]))
        *text = rest;
    else
        *time_ns = timegm(&date) * PDB_SECOND;
    return true;
}

bool pdb_parse_date(pdb_slice text, int64_t *time_ns) {
    int64_t time;
    if (!take_date(&text, false, &time) || text.size)
        return false;
    *time_ns = time;
    return true;
}

static bool parse_duration(pdb_slice text, int64_t *duration_ns) {
    pdb_int128 sum = 0;
    for (bool first = true; first || text.size; first = false) {
        pdb_slice digits = {text.data, 0};
        while (take_any(&text, "0123456789."))
            digits.size++;
        pdb_slice unit = {text.data, 0};
        for (; text.size && !pdb_is_digit(text.data[0]); skip(&text, 1))
            unit.size++;
        int64_t scale = first && !unit.size ? PDB_SECOND : 0;
        for (size_t index = 0; index < PDB_COUNT(duration_units); index++)
            if (pdb_slice_is(pdb_slice_trim(unit), duration_units[index].name))
                scale = duration_units[index].ns;
        pdb_decimal number;
        if (!scale || !pdb_parse_decimal(digits, 0, &number) || !pdb_fits_int64(number.units))
            return false;
        sum += pdb_divide_rounded(number.units * scale, pdb_power_of_ten(number.decimals));
        if (!pdb_fits_int64(sum))
            return false;
    }
    *duration_ns = (int64_t)sum;
    return true;
}

int64_t pdb_duration_from(const char *text, const char *what) {
    int64_t duration;
    if (!parse_duration(pdb_slice_trim(pdb_slice_of(text)), &duration))
        pdb_fail(PROFDB_USAGE, "cannot read %s '%.80s': write a duration such as 500ms, 10s, 1h30m or 7d",
                 PDB_REWORD(what), text);
    return duration;
}

bool pdb_time_is_likely_slip(const char *text) {
    int64_t seconds;
    return pdb_parse_int(pdb_slice_trim(pdb_slice_of(text)), &seconds) && seconds > 0 && seconds < 1000000;
}

int64_t pdb_time_from(const char *text, const char *what) {
    return pdb_time_at(text, what, pdb_now_ns());
}

int64_t pdb_time_at(const char *text, const char *what, int64_t now_ns) {
    pdb_slice rest = pdb_slice_trim(pdb_slice_of(text));
    int64_t time, offset = 0;
    pdb_decimal seconds;
    if (pdb_parse_date(rest, &time) && (rest.size != 10 || !pdb_is_digit(rest.data[4])))
        return time;
    if (pdb_parse_decimal(rest, 9, &seconds)) {
        pdb_int128 ns = seconds.units / pdb_power_of_ten(seconds.decimals);
        if (ns > INT64_MIN && ns < INT64_MAX)
            return (int64_t)ns;
    } else {
        bool from_now = pdb_slice_take(&rest, "now");
        bool bare = from_now && !rest.size, ahead = from_now && take_any(&rest, "+");
        bool has_sign = ahead || take_any(&rest, "-");
        if ((bare || ((has_sign || !from_now) && parse_duration(rest, &offset))) &&
            !__builtin_add_overflow(now_ns, ahead ? offset : -offset, &time))
            return time;
    }
    pdb_fail(PROFDB_USAGE,
             "cannot read %s '%.80s': write 2026-01-05, '2026-01-05 14:00', RFC 3339, now-7d, 7d or epoch seconds",
             PDB_REWORD(what), text);
}

bool pdb_time_is_plausible(int64_t time_ns) {
    return time_ns >= 946684800 * PDB_SECOND && time_ns < 4102444800 * PDB_SECOND;
}

/* Seconds, milliseconds, microseconds or nanoseconds, told apart by their length. */
static bool epoch_time(pdb_slice digits, int64_t *time_ns) {
    int64_t number;
    if (digits.size < 10 || digits.size > 19 || digits.size % 3 != 1 || digits.data[0] > '2' ||
        !pdb_parse_int(digits, &number))
        return false;
    *time_ns = number * (int64_t)pdb_power_of_ten(19 - (int)digits.size);
    return true;
}

bool pdb_time_in_name(const char *name, int64_t *time_ns) {
    for (const char *at = name; *(at += strcspn(at, "0123456789"));) {
        pdb_slice rest = pdb_slice_of(at), digits = {at, strspn(at, "0123456789")};
        int64_t time;
        bool dated = take_date(&rest, true, &time) && pdb_time_is_plausible(time) && !pdb_is_digit(*rest.data);
        if (dated || (epoch_time(digits, &time) && pdb_time_is_plausible(time))) {
            *time_ns = time;
            return true;
        }
        at += digits.size;
    }
    return false;
}

void pdb_time_range_include(pdb_time_range *range, int64_t clock_ns) {
    if (clock_ns >= INT64_MAX / 2 || clock_ns <= -(INT64_MAX / 2))
        pdb_fail(PROFDB_BAD_INPUT, "a time, %lld ns, is out of range", (long long)clock_ns);
    range->first = range->known && range->first < clock_ns ? range->first : clock_ns;
    range->last = range->known && range->last > clock_ns ? range->last : clock_ns;
    range->known = true;
}

int64_t pdb_step_start(int64_t time_ns, int64_t step_ns) {
    pdb_int128 origin = step_ns % (7 * PDB_DAY) ? 0 : 4 * PDB_DAY;
    pdb_int128 start = time_ns - ((time_ns - origin) % step_ns + step_ns) % step_ns;
    return start < INT64_MIN ? INT64_MIN : (int64_t)start;
}

char *profdb_format_time(int64_t time_ns, char text[PROFDB_TIME_SIZE]) {
    time_t seconds = pdb_floor_divide(time_ns, PDB_SECOND);
    int fraction = (int)((time_ns % PDB_SECOND + PDB_SECOND) % PDB_SECOND);
    struct tm date;
    size_t length = strftime(text, PROFDB_TIME_SIZE, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &date));
    if (fraction) {
        length += (size_t)snprintf(text + length, PROFDB_TIME_SIZE - length, ".%09d", fraction);
        while (memcmp(text + length - 3, "000", 3) == 0)
            length -= 3;
    }
    memcpy(text + length, "Z", 2);
    return text;
}

char *pdb_sql_time(int64_t time_ns, bool exact, char text[PROFDB_TIME_SIZE]) {
    *strchr(profdb_format_time(time_ns, text), 'T') = ' ';
    text[strcspn(text, exact ? "Z" : ".Z")] = 0;
    return text;
}

const char *pdb_time_text(pdb_pool *pool, int64_t time_ns) {
    return profdb_format_time(time_ns, pdb_alloc(pool, PROFDB_TIME_SIZE, 1));
}

const char *pdb_duration_text(pdb_pool *pool, int64_t duration_ns) {
    size_t unit = 1; /* days read better than weeks */
    while (duration_ns % duration_units[unit].ns)
        unit++;
    return pdb_format(pool, "%lld%s", (long long)(duration_ns / duration_units[unit].ns), duration_units[unit].name);
}

int profdb_parse_time(const char *text, int64_t *time_ns, profdb_error *error) {
    PDB_TRY(trap, error);
    *time_ns = pdb_time_from(text, "the time");
    return pdb_trap_leave(&trap);
}

int profdb_parse_duration(const char *text, int64_t *duration_ns, profdb_error *error) {
    PDB_TRY(trap, error);
    *duration_ns = pdb_duration_from(text, "the duration");
    return pdb_trap_leave(&trap);
}
