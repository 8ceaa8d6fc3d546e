#include "git/scopes.h"
#include "base/map.h"

#define NAME "([\\w$]+)"
#define STATEMENT                                                                                                 \
    "(?:if|elif|else|for|foreach|while|do|switch|case|match|when|with|try|catch|except|return|yield|await|throw|" \
    "raise|"                                                                                                      \
    "assert|new|go|defer|not|and|or|in|print|puts|unless|until|using|lock|synchronized|sizeof|class|function|func)\\b"

pdb_regex *pdb_definition_regex(pdb_pool *pool) {
    return pdb_regex_new(
        pool,
        "^\\s*+(?|"
        /* After a keyword, perhaps with Go's receiver or a table's name: `pub fn f`, `func (t *T) f`, `def self.f`. */
        "(?:[\\w()\"]++\\s++){0,5}(?:def|fn|func|fun|function|sub|proc)\\b[*\\s]++(?:\\([^()]*+\\)\\s*+)?(?:\\w++[.:])*"
        "+" NAME
        /* Assigned: `const f = (a) =>`, `f: function`. */
        "|(?:[\\w$]++[\\s.]++){0,5}" NAME
        "\\s*+[=:]\\s*+(?:async\\s*+)?(?:function\\b|(?:\\([^()]*+\\)|\\w++)[^=(]*+=>)"
        /* After a type, as in C and Java, unless it only declares. */
        "|(?!" STATEMENT ")\\w[\\w\\s:<>,*&\\[\\]?.]*?[\\s*&:]~?" NAME "\\s*+\\((?:[^;]*+$|[^;{]*+\\{)"
        /* A method with neither, or C with the type on the line above. */
        "|(?!" STATEMENT ")(?:(?<=^)" NAME "\\s*+\\([^;]*+$)|(?!" STATEMENT ")" NAME "\\s*+\\([^()]*+\\)[^;(){]*+\\{)",
        false, PROFDB_INTERNAL, "a definition");
}

static bool is_comment(pdb_slice text) {
    static const char *const starts[] = {"//", "/*", "* ", "*/", "# ", "##", "-- ", ";;", "\"\"\""};
    for (size_t at = 0; at < PDB_COUNT(starts); at++)
        if (pdb_slice_starts(text, starts[at]))
            return true;
    return !text.size || pdb_slice_is(text, "*") || pdb_slice_is(text, "#");
}

/* These stand further left than the block that they are in: a lone brace, the end of a list of parameters, a label and
 * the preprocessor's lines. */
static bool is_outdented(pdb_slice text) {
    return strchr("{)#", *text.data) || pdb_slice_is(text, "where") ||
           (pdb_slice_ends(text, ":") && !memchr(text.data, ' ', text.size));
}

static size_t indentation(const char *text) {
    size_t width = 0;
    for (; *text == ' ' || *text == '\t'; text++)
        width += *text == '\t' ? 8 - width % 8 : 1;
    return width;
}

const pdb_scope *pdb_patch_scopes(const pdb_patch *patch, pdb_regex *definition) {
    const pdb_patch_line *lines = patch->lines.items;
    pdb_scope *scopes = PDB_NEW(patch->pool, pdb_scope, patch->lines.count);
    pdb_indexes open[2] = {{0}}; /* in the old file and the new */
    for (uint32_t at = 0; at < patch->lines.count; at++) {
        pdb_slice text = pdb_slice_trim(pdb_slice_of(lines[at].text));
        scopes[at].is_code = !is_comment(text);
        bool opens = scopes[at].is_code && !is_outdented(text);
        if (opens && pdb_regex_matches(definition, pdb_slice_of(lines[at].text)))
            scopes[at].function = pdb_valid_copy(patch->pool, pdb_regex_group(definition, 1));
        size_t depth = indentation(lines[at].text);
        for (size_t side = lines[at].sign == '+'; side <= (size_t)(lines[at].sign != '-'); side++) {
            pdb_indexes *blocks = &open[side];
            while (opens && blocks->count && indentation(lines[blocks->items[blocks->count - 1]].text) >= depth)
                blocks->count--;
            scopes[at].parent = blocks->count ? blocks->items[blocks->count - 1] : PDB_NONE;
            if (opens)
                PDB_PUSH(patch->pool, *blocks, at);
        }
    }
    return scopes;
}
