/* Turns a Firefox profile's stack, frame and function tables into the recording's frames and stacks. */
#include "read/js/firefox_tables.h"

/* From version 71 a table's `flags` say which of a row's cells are set; before, the others were null or -1. */
enum { FRAME_INLINED = 1, FRAME_HAS_ADDRESS = 2, FRAME_HAS_LINE = 16 };
enum { FUNC_IS_JS = 1, FUNC_HAS_RESOURCE = 4, FUNC_HAS_SOURCE = 8, FUNC_HAS_LINE = 16 };

pdb_firefox_column pdb_firefox_column_of(const pdb_json_value *table, const char *name) {
    const pdb_json_value *schema = pdb_json_get(table, "schema");
    if (!pdb_json_given(schema))
        return (pdb_firefox_column){pdb_json_optional(pdb_json_get(table, name), PDB_JSON_ARRAY, name), -1};
    int64_t field = pdb_json_int_or(pdb_json_get(schema, name), "a position in a schema", -1);
    return (pdb_firefox_column){field < 0 ? &pdb_json_missing : pdb_json_get(table, "data"), field};
}

const pdb_json_value *pdb_firefox_cell(pdb_firefox_column column, size_t row) {
    const pdb_json_value *value = pdb_json_at(column.values, row);
    return column.field < 0 ? value : pdb_json_at(value, (size_t)column.field);
}

/* A row of a table; one with a negative index has no cells. */
typedef struct row {
    const pdb_json_value *table;
    int64_t index;
} row;

static const pdb_json_value *cell(row of, const char *name) {
    return of.index < 0 ? &pdb_json_missing : pdb_firefox_cell(pdb_firefox_column_of(of.table, name), (size_t)of.index);
}

/* The cell's number, or -1 if it is not set. */
static int64_t number(row of, const char *name, int64_t flag) {
    bool unset = flag && !(pdb_json_int_or(cell(of, "flags"), "flags", flag) & flag);
    return unset ? -1 : pdb_json_int_or(cell(of, name), name, -1);
}

static bool has_flag(row of, int64_t flag) {
    return pdb_json_int_or(cell(of, "flags"), "flags", 0) & flag;
}

static pdb_slice string_at(const pdb_firefox_tables *tables, int64_t index) {
    const pdb_json_value *strings = pdb_json_get(tables->owner, "stringTable");
    if (!pdb_json_given(strings) && !pdb_json_given(strings = pdb_json_get(tables->owner, "stringArray")))
        strings = pdb_json_get(tables->shared, "stringArray");
    if (index >= (int64_t)pdb_json_count(strings))
        pdb_fail(PROFDB_BAD_INPUT, "string %lld is used, but there are only %zu", (long long)index,
                 pdb_json_count(strings));
    return pdb_json_text(index < 0 ? &pdb_json_missing : pdb_json_at(strings, (size_t)index));
}

static void set_module(pdb_recording *recording, pdb_frame *frame, const pdb_json_value *lib) {
    pdb_slice name = pdb_json_get_text(lib, "name"), code_id = pdb_json_get_text(lib, "codeId");
    frame->module = pdb_recording_string(recording, name.size ? name : pdb_json_get_text(lib, "debugName"));
    frame->build_id = pdb_recording_string(recording, code_id.size ? code_id : pdb_json_get_text(lib, "breakpadId"));
}

/* Takes `:N` off the end. */
static bool take_position(pdb_slice *place, int64_t *position) {
    const char *colon = memrchr(place->data, ':', place->size), *end = place->data + place->size;
    if (!colon || !pdb_is_digit(colon[1]) || !pdb_parse_int(pdb_slice_between(colon + 1, end), position))
        return false;
    *place = pdb_slice_between(place->data, colon);
    return true;
}

/* `url:line` or `url:line:column`, where a script that another loaded is `loader -> url`. */
static bool set_script(pdb_recording *recording, pdb_frame *frame, pdb_slice place) {
    if (!take_position(&place, &frame->start_line))
        return false;
    int64_t column = frame->start_line;
    if (take_position(&place, &frame->start_line))
        frame->column = pdb_start_column(column);
    for (const char *arrow; (arrow = pdb_slice_find(place, " -> "));)
        place = pdb_tail(place, arrow + 4);
    frame->file = pdb_recording_string(recording, place);
    frame->flags |= PDB_FRAME_UNQUALIFIED;
    return true;
}

/* `symbol (in library) + 12`, `function (url:line:column)[source]`, `url:line:column`, or a plain label. */
static void set_location(pdb_recording *recording, pdb_frame *frame, pdb_slice text) {
    const char *native = strstr(text.data, " (in "), *close = strrchr(text.data, ')'), *open = strstr(text.data, " (");
    const char *scheme = strstr(text.data, "://");
    if (native && close > native) {
        frame->module = pdb_recording_string(recording, pdb_slice_between(native + 5, strchr(native, ')')));
        text = pdb_slice_between(text.data, native);
    } else if (open && close > open && (!close[1] || close[1] == '[') &&
               set_script(recording, frame, pdb_slice_between(open + 2, close))) {
        text = pdb_slice_between(text.data, open);
    } else if (scheme && !memchr(text.data, ' ', (size_t)(scheme - text.data)) && set_script(recording, frame, text)) {
        text.size = 0;
    }
    frame->name = pdb_recording_string(recording, text);
}

