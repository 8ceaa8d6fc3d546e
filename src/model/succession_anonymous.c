/* Anonymous functions have only their position to be known by, and it changes when the code before them does. One that
 * appears as another vanishes takes over that one's position as its name, if the rest of the file agrees. */
#include "base/map.h"
#include "model/succession.h"

/* A file is edited by lines, and a minified bundle within its line. */
typedef enum axis { BY_LINE, BY_COLUMN } axis;

/* Weighing every move against every other takes their number squared. */
enum { MAX_VANISHED = 512 };

typedef struct candidate {
    pdb_seen_anonymous *function;
    int64_t at[2];              /* by axis */
    struct candidate *original; /* the first of its lineage: the functions that are taken to be one */
    pdb_indexes lineage_profiles;
} candidate;

typedef PDB_ARRAY(candidate *) candidates;

/* One file's functions, in order of their first profile, and the one whose predecessor is looked for. */
typedef struct matcher {
    const pdb_evidence *evidence;
    pdb_pool *pool;
    candidate *all, *end, *newcomer;
    pdb_map by_place;
    candidates vanished;
} matcher;

static uint64_t place_key(const pdb_seen_file *file, const int64_t at[2]) {
    return pdb_hash((int64_t[]){file->id, at[BY_LINE], at[BY_COLUMN]}, 3 * sizeof(int64_t));
}

/* The function in the newcomer's file that `old` has become if it moved so far. */
static const candidate *moved(const matcher *self, const candidate *old, axis along, int64_t distance) {
    int64_t at[2] = {old->at[BY_LINE], old->at[BY_COLUMN]};
    at[along] += distance;
    uint32_t found = pdb_map_get(&self->by_place, place_key(self->newcomer->function->file, at));
    const candidate *successor = found ? self->all + found - 1 : NULL;
    return successor && !pdb_share_a_profile(old->function->profiles, successor->function->profiles) ? successor : NULL;
}

/* How many named functions from `first_line` on start that many lines later in the newcomer's file. */
static size_t named_moves(const matcher *self, const candidate *old, int64_t distance, int64_t first_line) {
    const pdb_evidence *evidence = self->evidence;
    const pdb_seen_functions *before = evidence->functions_of(evidence->context, old->function->file);
    const pdb_seen_functions *after = evidence->functions_of(evidence->context, self->newcomer->function->file);
    pdb_map starts = {.pool = self->pool}, displaced = {.pool = self->pool};
    PDB_EACH (function, *after)
        if (function->start_line) {
            pdb_map_add(&starts, function->stem + (uint64_t)function->start_line, 1);
            if (pdb_map_add(&displaced, function->stem, (uint32_t)function->start_line) != function->start_line)
                pdb_map_add(&displaced, ~function->stem, 1);
        }
    size_t count = 0;
    /* Under one path, a function that has had two first lines has not stayed where it was. */
    PDB_EACH (function, *before)
        count += function->start_line >= first_line &&
                 pdb_map_get(&starts, function->stem + (uint64_t)(function->start_line + distance)) &&
                 (distance || !pdb_map_get(&displaced, ~function->stem));
    pdb_map_clear(&starts);
    pdb_map_clear(&displaced);
    return count;
}

/* How many other functions moved as far as `old` would have. Those before an edit stay put, and so say nothing. */
static size_t count_same_moves(const matcher *self, const candidate *old, axis along) {
    int64_t distance = self->newcomer->at[along] - old->at[along];
    /* Under one path, a named function's two first lines do not tell which way it moved. */
    bool either_way =
        distance && old->function->file == self->newcomer->function->file && moved(self, old, along, -distance);
    size_t count =
        along == BY_LINE && !either_way ? named_moves(self, old, distance, distance ? 1 : old->at[BY_LINE]) : 0;
    PDB_EACH (other, self->vanished)
        count += *other != old && (distance || (*other)->at[along] > old->at[along]) &&
                 (along == BY_LINE || (*other)->at[BY_LINE] == old->at[BY_LINE]) &&
                 moved(self, *other, along, distance);
    return count;
}

