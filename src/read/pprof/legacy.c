#include "read/pprof/legacy.h"

#include "base/regex.h"
#include <math.h>

/* A sample costs many times its size in the file. */
enum { MAX_SAMPLES = 20000000, MAX_MAP_LINE = 8192 };

pdb_legacy pdb_legacy_new(pdb_reading *reading) {
    reading->recording->symbol_advice = PDB_SYMBOLS_ADVICE;
    return (pdb_legacy){.reading = reading, .frames = {.pool = reading->scratch}};
}

pdb_legacy_sample *pdb_legacy_begin(pdb_legacy *legacy) {
    if (legacy->samples.count == MAX_SAMPLES)
        pdb_fail(PROFDB_LIMIT, "it has more than the limit of %d samples", MAX_SAMPLES);
    PDB_PUSH(legacy->reading->scratch, legacy->samples, (pdb_legacy_sample){.first = legacy->addresses.count});
    return pdb_legacy_last(legacy);
}

void pdb_legacy_add_address(pdb_legacy *legacy, uint64_t address) {
    if (++pdb_legacy_last(legacy)->count > (size_t)legacy->reading->recording->limits.depth)
        pdb_recording_fail_depth(legacy->reading->recording);
    PDB_PUSH(legacy->reading->scratch, legacy->addresses, address);
}

void pdb_legacy_add_addresses(pdb_legacy *legacy, pdb_slice text, uint64_t back) {
    const char *end = text.data + text.size;
    for (const char *start, *at = text.data; (start = memmem(at, (size_t)(end - at), "0x", 2));) {
        for (at = start + 2; at < end && *at && strchr("0123456789abcdefABCDEF", *at);)
            at++;
        uint64_t address;
        if (!pdb_parse_hex(pdb_slice_between(start, at), &address))
            pdb_fail(PROFDB_BAD_INPUT, "'%.*s' is no address", PDB_SHOW(pdb_slice_between(start, at)));
        pdb_legacy_add_address(legacy, address ? address - back : 0);
    }
}

void pdb_legacy_drop_caller(pdb_legacy *legacy, pdb_legacy_sample *sample) {
    legacy->addresses.items[sample->first + 1] = legacy->addresses.items[sample->first];
    sample->first++;
    sample->count--;
}

void pdb_legacy_drop_repeated_leaves(pdb_legacy *legacy) {
    const uint64_t *addresses = legacy->addresses.items;
    PDB_EACH (sample, legacy->samples)
        if (sample->count > 1 && addresses[sample->first] == addresses[sample->first + 1] + 1)
            pdb_legacy_drop_caller(legacy, sample);
}

/* Sampling is a Poisson process, which catches an object of `size` bytes with probability 1 - exp(-size / rate). */
void pdb_legacy_set_heap_values(pdb_legacy *legacy, size_t first, int64_t objects, int64_t bytes, int64_t rate) {
    pdb_legacy_sample *sample = pdb_legacy_last(legacy);
    if (!objects && bytes)
        pdb_fail(PROFDB_BAD_INPUT, "it has %lld bytes in no objects", (long long)bytes);
    if (!objects || (rate > 1 && !bytes))
        return;
    if (rate > 1) {
        double scale = 1 / (1 - exp(-((double)bytes / (double)objects) / (double)rate));
        if (!(fabs(scale) * fmax(fabs((double)bytes), fabs((double)objects)) < 0x1p63))
            pdb_fail(PROFDB_LIMIT, "scaled by its sampling rate, the sample exceeds 64 bits");
        objects = (int64_t)((double)objects * scale);
        bytes = (int64_t)((double)bytes * scale);
    }
    sample->values[first] = objects;
    sample->values[first + 1] = bytes;
}

bool pdb_legacy_scan(pdb_slice *text, const char *pattern, int64_t *numbers) {
    const char *at = text->data, *end = at + text->size;
    for (; *pattern; pattern++) {
        while (at < end && pdb_is_space(*at))
            at++;
        if (*pattern == '#') {
            const char *start = at;
            for (at += at < end && *at == '-'; at < end && pdb_is_digit(*at);)
                at++;
            if (!pdb_parse_int(pdb_slice_between(start, at), numbers++))
                return false;
        } else if (*pattern != ' ' && (at == end || *at++ != *pattern)) {
            return false;
        }
    }
    *text = pdb_slice_trim(pdb_slice_between(at, end));
    return true;
}

bool pdb_legacy_starts_map(pdb_slice line) {
    line = pdb_slice_trim(line);
    return pdb_slice_starts(line, "MAPPED_LIBRARIES:") || pdb_slice_starts(line, "--- Memory map:");
}

