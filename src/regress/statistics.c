#include "regress/statistics.h"
#include <math.h>

#define TINY 1e-300

static double log_gamma(double x) {
    int sign;
    return lgamma_r(x, &sign);
}

static double off_zero(double value) {
    return fabs(value) < TINY ? TINY : value;
}

/* The regularised incomplete beta function, by its continued fraction, for x below (a + 1) / (a + b + 2). */
static double lower_beta(double x, double a, double b) {
    double c = 1;
    double d = 1 / off_zero(1 - (a + b) * x / (a + 1));
    double fraction = d;
    for (int term = 2; term < 600; term++) {
        int m = term / 2;
        double numerator = term % 2 ? -(a + m) * (a + b + m) * x : m * (b - m) * x;
        numerator /= (a + term - 1) * (a + term);
        d = 1 / off_zero(1 + numerator * d);
        c = off_zero(1 + numerator / c);
        fraction *= c * d;
        if (fabs(c * d - 1) < 1e-10)
            break;
    }
    return exp(log_gamma(a + b) - log_gamma(a) - log_gamma(b) + a * log(x) + b * log1p(-x)) * fraction / a;
}

double pdb_t_p_value(double t, double degrees) {
    if (!(degrees > 0) || !(t * t > 0))
        return 1;
    if (degrees > 1e4 || isinf(t * t))
        return erfc(fabs(t) / M_SQRT2);
    double x = degrees / (degrees + t * t);
    double a = degrees / 2;
    return x < (a + 1) / (a + 2.5) ? lower_beta(x, a, 0.5) : 1 - lower_beta(1 - x, 0.5, a);
}

double pdb_t_critical(double p_value, double degrees) {
    double low = log(1e-3);
    double high = log(1e9);
    for (int step = 0; step < 32; step++) {
        double middle = (low + high) / 2;
        *(pdb_t_p_value(exp(middle), degrees) > p_value ? &low : &high) = middle;
    }
    return exp(high);
}

/* The inverse of the mixture's likelihood ratio, which Ville's inequality bounds. */
double pdb_sequential_p_value(double t, double degrees, double spread) {
    double square = t * t / degrees;
    return sqrt(1 + spread) * pow((1 + square / (1 + spread)) / (1 + square), (degrees + 1) / 2);
}

double pdb_sequential_critical(double p_value, double degrees, double spread) {
    double ratio = pow(sqrt(1 + spread) / p_value, 2 / (degrees + 1));
    return ratio < 1 + spread ? sqrt(degrees * (ratio - 1) / (1 - ratio / (1 + spread))) : INFINITY;
}

/* Quickselect. It leaves no greater value before the nth. */
double pdb_nth_smallest(double *values, size_t count, size_t n) {
    ptrdiff_t k = (ptrdiff_t)n;
    for (ptrdiff_t low = 0, high = (ptrdiff_t)count - 1; low < high;) {
        double pivot = values[k];
        ptrdiff_t i = low;
        ptrdiff_t j = high;
        while (i <= j) {
            while (values[i] < pivot)
                i++;
            while (pivot < values[j])
                j--;
            if (i <= j) {
                double swapped = values[i];
                values[i++] = values[j];
                values[j--] = swapped;
            }
        }
        low = j < k ? i : low;
        high = k < i ? j : high;
    }
    return count ? values[n] : 0;
}

double pdb_median(double *values, size_t count) {
    double upper = pdb_nth_smallest(values, count, count / 2);
    if (!count || count % 2)
        return upper;
    double lower = values[0];
    for (size_t i = 1; i < count / 2; i++)
        lower = fmax(lower, values[i]);
    return (lower + upper) / 2;
}

static int value_order(const void *a, const void *b) {
    return PDB_ORDER(((const pdb_weighted_value *)a)->value, ((const pdb_weighted_value *)b)->value);
}

double pdb_weighted_median(pdb_weighted_values *values) {
    PDB_SORT(*values, value_order);
    double left = 0;
    PDB_EACH (one, *values)
        left += one->weight / 2;
    PDB_EACH (one, *values) {
        left -= one->weight;
        if (left <= 0)
            return one->value;
    }
    return 0;
}

double pdb_deviance(double count, double mean) {
    if (count <= 0)
        return 2 * fmax(mean, 0);
    mean = fmax(mean, count * 1e-9);
    return fmax(2 * (count * log1p((count - mean) / mean) - (count - mean)), 0);
}

double pdb_deviance_of_ratio(const double counts[2], double ratio) {
    double sum = counts[0] + counts[1], first = sum / (1 + ratio);
    return pdb_deviance(counts[0], first) + pdb_deviance(counts[1], sum - first);
}
