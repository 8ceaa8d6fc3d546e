/* --path-labels: a glob whose {names} take the service and labels from a path. */
#include "base/buffer.h"
#include "base/regex.h"
#include "ingest/job.h"

struct pdb_path_pattern {
    pdb_pool *pool;
    pdb_regex *whole, *ending;
    pdb_strings keys;
};

/* Translates the wildcard, {name} or character at `at`, and returns its length. */
static size_t translate(pdb_path_pattern *pattern, const char *text, const char *at, pdb_buffer *regex) {
    static const char *const globs[][2] = {{"**/", "(?:.*/)?"}, {"**", ".*"}, {"*", "[^/]*"}, {"?", "[^/]"}};
    for (size_t glob = 0; glob < PDB_COUNT(globs); glob++)
        if (pdb_starts(at, globs[glob][0])) {
            pdb_puts(regex, globs[glob][1]);
            return strlen(globs[glob][0]);
        }
    if (*at != '{' && *at != '}') {
        pdb_putf(regex, strchr("\\^$.[]|()+", *at) ? "\\%c" : "%c", *at);
        return 1;
    }
    pdb_slice key = {at + 1, strcspn(at + 1, "{}/")};
    if (*at == '}' || key.data[key.size] != '}')
        pdb_fail(PROFDB_USAGE, "--path-labels '%.200s' has an unmatched brace", text);
    pdb_check_label_key(key, "--path-labels");
    const char *name = pdb_strndup(pattern->pool, key.data, key.size);
    if (pdb_index_of(name, pdb_strings_list(pattern->pool, &pattern->keys)) >= 0)
        pdb_fail(PROFDB_USAGE, "--path-labels names {%s} twice", name);
    PDB_PUSH(pattern->pool, pattern->keys, name);
    pdb_puts(regex, "([^/]+)");
    return key.size + 2;
}

pdb_path_pattern *pdb_path_pattern_new(pdb_pool *pool, const char *text) {
    pdb_path_pattern *pattern = PDB_NEW(pool, pdb_path_pattern, 1);
    pattern->pool = pool;
    pdb_buffer regex = pdb_buffer_new(pool);
    text = pdb_valid_copy(pool, pdb_slice_of(text));
    for (const char *at = text + (pdb_starts(text, "./") ? 2 : 0); *at;)
        at += translate(pattern, text, at, &regex);
    pattern->whole = pdb_regex_new(pool, regex.data, true, PROFDB_USAGE, "--path-labels");
    pattern->ending =
        pdb_regex_new(pool, pdb_format(pool, "(?:.*/)?%s", regex.data), true, PROFDB_USAGE, "--path-labels");
    return pattern;
}

bool pdb_path_pattern_apply(pdb_path_pattern *pattern, const char *path, bool by_ending, pdb_target *target) {
    pdb_regex *regex = by_ending ? pattern->ending : pattern->whole;
    if (!pdb_regex_matches(regex, pdb_slice_of(pdb_valid_copy(pattern->pool, pdb_slice_of(path)))))
        return false;
    const char **labels = PDB_NEW(pattern->pool, const char *, pattern->keys.count + 1);
    target->labels = labels;
    for (unsigned at = 0; at < pattern->keys.count; at++) {
        pdb_slice value = pdb_regex_group(regex, at + 1);
        if (pdb_same(pattern->keys.items[at], "service"))
            target->service = pdb_strndup(pattern->pool, value.data, value.size);
        else
            *labels++ = pdb_format(pattern->pool, "%s=%.*s", pattern->keys.items[at], (int)value.size, value.data);
    }
    return true;
}
