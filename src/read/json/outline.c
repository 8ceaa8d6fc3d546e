/* Detects a JSON format by the paths of the keys at the start of the file. */
#include "read/json/cursor.h"

enum { MAX_STEPS = 6, MAX_PATHS = 1 << 16, MAX_KEY = 64 };

typedef struct level {
    size_t path_size;
    bool object;
} level;

/* Moves to the container's next item, and extends the path to it. */
static bool step(pdb_json *json, level in, pdb_buffer *path) {
    pdb_slice key = {"", 0};
    if (!(in.object ? pdb_json_member(json, &key) : pdb_json_element(json)))
        return false;
    pdb_buffer_set_size(path, in.path_size);
    pdb_puts(path, in.object ? "." : "[]");
    pdb_put(path, key.data, key.size < MAX_KEY ? key.size : MAX_KEY);
    return true;
}

static void outline_document(pdb_json *json, pdb_json_outline *outline, pdb_buffer *path) {
    level levels[MAX_STEPS];
    size_t depth = 0;
    pdb_buffer_set_size(path, 0);
    for (;;) {
        pdb_json_kind kind = pdb_json_peek(json);
        if (kind >= PDB_JSON_ARRAY && depth < MAX_STEPS) {
            pdb_json_enter(json, kind, "");
            levels[depth++] = (level){path->size, kind == PDB_JSON_OBJECT};
        } else {
            pdb_json_skip(json);
        }
        while (depth && !step(json, levels[depth - 1], path))
            depth--;
        if (!depth)
            return;
        if (depth == 1 ? outline->paths.keys.count < 2 * MAX_PATHS : outline->paths.keys.count < MAX_PATHS)
            pdb_intern(&outline->paths, path->data, path->size);
    }
}

static int try_outlining(pdb_slice text, pdb_json_outline *outline, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_json *json = pdb_json_over(trap.pool, text);
    pdb_buffer path = pdb_buffer_new(trap.pool);
    for (pdb_json_kind kind; (kind = pdb_json_peek(json)) >= PDB_JSON_ARRAY;) {
        outline->documents++;
        pdb_intern_text(&outline->paths, kind == PDB_JSON_OBJECT ? "." : "[]");
        outline_document(json, outline, &path);
    }
    pdb_json_finish(json);
    outline->whole = outline->documents > 0;
    return pdb_trap_leave(&trap);
}

const pdb_json_outline *pdb_json_outline_of(pdb_pool *pool, pdb_slice text) {
    pdb_json_outline *outline = PDB_NEW(pool, pdb_json_outline, 1);
    outline->paths.pool = pool;
    profdb_error error;
    int status = try_outlining(text, outline, &error);
    if (status != PROFDB_BAD_INPUT)
        pdb_check(status, &error);
    return outline;
}

bool pdb_json_has(const pdb_json_outline *outline, const char *paths) {
    bool found = false;
    for (pdb_slice rest = pdb_slice_of(paths), all, path; !found && pdb_slice_cut(&rest, ' ', &all);)
        for (found = true; found && pdb_slice_cut(&all, '&', &path);)
            found = pdb_interned(&outline->paths, path.data, path.size) != PDB_NONE;
    return found;
}
