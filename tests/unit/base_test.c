/* Numbers, times, traps, wording, sized options and the packed forms. */
#include "base/clock.h"
#include "base/thread.h"
#include "profdb.h"
#include "store/packed.h"
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static const char *decimal(const char *text, int shift) {
    static char written[PDB_NUMBER_SIZE];
    pdb_decimal number;
    if (!pdb_parse_decimal(pdb_slice_of(text), shift, &number))
        return "refused";
    return number.rounded ? "rounded" : pdb_format_decimal(number.units, number.decimals, written);
}

static void decimals_are_exact_or_say_that_they_are_not(void **state) {
    (void)state;
    assert_string_equal(decimal("0.10", 0), "0.1");
    assert_string_equal(decimal("-.5e1", 0), "-5");
    assert_string_equal(decimal("1767571200.123456789", 9), "1767571200123456789");
    assert_string_equal(decimal("18446744073709551616.000000001", 0), "18446744073709551616.000000001");
    assert_string_equal(decimal("1e-10", 0), "rounded");
    const char *bad[] = {"", ".", "1e", "1.2.3", "1,5", "0x10", "nan", "1e28", " 1"};
    for (size_t at = 0; at < PDB_COUNT(bad); at++)
        assert_string_equal(decimal(bad[at], 0), "refused");
}

static const char *time_of(const char *text) {
    static char written[PROFDB_TIME_SIZE];
    int64_t time_ns;
    return profdb_parse_time(text, &time_ns, NULL) ? "refused" : profdb_format_time(time_ns, written);
}

static void times_are_read_as_people_type_them(void **state) {
    (void)state;
    assert_string_equal(time_of("2026-01-05"), "2026-01-05T00:00:00Z");
    assert_string_equal(time_of("2026-01-05 14:00"), "2026-01-05T14:00:00Z");
    assert_string_equal(time_of("2026-01-05T14:00:01.25-05:30"), "2026-01-05T19:30:01.250Z");
    assert_string_equal(time_of("1767571200"), "2026-01-05T00:00:00Z");
    assert_string_equal(time_of("1969-12-31T23:59:59.5Z"), "1969-12-31T23:59:59.500Z");
    const char *bad[] = {"", "2026-02-30", "2026-01-05 25:00", "yesterday", "now-", "now7d", "7x", "1767571200000"};
    for (size_t at = 0; at < PDB_COUNT(bad); at++)
        assert_string_equal(time_of(bad[at]), "refused");
    int64_t before = pdb_now_ns(), relative;
    assert_int_equal(profdb_parse_time("now-1d12h", &relative, NULL), PROFDB_OK);
    assert_in_range(relative + 36 * PDB_HOUR, before, pdb_now_ns());
}

static void options_from_a_later_header_are_refused_only_if_set(void **state) {
    (void)state;
    struct {
        profdb_ingest_options known;
        int64_t later;
    } options = {{.size = sizeof options, .dry_run = true}};
    assert_int_equal(profdb_ingest(NULL, NULL, &options.known, NULL, NULL), PROFDB_OK);
    options.later = 1;
    assert_int_equal(profdb_ingest(NULL, NULL, &options.known, NULL, NULL), PROFDB_USAGE);
    options.known.size = offsetof(profdb_ingest_options, threads);
    assert_int_equal(profdb_ingest(NULL, NULL, &options.known, NULL, NULL), PROFDB_OK);
}

/* The struct ends where unreadable memory begins, so that reading a later release's field would crash. */
static void options_with_no_size_are_read_only_as_far_as_the_first_release_went(void **state) {
    (void)state;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), first_size = offsetof(profdb_ingest_options, encoding);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
    profdb_ingest_options *old = (void *)(pages + page - first_size);
    old->dry_run = true; /* without which a NULL warehouse is refused */
    assert_int_equal(profdb_ingest(NULL, NULL, old, NULL, NULL), PROFDB_OK);
    munmap(pages, 2 * page);
}

static void counts_with_no_size_are_written_only_as_far_as_the_first_release_went(void **state) {
    (void)state;
    profdb_ingest_options options = PROFDB_OPTIONS(profdb_ingest_options, .dry_run = true);
    const char *const missing[] = {"no such profile", NULL};
    for (int later = 0; later <= 1; later++) {
        profdb_ingest_counts counts = {.profiles = 7, .finished = later};
        assert_int_equal(profdb_ingest(NULL, missing, &options, &counts, NULL), PROFDB_NOT_FOUND);
        assert_true(counts.refused == 1 && counts.profiles == 0 && counts.finished == later);
    }
    profdb_ingest_counts sized = {.size = sizeof sized};
    assert_int_equal(profdb_ingest(NULL, missing, &options, &sized, NULL), PROFDB_NOT_FOUND);
    assert_true(sized.finished);
}

