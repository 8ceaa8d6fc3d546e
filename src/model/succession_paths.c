/* Paths that differ in one part and succeed each other. The tree of folders is walked from the top: the children of a
 * folder that took over from each other form a group, whose files then lie in one folder for the rest of the walk. */
#include "base/map.h"
#include "model/succession.h"

#define SEPARATORS "/\\"
#define WORD_BREAKS "-_.@~+ "

enum {
    MAX_PARTS = 64,             /* the rest of a deeper path counts as its last part */
    CONVINCING_FUNCTIONS = 5,   /* so many functions in common are no accident, however few the profiles */
    MIN_FUNCTIONS_BY_WORDS = 2, /* `users/` and `orders/` may well have one `handler` each */
};

typedef struct walker {
    pdb_seen_file *file;
    const char *rest; /* of its path; it starts with the part that the walk has reached */
    size_t size;      /* of that part, with its separator */
} walker;

/* A child of the folder that the walk has reached. */
typedef struct child {
    walker *walkers;
    size_t count;
    const char *name; /* with its separator, if it is a folder */
    bool is_folder;
    pdb_indexes profiles;
    pdb_map functions; /* by the rest of their path and their stem; empty until it is needed */

    struct child *root; /* of its group, as in union-find; the next four are set only there */
    pdb_indexes group_profiles;
    size_t group_size;
    uint32_t last_joined; /* the first profile of the child that joined last */
    bool convincing;
    const char *shown;
} child;

typedef struct appearance {
    child *of;
    uint32_t profile;
} appearance;

static size_t part_size(const char *rest, int depth) {
    size_t size = depth + 1 < MAX_PARTS ? strcspn(rest, SEPARATORS) : strlen(rest);
    return size + (rest[size] != 0);
}

static const pdb_map *functions_of(const pdb_evidence *evidence, child *place) {
    for (size_t at = 0, known = place->functions.used; !known && at < place->count; at++) {
        const walker *each = &place->walkers[at];
        uint64_t rest = pdb_hash(each->rest + each->size, strlen(each->rest + each->size));
        PDB_EACH (function, *evidence->functions_of(evidence->context, each->file))
            pdb_map_add(&place->functions, pdb_mix(rest) ^ function->stem, 1);
    }
    return &place->functions;
}

/* How many bytes at the start and at the end two names share, in whole words. */
static void shared_ends(const char *a, const char *b, size_t *start, size_t *end) {
    size_t a_size = strlen(a), b_size = strlen(b), shorter = a_size < b_size ? a_size : b_size;
    *start = *end = 0;
    for (size_t at = 0; at < shorter && a[at] == b[at]; at++)
        if (strchr(WORD_BREAKS, a[at]))
            *start = at + 1;
    for (size_t at = 1; at <= shorter - *start && a[a_size - at] == b[b_size - at]; at++)
        if (strchr(WORD_BREAKS SEPARATORS, a[a_size - at]))
            *end = at;
}

/* A digit, or capitals as no word has them, where the names differ. */
static bool has_generated_part(const char *name, size_t start, size_t end) {
    size_t capitals = 0, size = strlen(name) - end - start;
    for (const char *at = name + start; at < name + start + size; at++) {
        if (pdb_is_digit(*at) || *at == '*')
            return true;
        capitals += *at >= 'A' && *at <= 'Z';
    }
    return capitals > 2 && 3 * capitals > size;
}

static bool differ_by_generated_part(const char *a, const char *b, bool only_within) {
    size_t start, end;
    shared_ends(a, b, &start, &end);
    return (!only_within || (start && end)) && (has_generated_part(a, start, end) || has_generated_part(b, start, end));
}

/* Whether a rule put a star just where `name` has a word that the rule missed, such as a hash without letters. */
static bool fills_star(const char *starred, const char *name) {
    size_t start, end;
    shared_ends(starred, name, &start, &end);
    return starred[start] == '*' && start + 1 + end == strlen(starred) &&
           (start || has_generated_part(name, start, end));
}

/* People name files, so only a generated word between the same stem and ending can change. */
static bool may_be_one_file(const char *a, const char *b) {
    return differ_by_generated_part(a, b, true);
}

