#include "read/collapsed/frame.h"

#include "model/names.h"

static bool has_any(pdb_slice text, const char *bytes) {
    for (; *bytes; bytes++)
        if (memchr(text.data, *bytes, text.size))
            return true;
    return false;
}

static bool starts_upper(pdb_slice text) {
    return text.size && text.data[0] >= 'A' && text.data[0] <= 'Z';
}

/* What follows the last dot or slash. */
static pdb_slice last_part(pdb_slice name) {
    size_t start = name.size;
    while (start && name.data[start - 1] != '.' && name.data[start - 1] != '/')
        start--;
    return pdb_slice_after(name, start);
}

static bool is_java_class(pdb_slice name) {
    pdb_slice last = last_part(name);
    return pdb_slice_ends(name, "[]") || (last.size < name.size && starts_upper(last));
}

static bool is_java_method(pdb_slice name) {
    pdb_slice method = last_part(name);
    return method.size && method.size < name.size && method.data[-1] == '.' && !has_any(name, " :") &&
           starts_upper(last_part((pdb_slice){name.data, name.size - method.size - 1}));
}

/* Takes `_[k]` and its kin off the text. On an allocated class, async-profiler's `_[k]` means outside a TLAB. */
static uint32_t cut_suffix(pdb_slice *text) {
    static const struct {
        const char *suffix;
        uint32_t flags;
    } kinds[] = {{"_[k]", PDB_FRAME_KERNEL},  {"_[j]", PDB_FRAME_JIT},         {"_[1]", PDB_FRAME_JIT},
                 {"_[i]", PDB_FRAME_INLINED}, {"_[0]", PDB_FRAME_INTERPRETED}, {"_[w]", PDB_FRAME_WAKER}};
    for (size_t index = 0; index < PDB_COUNT(kinds); index++)
        if (pdb_slice_ends(*text, kinds[index].suffix) && text->size > strlen(kinds[index].suffix)) {
            text->size -= strlen(kinds[index].suffix);
            return kinds[index].flags == PDB_FRAME_KERNEL && is_java_class(*text) ? 0 : kinds[index].flags;
        }
    return 0;
}

typedef struct source {
    pdb_slice name, file;
    int64_t line;
} source;

static bool closes_a_bracket_first(pdb_slice text) {
    const char *close = memchr(text.data, ')', text.size);
    return close && !memchr(text.data, '(', (size_t)(close - text.data));
}

/* `function (file:12)` or `function (file)`, and not `thread (7): a.b (run)` or the copy `function (.cold)` */
static bool as_py_spy(pdb_slice text, source *found) {
    const char *open = pdb_slice_ends(text, ")") ? pdb_search(text, " (") : NULL;
    if (!open)
        return false;
    *found = (source){pdb_slice_between(text.data, open), pdb_slice_between(open + 2, pdb_end_of(text) - 1)};
    bool located = pdb_cut_line_number(&found->file, &found->line);
    if (closes_a_bracket_first(found->file) ||
        (!located && pdb_slice_starts(found->file, ".") && !has_any(found->file, "/\\")))
        return false;
    return has_any(found->file, "./\\") || pdb_slice_starts(found->file, "<") ||
           (located && !pdb_is_digit(found->file.data[0]));
}

/* `function - file.rb:12` */
static bool as_rbspy(pdb_slice text, source *found) {
    const char *dash = pdb_search(text, " - ");
    if (!dash)
        return false;
    *found = (source){pdb_slice_between(text.data, dash), pdb_tail(text, dash + 3)};
    return pdb_cut_line_number(&found->file, &found->line) && pdb_slice_ends(found->file, ".rb");
}

/* `file:function:12` */
static bool as_austin(pdb_slice text, source *found) {
    const char *colon = pdb_cut_line_number(&text, &found->line) ? memrchr(text.data, ':', text.size) : NULL;
    if (!colon)
        return false;
    found->file = pdb_slice_between(text.data, colon);
    found->name = pdb_tail(text, colon + 1);
    return found->name.size > 0;
}

/* `Class.method:12`, and not `kworker/0:1` or `example.com:443` */
static bool as_java(pdb_slice text, source *found) {
    *found = (source){.name = text};
    return pdb_cut_line_number(&found->name, &found->line) && is_java_method(found->name);
}

uint32_t pdb_collapsed_frame(pdb_recording *recording, pdb_slice text, bool austin) {
    pdb_frame frame = {.flags = cut_suffix(&text)};
    source found;
    if (as_py_spy(text, &found) || as_rbspy(text, &found) || (austin && as_austin(text, &found)))
        frame.flags |= PDB_FRAME_UNQUALIFIED;
    else if (!as_java(text, &found))
        found = (source){.name = text};
    frame.name = pdb_recording_string(recording, found.name);
    frame.file = pdb_recording_string(recording, found.file);
    frame.line = found.line;
    /* Our own exports name an anonymous function by its start line. */
    if (pdb_slice_is(found.name, "(anonymous)"))
        frame.start_line = found.line;
    return pdb_recording_frame(recording, frame);
}
