#include "model/identity_rules.h"

#include "base/buffer.h"
#include "base/embedded.h"
#include "base/map.h"

#define RULES_FILE "src/model/identity.rules"

const char *const pdb_identity_kinds[] = {"label",   "root",         "nested",   "location",  "script",
                                          "noise",   "variant",      "embedded", "path",      "guess",
                                          "rewrite", "rewrite-path", "keep",     "keep-path", NULL};

/* No symbol or path is this long, and the cost of an expression can grow with the square of its text. */
enum { MAX_TEXT_BYTES = 8192, MAX_PATTERN_BYTES = 4096 };

static const char *expanded(pdb_pool *pool, const pdb_strings *definitions, pdb_slice text) {
    pdb_buffer out = pdb_buffer_new(pool);
    for (pdb_slice plain, name; pdb_slice_cut(&text, '%', &plain);) {
        pdb_put(&out, plain.data, plain.size);
        if (!pdb_slice_cut(&text, '%', &name))
            break;
        size_t at = 0;
        while (at < definitions->count && !pdb_slice_is(name, definitions->items[at]))
            at += 2;
        if (at == definitions->count)
            pdb_fail(PROFDB_USAGE, RULES_FILE " does not define %.*s", PDB_SHOW(name));
        pdb_puts(&out, definitions->items[at + 1]);
    }
    return out.data;
}

static const char *cut_word(pdb_pool *pool, pdb_slice *line) {
    pdb_slice word;
    pdb_slice_cut(line, ' ', &word);
    *line = line->data ? pdb_slice_trim(*line) : pdb_slice_of("");
    return pdb_strndup(pool, word.data, word.size);
}

static void append(pdb_identity_rules *rules, pdb_identity_rule rule) {
    if (!rules->ends[rule.kind])
        rules->starts[rule.kind] = rules->all.count;
    PDB_PUSH(rules->pool, rules->all, rule);
    rules->ends[rule.kind] = rules->all.count;
}

pdb_identity_rules *pdb_identity_rules_new(pdb_pool *pool) {
    pdb_identity_rules *rules = PDB_NEW(pool, pdb_identity_rules, 1);
    rules->pool = pool;
    pdb_strings definitions = {0}; /* each name, then its expression */
    pdb_identity_rule heading = {0};
    size_t first = 0;
    for (pdb_slice rest = pdb_slice_of(pdb_embedded(RULES_FILE)->data), line; pdb_slice_cut(&rest, '\n', &line);) {
        line = pdb_slice_trim(line);
        if (!line.size || line.data[0] == '#')
            continue;
        const char *word = cut_word(pool, &line);
        if (pdb_same(word, "define")) {
            const char *name = cut_word(pool, &line), *expression = expanded(pool, &definitions, line);
            PDB_PUSH(pool, definitions, name);
            PDB_PUSH(pool, definitions, expression);
            continue;
        }
        const char *value = expanded(pool, &definitions, line);
        int kind = pdb_index_of(word, pdb_identity_kinds);
        if (kind >= 0) {
            heading = (pdb_identity_rule){.kind = kind, .title = value, .put = ""};
            first = rules->all.count;
        } else if (pdb_same(word, "when")) {
            heading.when = pdb_split(pool, value, ' ');
        } else if (pdb_same(word, "find")) {
            heading.find = value;
            append(rules, heading);
        } else if (pdb_same(word, "put") || pdb_same(word, "unless")) {
            for (pdb_identity_rule *rule = rules->all.items + first; rule < rules->all.items + rules->all.count; rule++)
                *(pdb_same(word, "put") ? &rule->put : &rule->unless) = value;
        } else {
            pdb_fail(PROFDB_USAGE, RULES_FILE " has the unknown word '%s'", word);
        }
    }
    rules->built_in_count = rules->all.count;
    return rules;
}

static pdb_regex *compiled(pdb_identity_rules *rules, pdb_regex **regex, const char *pattern) {
    if (!*regex)
        *regex = pdb_regex_new(rules->pool, pattern, false, PROFDB_USAGE, "the rule");
    return *regex;
}

static bool is_valid_text(const char *text) {
    return strlen(text) <= MAX_PATTERN_BYTES && pdb_utf8_prefix(text, strlen(text)) == strlen(text);
}

void pdb_identity_rules_add(pdb_identity_rules *rules, pdb_identity_kind kind, const char *find, const char *put) {
    if (!*find || !is_valid_text(find) || !is_valid_text(put))
        pdb_fail(PROFDB_USAGE, "an expression must be 1 to %d bytes of UTF-8, and a replacement no longer",
                 MAX_PATTERN_BYTES);
    pdb_identity_rule rule = {.kind = kind, .find = pdb_strdup(rules->pool, find), .put = pdb_strdup(rules->pool, put)};
    rule.title = kind >= PDB_ID_KEEP_NAME ? pdb_format(rules->pool, "your rule to keep '%s' apart", find)
                                          : pdb_format(rules->pool, "your rule from '%s' to '%s'", find, put);
    pdb_regex_check_replacement(compiled(rules, &rule.compiled_find, find), put);
    append(rules, rule);
}

