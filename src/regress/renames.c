/* Functions that changed their names, found by their place in the call tree. */
#include "base/regex.h"
#include "regress/finding.h"
#include <ctype.h>
#include <math.h>

/* Empty if `end` is 0. */
typedef struct bin_range {
    uint32_t first, end;
} bin_range;

/* When and where a function ran. */
typedef struct presence {
    bin_range bins;
    double samples, share;  /* its share is of the bins in which it ran */
    uint32_t neighbours[2]; /* its main caller and callee */
    double calls[2];        /* their counts */
    bool open[2];           /* it appeared, or vanished, and has no partner for that yet */
} presence;

enum { CALLER, CALLEE };
enum { APPEARED, VANISHED };

static void widen(bin_range *range, bin_range other) {
    range->first = range->end && range->first < other.first ? range->first : other.first;
    range->end = range->end > other.end ? range->end : other.end;
}

static void note_call(presence *function, int role, uint32_t other, double count) {
    if (count > function->calls[role]) {
        function->calls[role] = count;
        function->neighbours[role] = other;
    }
}

/* Whether the bins would have had enough samples of the function, had it been there. */
static bool is_missing(const presence *function, double samples) {
    return fmin(function->samples, function->share * samples) >= PDB_MIN_FUNCTION_SAMPLES;
}

static presence *find_presences(pdb_pool *pool, const pdb_candidates *all) {
    const pdb_node *nodes = all->tree->nodes.items;
    size_t count = all->tree->nodes.count, symbols = all->tree->symbols->count;
    presence *functions = PDB_NEW(pool, presence, symbols);
    struct {
        bin_range bins;
        double samples;
    } *below = pdb_alloc(pool, count, sizeof *below);
    double earlier[PDB_MAX_BINS + 1] = {0};
    for (uint32_t bin = 0; bin < all->bin_count; bin++) {
        earlier[bin + 1] = earlier[bin];
        PDB_EACH (entry, all->entries[bin]) {
            widen(&below[entry->node].bins, (bin_range){bin, bin + 1});
            earlier[bin + 1] += entry->count;
        }
    }
    const bool *outermost = pdb_tree_outermost(pool, all->tree);
    for (size_t node = count - 1; node > 0; node--) {
        uint32_t parent = nodes[node].parent;
        if (!below[node].bins.end)
            continue;
        below[parent].samples += below[node].samples += all->node_samples[node];
        widen(&below[parent].bins, below[node].bins);
        widen(&functions[nodes[node].symbol].bins, below[node].bins);
        functions[nodes[node].symbol].samples += outermost[node] ? below[node].samples : 0;
    }
    for (presence *function = functions + 1; function < functions + symbols; function++) {
        function->share = function->samples / (earlier[function->bins.end] - earlier[function->bins.first]);
        function->open[APPEARED] = function->bins.end && is_missing(function, earlier[function->bins.first]);
        function->open[VANISHED] =
            function->bins.end && is_missing(function, earlier[all->bin_count] - earlier[function->bins.end]);
    }
    pdb_map calls = {.pool = pool};
    PDB_ARRAY(double) counts = {0};
    for (size_t node = 1; node < count; node++) {
        uint32_t callee = nodes[node].symbol, caller = nodes[nodes[node].parent].symbol;
        const bool *ours = functions[callee].open, *theirs = functions[caller].open;
        if (!outermost[node] || !(ours[0] || ours[1] || theirs[0] || theirs[1]))
            continue;
        uint32_t call = pdb_map_index(&calls, pdb_pair(caller, callee), counts.count);
        while (call >= counts.count)
            PDB_PUSH(pool, counts, 0);
        counts.items[call] += below[node].samples;
        note_call(&functions[callee], CALLER, caller, counts.items[call]);
        note_call(&functions[caller], CALLEE, callee, counts.items[call]);
    }
    return functions;
}

/* The functions that appeared and vanished at one place and time. */
typedef struct place {
    uint32_t counts[2], largest[2];
    double shares[2];
    uint32_t bin;
} place;

typedef PDB_ARRAY(place) place_list;

static uint32_t latest_of(const uint32_t *latest, uint32_t symbol) {
    while (latest[symbol] != symbol)
        symbol = latest[symbol];
    return symbol;
}

/* With `overlap`, the old and the new name share a bin, as they do when a deploy falls within it. */
static place_list list_places(pdb_pool *pool, const presence *functions, pdb_indexes open, const uint32_t *latest,
                              bool by_callee, bool overlap) {
    place_list places = {0};
    pdb_interner keys = {.pool = pool};
    PDB_EACH (symbol, open) {
        const presence *function = &functions[*symbol];
        for (int event = APPEARED; event <= VANISHED; event++) {
            if (!function->open[event] || (overlap && function->bins.end - function->bins.first < 2))
                continue;
            uint32_t key[] = {event == APPEARED ? function->bins.first : function->bins.end - overlap,
                              latest_of(latest, function->neighbours[CALLER]),
                              by_callee ? latest_of(latest, function->neighbours[CALLEE]) : 0};
            uint32_t number = pdb_intern(&keys, key, sizeof key);
            while (number >= places.count)
                PDB_PUSH(pool, places, (place){.bin = key[0]});
            place *at = &places.items[number];
            if (!at->counts[event]++ || function->share > functions[at->largest[event]].share)
                at->largest[event] = *symbol;
            at->shares[event] += function->share;
        }
    }
    return places;
}