static pdb_frame gecko_frame(const pdb_firefox_tables *tables, row of, pdb_slice location) {
    pdb_frame frame = {0};
    uint64_t address;
    if (!pdb_parse_0x(location, &address)) {
        set_location(tables->reading->recording, &frame, location);
        frame.line = number(of, "line", 0);
        return frame;
    }
    PDB_JSON_EACH (lib, tables->libs) {
        pdb_int128 start = pdb_json_decimal(pdb_json_get(lib, "start"), 0, "a library's start").units;
        if (address >= start && address < pdb_json_decimal(pdb_json_get(lib, "end"), 0, "a library's end").units) {
            set_module(tables->reading->recording, &frame, lib);
            frame.address = (uint64_t)(address - start + pdb_json_int_or(pdb_json_get(lib, "offset"), "offset", 0));
            break;
        }
    }
    return frame;
}

static pdb_slice source_file(const pdb_firefox_tables *tables, row func) {
    row source = {pdb_json_get(tables->shared, "sources"), number(func, "source", FUNC_HAS_SOURCE)};
    return string_at(tables, source.index < 0 ? number(func, "fileName", 0) : number(source, "filename", 0));
}

static pdb_frame processed_frame(const pdb_firefox_tables *tables, row of, row func, pdb_slice name) {
    pdb_recording *recording = tables->reading->recording;
    pdb_frame frame = {.file = pdb_recording_string(recording, source_file(tables, func)),
                       .line = number(of, "line", FRAME_HAS_LINE),
                       .start_line = number(func, "lineNumber", FUNC_HAS_LINE),
                       .column = pdb_start_column(number(func, "columnNumber", 0))};
    row resource = {pdb_json_get(tables->owner, "resourceTable"), number(func, "resource", FUNC_HAS_RESOURCE)};
    int64_t lib = number(of, "lib", FRAME_HAS_ADDRESS);
    if (lib >= 0 || (lib = number(resource, "lib", 0)) >= 0)
        set_module(recording, &frame, pdb_json_at(tables->libs, (size_t)lib));
    bool script = has_flag(func, FUNC_IS_JS) || pdb_slice_is(pdb_json_text(cell(func, "isJS")), "true");
    if (script && !frame.file)
        set_location(recording, &frame, name);
    else if (!pdb_parse_0x(name, &frame.address))
        frame.name = pdb_recording_string(recording, name);
    else
        frame.flags |= PDB_FRAME_FROM_BASE;
    if (script && frame.file)
        frame.flags |= PDB_FRAME_UNQUALIFIED;
    if (has_flag(of, FRAME_INLINED) || number(of, "inlineDepth", 0) > 0)
        frame.flags |= PDB_FRAME_INLINED;
    return frame;
}

/* PDB_NONE for `(root)`. */
static uint32_t frame_at(const pdb_firefox_tables *tables, row of) {
    row func = {pdb_json_get(tables->owner, "funcTable"), number(of, "func", 0)};
    int64_t name_index = func.index < 0 ? number(of, "location", 0) : number(func, "name", 0);
    if (name_index < 0)
        pdb_fail(PROFDB_BAD_INPUT, "frame %lld has no function", (long long)of.index);
    pdb_slice name = string_at(tables, name_index);
    if (pdb_slice_is(name, "(root)"))
        return PDB_NONE;
    pdb_frame frame = func.index < 0 ? gecko_frame(tables, of, name) : processed_frame(tables, of, func, name);
    /* A label's line is in Firefox's own source, whose file is not given. */
    frame.start_line = frame.file && frame.start_line > 0 ? frame.start_line : 0;
    frame.line = frame.file && frame.line > 0 ? frame.line : frame.start_line;
    return pdb_recording_frame(tables->reading->recording, frame);
}

static int64_t parent_of(row stack) {
    int64_t offset = number(stack, "prefixOffset", 0),
            parent = offset > 0 ? stack.index - offset : number(stack, "prefix", 0);
    if (parent >= stack.index || offset > stack.index)
        pdb_fail(PROFDB_BAD_INPUT, "the prefix of stack %lld is not an earlier stack", (long long)stack.index);
    return parent;
}

pdb_indexes pdb_firefox_stacks(const pdb_firefox_tables *tables) {
    pdb_pool *scratch = tables->reading->scratch;
    row stack = {pdb_json_get(tables->owner, "stackTable")}, frame = {pdb_json_get(tables->owner, "frameTable")};
    size_t frame_count = pdb_json_count(pdb_firefox_column_of(frame.table, "func").values) +
                         pdb_json_count(pdb_firefox_column_of(frame.table, "location").values);
    size_t count = pdb_json_count(pdb_firefox_column_of(stack.table, "frame").values);
    uint32_t *frames = PDB_NEW(scratch, uint32_t, frame_count);
    for (; frame.index < (int64_t)frame_count; frame.index++)
        frames[frame.index] = frame_at(tables, frame);
    if (count && pdb_json_count(pdb_firefox_column_of(stack.table, "prefix").values) != count &&
        pdb_json_count(pdb_firefox_column_of(stack.table, "prefixOffset").values) != count)
        pdb_fail(PROFDB_BAD_INPUT, "its stack table lacks a prefix for each of its %zu frames", count);
    pdb_indexes stacks = {PDB_NEW(scratch, uint32_t, count), count};
    for (; stack.index < (int64_t)count; stack.index++) {
        int64_t parent = parent_of(stack), leaf = number(stack, "frame", 0);
        if (leaf < 0 || leaf >= (int64_t)frame_count)
            pdb_fail(PROFDB_BAD_INPUT, "stack %lld has frame %lld, but there are only %zu", (long long)stack.index,
                     (long long)leaf, frame_count);
        pdb_stack_index caller = parent < 0 ? 0 : stacks.items[parent];
        stacks.items[stack.index] =
            frames[leaf] == PDB_NONE ? caller : pdb_recording_call(tables->reading->recording, caller, frames[leaf]);
    }
    return stacks;
}