/* Whether a function after either position is where it was, so that nothing before it can have moved. */
static bool is_pinned(const matcher *self, const candidate *old, axis along) {
    const candidate *newcomer = self->newcomer;
    int64_t first = old->at[along] < newcomer->at[along] ? old->at[along] : newcomer->at[along];
    for (const candidate *other = self->all; other < self->end; other++)
        if (other->at[along] > first && (along == BY_LINE || other->at[BY_LINE] == old->at[BY_LINE]) &&
            pdb_share_a_profile(other->function->profiles, old->function->profiles) &&
            (pdb_share_a_profile(other->function->profiles, newcomer->function->profiles) ||
             moved(self, other, along, 0)))
            return true;
    return along == BY_LINE && named_moves(self, old, 0, first + 1);
}

static bool is_in_line(const matcher *self, const candidate *other, axis along) {
    return other->at[!along] == self->newcomer->at[!along];
}

/* With as many new functions as vanished ones, the first is the first, and so on. `latest` is one of the vanished. */
static candidate *match_by_order(const matcher *self, const candidate *latest, axis along) {
    const candidate *newcomer = self->newcomer;
    size_t rank = 0, arrived = 0;
    for (const candidate *other = self->all; other < self->end; other++)
        if (is_in_line(self, other, along) &&
            other->function->profiles.items[0] > latest->function->profiles.items[0] &&
            pdb_share_a_profile(other->function->profiles, newcomer->function->profiles) &&
            !pdb_share_a_profile(other->function->profiles, latest->function->profiles)) {
            arrived++;
            rank += other->at[along] < newcomer->at[along];
        }
    candidates gone = {0};
    PDB_EACH (old, self->vanished)
        if (is_in_line(self, *old, along) &&
            pdb_share_a_profile((*old)->function->profiles, latest->function->profiles))
            PDB_PUSH(self->pool, gone, *old);
    PDB_EACH (old, gone) {
        size_t before = 0;
        PDB_EACH (other, gone)
            before += (*other)->at[along] < (*old)->at[along];
        if (gone.count == arrived && before == rank)
            return is_pinned(self, *old, along) ? NULL : *old;
    }
    return NULL;
}

static bool can_join(const candidate *newcomer, const candidate *old) {
    return !pdb_share_a_profile(old->original->lineage_profiles, newcomer->function->profiles);
}

static candidate *match_along(const matcher *self, axis along, bool has_stayed) {
    candidate *best = NULL, *latest = NULL;
    size_t best_count = 0;
    bool tied = false;
    PDB_EACH (old, self->vanished) {
        if (!is_in_line(self, *old, along))
            continue;
        latest = *old;
        size_t count = can_join(self->newcomer, *old) ? count_same_moves(self, *old, along) : 0;
        tied =
            count > best_count ? false : tied || (count && count == best_count && best->original != (*old)->original);
        if (count > best_count)
            best = *old, best_count = count;
    }
    if (!latest || (best && !tied))
        return best;
    return has_stayed ? NULL : match_by_order(self, latest, along);
}

static candidate *predecessor(matcher *self) {
    candidate *newcomer = self->newcomer, *same_place = NULL;
    pdb_indexes profiles = newcomer->function->profiles;
    self->vanished.count = 0;
    for (candidate *old = self->all; old < newcomer; old++) {
        if (is_in_line(self, old, BY_LINE) && is_in_line(self, old, BY_COLUMN))
            same_place = old;
        if (pdb_is_replaced_by(self->evidence, old->function->profiles, profiles, profiles.items[0]))
            PDB_PUSH(self->pool, self->vanished, old);
    }
    /* One profile may hold two releases of a file. */
    if (same_place && !can_join(newcomer, same_place) && !pdb_share_a_profile(same_place->function->profiles, profiles))
        same_place = NULL;
    for (axis along = BY_LINE; along <= BY_COLUMN && self->vanished.count <= MAX_VANISHED; along++) {
        candidate *old = match_along(self, along, same_place);
        if (!old || !can_join(newcomer, old))
            continue;
        pdb_indexes both = pdb_profiles_of_either(self->pool, old->original->lineage_profiles, profiles);
        bool regular = pdb_is_regular(self->evidence, both, profiles.items[0], false);
        pdb_resize(self->pool, both.items, 0, 0);
        if (regular)
            return old;
    }
    return same_place;
}

