#include "query/line_moves.h"
#include "git/patch.h"
#include "query/source_files.h"
#include <math.h>

/* Pairing two lines gains 1, and up to 1 more as their shares are alike. These are the costs of a function having
 * moved, and of its lines having moved apart. Only lines of like shares can pay for the second. */
#define MOVE_COST 0.75
#define SPLIT_COST 1.5
enum { MAX_PAIRS = 1 << 20 }; /* of one function's lines; beyond that, they are taken not to have moved */

typedef PDB_ARRAY(const pdb_heat_spot *) line_list;

/* The best alignment whose last pair is these two lines. */
typedef struct alignment {
    double score;
    const struct alignment *previous;
    const pdb_heat_spot *before, *after;
} alignment;

static const alignment *better(const alignment *a, const alignment *b) {
    return !a || (b && b->score > a->score) ? b : a;
}

static double likeness(const pdb_heat *base, const pdb_heat *heat, const alignment *pair) {
    double ratio = fabs((double)pair->before->total / (double)base->totals[0] /
                        ((double)pair->after->total / (double)heat->totals[0]));
    return isfinite(ratio) ? fmin(ratio, 1 / ratio) : 0;
}

/* Sequence alignment by dynamic programming, with a cost for each change in the distance between paired lines. */
static const alignment *align(pdb_pool *pool, const pdb_heat *base, const pdb_heat *heat, line_list before,
                              line_list after) {
    alignment *pairs = PDB_NEW(pool, alignment, before.count * after.count);
    /* The best among the earlier rows that ends before each column. */
    const alignment **best = PDB_NEW(pool, const alignment *, after.count + 1);
    pdb_map by_shift = {.pool = pool}; /* the last pair with each shift, counted from 1 */
    for (size_t row = 0; row < before.count; row++) {
        alignment *own = pairs + row * after.count;
        for (size_t column = 0; column < after.count; column++) {
            alignment *pair = own + column;
            *pair = (alignment){.before = before.items[row], .after = after.items[column]};
            int64_t shift = pair->after->line - pair->before->line;
            pair->score = shift ? -MOVE_COST : 0;
            uint32_t same = pdb_map_add(&by_shift, (uint64_t)shift, (uint32_t)(pair - pairs) + 1) - 1;
            if (pairs + same != pair)
                pair->score = pairs[same].score, pair->previous = pairs + same;
            if (best[column] && best[column]->score - SPLIT_COST > pair->score)
                pair->score = best[column]->score - SPLIT_COST, pair->previous = best[column];
            pair->score += 1 + likeness(base, heat, pair);
            pdb_map_probe(&by_shift, (uint64_t)shift)->value = (uint32_t)(pair - pairs) + 1;
        }
        for (size_t column = 0; column < after.count; column++)
            best[column + 1] = better(better(best[column + 1], best[column]), own + column);
    }
    return best[after.count];
}

/* The lines of each function in `files`, in order. `functions` numbers them. Only the base has `moves`. */
static line_list *by_function(pdb_pool *pool, const pdb_heat *heat, const pdb_line_move *moves,
                              const pdb_interner *files, pdb_interner *functions, size_t limit) {
    line_list *lists = PDB_NEW(pool, line_list, limit);
    PDB_EACH (line, heat->lines) {
        const char *file = moves ? moves[line - heat->lines.items].file : line->file;
        if (pdb_interned(files, file, strlen(file)) == PDB_NONE)
            continue;
        line_list *own = &lists[pdb_intern_text(functions, pdb_format(pool, "%s\n%s", file, line->function))];
        PDB_PUSH(pool, *own, line);
    }
    return lists;
}

static void estimate(const pdb_heat *base, const pdb_heat *heat, const pdb_interner *files, pdb_line_move *moves) {
    pdb_pool *pool = pdb_pool_new(base->pool);
    pdb_interner functions = {.pool = pool};
    size_t limit = base->lines.count + heat->lines.count;
    line_list *before = by_function(pool, base, moves, files, &functions, limit);
    line_list *after = by_function(pool, heat, NULL, files, &functions, limit);
    for (size_t at = 0; at < functions.keys.count; at++) {
        bool too_many = before[at].count * after[at].count > MAX_PAIRS;
        pdb_pool *scratch = pdb_pool_new(pool);
        const alignment *pair = too_many ? NULL : align(scratch, base, heat, before[at], after[at]);
        /* A line with no partner stays near the next one that has. */
        int64_t shift = pair ? pair->after->line - pair->before->line : 0;
        for (size_t row = before[at].count; row--;) {
            const pdb_heat_spot *line = before[at].items[row];
            bool paired = pair && pair->before == line;
            shift = paired ? pair->after->line - line->line : shift;
            pair = paired ? pair->previous : pair;
            pdb_line_move *move = &moves[line - base->lines.items];
            if (move->estimated)
                *move =
                    (pdb_line_move){move->file, line->line + shift, .gone = !paired && !too_many, .estimated = true};
        }
        pdb_pool_free(scratch);
    }
    pdb_pool_free(pool);
}

