/* A chunk's stack traces, threads and classes as the recording's stacks and labels. Each is converted once. */
#include "read/jfr/jfr.h"

static const struct frame_kind {
    const char *description;
    uint32_t flags;
    bool machine_code; /* to async-profiler, which gives the library in place of a class */
} frame_kinds[] = {
    {""},
    {"Interpreted", PDB_FRAME_INTERPRETED},
    {"JIT compiled", PDB_FRAME_JIT},
    {"C1 compiled", PDB_FRAME_JIT},
    {"Inlined", PDB_FRAME_JIT | PDB_FRAME_INLINED},
    {"Native", .machine_code = true},
    {"C++", .machine_code = true},
    {"Kernel", PDB_FRAME_KERNEL, .machine_code = true},
};

pdb_jfr_stacks pdb_jfr_stacks_new(pdb_recording *recording, const pdb_jfr_chunk *chunk) {
    const pdb_map empty = {.pool = chunk->pool};
    pdb_jfr_stacks stacks = {recording, chunk->pool, .text = pdb_buffer_new(chunk->pool)};
    stacks.stacks = stacks.methods = stacks.frame_kinds = stacks.threads = stacks.classes = stacks.label_sets = empty;
    PDB_EACH (type, chunk->types)
        stacks.from_async_profiler |= pdb_starts(type->name, "profiler.");
    return stacks;
}

char *pdb_jfr_text(pdb_jfr_stacks *stacks, pdb_jfr_value value) {
    pdb_buffer_set_size(&stacks->text, 0);
    pdb_jfr_put_text(&stacks->text, value);
    return stacks->text.data;
}

static pdb_string_index keep_text(pdb_jfr_stacks *stacks) {
    return pdb_recording_string(stacks->recording, pdb_buffer_slice(&stacks->text));
}

static uint32_t kind_of(pdb_jfr_stacks *stacks, pdb_jfr_value type) {
    uint32_t known = pdb_map_get(&stacks->frame_kinds, type.cursor.at);
    if (known)
        return known - 1;
    const char *description = pdb_jfr_text(stacks, type);
    uint32_t kind = PDB_COUNT(frame_kinds) - 1;
    while (kind && !pdb_same(frame_kinds[kind].description, description))
        kind--;
    return pdb_map_add(&stacks->frame_kinds, type.cursor.at, kind + 1) - 1;
}

/* JFR has no file names. By Java's convention the outermost class gives one; generated classes have none. */
static pdb_string_index source_file(pdb_jfr_stacks *stacks, pdb_jfr_value class_name) {
    const char *name = pdb_jfr_text(stacks, class_name), *simple_name = pdb_base_name(name);
    size_t outermost = strcspn(simple_name, "$");
    if (!outermost || strstr(name, "$$") || strstr(name, "+0x") || strchr(name, '.') || pdb_is_digit(*simple_name))
        return 0;
    pdb_buffer_set_size(&stacks->text, (size_t)(simple_name - name) + outermost);
    pdb_puts(&stacks->text, ".java");
    return keep_text(stacks);
}

static pdb_frame describe_method(pdb_jfr_stacks *stacks, pdb_jfr_value method, const struct frame_kind *kind) {
    pdb_frame frame = {.flags = kind->flags};
    pdb_jfr_value class_name = pdb_jfr_get(pdb_jfr_get(method, "type"), "name");
    if (kind->machine_code && stacks->from_async_profiler) {
        pdb_jfr_text(stacks, class_name);
        frame.module = keep_text(stacks);
        pdb_buffer_set_size(&stacks->text, 0);
    } else {
        frame.file = source_file(stacks, class_name);
        pdb_replace_byte(pdb_jfr_text(stacks, class_name), '/', '.');
        if (stacks->text.size)
            pdb_putc(&stacks->text, '.');
    }
    pdb_jfr_put_text(&stacks->text, pdb_jfr_get(method, "name"));
    frame.name = keep_text(stacks);
    return frame;
}

