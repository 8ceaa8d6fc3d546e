/* jemalloc's heap profiles: `heap_v2/RATE`, then for each stack `@ addresses`, a `t*:` line with its live and
 * allocated objects and bytes, and the same for each thread. */
#include "read/pprof/legacy.h"

static pdb_certainty detect(const pdb_head *head) {
    int64_t rate;
    pdb_slice text = head->text;
    return pdb_legacy_scan(&text, "heap_v2/# t*:", &rate) ? PDB_CERTAIN : PDB_NO;
}

static void read_heap(pdb_reading *reading) {
    enum { OBJECTS, BYTES, ALL_OBJECTS, ALL_BYTES, THREAD_NUMBERS = 5 };
    pdb_recording *recording = reading->recording;
    pdb_legacy legacy = pdb_legacy_new(reading);
    pdb_slice line;
    int64_t rate, numbers[THREAD_NUMBERS];
    if (!pdb_input_line(reading->input, &line) || !pdb_legacy_scan(&line, "heap_v2/#", &rate))
        pdb_fail(PROFDB_BAD_INPUT, "this is not the header of a jemalloc heap profile");
    pdb_recording_metric(recording, "heap", "inuse_objects", "count");
    recording->default_metric = pdb_recording_metric(recording, "heap", "inuse_space", "bytes");
    recording->go_counters = true;
    while (pdb_input_line(reading->input, &line) && !pdb_legacy_starts_map(line)) {
        if (pdb_legacy_scan(&line, "@", NULL)) {
            pdb_legacy_begin(&legacy);
            pdb_legacy_add_addresses(&legacy, line, 1);
        } else if (!pdb_legacy_scan(&line, "t*: #: # [#: #]", numbers)) {
            if (pdb_slice_trim(line).size && !pdb_legacy_scan(&line, "t#: #: # [#: #]", numbers))
                pdb_reading_bad_line(reading, line, "it is no stack and no total");
        } else if (legacy.samples.count) {
            pdb_legacy_set_heap_values(&legacy, 2, numbers[ALL_OBJECTS], numbers[ALL_BYTES], rate);
            pdb_legacy_set_heap_values(&legacy, 0, numbers[OBJECTS], numbers[BYTES], rate);
        } else if (numbers[ALL_OBJECTS]) { /* only with prof_accum */
            pdb_recording_metric(recording, "heap", "alloc_objects", "count");
            pdb_recording_metric(recording, "heap", "alloc_space", "bytes");
        }
    }
    pdb_legacy_finish(&legacy);
}

const pdb_reader pdb_reader_jemalloc = {
    .name = "jemalloc",
    .summary = "jemalloc's heap profiles",
    .text = true,
    .detect = detect,
    .read = read_heap,
};
