/* The fallback for JSON whose first 64 KiB show no known format. Keys come in any order, so it looks further into the
 * file. If that finds no format either, its error says what the file is. */
#include "read/json/cursor.h"

enum { MAX_LOOK_AHEAD = 64 << 20, MAX_KEYS_SHOWN = 6, MAX_LEADING_LINES = 40 };

static const struct {
    const char *paths, *explanation;
} unreadable[] = {
    {".snapshot.meta.node_fields",
     "it is a V8 heap snapshot, a graph of objects with no call stacks; record a .heapprofile with `node --heap-prof`, "
     "or with allocation sampling in DevTools"},
    {"[].localEndpoint [][].localEndpoint", "it holds Zipkin spans; export the traces as OTLP JSON or Jaeger JSON"},
    {".log.entries[].request", "it is a HAR file of network requests; save a trace from the Performance panel instead"},
    {".errors[].msg", "it is a server's error message, not a trace; check the address and the trace's id"},
    {".ticks[].vm .code[].timestamp&.code[].type", "it is a preprocessed log of `node --prof`; open it in speedscope "
                                                   "and export it, or record with `node --cpu-prof`"},
    {".type&.data.probes", "it is bpftrace's JSON; run bpftrace without `-f json`"},
    {".flamebearer.levels", "it is a flame graph from Pyroscope's UI; export the profile as pprof"},
};

static const char *explanation_for(const pdb_json_outline *outline) {
    for (size_t index = 0; index < PDB_COUNT(unreadable); index++)
        if (pdb_json_has(outline, unreadable[index].paths))
            return unreadable[index].explanation;
    return NULL;
}

/* How many lines of other text, such as a comment, come before JSON that we could read; else 0. */
static int lines_before_profile(pdb_pool *pool, pdb_slice text) {
    pdb_slice line;
    for (int count = 0; count <= MAX_LEADING_LINES; count++) {
        if (pdb_slice_starts(text, "{") || pdb_slice_starts(text, "["))
            return count && pdb_json_reader_for(pdb_json_outline_of(pool, text)) ? count : 0;
        if (!pdb_slice_cut(&text, '\n', &line) || !text.size)
            break;
    }
    return 0;
}

static const char *outer_keys(pdb_pool *pool, const pdb_json_outline *outline) {
    pdb_strings keys = {0};
    PDB_EACH (path, outline->paths.keys)
        if (path->data[0] == '.' && path->size > 1 && !strpbrk(path->data + 1, ".["))
            PDB_PUSH(pool, keys, path->data + 1);
    pdb_buffer text = pdb_buffer_new(pool);
    pdb_puts(&text, keys.count ? " (with the keys " : "");
    pdb_put_choices(&text, pdb_strings_list(pool, &keys), MAX_KEYS_SHOWN);
    pdb_puts(&text, keys.count ? ")" : "");
    return text.data;
}

static void read_other_json(pdb_reading *reading) {
    pdb_pool *pool = reading->scratch;
    const pdb_json_outline *outline = pdb_json_outline_of(pool, pdb_input_peek(reading->input, PDB_HEAD_SIZE));
    if (explanation_for(outline))
        pdb_fail(PROFDB_BAD_INPUT, "%s", explanation_for(outline));
    pdb_slice text = pdb_input_peek(reading->input, MAX_LOOK_AHEAD);
    const pdb_reader *reader = pdb_json_reader_for(pdb_json_outline_of(pool, text));
    if (reader) {
        reader->read(reading);
        return;
    }
    int leading = lines_before_profile(pool, text);
    if (leading)
        pdb_fail(PROFDB_BAD_INPUT, "line 1 is not JSON; remove the text around the JSON, which starts on line %d",
                 leading + 1);
    /* Bad syntax may be what hides the format, and is the more useful thing to hear of. */
    if (reading->input->ended)
        pdb_json_skip(pdb_json_new(reading->scratch, reading->input));
    reading->input->line = 0;
    pdb_fail(
        PROFDB_BAD_INPUT,
        "it is JSON%s, but not a V8, speedscope or Firefox profile or a Chrome, OTLP or Jaeger trace; for an event "
        "log, give one record a line and name the fields with --frames",
        outer_keys(pool, outline));
}

/* Of two equally certain readers the first by name wins, so JSON that may be an event log goes to the events reader. */
static pdb_certainty detect_other_json(const pdb_head *head) {
    if (explanation_for(head->outline) && !head->options->frames)
        return PDB_CERTAIN;
    if (!head->outline->documents && lines_before_profile(head->scratch, head->text))
        return PDB_LIKELY;
    bool has_keys = false;
    PDB_EACH (path, head->outline->paths.keys)
        has_keys |= path->size > 1 && strchr(path->data, '.');
    return head->outline->whole || has_keys ? PDB_MAYBE : PDB_NO;
}

const pdb_reader pdb_reader_other_json = {.text = true, .detect = detect_other_json, .read = read_other_json};
