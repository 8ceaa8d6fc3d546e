#include "base/number.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_SIGNIFICANT_DIGITS = 37, MAX_WHOLE_DIGITS = 28 };

void pdb_fail_overflow(void) {
    pdb_fail(PROFDB_LIMIT, "a sum exceeds 128 bits");
}

pdb_int128 pdb_power_of_ten(int exponent) {
    pdb_int128 power = 1;
    while (exponent-- > 0)
        power = pdb_multiply(power, 10);
    return power;
}

pdb_int128 pdb_gcd(pdb_int128 a, pdb_int128 b) {
    while (b) {
        pdb_int128 rest = a % b;
        a = b;
        b = rest;
    }
    return pdb_abs(a);
}

pdb_int128 pdb_divide_rounded(pdb_int128 value, pdb_int128 divisor) {
    pdb_int128 rest = pdb_abs(value % divisor);
    return value / divisor + (rest < divisor - rest ? 0 : value < 0 ? -1 : 1);
}

/* digits × 10^exponent */
typedef struct scientific {
    pdb_int128 digits;
    int64_t exponent;
    int digit_count;
    bool truncated;
} scientific;

static bool parse_scientific(pdb_slice text, scientific *number) {
    const char *at = text.data, *end = at + text.size;
    bool negative = at < end && *at == '-', point = false, any = false;
    *number = (scientific){0};
    if (at < end && (*at == '-' || *at == '+'))
        at++;
    for (; at < end && (pdb_is_digit(*at) || (*at == '.' && !point)); at++) {
        if (*at == '.') {
            point = true;
            continue;
        }
        any = true;
        if (number->digit_count < MAX_SIGNIFICANT_DIGITS) {
            number->digits = number->digits * 10 + (*at - '0');
            number->digit_count += number->digits != 0;
            number->exponent -= point;
        } else {
            number->exponent += !point;
            number->truncated |= *at != '0';
        }
    }
    if (at < end && (*at == 'e' || *at == 'E')) {
        int64_t exponent;
        if (!pdb_parse_int(pdb_slice_between(at + 1, end), &exponent) || exponent > 9999 || exponent < -9999)
            return false;
        number->exponent += exponent;
        at = end;
    }
    if (negative)
        number->digits = -number->digits;
    return any && at == end;
}

bool pdb_parse_decimal(pdb_slice text, int shift, pdb_decimal *number) {
    scientific read;
    if (!parse_scientific(text, &read))
        return false;
    int64_t exponent = read.digits ? read.exponent + shift : 0;
    if (read.digit_count + exponent > MAX_WHOLE_DIGITS)
        return false;
    *number = (pdb_decimal){read.digits, 0, read.truncated};
    if (exponent >= 0) {
        number->units *= pdb_power_of_ten((int)exponent);
        return true;
    }
    int64_t excess = -exponent - PDB_MAX_DECIMALS;
    number->decimals = excess > 0 ? PDB_MAX_DECIMALS : (int)-exponent;
    if (excess > 0) {
        pdb_int128 divisor =
            pdb_power_of_ten(excess > MAX_SIGNIFICANT_DIGITS ? MAX_SIGNIFICANT_DIGITS + 1 : (int)excess);
        number->rounded |= read.digits % divisor != 0;
        number->units = pdb_divide_rounded(read.digits, divisor);
    }
    for (; number->decimals && number->units % 10 == 0; number->decimals--)
        number->units /= 10;
    return true;
}

bool pdb_parse_int(pdb_slice text, int64_t *number) {
    bool negative = text.size && text.data[0] == '-';
    size_t at = text.size && (negative || text.data[0] == '+');
    int64_t value = 0;
    if (at == text.size)
        return false;
    for (; at < text.size; at++) {
        int digit = text.data[at] - '0';
        if (!pdb_is_digit(text.data[at]) || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, negative ? -digit : digit, &value))
            return false;
    }
    *number = value;
    return true;
}

bool pdb_parse_double(pdb_slice text, double *number) {
    scientific read;
    char digits[PDB_NUMBER_SIZE], plain[2 * PDB_NUMBER_SIZE];
    if (!parse_scientific(text, &read))
        return false;
    /* Without a decimal point, strtod reads the same in every locale. */
    snprintf(plain, sizeof plain, "%se%lld", pdb_format_decimal(read.digits, 0, digits), (long long)read.exponent);
    double value = strtod(plain, NULL);
    if (!isfinite(value))
        return false;
    *number = value;
    return true;
}

