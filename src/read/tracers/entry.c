#include "read/tracers/entry.h"

#include "read/perf/events.h"
#include "read/perf/frames.h"

enum { MAX_KEYS = 64, MIN_ADDRESS = 4 };

static pdb_slice without_offset(pdb_slice symbol) {
    const char *plus = memrchr(symbol.data, '+', symbol.size);
    uint64_t offset;
    bool found = plus && plus + 1 < pdb_end_of(symbol) && pdb_is_digit(plus[1]) &&
                 pdb_parse_hex(pdb_tail(symbol, plus + 1), &offset);
    return found ? pdb_slice_between(symbol.data, plus) : symbol;
}

/* Takes off the `#3` and the address that verbose forms put first. */
static pdb_slice without_address(pdb_slice text) {
    uint64_t address;
    for (pdb_slice rest = text, word; pdb_slice_cut(&rest, ' ', &word) && rest.size; rest = text) {
        bool numbered = word.size > 1 && word.data[0] == '#' && pdb_is_digit(word.data[1]);
        if (!numbered && (word.size < MIN_ADDRESS || !pdb_parse_hex(word, &address)))
            break;
        text = pdb_slice_trim(rest);
    }
    return text;
}

/* Under Python 3, many releases of bcc print a name as `b'schedule'`. */
static pdb_slice without_quotes(pdb_slice text) {
    bool quoted = text.size > 3 && pdb_slice_starts(text, "b'") && pdb_slice_ends(text, "'");
    return quoted ? (pdb_slice){text.data + 2, text.size - 3} : text;
}

static pdb_slice cut_module(pdb_slice *text) {
    const char *end = text->data + text->size, *tick = memchr(text->data, '`', text->size);
    if (tick) {
        pdb_slice module = pdb_slice_between(text->data, tick);
        *text = pdb_slice_between(tick + 1, end);
        return module;
    }
    const char *open = pdb_slice_ends(*text, ")") ? memrchr(text->data, '(', text->size) : NULL;
    if (!open || open == text->data || open[-1] != ' ')
        return pdb_slice_of("");
    pdb_slice inside = pdb_slice_between(open + 1, end - 1), module = without_offset(inside);
    if (module.size == inside.size && open[1] != '/' && open[1] != '[')
        return pdb_slice_of("");
    *text = pdb_slice_between(text->data, open - 1);
    return pdb_slice_is(module, "[unknown]") ? pdb_slice_of("") : module;
}

void pdb_traced_frame(pdb_traced_entry *entry, pdb_slice text) {
    pdb_recording *recording = entry->reading->recording;
    text = pdb_slice_trim(text);
    entry->hash = pdb_mix(entry->hash) ^ pdb_hash(text.data, text.size);
    pdb_frame frame = {.flags = pdb_take_suffix(&text, "_[k]") ? PDB_FRAME_KERNEL : 0};
    frame.module = pdb_recording_string(recording, cut_module(&text));
    text = without_offset(without_quotes(without_address(text)));
    uint64_t address;
    if (pdb_parse_0x(text, &address)) {
        frame.address = frame.module ? address : 0;
    } else if (!pdb_slice_is(text, "[unknown]")) {
        frame.system_name = pdb_recording_string(recording, text);
        frame.name = pdb_recording_string(recording, pdb_perf_without_parameters(text));
    }
    if (entry->frames.count >= (size_t)recording->limits.depth)
        pdb_recording_fail_depth(recording);
    PDB_PUSH(entry->reading->scratch, entry->frames, frame);
}

void pdb_traced_next_stack(pdb_traced_entry *entry) {
    if (!entry->first_size)
        entry->first_size = entry->frames.count;
}

void pdb_traced_label(pdb_traced_entry *entry, const char *key, pdb_slice text) {
    pdb_recording *recording = entry->reading->recording;
    pdb_label label = {pdb_recording_text(recording, key),
                       pdb_recording_string(recording, without_quotes(pdb_slice_trim(text)))};
    entry->hash = pdb_mix(entry->hash) ^ pdb_hash(text.data, text.size);
    if (entry->labels.count == MAX_KEYS)
        pdb_fail(PROFDB_LIMIT, "an entry has more than the limit of %d keys", MAX_KEYS);
    if (label.text)
        PDB_PUSH(entry->reading->scratch, entry->labels, label);
}

