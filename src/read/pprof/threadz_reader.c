/* Stacks of a C++ program's threads, as pprof's `threadz` lists them. */
#include "read/pprof/legacy.h"

static bool starts_thread(pdb_slice line) {
    return pdb_slice_starts(line, "--- Thread ") && pdb_slice_ends(line, "stack: ---");
}

static pdb_certainty detect(const pdb_head *head) {
    pdb_slice rest = pdb_slice_trim(head->text), line;
    pdb_slice_cut(&rest, '\n', &line);
    return pdb_slice_starts(line, "--- threadz ") || starts_thread(pdb_slice_trim(line)) ? PDB_CERTAIN : PDB_NO;
}

static void read_threads(pdb_reading *reading) {
    pdb_legacy legacy = pdb_legacy_new(reading);
    pdb_recording_metric(reading->recording, "thread", "thread", "count");
    reading->recording->metrics.items[0].temporality = PDB_GAUGE;
    bool in_stack = false;
    for (pdb_slice line; pdb_input_line(reading->input, &line) && !pdb_legacy_starts_map(line);) {
        if (pdb_slice_starts(line = pdb_slice_trim(line), "---")) {
            if ((in_stack = starts_thread(line)))
                pdb_legacy_begin(&legacy)->values[0] = 1;
        } else if (in_stack && pdb_slice_is(line, "[same as previous thread]") && legacy.samples.count > 1) {
            legacy.samples.count--;
            pdb_legacy_last(&legacy)->values[0]++;
            in_stack = false;
        } else if (in_stack) {
            pdb_legacy_add_addresses(&legacy, line, 1);
        }
    }
    /* A leaf is no return address. */
    PDB_EACH (sample, legacy.samples)
        if (sample->count)
            legacy.addresses.items[sample->first]++;
    pdb_legacy_drop_repeated_leaves(&legacy);
    pdb_legacy_finish(&legacy);
}

const pdb_reader pdb_reader_threadz = {
    .name = "threadz",
    .summary = "pprof's threadz lists of C++ threads",
    .text = true,
    .detect = detect,
    .read = read_threads,
};
