/* The arithmetic under diff and regress. */
#include "regress/sequence.h"
#include "regress/statistics.h"
#include <math.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void assert_near(double value, double expected, double part) {
    assert_true(fabs(value - expected) <= part * expected);
}

static void t_agrees_with_its_closed_forms_and_tables(void **state) {
    (void)state;
    for (int power = -6; power < 12; power++) {
        double t = ldexp(1, power);
        assert_near(pdb_t_p_value(t, 1), 2 * atan(1 / t) / M_PI, 1e-8);
        assert_near(pdb_t_p_value(-t, 2), 1 - t / sqrt(2 + t * t), 1e-6);
    }
    assert_near(pdb_t_critical(0.05, 10), 2.228, 1e-3);
    assert_near(pdb_t_critical(0.001, 30), 3.646, 1e-3);
    assert_near(pdb_t_critical(0.05, INFINITY), 1.96, 1e-3);
    assert_true(pdb_t_p_value(NAN, 5) == 1 && pdb_t_p_value(3, 0) == 1);
}

static void medians_of_shuffled_values(void **state) {
    (void)state;
    for (size_t count = 1; count < 41; count++) {
        double values[41];
        for (size_t i = 0; i < count; i++)
            values[i] = (double)(i * 41 % count);
        assert_true(pdb_median(values, count) == (double)(count - 1) / 2);
    }
    assert_true(pdb_median((double[]){7, 7, 1, 7}, 4) == 7);
}

static void versions_are_ordered_as_people_order_them(void **state) {
    (void)state;
    static const char *const sorted[] = {"",    "1.0-rc2", "1.0-rc10", "1.0", "1.0-1", "1.0.1",
                                         "1.9", "1.10",    "09",       "9",   "10",    "100000000000000000000",
                                         "v2",  "v10"};
    for (size_t i = 0; i < PDB_COUNT(sorted); i++)
        for (size_t j = 0; j < PDB_COUNT(sorted); j++)
            assert_int_equal(PDB_ORDER(pdb_version_order(sorted[i], sorted[j]), 0), PDB_ORDER(i, j));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(t_agrees_with_its_closed_forms_and_tables),
        cmocka_unit_test(medians_of_shuffled_values),
        cmocka_unit_test(versions_are_ordered_as_people_order_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
