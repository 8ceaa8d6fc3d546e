/* Matching function names against the rules for categories. Every query matches thousands of names against hundreds of
 * patterns, so a trie indexes the patterns by the text before their first wildcard. Most names fail within a few bytes.
 */
#include "model/category_rules.h"
#include "base/embedded.h"

static const char *const built_in_categories[] = {"cpu", "lock", "io", "sleep", "gc", NULL};
const char *const pdb_rule_scopes[] = {"below", "leaf", "fallback", NULL};

typedef struct pdb_trie_node {
    uint32_t child, sibling;
    uint32_t rule; /* the first of those whose prefix ends here, counted from 1 */
    char byte;
} trie_node;

/* Some JVM profilers put a slash between packages, and others a dot. */
static char folded(char byte) {
    return byte == '/' ? '.' : byte;
}

/* The star of a Go method, `(*T)`, is part of the name. */
static bool is_wildcard(pdb_slice pattern, size_t at) {
    return pattern.data[at] == '*' && !(at >= 2 && pattern.data[at - 1] == '(' && pattern.data[at - 2] == '.');
}

static uint32_t find_child(const pdb_rules *rules, uint32_t node, char byte) {
    if (!node)
        return rules->first[(unsigned char)byte];
    uint32_t child = rules->nodes.items[node].child;
    while (child && rules->nodes.items[child].byte != byte)
        child = rules->nodes.items[child].sibling;
    return child;
}

static uint32_t make_child(pdb_rules *rules, uint32_t node, char byte) {
    uint32_t child = find_child(rules, node, byte);
    if (child)
        return child;
    child = (uint32_t)rules->nodes.count;
    PDB_PUSH(rules->pool, rules->nodes, (trie_node){.byte = byte});
    uint32_t *head = node ? &rules->nodes.items[node].child : &rules->first[(unsigned char)byte];
    rules->nodes.items[child].sibling = *head;
    *head = child;
    return child;
}

static void add_rule(pdb_rules *rules, pdb_rule rule) {
    uint32_t node = 0;
    for (; rule.prefix < rule.pattern.size && !is_wildcard(rule.pattern, rule.prefix); rule.prefix++)
        node = make_child(rules, node, folded(rule.pattern.data[rule.prefix]));
    rule.literals = rule.prefix;
    for (size_t at = rule.prefix; at < rule.pattern.size; at++)
        rule.literals += !is_wildcard(rule.pattern, at);
    rule.next = rules->nodes.items[node].rule;
    PDB_PUSH(rules->pool, rules->rules, rule);
    rules->nodes.items[node].rule = (uint32_t)rules->rules.count;
}

static void add_stored_rules(pdb_rules *rules, pdb_stored_rules stored) {
    PDB_EACH (rule, stored) {
        int scope = pdb_index_of(rule->scope, pdb_rule_scopes);
        const char *text =
            pdb_format(rules->pool, "%lld %d %s %s", (long long)rule->id, scope, rule->category, rule->pattern);
        rules->digest = pdb_mix(rules->digest + pdb_hash(text, strlen(text)));
        int category = pdb_index_of(rule->category, built_in_categories);
        if (category < 0 && !pdb_same(rule->category, rules->categories.items[rules->categories.count - 1]))
            PDB_PUSH(rules->pool, rules->categories, rule->category);
        if (category < 0)
            category = (int)rules->categories.count - 1;
        add_rule(rules,
                 (pdb_rule){pdb_slice_of(rule->pattern), (profdb_rule_scope)scope, (uint32_t)category, rule->id});
    }
}

static uint32_t take_word(pdb_slice *rest, const char *const *words) {
    pdb_slice word = {0};
    pdb_slice_cut(rest, ' ', &word);
    for (uint32_t i = 0; words[i]; i++)
        if (pdb_slice_is(word, words[i]))
            return i;
    pdb_fail(PROFDB_CORRUPT, "the built-in rules hold the unknown word '%.*s'", PDB_SHOW(word));
}

static void add_built_in_rules(pdb_rules *rules, pdb_slice text) {
    pdb_rule rule = {0};
    for (pdb_slice line; pdb_slice_cut(&text, '\n', &line);) {
        if (!line.size || line.data[0] == '#')
            continue;
        if (line.data[0] != ' ') {
            rule.category = take_word(&line, built_in_categories);
            rule.scope = (profdb_rule_scope)take_word(&line, pdb_rule_scopes);
            continue;
        }
        for (pdb_slice pattern; pdb_slice_cut(&line, ',', &pattern);) {
            rule.pattern = pdb_slice_trim(pattern);
            add_rule(rules, rule);
        }
    }
}