static uint64_t hex_group(const pdb_regex *regex, unsigned group) {
    uint64_t number;
    return pdb_parse_hex(pdb_regex_group(regex, group), &number) ? number : 0;
}

static int compare_mappings(const void *left, const void *right) {
    return PDB_ORDER(((const pdb_legacy_mapping *)left)->start, ((const pdb_legacy_mapping *)right)->start);
}

/* Each line is one of /proc/PID/maps, or the short form `start-limit: path (@offset) build-id`. */
void pdb_legacy_read_map(pdb_legacy *legacy) {
    enum { START = 1, LIMIT, PERMISSIONS, OFFSET, INODE, PATH, SHORT_PATH, SHORT_OFFSET, BUILD_ID };
    static const char pattern[] =
        "^\\s*+(?:0x)?([0-9a-fA-F]++)[- ]\\s*+(?:0x)?([0-9a-fA-F]++):?(?:\\s++([-rwxps]{4})(?!\\S))?"
        "(?:\\s++([0-9a-fA-F]++)\\s++\\w++:\\w++\\s++(\\d++)\\s*+(.*?)(?: \\(deleted\\))?$"
        "|\\s*+(\\S*+)(?:\\s++\\(@([0-9a-fA-F]++)\\))?(?:\\s++([0-9a-fA-F]++))?)";
    pdb_reading *reading = legacy->reading;
    pdb_regex *regex = pdb_regex_new(reading->scratch, pattern, false, PROFDB_BAD_INPUT, "the memory map");
    for (pdb_slice line; pdb_input_line(reading->input, &line);) {
        if (line.size > MAX_MAP_LINE || !pdb_regex_matches(regex, pdb_slice_trim(line)))
            continue;
        pdb_slice permissions = pdb_regex_group(regex, PERMISSIONS);
        if (permissions.size && !memchr(permissions.data, 'x', permissions.size))
            continue;
        bool full = pdb_regex_group(regex, OFFSET).size;
        pdb_legacy_mapping mapping = {
            .start = hex_group(regex, START),
            .limit = hex_group(regex, LIMIT),
            .offset = hex_group(regex, full ? OFFSET : SHORT_OFFSET),
            .path = pdb_recording_string(reading->recording, pdb_regex_group(regex, full ? PATH : SHORT_PATH)),
            .build_id = pdb_recording_string(reading->recording, pdb_regex_group(regex, BUILD_ID)),
        };
        PDB_PUSH(reading->scratch, legacy->mappings, mapping);
        int64_t inode;
        if (full && pdb_parse_int(pdb_regex_group(regex, INODE), &inode) && inode)
            PDB_PUSH(reading->recording->pool, reading->recording->mapped_files,
                     (pdb_mapped_file){mapping.path, (uint64_t)inode});
    }
    PDB_SORT(legacy->mappings, compare_mappings);
}

pdb_frame pdb_legacy_frame_at(const pdb_legacy *legacy, uint64_t address) {
    size_t low = 0, high = legacy->mappings.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (legacy->mappings.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const pdb_legacy_mapping *mapping = low ? &legacy->mappings.items[low - 1] : NULL;
    if (!mapping || address >= mapping->limit)
        return (pdb_frame){.address = address};
    return (pdb_frame){
        .module = mapping->path, .build_id = mapping->build_id, .address = address - mapping->start + mapping->offset};
}

static pdb_stack_index stack_of(pdb_legacy *legacy, const pdb_legacy_sample *sample) {
    pdb_recording *recording = legacy->reading->recording;
    pdb_stack_index stack = 0;
    for (size_t at = sample->first + sample->count; at-- > sample->first;) {
        uint64_t address = legacy->addresses.items[at];
        uint32_t frame = pdb_map_get(&legacy->frames, address);
        if (!frame)
            frame = pdb_map_add(&legacy->frames, address,
                                pdb_recording_frame(recording, pdb_legacy_frame_at(legacy, address)) + 1);
        stack = pdb_recording_call(recording, stack, frame - 1);
    }
    return stack;
}

void pdb_legacy_finish(pdb_legacy *legacy) {
    pdb_recording *recording = legacy->reading->recording;
    pdb_profile *profile = pdb_recording_profile(recording, 0, 0);
    pdb_legacy_read_map(legacy);
    PDB_EACH (sample, legacy->samples) {
        pdb_stack_index stack = sample->stack ? sample->stack : stack_of(legacy, sample);
        for (uint32_t metric = 0; metric < recording->metrics.count; metric++)
            pdb_recording_add(recording, profile, metric, stack, sample->labels, sample->values[metric]);
    }
}