static uint32_t convert_frame(pdb_jfr_stacks *stacks, pdb_jfr_value item) {
    pdb_recording *recording = stacks->recording;
    pdb_jfr_value method = pdb_jfr_get(item, "method");
    uint32_t kind = kind_of(stacks, pdb_jfr_get(item, "type"));
    uint64_t key = pdb_pair((uint32_t)method.cursor.at, kind);
    uint32_t known = pdb_map_get(&stacks->methods, key);
    if (!known)
        known = pdb_map_add(&stacks->methods, key,
                            pdb_recording_frame(recording, describe_method(stacks, method, &frame_kinds[kind])) + 1);
    pdb_frame frame = recording->frames.items[known - 1];
    frame.line = pdb_jfr_integer(pdb_jfr_get(item, "lineNumber"));
    return frame.line > 0 ? pdb_recording_frame(recording, frame) : known - 1;
}

pdb_stack_index pdb_jfr_stack(pdb_jfr_stacks *stacks, pdb_jfr_value trace) {
    uint32_t known = pdb_map_get(&stacks->stacks, trace.cursor.at);
    if (known)
        return known - 1;
    pdb_jfr_value items = pdb_jfr_get(trace, "frames");
    for (size_t count = pdb_jfr_take_length(&items); count--;) {
        uint32_t frame = convert_frame(stacks, pdb_jfr_take(&items));
        PDB_PUSH(stacks->pool, stacks->frames, frame);
    }
    pdb_stack_index stack = pdb_recording_pop_stack(stacks->recording, &stacks->frames);
    return pdb_map_add(&stacks->stacks, trace.cursor.at, stack + 1) - 1;
}

static pdb_string_index thread_name(pdb_jfr_stacks *stacks, pdb_jfr_value thread) {
    uint32_t known = pdb_map_get(&stacks->threads, thread.cursor.at);
    if (known)
        return known - 1;
    if (!*pdb_jfr_text(stacks, pdb_jfr_get(thread, "javaName")))
        pdb_jfr_text(stacks, pdb_jfr_get(thread, "osName"));
    return pdb_map_add(&stacks->threads, thread.cursor.at, keep_text(stacks) + 1) - 1;
}

/* `[[I` is `int[][]`, and `[Ljava.lang.String;` is `java.lang.String[]`. */
static void spell_array(pdb_buffer *name) {
    static const char codes[] = "ZBCSIJFD";
    static const char *const primitives[] = {"boolean", "byte", "char", "short", "int", "long", "float", "double"};
    size_t rank = strspn(name->data, "[");
    if (!rank || rank == name->size)
        return;
    const char *code = name->data[rank] ? strchr(codes, name->data[rank]) : NULL;
    size_t size = name->size - rank >= 2 ? name->size - rank - 2 : 0;
    memmove(name->data, name->data + rank + 1, size);
    pdb_buffer_set_size(name, size);
    pdb_puts(name, code ? primitives[code - codes] : "");
    while (rank--)
        pdb_puts(name, "[]");
}

static pdb_string_index class_name(pdb_jfr_stacks *stacks, pdb_jfr_value class) {
    uint32_t known = pdb_map_get(&stacks->classes, class.cursor.at);
    if (known)
        return known - 1;
    pdb_replace_byte(pdb_jfr_text(stacks, pdb_jfr_get(class, "name")), '/', '.');
    spell_array(&stacks->text);
    return pdb_map_add(&stacks->classes, class.cursor.at, keep_text(stacks) + 1) - 1;
}

pdb_labels_index pdb_jfr_labels(pdb_jfr_stacks *stacks, pdb_jfr_value thread, pdb_jfr_value class) {
    pdb_string_index names[] = {thread_name(stacks, thread), class_name(stacks, class)};
    uint64_t key = pdb_pair(names[0], names[1]);
    uint32_t known = pdb_map_get(&stacks->label_sets, key);
    if (known)
        return known - 1;
    pdb_labels_index index = PDB_TEXT_LABELS(stacks->recording, {"thread", names[0]}, {"class", names[1]});
    return pdb_map_add(&stacks->label_sets, key, index + 1) - 1;
}