/* The lines of one file in a heat. */
typedef struct heated_file {
    const pdb_heat_spot *first, *end;
    const char *path, *later_path; /* in the repository, or NULL; a file of the base may since have been renamed */
    bool shared;                   /* the other side has a file of the same name */
} heated_file;

typedef PDB_ARRAY(heated_file) file_list;

typedef struct follower {
    const pdb_heat *base;
    pdb_line_move *moves;
    file_list before, after;
} follower;

static file_list files_of(pdb_pool *pool, const pdb_heat *heat, const pdb_repository *repository, const char *commit) {
    const pdb_source_tree *sources = commit ? pdb_source_tree_at(pool, repository, commit, true) : NULL;
    file_list files = {0};
    for (const pdb_heat_spot *first = heat->lines.items, *end = first;
         (size_t)(first - heat->lines.items) < heat->lines.count; first = end) {
        while (end < heat->lines.items + heat->lines.count && end->file_index == first->file_index)
            end++;
        const char *path = sources ? pdb_source_file_find(pool, sources, first->file).path : NULL;
        PDB_PUSH(pool, files, (heated_file){first, end, path, path});
    }
    return files;
}

static void follow_patch(void *context, const pdb_patch *patch) {
    const follower *self = context;
    PDB_EACH (file, self->before) {
        if (!file->path || !pdb_same(file->path, patch->paths[0]))
            continue;
        file->later_path = pdb_strdup(self->base->pool, patch->paths[1]);
        size_t at = 0;
        for (const pdb_heat_spot *spot = file->first; spot < file->end; spot++) {
            const pdb_patch_line *lines = patch->lines.items;
            while (at < patch->lines.count && (lines[at].sign == '+' || lines[at].numbers[0] < spot->line))
                at++;
            pdb_line_move *move = &self->moves[spot - self->base->lines.items];
            move->estimated = patch->lines_unknown;
            if (at < patch->lines.count)
                *move = (pdb_line_move){spot->file, lines[at].numbers[1], .gone = lines[at].sign == '-'};
        }
    }
}

/* Without git, a file of the same base name is the same one if it has one of the same functions. */
static bool has_become(const heated_file *before, const heated_file *after) {
    if (before->later_path && after->path)
        return pdb_same(before->later_path, after->path);
    if (!*before->first->file || !pdb_same(pdb_base_name(before->first->file), pdb_base_name(after->first->file)))
        return false;
    for (const pdb_heat_spot *then = before->first; then < before->end; then++)
        for (const pdb_heat_spot *now = after->first; now < after->end; now++)
            if (pdb_same(then->function, now->function))
                return true;
    return false;
}

/* Pairs the files that only one side names, where there is no doubt. */
static void follow_files(const follower *self) {
    PDB_EACH (before, self->before)
        PDB_EACH (after, self->after)
            if (pdb_same(before->first->file, after->first->file))
                before->shared = after->shared = true;
    PDB_EACH (before, self->before) {
        heated_file *found = NULL;
        size_t count = 0;
        PDB_EACH (after, self->after)
            if (!before->shared && !after->shared && has_become(before, after))
                found = after, count++;
        if (count != 1)
            continue;
        found->shared = true;
        for (const pdb_heat_spot *spot = before->first; spot < before->end; spot++)
            self->moves[spot - self->base->lines.items].file = found->first->file;
    }
}

pdb_line_move *pdb_line_moves(const pdb_heat *base, const pdb_heat *heat, pdb_interner *files,
                              const pdb_repository *repository, const char *base_commit, const char *commit) {
    pdb_pool *pool = base->pool;
    bool exact = base_commit && commit;
    follower self = {base, PDB_NEW(pool, pdb_line_move, base->lines.count),
                     files_of(pool, base, repository, exact ? base_commit : NULL),
                     files_of(pool, heat, repository, exact ? commit : NULL)};
    PDB_EACH (file, self.before)
        for (const pdb_heat_spot *spot = file->first; spot < file->end; spot++)
            self.moves[spot - base->lines.items] = (pdb_line_move){spot->file, spot->line, .estimated = !file->path};
    if (exact)
        pdb_git_patches(pool, repository, pdb_format(pool, "%s %s\n", commit, base_commit), follow_patch, &self);
    follow_files(&self);
    PDB_EACH (line, base->lines)
        if (pdb_interned(files, line->file, strlen(line->file)) != PDB_NONE)
            pdb_intern_text(files, self.moves[line - base->lines.items].file);
    estimate(base, heat, files, self.moves);
    return self.moves;
}
