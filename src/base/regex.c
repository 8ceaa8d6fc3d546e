#include "base/regex.h"

#include "base/buffer.h"
#include "base/number.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

struct pdb_regex {
    pcre2_code *code;
    pcre2_match_data *match;
    const char *what, *subject;
};

static void release(void *resource) {
    pdb_regex *regex = resource;
    pcre2_match_data_free(regex->match);
    pcre2_code_free(regex->code);
}

typedef struct compile_error {
    int cause;
    size_t offset;
} compile_error;

/* Go's syntax is tried only if PCRE2 refuses the pattern, so no pattern has two meanings. */
static pcre2_code *compile(pdb_pool *pool, const char *pattern, bool whole, compile_error *first) {
    uint32_t flags = PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_DOLLAR_ENDONLY;
    if (whole)
        flags |= PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOTALL;
    compile_error second = {0};
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, flags, &first->cause, &first->offset, NULL);
    if (!code && first->cause != PCRE2_ERROR_HEAP_FAILED)
        code = pcre2_compile((PCRE2_SPTR)pdb_from_go_regexp(pool, pattern), PCRE2_ZERO_TERMINATED, flags, &second.cause,
                             &second.offset, NULL);
    if (!code && (first->cause == PCRE2_ERROR_HEAP_FAILED || second.cause == PCRE2_ERROR_HEAP_FAILED))
        pdb_fail_memory();
    return code;
}

pdb_regex *pdb_regex_new(pdb_pool *pool, const char *pattern, bool whole, profdb_status status, const char *what) {
    pdb_regex *regex = PDB_NEW(pool, pdb_regex, 1);
    regex->what = pdb_strdup(pool, PDB_REWORD(what));
    pdb_defer(pool, release, regex);
    compile_error found;
    if (!(regex->code = compile(pool, pattern, whole, &found))) {
        PCRE2_UCHAR reason[160];
        pcre2_get_error_message(found.cause, reason, sizeof reason);
        pdb_fail(status, "%s '%.200s' is no regular expression: %s at character %zu", regex->what, pattern, reason,
                 found.offset);
    }
    if (!(regex->match = pcre2_match_data_create_from_pattern(regex->code, NULL)))
        pdb_fail_memory();
    return regex;
}

const char *pdb_regex_quote(pdb_pool *pool, const char *text) {
    pdb_buffer pattern = pdb_buffer_new(pool);
    for (; *text; text++) {
        if (strchr("\\^$.*+?()[]{}|", *text))
            pdb_putc(&pattern, '\\');
        pdb_putc(&pattern, *text);
    }
    return pattern.data;
}

bool pdb_regex_matches(pdb_regex *regex, pdb_slice text) {
    int outcome = pcre2_match(regex->code, (PCRE2_SPTR)text.data, text.size, 0, 0, regex->match, NULL);
    if (outcome == PCRE2_ERROR_NOMEMORY)
        pdb_fail_memory();
    if (outcome < 0 && outcome != PCRE2_ERROR_NOMATCH)
        pdb_fail(PROFDB_LIMIT, "%s takes too long to match '%.*s'; simplify it", regex->what, PDB_SHOW(text));
    pdb_poll();
    regex->subject = text.data;
    return outcome >= 0;
}

pdb_slice pdb_regex_group(const pdb_regex *regex, unsigned group) {
    const size_t *bounds = pcre2_get_ovector_pointer(regex->match) + 2 * (size_t)group;
    return bounds[0] == PCRE2_UNSET ? pdb_slice_of("") : (pdb_slice){regex->subject + bounds[0], bounds[1] - bounds[0]};
}

const char *pdb_regex_group_name(const pdb_regex *regex, unsigned nth, unsigned *group) {
    uint32_t count, entry_size;
    PCRE2_SPTR table;
    pcre2_pattern_info(regex->code, PCRE2_INFO_NAMECOUNT, &count);
    if (nth >= count)
        return NULL;
    pcre2_pattern_info(regex->code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
    pcre2_pattern_info(regex->code, PCRE2_INFO_NAMETABLE, (void *)&table);
    PCRE2_SPTR entry = table + (size_t)nth * entry_size;
    *group = (unsigned)entry[0] << 8 | entry[1];
    return (const char *)entry + 2;
}

const char *pdb_regex_replace(pdb_pool *pool, pdb_regex *regex, const char *text, const char *replacement) {
    const uint32_t flags = PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_UNSET_EMPTY | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH;
    if (!pdb_regex_matches(regex, pdb_slice_of(text)))
        return NULL;
    /* A try with too little room gives the size that is needed. */
    for (size_t size = strlen(text) + strlen(replacement) + 1;;) {
        char *replaced = pdb_alloc(pool, size, 1);
        int outcome =
            pcre2_substitute(regex->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, flags, regex->match, NULL,
                             (PCRE2_SPTR)replacement, PCRE2_ZERO_TERMINATED, (PCRE2_UCHAR *)replaced, &size);
        if (outcome >= 0)
            return replaced;
        if (outcome != PCRE2_ERROR_NOMEMORY)
            pdb_fail(PROFDB_LIMIT, "%s cannot rewrite '%.120s'; simplify it", regex->what, text);
        if (size == PCRE2_UNSET)
            pdb_fail_memory();
    }
}

void pdb_regex_check_replacement(const pdb_regex *regex, const char *replacement) {
    uint32_t groups;
    pcre2_pattern_info(regex->code, PCRE2_INFO_CAPTURECOUNT, &groups);
    for (const char *at = replacement; *at; at++) {
        if (*at == '\\' && at[1] > '0' && at[1] <= '9' && (uint32_t)(at[1] - '0') <= groups)
            pdb_fail(PROFDB_USAGE, "in a replacement, write $%c for a group, not \\%c", at[1], at[1]);
        if (*at != '$' || *++at == '$')
            continue;
        bool braced = *at == '{';
        size_t digits = strspn(at + braced, "0123456789");
        int64_t group;
        if (!pdb_parse_int((pdb_slice){at + braced, digits}, &group) || group > groups ||
            (braced && at[1 + digits] != '}'))
            pdb_fail(PROFDB_USAGE, "in the replacement '%.200s', $ needs the number of a group; write $$ for a dollar",
                     replacement);
    }
}
