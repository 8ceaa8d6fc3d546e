#include "base/units.h"

#include "base/clock.h"
#include "base/number.h"
#include <math.h>
#include <strings.h>

#define KIB INT64_C(1024)

static const struct {
    const char *spellings;
    pdb_unit unit;
} known_units[] = {
    {"ns nanos nanosecond nanoseconds nsec", {"nanoseconds", 1}},
    {"us µs μs micros microsecond microseconds usec", {"nanoseconds", 1000}},
    {"ms millis millisecond milliseconds msec", {"nanoseconds", 1000000}},
    {"s sec secs second seconds", {"nanoseconds", PDB_SECOND}},
    {"min minute minutes", {"nanoseconds", PDB_MINUTE}},
    {"hr hrs hour hours", {"nanoseconds", PDB_HOUR}},
    {"b byte bytes", {"bytes", 1}},
    {"kb kib kbyte kbytes kilobyte kilobytes", {"bytes", KIB}},
    {"mb mib mbyte mbytes megabyte megabytes", {"bytes", KIB << 10}},
    {"gb gib gbyte gbytes gigabyte gigabytes", {"bytes", KIB << 20}},
    {"tb tib tbyte tbytes terabyte terabytes", {"bytes", KIB << 30}},
    {"pb pib pbyte pbytes petabyte petabytes", {"bytes", KIB << 40}},
    {"count counts none sample samples object objects", {"count", 1}},
};

pdb_unit pdb_unit_from(const char *text) {
    size_t size = text ? strlen(text) : 0;
    if (!size)
        return (pdb_unit){"count", 1};
    for (size_t index = 0; index < PDB_COUNT(known_units); index++)
        for (pdb_slice rest = pdb_slice_of(known_units[index].spellings), word; pdb_slice_cut(&rest, ' ', &word);)
            if (word.size == size && strncasecmp(word.data, text, size) == 0)
                return known_units[index].unit;
    return (pdb_unit){text, 1};
}

int profdb_parse_size(const char *text, int64_t *bytes, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_slice digits = {text, strspn(text, "0123456789.")};
    const char *suffix = text + digits.size + strspn(text + digits.size, " ");
    pdb_unit unit = pdb_unit_from(suffix);
    if (!pdb_same(unit.name, "bytes"))
        unit = pdb_unit_from(pdb_format(trap.pool, "%sb", suffix));
    pdb_decimal number;
    pdb_int128 size = -1;
    if (pdb_same(unit.name, "bytes") && pdb_parse_decimal(digits, 0, &number) && pdb_fits_int64(number.units))
        size = number.units * unit.factor / pdb_power_of_ten(number.decimals);
    if (size < 0 || !pdb_fits_int64(size))
        pdb_fail(PROFDB_USAGE, "cannot read the size '%.80s': write it like 4096, 512M or 10G", text);
    *bytes = (int64_t)size;
    return pdb_trap_leave(&trap);
}

typedef struct display_unit {
    const char *symbol;
    double size;
} display_unit;

static const display_unit time_units[] = {{" ns", 1},     {" µs", 1e3},   {" ms", 1e6},    {" s", 1e9},
                                          {" min", 6e10}, {" h", 3.6e12}, {" d", 8.64e13}, {0}};
static const display_unit size_units[] = {{" B", 1},        {" KiB", 0x1p10}, {" MiB", 0x1p20}, {" GiB", 0x1p30},
                                          {" TiB", 0x1p40}, {" PiB", 0x1p50}, {" EiB", 0x1p60}, {0}};
static const display_unit count_units[] = {{"", 1},      {" k", 1e3},  {" M", 1e6}, {" G", 1e9},
                                           {" T", 1e12}, {" P", 1e15}, {0}};

/* "%.*f", with a point in every locale. */
static const char *fixed_text(pdb_pool *pool, double value, int places) {
    const char *digits = pdb_format(pool, "%0*.0f", places + 1, fabs(value) * pow(10, places));
    int whole = (int)strlen(digits) - places;
    return pdb_format(pool, "%s%.*s%s%s", value < 0 ? "-" : "", whole, digits, places ? "." : "", digits + whole);
}

const char *pdb_quantity_text(pdb_pool *pool, double value, const char *unit) {
    pdb_slice base = {unit, strcspn(unit, "/")};
    const char *per = pdb_same(unit + base.size, "/second") ? "/s" : unit + base.size;
    const display_unit *units = pdb_slice_is(base, "nanoseconds") ? time_units
                                : pdb_slice_is(base, "bytes")     ? size_units
                                                                  : count_units;
    const display_unit *at = units;
    if (value == 0)
        return "0";
    /* Counts read best in full while they are short. */
    while (at[1].symbol && fabs(value) >= at[1].size && (units != count_units || fabs(value) >= 1e5))
        at++;
    double shown = value / at->size, size = fabs(shown);
    int places = size >= 99.95 || (at == units && shown == trunc(shown)) ? 0 : size >= 9.995 ? 1 : 2;
    while (size < 1 && places < 12 && size * pow(10, places) < 99.5)
        places++;
    const char *digits = fixed_text(pool, shown, places);
    bool named = units == count_units && base.size && !pdb_slice_is(base, "count");
    return pdb_format(pool, "%s%s%s%.*s%s", digits, at->symbol, named ? " " : "", named ? (int)base.size : 0, unit,
                      per);
}