bool pdb_paths_may_succeed(pdb_pool *pool, const pdb_seen_file *files, size_t count,
                           bool (*share_a_function)(void *context, const pdb_seen_file *a, const pdb_seen_file *b),
                           void *context) {
    enum { MAX_PAIRS = 2000 }; /* more would cost as much as the answer can save */
    size_t pairs = 0;
    pdb_map latest = {.pool = pool}; /* by a path without one of its parts, to its last entry, from 1 */
    PDB_ARRAY(struct entry {
        const pdb_seen_file *file;
        uint32_t previous;
    })
    entries = {0};
    for (const pdb_seen_file *file = files; file < files + count; file++) {
        const char *path = file->path.guessed, *part = path;
        for (int depth = 0; *part; depth++) {
            const char *rest = part + part_size(part, depth);
            uint64_t key = pdb_mix(pdb_hash(path, (size_t)(part - path))) ^ pdb_hash(rest, strlen(rest));
            uint32_t previous = pdb_map_get(&latest, key);
            for (uint32_t at = previous; at; at = entries.items[at - 1].previous) {
                const pdb_seen_file *other = entries.items[at - 1].file;
                if (++pairs > MAX_PAIRS)
                    return true;
                if (pdb_same(other->path.sure, file->path.sure))
                    continue;
                if (pdb_same(other->path.guessed, path) ||
                    ((*rest || may_be_one_file(other->path.guessed + (part - path), part)) &&
                     share_a_function(context, other, file)))
                    return true;
            }
            PDB_PUSH(pool, entries, (struct entry){.file = file, .previous = previous});
            pdb_map_set(&latest, key, (uint32_t)entries.count);
            part = rest;
        }
    }
    return false;
}

/* How many functions speak for the two being one; 0 if too few do. */
static size_t shared_functions(const pdb_evidence *evidence, child *a, child *b) {
    size_t shared = 0;
    bool generated = differ_by_generated_part(a->name, b->name, false);
    const pdb_map *ours = functions_of(evidence, a), *theirs = functions_of(evidence, b);
    for (size_t at = 0; ours->used && at <= ours->mask; at++)
        shared += ours->slots[at].value && pdb_map_get(theirs, ours->slots[at].key);
    size_t fewer = ours->used < theirs->used ? ours->used : theirs->used;
    bool enough = generated ? 2 * shared >= fewer : 2 * shared > fewer && shared >= MIN_FUNCTIONS_BY_WORDS;
    return enough ? shared : 0;
}

static child *root_of(child *node) {
    while (node->root != node)
        node = node->root = node->root->root;
    return node;
}

static void join(pdb_pool *pool, child *earlier, appearance later, bool convincing) {
    child *root = root_of(earlier), *joining = root_of(later.of);
    pdb_indexes both = pdb_profiles_of_either(pool, root->group_profiles, joining->group_profiles);
    if (root->group_size > 1)
        pdb_resize(pool, root->group_profiles.items, 0, 0);
    root->group_profiles = both;
    root->group_size += joining->group_size;
    root->convincing |= convincing || joining->convincing;
    root->last_joined = later.profile;
    joining->root = root;
}

static int compare_appearances(const void *left, const void *right) {
    const appearance *a = left, *b = right;
    return a->profile != b->profile ? PDB_ORDER(a->profile, b->profile) : PDB_ORDER(a->of, b->of);
}

/* A starred name stands for many builds, so it returns after one whose name the rule has missed. */
static bool is_unmatched_build(const pdb_evidence *evidence, const child *starred, const child *other,
                               uint32_t arrival) {
    size_t at = 0;
    for (uint32_t first;
         fills_star(starred->name, other->name) && pdb_next_first_profile(evidence, starred->profiles, &at, &first);)
        if (evidence->moments[first].service_start == evidence->moments[arrival].service_start)
            return true;
    return false;
}