bool pdb_parse_hex(pdb_slice text, uint64_t *number) {
    size_t at = pdb_slice_starts(text, "0x") || pdb_slice_starts(text, "0X") ? 2 : 0;
    uint64_t value = 0;
    if (at == text.size)
        return false;
    for (; at < text.size; at++) {
        char byte = text.data[at], letter = (char)(byte | 0x20);
        if (value >> 60 || !(pdb_is_digit(byte) || (letter >= 'a' && letter <= 'f')))
            return false;
        value = value << 4 | (uint64_t)(pdb_is_digit(byte) ? byte - '0' : letter - 'a' + 10);
    }
    *number = value;
    return true;
}

bool pdb_decimal_from_double(double value, pdb_decimal *number) {
    char text[PDB_NUMBER_SIZE];
    if (fabs(value) < 0x1p53 && value == trunc(value)) {
        *number = (pdb_decimal){.units = (int64_t)value};
        return true;
    }
    return isfinite(value) && pdb_parse_decimal(pdb_slice_of(pdb_format_double(value, text)), 0, number);
}

char *pdb_format_decimal(pdb_int128 units, int decimals, char text[PDB_NUMBER_SIZE]) {
    char reversed[PDB_NUMBER_SIZE];
    int count = 0, length = 0;
    if (units < 0)
        text[length++] = '-';
    for (; decimals && (pdb_fits_int64(units) ? (int64_t)units % 10 : units % 10) == 0; decimals--)
        units /= 10;
    for (; !pdb_fits_int64(units); units /= 10)
        reversed[count++] = (char)('0' + abs((int)(units % 10)));
    for (uint64_t rest = (uint64_t)pdb_abs(units); rest || count <= decimals; rest /= 10)
        reversed[count++] = (char)('0' + rest % 10);
    while (count > 0) {
        if (count == decimals)
            text[length++] = '.';
        text[length++] = reversed[--count];
    }
    text[length] = 0;
    return text;
}

/* What pdb_format_double gets from printf and strtod, many times quicker, for shares: `value` is from 10^-10 to 1.
 * The double is mantissa / 2^shift, so times a power of ten it is still a fraction of 128-bit integers. */
static void format_fraction(double value, char *text) {
    int exponent, zeros = 0; /* between the point and the first digit */
    pdb_int128 mantissa = (int64_t)ldexp(frexp(value, &exponent), 53), fives = 1;
    int shift = 53 - exponent;
    while (mantissa * pdb_power_of_ten(zeros + 1) >> shift == 0)
        zeros++;
    for (int power = 0; power < zeros + 14; power++)
        fives *= 5;
    int64_t digits = 0;
    int decimals = zeros + 14;
    for (bool reads_back = false; !reads_back;) {
        pdb_int128 one = (pdb_int128)1 << (shift - ++decimals), scaled = mantissa * (fives *= 5);
        pdb_int128 rest = scaled & (one - 1);
        digits = (int64_t)(scaled >> (shift - decimals));
        bool rounds_up = rest * 2 + (digits & 1) > one;
        digits += rounds_up;
        /* The doubles lie twice as close below a power of two. `fives` is odd, so the error is never just half a gap.
         */
        int halves = !rounds_up && mantissa == INT64_C(1) << 52 ? 4 : 2;
        reads_back = (rounds_up ? one - rest : rest) * halves < fives || decimals == zeros + 17;
    }
    char first[PDB_NUMBER_SIZE];
    int length = (int)strlen(pdb_format_decimal(digits, 0, first)), power = length - 1 - decimals;
    if (power >= -4)
        pdb_format_decimal(digits, decimals, text);
    else
        memcpy(text + strlen(pdb_format_decimal(digits, length - 1, text)),
               (char[]){'e', '-', (char)('0' + -power / 10), (char)('0' + -power % 10), 0}, 5);
}

char *pdb_format_double(double value, char text[PDB_NUMBER_SIZE]) {
    if (fabs(value) > 1e-10 && fabs(value) < 1) {
        *text = '-';
        format_fraction(fabs(value), text + (value < 0));
        return text;
    }
    if (fabs(value) < 0x1p53 && value == trunc(value))
        return pdb_format_decimal((int64_t)value, 0, text);
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, PDB_NUMBER_SIZE, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    char *point = text + strspn(text, "-0123456789");
    if (*point && *point != 'e') {
        const char *fraction = point + strcspn(point, "0123456789");
        *point = '.';
        memmove(point + 1, fraction, strlen(fraction) + 1);
    }
    return text;
}
