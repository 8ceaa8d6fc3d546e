/* Text that people may take for a profile, above all what curl saved from the wrong address: says what it is. */
#include "read/reader.h"

#include <strings.h>

enum { MAX_MESSAGE = 400 };

static bool starts_as(pdb_slice text, const char *prefix) {
    return text.size >= strlen(prefix) && strncasecmp(text.data, prefix, strlen(prefix)) == 0;
}

static const char *markup_advice(pdb_pool *pool, const char *text) {
    const char *svg = strstr(text, "<svg"), *title = strcasestr(text, "<title>");
    if (svg && !strcasestr(text, "<html"))
        return "an SVG picture; if it shows a flame graph, ingest the profile or collapsed stacks that it was drawn "
               "from";
    if (strcasestr(text, "flame"))
        return "a flame graph as an HTML page; ingest the profile that it was drawn from (async-profiler: -o collapsed "
               "or -o jfr)";
    title = title ? title + strlen("<title>") : "";
    pdb_slice words = {title, strcspn(title, "<\r\n")};
    return pdb_format(pool, "an HTML page%s, not a profile; check the address, and use `curl --fail`",
                      words.size ? pdb_format(pool, " titled '%.*s'", PDB_SHOW(words)) : "");
}

/* `text` is followed by a NUL. */
static const char *advice_for(pdb_pool *pool, pdb_slice text) {
    text = pdb_slice_trim(text);
    if (starts_as(text, "<!doctype ") || starts_as(text, "<html") || starts_as(text, "<head>") ||
        starts_as(text, "<svg ") ||
        (starts_as(text, "<?xml") && (strstr(text.data, "<svg") || strstr(text.data, "<html"))))
        return markup_advice(pool, text.data);
    if (pdb_slice_starts(text, "HTTP/1.1 ") || pdb_slice_starts(text, "HTTP/1.0 ") || pdb_slice_starts(text, "HTTP/2 "))
        return "an HTTP response with its headers; fetch it again without curl's -i";
    if (pdb_slice_starts(text, "# HELP ") || pdb_slice_starts(text, "# TYPE "))
        return "a page of Prometheus metrics, not a profile; Go serves profiles under /debug/pprof/";
    if (pdb_slice_starts(text, "version https://git-lfs"))
        return "a Git LFS pointer; fetch the file itself with `git lfs pull`";
    if (pdb_slice_starts(text, "v8-version,") || pdb_slice_starts(text, "Statistical profiling result from "))
        return "from `node --prof`; record with `node --cpu-prof` instead, or open the output of `node --prof-process "
               "--preprocess LOG` in speedscope and export it";
    if (pdb_slice_starts(text, "<") && (strstr(text.data, "<trace-query-result") || strstr(text.data, "<trace-toc")))
        return "an export from Instruments; for its time-profile table, run: inferno-collapse-xctrace FILE | profdb "
               "ingest -";
    if (pdb_slice_starts(text, "Weight\tSelf Weight") || pdb_slice_starts(text, "Running Time\tSelf"))
        return "a call tree copied from Instruments; run: stackcollapse-instruments.pl FILE | profdb ingest -";
    if (pdb_slice_starts(text, "Analysis of sampling ") || pdb_slice_starts(text, "Sampling process "))
        return "a report of macOS's `sample`; run: inferno-collapse-sample FILE | profdb ingest -";
    if (pdb_slice_starts(text, "Flat profile:"))
        return "a report of gprof, which has no stacks, so it cannot be converted; run the program again with `profdb "
               "record -- COMMAND`";
    const char *calls = strstr(text.data, " function calls ");
    if (calls && !memchr(text.data, ';', (size_t)(calls - text.data)) && strstr(calls, "ncalls  tottime"))
        return "cProfile's printed report; save its statistics with `python -m cProfile -o FILE`";
    if (pdb_slice_starts(text, "--- heapz "))
        return "a legacy Java heap profile; convert it: pprof -proto FILE | profdb ingest -";
    return NULL;
}

static bool is_short_message(pdb_slice text) {
    text = pdb_slice_trim(text);
    for (size_t at = 0; at < text.size; at++)
        if ((unsigned char)text.data[at] < ' ')
            return false;
    return text.size && text.size <= MAX_MESSAGE && !strchr("{[", text.data[0]);
}

/* `Error 503` would otherwise pass for a stack and its count. */
static bool is_http_error(pdb_slice text) {
    text = pdb_slice_trim(text);
    const char *space = memrchr(text.data, ' ', text.size);
    int64_t status;
    return (starts_as(text, "error ") || starts_as(text, "http ") || starts_as(text, "status ")) && space &&
           pdb_parse_int(pdb_tail(text, space + 1), &status) && status >= 400 && status < 600;
}

static pdb_certainty detect(const pdb_head *head) {
    if (advice_for(head->scratch, head->text))
        return PDB_CERTAIN;
    return !head->whole || !is_short_message(head->text) ? PDB_NO : is_http_error(head->text) ? PDB_LIKELY : PDB_MAYBE;
}

static void explain(pdb_reading *reading) {
    pdb_slice text = pdb_input_peek(reading->input, 4 * PDB_HEAD_SIZE);
    const char *advice = advice_for(reading->scratch, text);
    if (advice)
        pdb_fail(PROFDB_BAD_INPUT, "it is %s", advice);
    pdb_fail(PROFDB_BAD_INPUT,
             "it is one line of text, not a profile: '%.*s'; if a server sent this, check the address, and use "
             "`curl --fail`",
             PDB_SHOW(pdb_slice_trim(text)));
}

const pdb_reader pdb_reader_unreadable_text = {.text = true, .detect = detect, .read = explain};
