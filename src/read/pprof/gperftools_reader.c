/* gperftools' CPU profiles: machine words, first the header (0, 3, version, period in microseconds, 0), then samples
 * (count, depth, addresses), then (0, 1, 0) and the memory map as text. */
#include "read/pprof/legacy.h"

enum { HEADER_WORDS = 5, VERSION = 2, PERIOD = 3, JAVA_VERSION = 1 };

typedef struct word_layout {
    size_t width;
    bool big_endian;
} word_layout;

static uint64_t word_at(pdb_slice bytes, word_layout words, size_t index) {
    return pdb_load_unsigned(bytes.data + index * words.width, words.width, words.big_endian);
}

/* The width is 0 if the header fits no machine. */
static word_layout layout_of(pdb_slice head) {
    static const word_layout layouts[] = {{8, false}, {8, true}, {4, false}, {4, true}};
    for (const word_layout *words = layouts; words < layouts + PDB_COUNT(layouts); words++)
        if (head.size >= HEADER_WORDS * words->width && !word_at(head, *words, 0) && word_at(head, *words, 1) == 3 &&
            word_at(head, *words, VERSION) <= JAVA_VERSION && word_at(head, *words, PERIOD) &&
            !word_at(head, *words, 4))
            return *words;
    return (word_layout){0};
}

static pdb_certainty detect(const pdb_head *head) {
    return layout_of(head->bytes).width ? PDB_CERTAIN : PDB_NO;
}

static uint64_t next_word(pdb_reading *reading, word_layout words) {
    pdb_slice bytes = pdb_input_peek(reading->input, words.width);
    if (bytes.size < words.width)
        pdb_fail(PROFDB_BAD_INPUT, "the profile is cut short within this sample");
    pdb_input_skip(reading->input, words.width);
    return word_at(bytes, words, 0);
}

static void read_samples(pdb_legacy *legacy, word_layout words, uint64_t period_us) {
    pdb_reading *reading = legacy->reading;
    while (pdb_input_peek(reading->input, 1).size) {
        reading->position = pdb_input_offset(reading->input);
        uint64_t count = next_word(reading, words), depth = next_word(reading, words);
        pdb_legacy_sample *sample = pdb_legacy_begin(legacy);
        for (uint64_t at = 0; at < depth; at++)
            pdb_legacy_add_address(legacy, next_word(reading, words) - (at > 0));
        if (!count && depth == 1 && !legacy->addresses.items[sample->first]) {
            legacy->samples.count--;
            return;
        }
        if (__builtin_mul_overflow(count, period_us, &sample->values[1]))
            pdb_fail(PROFDB_LIMIT, "the sample's time exceeds 64 bits");
        sample->values[0] = (int64_t)count;
    }
}

/* Where the profiler is a library, its handler is there, and the trampoline that calls it is in the system's code. */
static bool may_handle_signals(const pdb_legacy *legacy, uint64_t address) {
    const pdb_recording *recording = legacy->reading->recording;
    const char *name = pdb_base_name(pdb_recording_string_at(recording, pdb_legacy_frame_at(legacy, address).module));
    bool is_library = false;
    PDB_EACH (mapping, legacy->mappings)
        is_library |= strstr(pdb_base_name(pdb_recording_string_at(recording, mapping->path)), "profiler.so") != NULL;
    return !is_library || !*name || *name == '[' || strstr(name, "profiler.so") || pdb_starts(name, "libc.so") ||
           pdb_starts(name, "libc-") || pdb_starts(name, "libpthread") || pdb_starts(name, "ld-");
}

/* An address that calls nearly every leaf is taken for the profiler's signal handler. The Boyer-Moore majority vote
 * finds the candidate, and the threshold is pprof's. */
static void drop_signal_handler(pdb_legacy *legacy) {
    uint64_t candidate = 0;
    size_t lead = 0, count = 0, all = legacy->samples.count;
    PDB_EACH (sample, legacy->samples)
        if (sample->count > 1) {
            uint64_t caller = legacy->addresses.items[sample->first + 1];
            candidate = lead ? candidate : caller;
            lead = caller == candidate ? lead + 1 : lead - 1;
        }
    PDB_EACH (sample, legacy->samples)
        count += sample->count > 1 && legacy->addresses.items[sample->first + 1] == candidate;
    if (count < all - all / 32 || !may_handle_signals(legacy, candidate))
        return;
    PDB_EACH (sample, legacy->samples)
        if (sample->count > 1 && legacy->addresses.items[sample->first + 1] == candidate)
            pdb_legacy_drop_caller(legacy, sample);
}

static void read_cpu(pdb_reading *reading) {
    pdb_slice header = pdb_input_peek(reading->input, HEADER_WORDS * sizeof(uint64_t));
    word_layout words = layout_of(header);
    reading->place = "byte";
    if (!words.width)
        pdb_fail(PROFDB_BAD_INPUT, "this is not the header of a gperftools CPU profile");
    if (word_at(header, words, VERSION) == JAVA_VERSION)
        pdb_fail(PROFDB_BAD_INPUT, "it is a legacy Java CPU profile; convert it: pprof -proto FILE | profdb ingest -");
    uint64_t period_us = word_at(header, words, PERIOD);
    pdb_input_skip(reading->input, HEADER_WORDS * words.width);
    pdb_recording_metric(reading->recording, "cpu", "samples", "count");
    reading->recording->default_metric = pdb_recording_metric(reading->recording, "cpu", "cpu", "us");
    pdb_legacy legacy = pdb_legacy_new(reading);
    read_samples(&legacy, words, period_us);
    pdb_legacy_read_map(&legacy);
    drop_signal_handler(&legacy);
    drop_signal_handler(&legacy); /* the kernel's trampoline may have called it */
    pdb_legacy_drop_repeated_leaves(&legacy);
    pdb_legacy_finish(&legacy);
}

const pdb_reader pdb_reader_gperftools = {
    .name = "gperftools",
    .summary = "gperftools' binary CPU profiles",
    .detect = detect,
    .read = read_cpu,
};