uint64_t pdb_identity_rules_digest(const pdb_identity_rules *rules) {
    const pdb_embedded_file *file = pdb_embedded(RULES_FILE);
    uint64_t digest = pdb_digest_of(file->data, file->size).low;
    for (const pdb_identity_rule *rule = rules->all.items + rules->built_in_count;
         rule < rules->all.items + rules->all.count; rule++) {
        digest = pdb_mix(digest + rule->kind) ^ pdb_digest_of(rule->find, strlen(rule->find)).low;
        digest = pdb_mix(digest) ^ pdb_digest_of(rule->put, strlen(rule->put)).low;
    }
    return digest;
}

void pdb_identity_give_reason(pdb_identity_rules *rules, const char *reason) {
    if (rules->reasons && pdb_index_of(reason, pdb_strings_list(rules->pool, rules->reasons)) < 0)
        PDB_PUSH(rules->pool, *rules->reasons, reason);
}

/* Walks the rules of some kinds whose `when` lets them try a text. */
typedef struct search {
    pdb_identity_rule *next, *end;
    pdb_identity_kind first, last;
    const char *const *ruled_out; /* the `when` that the text has just failed, which the next rule may share */
    uint64_t bytes[4];            /* a bit for each byte value in the text */
} search;

static search start_search(const pdb_identity_rules *rules, pdb_identity_kind first, pdb_identity_kind last) {
    size_t start = rules->all.count, end = 0;
    for (pdb_identity_kind kind = first; kind <= last; kind++) {
        start = rules->ends[kind] && rules->starts[kind] < start ? rules->starts[kind] : start;
        end = rules->ends[kind] > end ? rules->ends[kind] : end;
    }
    return (search){.next = rules->all.items + start, .end = rules->all.items + end, .first = first, .last = last};
}

static void note_bytes(search *walk, const char *text) {
    const char *at = text;
    for (; *at && walk->next < walk->end; at++)
        walk->bytes[(uint8_t)*at / 64] |= UINT64_C(1) << (uint8_t)*at % 64;
    if (at - text > MAX_TEXT_BYTES && walk->first < PDB_ID_REWRITE_NAME)
        walk->next = walk->end;
}

static bool contains(const search *walk, const char *text, const char *word) {
    return (walk->bytes[(uint8_t)*word / 64] >> (uint8_t)*word % 64 & 1) && strstr(text, word);
}

static pdb_identity_rule *next_candidate(search *walk, const char *text) {
    while (walk->next < walk->end) {
        pdb_identity_rule *rule = walk->next++;
        if (rule->kind < walk->first || rule->kind > walk->last ||
            (rule->when.count && rule->when.items == walk->ruled_out))
            continue;
        for (size_t at = 0; at < rule->when.count; at++)
            if (contains(walk, text, rule->when.items[at]))
                return rule;
        if (!rule->when.count)
            return rule;
        walk->ruled_out = rule->when.items;
    }
    return NULL;
}

const pdb_identity_rule *pdb_identity_match(pdb_identity_rules *rules, pdb_identity_kind first, pdb_identity_kind last,
                                            const char *text) {
    search walk = start_search(rules, first, last);
    note_bytes(&walk, text);
    for (pdb_identity_rule *rule; (rule = next_candidate(&walk, text));)
        if (pdb_regex_matches(compiled(rules, &rule->compiled_find, rule->find), pdb_slice_of(text)))
            return rule;
    return NULL;
}

const char *pdb_identity_rewrite(pdb_pool *pool, pdb_identity_rules *rules, pdb_identity_kind first,
                                 pdb_identity_kind last, const char *text, const char *file, bool *noisy) {
    search walk = start_search(rules, first, last);
    note_bytes(&walk, text);
    for (pdb_identity_rule *rule; (rule = next_candidate(&walk, text));) {
        if (rule->unless &&
            pdb_regex_matches(compiled(rules, &rule->compiled_unless, rule->unless), pdb_slice_of(file)))
            continue;
        const char *changed =
            pdb_regex_replace(pool, compiled(rules, &rule->compiled_find, rule->find), text, rule->put);
        /* Nothing may lose its whole name. */
        if (!changed || !*changed || pdb_same(changed, text))
            continue;
        text = changed;
        walk.ruled_out = NULL;
        note_bytes(&walk, text);
        pdb_identity_give_reason(rules, rule->title);
        if (noisy && rule->kind == PDB_ID_NOISE)
            *noisy = true;
    }
    return text;
}
