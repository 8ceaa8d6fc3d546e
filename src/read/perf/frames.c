#include "read/perf/frames.h"

#include <fnmatch.h>

#define KERNEL_ADDRESSES UINT64_C(0xffff000000000000)

static uint32_t module_flags(const char *module, uint64_t address) {
    const char *name = pdb_base_name(module);
    if ((pdb_starts(name, "perf-") && fnmatch("*.map", name, 0) == 0) || pdb_starts(name, "jitted-") ||
        pdb_starts(name, "[JIT]"))
        return PDB_FRAME_JIT;
    bool kernel = address >= KERNEL_ADDRESSES || pdb_starts(name, "[kernel") || pdb_starts(name, "vmlinux") ||
                  pdb_slice_ends(pdb_slice_of(name), ".ko") || strstr(name, ".ko.");
    return kernel ? PDB_FRAME_KERNEL : 0;
}

/* Java's agents write `caller->inlined->inlined`. Elsewhere an arrow belongs to the name. */
static const char *last_inlining(pdb_slice symbol, uint32_t flags) {
    if (!(flags & PDB_FRAME_JIT) || memchr(symbol.data, ' ', symbol.size) || pdb_slice_starts(symbol, "RegExp"))
        return NULL;
    for (size_t at = symbol.size; at > 3; at--)
        if (symbol.data[at - 3] == '-' && symbol.data[at - 2] == '>')
            return symbol.data + at - 3;
    return NULL;
}

pdb_slice pdb_perf_without_parameters(pdb_slice symbol) {
    pdb_slice name = pdb_before(symbol, " [clone .");
    name.size -= pdb_slice_ends(name, ") const") ? strlen(" const") : 0;
    if (!pdb_slice_ends(name, ")"))
        return symbol;
    for (int depth = 0; --name.size && (depth += (name.data[name.size] == ')') - (name.data[name.size] == '('));)
        continue;
    bool list = name.size && !strchr(" .:", name.data[name.size - 1]) && !pdb_slice_ends(name, "operator");
    return list ? name : symbol;
}

/* `Ljava/io/Writer;::write` becomes `java.io.Writer.write`, as JFR has it. */
static pdb_slice as_java_name(pdb_buffer *name, pdb_slice symbol) {
    const char *end = pdb_slice_starts(symbol, "L") ? pdb_slice_find(symbol, ";::") : NULL;
    if (!end)
        return symbol;
    pdb_buffer_set_size(name, 0);
    for (const char *at = symbol.data + 1; at < end; at++)
        pdb_putc(name, *at == '/' ? '.' : *at);
    pdb_putc(name, '.');
    pdb_put(name, end + 3, (size_t)(pdb_end_of(symbol) - end - 3));
    return pdb_buffer_slice(name);
}

static void expand(pdb_perf_frames *frames, const pdb_perf_frame *parsed) {
    pdb_recording *recording = frames->recording;
    pdb_frame frame = {.module = pdb_recording_string(recording, parsed->module)};
    uint32_t flags = module_flags(pdb_recording_string_at(recording, frame.module), parsed->address);
    /* Outside any file an address means nothing in the next run. */
    frame.address = parsed->unmapped || (flags & PDB_FRAME_JIT) ? 0 : parsed->address;
    frame.build_id = flags ? 0 : pdb_recording_string(recording, parsed->build_id);
    if (parsed->symbol.size && !frame.build_id && (flags || !frames->for_symbolizing))
        frame.address = 0;
    for (pdb_slice rest = parsed->symbol;;) {
        const char *arrow = last_inlining(rest, flags);
        pdb_slice symbol = arrow ? pdb_tail(rest, arrow + 2) : rest;
        frame.system_name = pdb_recording_string(recording, symbol);
        frame.name = pdb_recording_string(recording, flags & PDB_FRAME_JIT ? as_java_name(&frames->name, symbol)
                                                                           : pdb_perf_without_parameters(symbol));
        frame.flags = flags | (arrow || parsed->inlined ? PDB_FRAME_INLINED : 0);
        pdb_push_frame(recording, frames->pool, &frames->chain, pdb_recording_frame(recording, frame));
        if (!arrow)
            return;
        rest = pdb_slice_between(rest.data, arrow);
    }
}

bool pdb_perf_frames_add(pdb_perf_frames *frames, pdb_slice line) {
    pdb_digest digest = pdb_digest_of(line.data, line.size);
    pdb_perf_cached known = pdb_perf_cache_get(&frames->lines, digest);
    if (known.lines) {
        pdb_push_frame(frames->recording, frames->pool, &frames->chain, known.value);
        return true;
    }
    pdb_perf_frame parsed;
    if (!pdb_perf_parse_frame(line, &parsed))
        return false;
    size_t first = frames->chain.count;
    expand(frames, &parsed);
    if (frames->chain.count == first + 1)
        pdb_perf_cache_put(&frames->lines, digest, (pdb_perf_cached){frames->chain.items[first], 1});
    return true;
}

void pdb_perf_frames_locate(pdb_perf_frames *frames, size_t position, const pdb_perf_source *source) {
    pdb_frame frame = frames->recording->frames.items[frames->chain.items[position]];
    frame.file = pdb_recording_string(frames->recording, source->file);
    frame.line = source->line;
    frame.flags |= source->inlined ? PDB_FRAME_INLINED : 0;
    frames->chain.items[position] = pdb_recording_frame(frames->recording, frame);
}