/* A column is shown only where a line has several functions. */
static void name_lineages(pdb_pool *pool, candidate *all, candidate *end) {
    pdb_map columns = {.pool = pool}, crowded = {.pool = pool}, twins = {.pool = pool};
    for (candidate *each = all; each < end; each++)
        if (each->original == each && each->at[BY_COLUMN] &&
            pdb_map_add(&columns, (uint64_t)each->at[BY_LINE], (uint32_t)each->at[BY_COLUMN]) != each->at[BY_COLUMN])
            pdb_map_add(&crowded, (uint64_t)each->at[BY_LINE], 1);
    for (candidate *each = all; each < end; each++) {
        pdb_position *shown = &each->function->shown;
        if (each->original != each) {
            *shown = each->original->function->shown;
            continue;
        }
        *shown = (pdb_position){.line = each->at[BY_LINE], .twin = 1};
        shown->column = pdb_map_get(&crowded, (uint64_t)shown->line) ? each->at[BY_COLUMN] : 0;
        uint32_t own = (uint32_t)(each - all) + 1;
        while (pdb_map_add(&twins, pdb_hash((int64_t[]){each->at[0], each->at[1], shown->twin}, 3 * sizeof(int64_t)),
                           own) != own)
            shown->twin++;
    }
}

static void follow_file(const pdb_evidence *evidence, candidate *all, candidate *end) {
    pdb_pool *pool = pdb_pool_new(evidence->pool);
    matcher self = {.evidence = evidence, .pool = pool, .all = all, .end = end, .by_place.pool = pool};
    for (candidate *each = all; each < end; each++)
        pdb_map_add(&self.by_place, place_key(each->function->file, each->at), (uint32_t)(each - all) + 1);
    for (self.newcomer = all; self.newcomer < end; self.newcomer++) {
        const candidate *old = predecessor(&self);
        candidate *original = self.newcomer->original = old ? old->original : self.newcomer;
        pdb_indexes before = original->lineage_profiles;
        original->lineage_profiles = pdb_profiles_of_either(pool, before, self.newcomer->function->profiles);
        pdb_resize(pool, before.items, 0, 0);
        pdb_poll();
    }
    name_lineages(pool, all, end);
    pdb_pool_free(pool);
}

static int compare_candidates(const void *left, const void *right) {
    const pdb_seen_anonymous *a = ((const candidate *)left)->function, *b = ((const candidate *)right)->function;
    int order = strcmp(a->file->shown, b->file->shown);
    order = order ? order : PDB_ORDER(a->profiles.items[0], b->profiles.items[0]);
    order = order ? order : PDB_ORDER(a->line, b->line);
    order = order ? order : PDB_ORDER(a->column, b->column);
    return order ? order : strcmp(a->file->raw, b->file->raw);
}

void pdb_follow_anonymous(const pdb_evidence *evidence, pdb_seen_anonymous *functions, size_t count) {
    PDB_ARRAY(candidate) all = {0};
    for (pdb_seen_anonymous *each = functions; each < functions + count; each++) {
        each->shown = (pdb_position){.line = each->line};
        if (each->profiles.count)
            PDB_PUSH(evidence->pool, all, (candidate){.function = each, .at = {each->line, each->column}});
    }
    PDB_SORT(all, compare_candidates);
    for (size_t start = 0, end = 0; start < all.count; start = end) {
        while (end < all.count &&
               pdb_same(all.items[end].function->file->shown, all.items[start].function->file->shown))
            end++;
        follow_file(evidence, all.items + start, all.items + end);
    }
}