void pdb_traced_key(pdb_traced_entry *entry, pdb_slice text) {
    char key[PDB_NUMBER_SIZE + 3] = "key";
    pdb_format_decimal(entry->labels.count + 1, 0, key + 3);
    pdb_traced_label(entry, key, text);
}

void pdb_traced_clear(pdb_traced_entry *entry) {
    entry->frames.count = entry->labels.count = entry->first_size = 0;
    entry->hash = 0;
}

/* Whether a kernel's stacks start with this frame. */
static bool enters_kernel(const pdb_recording *recording, const pdb_frame *frame) {
    static const char *const modules[] = {"unix", "genunix", "kernel", "mach_kernel", "vmlinux", NULL};
    static const char *const starts[] = {
        "entry_SYS", "entry_INT80",       "asm_exc_",       "asm_sysvec_",   "asm_common_",  "ret_from_", "el0t_",
        "el0_",      "secondary_startup", "common_startup", "do_syscall_64", "system_call_", NULL};
    const char *module = pdb_recording_string_at(recording, frame->module);
    return pdb_index_of(module, modules) >= 0 || pdb_starts(module, "kernel.") ||
           pdb_starts_with_any(pdb_recording_string_at(recording, frame->name), starts);
}

static pdb_stack_index call_all(pdb_traced_entry *entry, pdb_stack_index stack, size_t first, size_t end) {
    pdb_recording *recording = entry->reading->recording;
    bool kernel = first < end && enters_kernel(recording, &entry->frames.items[end - 1]);
    while (end > first) {
        pdb_frame frame = entry->frames.items[--end];
        frame.flags |= kernel ? PDB_FRAME_KERNEL : 0;
        stack = pdb_recording_call(recording, stack, pdb_recording_frame(recording, frame));
    }
    return stack;
}

pdb_sample pdb_traced_take(pdb_traced_entry *entry) {
    pdb_recording *recording = entry->reading->recording;
    size_t middle = entry->first_size, end = entry->frames.count;
    for (size_t at = 0; entry->root_first && at < end / 2; at++) {
        pdb_frame frame = entry->frames.items[at];
        entry->frames.items[at] = entry->frames.items[end - 1 - at];
        entry->frames.items[end - 1 - at] = frame;
    }
    if (middle && middle < end) {
        bool first = enters_kernel(recording, &entry->frames.items[middle - 1]),
             second = enters_kernel(recording, &entry->frames.items[end - 1]);
        entry->user_first = first == second ? entry->user_first : second;
    }
    pdb_sample sample = {.labels = pdb_recording_labels(recording, entry->labels.items, entry->labels.count)};
    sample.stack = entry->user_first ? call_all(entry, call_all(entry, 0, 0, middle), middle, end)
                                     : call_all(entry, call_all(entry, 0, middle, end), 0, middle);
    pdb_traced_clear(entry);
    return sample;
}

static bool is_idle(const pdb_recording *recording, pdb_stack_index leaf) {
    static const char *const loops[] = {"cpu_idle_loop", "cpu_startup_entry", "sched_idletd", NULL};
    for (pdb_stack_index stack = leaf; stack; stack = recording->stacks.items[stack].parent) {
        const pdb_frame *frame = pdb_recording_leaf(recording, stack);
        const char *name = pdb_recording_string_at(recording, frame->name);
        if (pdb_index_of(name, loops) >= 0 ||
            ((frame->flags & PDB_FRAME_KERNEL) && (pdb_same(name, "idle") || pdb_same(name, "do_idle"))))
            return pdb_perf_is_idle_stack(recording, leaf);
    }
    return false;
}

void pdb_traced_count(const pdb_counter *counter, pdb_sample sample, int64_t value) {
    pdb_recording *recording = counter->recording;
    if (!counter->samples_cpu || !is_idle(recording, sample.stack)) {
        pdb_counter_add(counter, sample.stack, sample.labels, (pdb_decimal){.units = value});
        return;
    }
    uint32_t metric = counter->period_ns ? pdb_idle_metric(recording)
                                         : pdb_recording_metric(recording, "idle", "idle_samples", "count");
    pdb_recording_add(recording, pdb_recording_profile(recording, 0, 0), metric, sample.stack, sample.labels,
                      (pdb_int128)value * (counter->period_ns ? counter->period_ns : 1));
}
