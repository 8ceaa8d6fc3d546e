/* OpenTelemetry profiles in protobuf: one message, or the many of the Collector's file exporter. That puts each
 * message's size before it, and may compress each by itself, also if it is JSON. */
#include "read/otlp/otlp.h"

enum { SIZE_BYTES = 4, FIRST_TAG = 0x0A /* a message starts with no lower byte, and no real size with this one */ };

static bool is_framed(pdb_slice start) {
    return start.size >= SIZE_BYTES && (unsigned char)*start.data < FIRST_TAG;
}

static size_t framed_size(pdb_slice start) {
    return pdb_load_unsigned(start.data, SIZE_BYTES, true);
}

static void add_framed(pdb_reading *reading, pdb_otlp_file *file, pdb_slice bytes) {
    pdb_pool *pool = pdb_pool_new(reading->scratch);
    pdb_input *outer = reading->input;
    if (pdb_is_compressed(bytes)) {
        pdb_input *input = pdb_input_decompressed(pdb_input_from_memory(pool, bytes, outer->limit));
        input->max_expansion = outer->max_expansion;
        bytes = pdb_input_rest(input);
        pdb_otlp_count_expanded(file, bytes.size);
    }
    if (pdb_slice_starts(bytes, "{")) {
        pdb_json *json = pdb_json_over(pool, bytes);
        pdb_otlp_add_json(file, pool, json);
        pdb_json_finish(json);
    } else {
        pdb_otlp_add(file, pool, bytes);
    }
    pdb_pool_free(pool);
}

static void read_framed(pdb_reading *reading, pdb_otlp_file *file) {
    reading->place = "message";
    for (pdb_slice rest; (rest = pdb_input_peek(reading->input, SIZE_BYTES)).size;) {
        reading->position++;
        if (rest.size >= SIZE_BYTES && !is_framed(rest))
            pdb_fail(PROFDB_BAD_INPUT, "byte %lld of the file does not start a message",
                     (long long)pdb_input_offset(reading->input));
        size_t size = SIZE_BYTES + (is_framed(rest) ? framed_size(rest) : 0);
        if ((rest = pdb_input_peek(reading->input, size)).size < size) {
            pdb_warn_of_incomplete_chunk(reading);
            break;
        }
        add_framed(reading, file, (pdb_slice){rest.data + SIZE_BYTES, size - SIZE_BYTES});
        pdb_input_skip(reading->input, size);
    }
    reading->place = NULL;
}

static void read_profiles(pdb_reading *reading) {
    pdb_otlp_file *file = pdb_otlp_file_new(reading);
    if (is_framed(pdb_input_peek(reading->input, SIZE_BYTES)))
        read_framed(reading, file);
    else
        pdb_otlp_add(file, reading->scratch, pdb_input_rest(reading->input));
    pdb_otlp_finish(file);
}

static pdb_certainty detect(const pdb_head *head) {
    if (!is_framed(head->bytes))
        return pdb_otlp_detect(head->bytes);
    pdb_slice first = pdb_slice_after(head->bytes, SIZE_BYTES);
    first.size = first.size < framed_size(head->bytes) ? first.size : framed_size(head->bytes);
    return pdb_is_compressed(first) || pdb_slice_starts(first, "{\"resourceProfiles\"") ? PDB_LIKELY
                                                                                        : pdb_otlp_detect(first);
}

const pdb_reader pdb_reader_otlp_profiles = {
    .name = "otlp-profiles",
    .summary = "OpenTelemetry profiles as OTLP protobuf, also from the Collector's file exporter",
    .detect = detect,
    .read = read_profiles,
};