/* Each newcomer joins the group of the most similar child that it replaced. */
static void form_groups(const pdb_evidence *evidence, pdb_pool *pool, child *children, size_t count) {
    PDB_ARRAY(appearance) appearances = {0};
    for (child *each = children; each < children + count; each++) {
        size_t at = 0;
        for (uint32_t profile; pdb_next_first_profile(evidence, each->profiles, &at, &profile);)
            PDB_PUSH(pool, appearances, (appearance){each, profile});
    }
    PDB_SORT(appearances, compare_appearances);
    PDB_ARRAY(child *) active = {0};
    PDB_EACH (newcomer, appearances) {
        child *later = newcomer->of, *best = NULL;
        size_t best_shared = 0, kept = 0;
        PDB_EACH (each, active) {
            child *earlier = *each;
            if (earlier->profiles.items[earlier->profiles.count - 1] + PDB_MAX_SUCCESSION_GAP < newcomer->profile)
                continue;
            active.items[kept++] = earlier;
            if (earlier->is_folder != later->is_folder || root_of(earlier) == root_of(later) ||
                (!later->is_folder && !may_be_one_file(earlier->name, later->name)) ||
                !(pdb_is_replaced_by(evidence, earlier->profiles, later->profiles, newcomer->profile) ||
                  is_unmatched_build(evidence, earlier, later, newcomer->profile)) ||
                pdb_share_a_profile(root_of(earlier)->group_profiles, root_of(later)->group_profiles))
                continue;
            size_t shared = shared_functions(evidence, earlier, later);
            if (shared > best_shared)
                best = earlier, best_shared = shared;
        }
        active.count = kept;
        PDB_PUSH(pool, active, later);
        if (best)
            join(pool, best, *newcomer, best_shared >= CONVINCING_FUNCTIONS);
        pdb_poll();
    }
}

/* A group is shown with a star where its names differ. If that would be ambiguous, its first child names it. */
static void name_groups(const pdb_evidence *evidence, pdb_pool *pool, child *children, size_t count) {
    for (child *each = children; each < children + count; each++)
        each->root = root_of(each);
    for (child *each = children; each < children + count; each++) {
        child *root = each->root;
        if (root == each || !pdb_is_regular(evidence, root->group_profiles, root->last_joined, root->convincing)) {
            each->root = each;
            continue;
        }
        size_t start, end;
        shared_ends(root->shown, each->name, &start, &end);
        root->shown = pdb_format(pool, "%.*s*%s", (int)start, each->name, each->name + strlen(each->name) - end);
    }
    pdb_interner names = {.pool = pool};
    /* By name: the one group that has it or a child so named, else NULL. */
    child **owners = PDB_NEW(pool, child *, 2 * count);
    for (child *each = children; each < children + count; each++)
        for (int pass = 0; pass < 2; pass++) {
            size_t known = names.keys.count;
            uint32_t name = pdb_intern_text(&names, pass ? each->root->shown : each->name);
            owners[name] = name == known || owners[name] == each->root ? each->root : NULL;
        }
    for (child *each = children; each < children + count; each++)
        if (each->root == each && !owners[pdb_intern_text(&names, each->shown)])
            each->shown = each->name;
}

static int compare_parts(const void *left, const void *right) {
    const walker *a = left, *b = right;
    int order = memcmp(a->rest, b->rest, a->size < b->size ? a->size : b->size);
    return order ? order : PDB_ORDER(a->size, b->size);
}

/* The profiles that have any of the files. */
static pdb_indexes profiles_of(pdb_pool *pool, const walker *walkers, size_t count) {
    if (count == 1)
        return walkers->file->profiles;
    pdb_indexes first = profiles_of(pool, walkers, count / 2);
    pdb_indexes second = profiles_of(pool, walkers + count / 2, count - count / 2);
    pdb_indexes both = pdb_profiles_of_either(pool, first, second);
    if (count / 2 > 1)
        pdb_resize(pool, first.items, 0, 0);
    if (count - count / 2 > 1)
        pdb_resize(pool, second.items, 0, 0);
    return both;
}

static int compare_groups(const void *left, const void *right) {
    return PDB_ORDER((*(child *const *)left)->root, (*(child *const *)right)->root);
}