pdb_rules *pdb_rules_new(pdb_pool *pool, pdb_stored_rules own) {
    const pdb_embedded_file *file = pdb_embedded("src/model/categories.rules");
    pdb_rules *rules = PDB_NEW(pool, pdb_rules, 1);
    rules->pool = pool;
    for (const char *const *name = built_in_categories; *name; name++)
        PDB_PUSH(pool, rules->categories, *name);
    PDB_RESERVE(pool, rules->nodes, file->size / 2);
    PDB_PUSH(pool, rules->nodes, (trie_node){0});
    rules->digest = pdb_hash(file->data, file->size);
    add_stored_rules(rules, own);
    add_built_in_rules(rules, (pdb_slice){file->data, file->size});
    pdb_strings_list(pool, &rules->categories);
    return rules;
}

void pdb_rules_fit_metric(pdb_rules *rules, const char *type) {
    static const char *const of_threads[] = {"cpu", "wall", "goroutine", "thread", NULL};
    if (pdb_index_of(type, of_threads) >= 0)
        return;
    /* A category of the user's that is called `other` becomes one with it. */
    int own = pdb_index_of("other", rules->categories.items);
    rules->categories.items[PDB_CPU] = "other";
    if (own < 0)
        return;
    memmove(&rules->categories.items[own], &rules->categories.items[own + 1],
            (rules->categories.count-- - (size_t)own) * sizeof *rules->categories.items);
    rules->joined = (uint32_t)own;
    PDB_EACH (rule, rules->rules)
        rule->category = pdb_fitted_category(rules, rule->category);
}

/* A pattern need not spell out a parameter list, `sleep(long)`, or a symbol's version, `read@@GLIBC_2.2.5`. */
static bool may_end(const char *name, size_t at) {
    return !name[at] || name[at] == '@' || (name[at] == '(' && at && name[at - 1] != '.' && name[at - 1] != ' ');
}

/* The pattern and the name are known to agree in their first `start` bytes. */
static bool glob_matches(pdb_slice pattern, const char *name, size_t start) {
    size_t wanted = start, at = start, after_star = 0, star_end = 0;
    for (;;) {
        if (wanted == pattern.size && (may_end(name, at) || (after_star && after_star == wanted)))
            return true;
        if (wanted < pattern.size && is_wildcard(pattern, wanted)) {
            after_star = ++wanted;
            star_end = at;
        } else if (wanted < pattern.size && folded(pattern.data[wanted]) == folded(name[at])) {
            wanted++;
            at++;
        } else if (after_star && name[star_end]) {
            wanted = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
}

/* The user's rules win; then the more specific pattern; then the narrower scope; then the later rule. */
static bool outranks(const pdb_rule *a, const pdb_rule *b) {
    if (!b)
        return true;
    if (!a->id != !b->id)
        return a->id;
    if (a->literals != b->literals)
        return a->literals > b->literals;
    if (a->scope != b->scope)
        return a->scope == PROFDB_RULE_LEAF || b->scope == PROFDB_RULE_FALLBACK;
    return a->id > b->id;
}

static void find_best_rules(const pdb_rules *rules, const char *name, pdb_deciding_rules *best) {
    uint32_t node = 0;
    size_t at = 0;
    do {
        for (uint32_t next = rules->nodes.items[node].rule; next; next = rules->rules.items[next - 1].next) {
            const pdb_rule *found = &rules->rules.items[next - 1];
            if (!glob_matches(found->pattern, name, found->prefix))
                continue;
            if (outranks(found, best->leaf))
                best->leaf = found;
            if (found->scope != PROFDB_RULE_LEAF && outranks(found, best->caller))
                best->caller = found;
        }
    } while (name[at] && (node = find_child(rules, node, folded(name[at++]))));
}

pdb_deciding_rules pdb_rules_deciding(const pdb_rules *rules, const char *stable_name) {
    pdb_deciding_rules best = {0};
    find_best_rules(rules, stable_name, &best);
    /* .NET and DTrace put the module before the name. */
    const char *module_end = strpbrk(stable_name, "!`");
    if (module_end)
        find_best_rules(rules, module_end + 1, &best);
    if (best.leaf && best.leaf->scope == PROFDB_RULE_FALLBACK)
        best.leaf = NULL;
    return best;
}

pdb_category_match pdb_rules_match(const pdb_rules *rules, const char *stable_name) {
    pdb_deciding_rules best = pdb_rules_deciding(rules, stable_name);
    pdb_category_match match = {
        .leaf = best.leaf ? best.leaf->category : PDB_NONE, .below = PDB_NONE, .fallback = PDB_NONE};
    if (best.caller)
        *(best.caller->scope == PROFDB_RULE_BELOW ? &match.below : &match.fallback) = best.caller->category;
    return match;
}
