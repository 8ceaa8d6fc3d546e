/* OpenTelemetry profiles in OTLP's JSON encoding: one message, an array of them, or one on each line. */
#include "read/otlp/otlp.h"

static void read_profiles(pdb_reading *reading) {
    pdb_otlp_file *file = pdb_otlp_file_new(reading);
    pdb_json *json = pdb_json_new(reading->scratch, reading->input);
    for (bool in_array = false; pdb_json_next_document(json, &in_array);) {
        pdb_pool *pool = pdb_pool_new(reading->scratch);
        pdb_otlp_add_json(file, pool, json);
        pdb_pool_free(pool);
    }
    reading->input->line = 0;
    pdb_otlp_finish(file);
}

static const char paths[] = ".resourceProfiles .resource_profiles [].resourceProfiles .dictionary.mappingTable "
                            ".dictionary.attributeTable .dictionary.stringTable";

/* A Collector's file that has spans too is read for its spans. */
static pdb_certainty detect(const pdb_head *head) {
    if (!pdb_json_has(head->outline, paths))
        return PDB_NO;
    return head->options->frames || pdb_json_has(head->outline, ".resourceSpans") ? PDB_MAYBE : PDB_CERTAIN;
}

const pdb_reader pdb_reader_otlp_profiles_json = {
    .name = "otlp-profiles-json",
    .summary = "OpenTelemetry profiles as OTLP JSON or JSON Lines",
    .text = true,
    .detect = detect,
    .json_paths = paths,
    .read = read_profiles,
};
