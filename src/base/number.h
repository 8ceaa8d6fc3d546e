/* Exact numbers. Values are added as 128-bit integers, with a fixed number of decimal places where weights have
 * fractions. Nothing here depends on the locale. */
#ifndef PDB_BASE_NUMBER_H
#define PDB_BASE_NUMBER_H

#include "base/text.h"

__extension__ typedef __int128 pdb_int128;

#define PDB_MAX_DECIMALS 9
#define PDB_NUMBER_SIZE 48

/* units / 10^decimals */
typedef struct pdb_decimal {
    pdb_int128 units;
    int decimals;
    bool rounded; /* digits beyond PDB_MAX_DECIMALS were lost */
} pdb_decimal;

_Noreturn void pdb_fail_overflow(void);

static inline pdb_int128 pdb_add(pdb_int128 a, pdb_int128 b) {
    if (__builtin_add_overflow(a, b, &a))
        pdb_fail_overflow();
    return a;
}

static inline pdb_int128 pdb_multiply(pdb_int128 a, pdb_int128 b) {
    if (__builtin_mul_overflow(a, b, &a))
        pdb_fail_overflow();
    return a;
}

static inline pdb_int128 pdb_abs(pdb_int128 value) {
    return value < 0 ? -value : value;
}

static inline bool pdb_fits_int64(pdb_int128 value) {
    return value >= INT64_MIN && value <= INT64_MAX;
}

/* Rounds towards minus infinity; `divisor` is positive. */
static inline int64_t pdb_floor_divide(int64_t value, int64_t divisor) {
    return value / divisor - (value % divisor < 0);
}

pdb_int128 pdb_power_of_ten(int exponent);
pdb_int128 pdb_gcd(pdb_int128 a, pdb_int128 b);
/* Rounds half away from zero; `divisor` is positive. */
pdb_int128 pdb_divide_rounded(pdb_int128 value, pdb_int128 divisor);

/* These read the whole slice or return false. A decimal is `-12`, `3.5`, `.5` or `1e6`, below 10^28, and is given
 * with as few places as it needs, times 10^shift. */
bool pdb_parse_decimal(pdb_slice text, int shift, pdb_decimal *number);
bool pdb_parse_int(pdb_slice text, int64_t *number);
bool pdb_parse_double(pdb_slice text, double *number);
/* With or without 0x. */
bool pdb_parse_hex(pdb_slice text, uint64_t *number);
/* The shortest decimal that reads back as `value`; false for NaN, infinities and 10^28 or more. */
bool pdb_decimal_from_double(double value, pdb_decimal *number);

/* Both write a JSON number with no needless digits and return `text`. `value` must be finite. */
char *pdb_format_decimal(pdb_int128 units, int decimals, char text[PDB_NUMBER_SIZE]);
char *pdb_format_double(double value, char text[PDB_NUMBER_SIZE]);

#endif