static int return_from_trap(bool leave) {
    PDB_TRY(trap, NULL);
    return leave ? pdb_trap_leave(&trap) : PROFDB_OK;
}

static void returning_with_a_trap_set_aborts(void **state) {
    (void)state;
    assert_int_equal(return_from_trap(true), PROFDB_OK);
    pid_t child = fork();
    if (!child) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        close(STDERR_FILENO);
        _exit(return_from_trap(false));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static int fail_with_flags(profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_fail(PROFDB_USAGE, "--from '%s', --from-here, `profdb top --from 1d`, --from", "--from");
}

static void *fail_in_worker(void *error) {
    fail_with_flags(error);
    return NULL;
}

static int fail_in_other_words(profdb_error *inner, profdb_error *in_worker) {
    static const pdb_option_name wording[] = {{.flag = "from", .name = "since"}, {0}};
    PDB_TRY(trap, NULL);
    pdb_set_wording(wording);
    fail_with_flags(inner);
    pdb_workers *workers = PDB_NEW(trap.pool, pdb_workers, 1);
    pdb_workers_init(trap.pool, workers);
    pdb_workers_start(workers, fail_in_worker, in_worker);
    return pdb_trap_leave(&trap);
}

static void a_wording_reaches_inner_traps_and_workers_and_ends_with_its_trap(void **state) {
    (void)state;
    profdb_error inner, in_worker, after;
    assert_int_equal(fail_in_other_words(&inner, &in_worker), PROFDB_OK);
    fail_with_flags(&after);
    assert_string_equal(inner.message, "`since` '--from', --from-here, `profdb top --from 1d`, `since`");
    assert_string_equal(in_worker.message, inner.message);
    assert_string_equal(after.message, "--from '--from', --from-here, `profdb top --from 1d`, --from");
}

typedef struct expectation {
    const pdb_entries *entries;
    size_t seen;
} expectation;

static void expect_tripled(void *context, const pdb_entry *entries, size_t count) {
    expectation *expected = context;
    for (size_t at = 0; at < count; at++) {
        pdb_entry original = expected->entries->items[expected->seen++];
        assert_true(entries[at].node == original.node && entries[at].line == original.line &&
                    entries[at].value == 3 * original.value);
    }
}

static int unpack(pdb_slice packed, const pdb_entries *entries) {
    PDB_TRY(trap, NULL);
    expectation expected = {entries};
    pdb_entries_unpack(packed, PDB_PATHS, 3, expect_tripled, &expected);
    assert_int_equal(expected.seen, entries->count);
    return pdb_trap_leave(&trap);
}

static int round_trip(uint64_t seed) {
    PDB_TRY(trap, NULL);
    pdb_entries entries = {0};
    for (uint64_t count = seed * seed, random = seed; count--;) {
        random = pdb_mix(random + count);
        pdb_int128 value = random % 3 ? 7 : (pdb_int128)(int32_t)random * 7 * ((pdb_int128)1 << random % 80);
        PDB_PUSH(trap.pool, entries,
                 (pdb_entry){(uint32_t)random >> seed % 32, (uint32_t)(random >> 33 >> seed % 31), value});
    }
    pdb_entries_combine(trap.pool, &entries);
    pdb_buffer packed = pdb_buffer_new(trap.pool);
    pdb_entries_pack(&packed, &entries, PDB_PATHS);
    assert_int_equal(unpack((pdb_slice){packed.data, packed.size}, &entries), PROFDB_OK);
    assert_int_equal(unpack((pdb_slice){packed.data, packed.size - 1}, &entries), PROFDB_CORRUPT);
    packed.data[packed.size / 2] ^= 1;
    assert_int_equal(unpack((pdb_slice){packed.data, packed.size}, &entries), PROFDB_CORRUPT);
    return pdb_trap_leave(&trap);
}

static void summaries_round_trip_and_notice_damage(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) /* the last few are long enough for the wide digits of the sort */
        assert_int_equal(round_trip(seed), PROFDB_OK);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimals_are_exact_or_say_that_they_are_not),
        cmocka_unit_test(times_are_read_as_people_type_them),
        cmocka_unit_test(options_from_a_later_header_are_refused_only_if_set),
        cmocka_unit_test(options_with_no_size_are_read_only_as_far_as_the_first_release_went),
        cmocka_unit_test(counts_with_no_size_are_written_only_as_far_as_the_first_release_went),
        cmocka_unit_test(returning_with_a_trap_set_aborts),
        cmocka_unit_test(a_wording_reaches_inner_traps_and_workers_and_ends_with_its_trap),
        cmocka_unit_test(summaries_round_trip_and_notice_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