static void walk_folder(const pdb_evidence *evidence, const char *folder, walker *walkers, size_t count, int depth) {
    pdb_pool *pool = pdb_pool_new(evidence->pool);
    for (walker *each = walkers; each < walkers + count; each++)
        each->size = part_size(each->rest, depth);
    pdb_sort(walkers, count, sizeof *walkers, compare_parts);
    PDB_ARRAY(child) children = {0};
    for (walker *each = walkers; each < walkers + count; each++) {
        if (each == walkers || compare_parts(each - 1, each)) {
            const char *name = pdb_strndup(pool, each->rest, each->size);
            PDB_PUSH(
                pool, children,
                (child){.walkers = each,
                        .name = name,
                        .shown = name,
                        .functions.pool = pool,
                        .group_size = 1,
                        .is_folder = each->size && depth + 1 < MAX_PARTS && strchr(SEPARATORS, name[each->size - 1])});
        }
        children.items[children.count - 1].count++;
    }
    PDB_ARRAY(child *) in_order = {0};
    PDB_EACH (each, children) {
        each->root = each;
        if (children.count > 1)
            each->group_profiles = each->profiles = profiles_of(pool, each->walkers, each->count);
        PDB_PUSH(pool, in_order, each);
    }
    form_groups(evidence, pool, children.items, children.count);
    name_groups(evidence, pool, children.items, children.count);

    PDB_SORT(in_order, compare_groups);
    PDB_ARRAY(walker) inside = {0};
    for (size_t at = 0; at < in_order.count; at++) {
        const child *node = in_order.items[at];
        for (const walker *each = node->walkers; each < node->walkers + node->count; each++)
            PDB_PUSH(pool, inside, (walker){.file = each->file, .rest = each->rest + each->size});
        if (at + 1 < in_order.count && in_order.items[at + 1]->root == node->root)
            continue;
        const char *path = pdb_format(evidence->pool, "%s%s", folder, node->root->shown);
        if (node->is_folder)
            walk_folder(evidence, path, inside.items, inside.count, depth + 1);
        else
            PDB_EACH (each, inside)
                each->file->shown = path;
        inside.count = 0;
    }
    pdb_pool_free(pool);
}

static int compare_guesses(const void *left, const void *right) {
    const pdb_path_identity *a = &((const walker *)left)->file->path, *b = &((const walker *)right)->file->path;
    int order = strcmp(a->guessed, b->guessed);
    return order ? order : strcmp(a->sure, b->sure);
}

/* Whether one profile has two of these files, which a guess would join. They are sorted by their sure paths. */
static bool refute_guess(pdb_pool *parent, const walker *walkers, size_t count) {
    if (pdb_same(walkers->file->path.sure, walkers[count - 1].file->path.sure))
        return false;
    pdb_pool *pool = pdb_pool_new(parent);
    size_t apart = 0;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && !compare_guesses(walkers + start, walkers + end))
            end++;
        apart += profiles_of(pool, walkers + start, end - start).count;
    }
    bool refuted = profiles_of(pool, walkers, count).count < apart;
    pdb_pool_free(pool);
    return refuted;
}

void pdb_follow_paths(const pdb_evidence *evidence, pdb_seen_file *files, size_t count) {
    PDB_ARRAY(walker) walkers = {0};
    for (pdb_seen_file *file = files; file < files + count; file++) {
        file->shown = file->path.guessed;
        if (!file->path.kept && *file->shown && file->profiles.count)
            PDB_PUSH(evidence->pool, walkers, (walker){.file = file});
    }
    PDB_SORT(walkers, compare_guesses);
    for (size_t start = 0, end = 0; start < walkers.count; start = end) {
        const char *guessed = walkers.items[start].file->path.guessed;
        while (end < walkers.count && pdb_same(walkers.items[end].file->path.guessed, guessed))
            end++;
        bool refuted = refute_guess(evidence->pool, walkers.items + start, end - start);
        for (walker *each = walkers.items + start; each < walkers.items + end; each++)
            each->rest = refuted ? each->file->path.sure : guessed;
    }
    if (walkers.count)
        walk_folder(evidence, "", walkers.items, walkers.count, 0);
}