/* Sets how many bytes the names share at the start and at the end. */
static void compare_names(const char *a, const char *b, size_t *head, size_t *tail) {
    size_t a_length = strlen(a), b_length = strlen(b), shorter = a_length < b_length ? a_length : b_length;
    for (*head = 0; *head < shorter && a[*head] == b[*head];)
        ++*head;
    for (*tail = 0; *head + *tail < shorter && a[a_length - 1 - *tail] == b[b_length - 1 - *tail];)
        ++*tail;
}

static bool is_in_word(char byte) {
    return isalnum((unsigned char)byte) || (unsigned char)byte >= 0x80;
}

/* The rule that makes two names one. Numbers in the words that differ are taken to change again. */
static const char *suggest_rule(pdb_pool *pool, const char *a, const char *b) {
    const char *longer = strlen(a) >= strlen(b) ? a : b, *shorter = longer == a ? b : a;
    size_t head, tail, length = strlen(longer);
    compare_names(a, b, &head, &tail);
    const char *file = strstr(longer, " (");
    bool in_path = file && longer + head >= file + 2;
    size_t first = in_path ? (size_t)(file + 2 - longer) : 0;
    size_t end = in_path ? length - 1 : file ? (size_t)(file - longer) : length;
    head = head < end ? head : end;
    while (head > first && is_in_word(longer[head - 1]))
        head--;
    while (tail > 0 && is_in_word(longer[length - tail]))
        tail--;
    tail = length - tail > end ? length - end : tail;
    /* The word before is kept as context, so that the rule matches little else. */
    size_t start = head > first ? head - 1 : head;
    while (start > first && is_in_word(longer[start - 1]))
        start--;
    const char *pattern = pdb_regex_quote(pool, pdb_strndup(pool, longer + start, length - tail - start));
    const char *replacement =
        pdb_strndup(pool, shorter + start, strlen(shorter) > tail + start ? strlen(shorter) - tail - start : 0);
    const char *word = pdb_strndup(pool, longer + head, length - tail - head);
    if (head > start && strpbrk(word, "0123456789") && !strpbrk(word, "./")) {
        const char *context = pdb_strndup(pool, longer + start, head - start);
        pattern = pdb_format(pool, "%s[\\w-]*\\d[\\w-]*", pdb_regex_quote(pool, context));
        replacement = pdb_format(pool, "%s*", context);
    }
    return pdb_format(pool, "profdb names rewrite %s%s %s", in_path ? "--paths " : "", pdb_shell_word(pool, pattern),
                      pdb_shell_word(pool, replacement));
}

/* One function that took the place of several, or the reverse, is a refactoring. Several for several may be renames. */
static const char *find_doubt(const pdb_candidates *all, const presence *functions, pdb_indexes open,
                              place_list places) {
    double shares[PDB_MAX_BINS + 1] = {0};
    const place *worst = NULL;
    PDB_EACH (at, places) {
        if (at->counts[APPEARED] < 2 || at->counts[VANISHED] < 2)
            continue;
        shares[at->bin] += fmin(at->shares[APPEARED], at->shares[VANISHED]);
        worst = !worst || shares[at->bin] > shares[worst->bin] ? at : worst;
    }
    if (!worst || shares[worst->bin] < PDB_MAX_UNPAIRED_SHARE)
        return NULL;
    const char *name = pdb_symbol_name(all, worst->largest[APPEARED]), *former = name;
    size_t longest_match = 0, head, tail;
    PDB_EACH (symbol, open) {
        compare_names(name, pdb_symbol_name(all, *symbol), &head, &tail);
        if (functions[*symbol].open[VANISHED] && functions[*symbol].bins.first < worst->bin &&
            head + tail >= longest_match) {
            longest_match = head + tail;
            former = pdb_symbol_name(all, *symbol);
        }
    }
    return pdb_format(all->pool,
                      "%.0f%% of the cost is in functions that vanished as others appeared, such as %s and %s; "
                      "if they were only renamed, run `%s`",
                      100 * fmin(shares[worst->bin], 1), former, name, suggest_rule(all->pool, former, name));
}

pdb_renames pdb_find_renames(const pdb_candidates *all) {
    size_t symbols = all->tree->symbols->count;
    pdb_pool *scratch = pdb_pool_new(all->pool);
    presence *functions = find_presences(scratch, all);
    pdb_renames renames = {.latest = PDB_NEW(all->pool, uint32_t, symbols)};
    pdb_indexes open = {0};
    for (uint32_t symbol = 0; symbol < symbols; symbol++) {
        renames.latest[symbol] = symbol;
        if (!all->history->by_life && (functions[symbol].open[APPEARED] || functions[symbol].open[VANISHED]))
            PDB_PUSH(scratch, open, symbol);
    }
    /* Each pair gives its callees and its caller a known place, so the four kinds of place take turns. */
    for (int turn = 0, idle = 0; idle < 4; turn++, idle++) {
        pdb_poll();
        pdb_pool *pool = pdb_pool_new(scratch);
        place_list places = list_places(pool, functions, open, renames.latest, turn & 1, turn & 2);
        PDB_EACH (at, places) {
            if (at->counts[APPEARED] != 1 || at->counts[VANISHED] != 1)
                continue;
            renames.latest[at->largest[VANISHED]] = at->largest[APPEARED];
            functions[at->largest[APPEARED]].open[APPEARED] = functions[at->largest[VANISHED]].open[VANISHED] = false;
            idle = -1;
        }
        pdb_pool_free(pool);
    }
    for (uint32_t symbol = 0; symbol < symbols; symbol++)
        renames.latest[symbol] = latest_of(renames.latest, symbol);
    for (int overlap = 0; overlap < 2 && !renames.doubt; overlap++)
        renames.doubt =
            find_doubt(all, functions, open, list_places(scratch, functions, open, renames.latest, false, overlap));
    pdb_pool_free(scratch);
    return renames;
}
