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

/* The lines of each function, in order. `functions` numbers them. */
static line_list *by_function(pdb_pool *pool, const pdb_heat *heat, pdb_interner *functions, size_t limit) {
    line_list *lists = PDB_NEW(pool, line_list, limit);
    PDB_EACH (line, heat->lines) {
        line_list *own = &lists[pdb_intern_text(functions, pdb_format(pool, "%s\n%s", line->file, line->function))];
        PDB_PUSH(pool, *own, line);
    }
    return lists;
}

static void estimate(const pdb_heat *base, const pdb_heat *heat, pdb_line_move *moves) {
    pdb_pool *pool = pdb_pool_new(base->pool);
    pdb_interner functions = {.pool = pool};
    size_t limit = base->lines.count + heat->lines.count;
    line_list *before = by_function(pool, base, &functions, limit), *after = by_function(pool, heat, &functions, limit);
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
                *move = (pdb_line_move){.line = line->line + shift, .gone = !paired && !too_many, .estimated = true};
        }
        pdb_pool_free(scratch);
    }
    pdb_pool_free(pool);
}

typedef struct follower {
    const pdb_heat *base;
    pdb_line_move *moves;
    const char **paths; /* in the repository, of each of the base's lines */
} follower;

static void follow_patch(void *context, const pdb_patch *patch) {
    const follower *self = context;
    const pdb_patch_line *end = patch->lines.items + patch->lines.count, *line = patch->lines.items;
    for (size_t at = 0; at < self->base->lines.count; at++) {
        if (!self->paths[at] || !pdb_same(self->paths[at], patch->paths[0]))
            continue;
        int64_t number = self->base->lines.items[at].line;
        if (at && self->paths[at] != self->paths[at - 1])
            line = patch->lines.items;
        while (line < end && (line->sign == '+' || line->numbers[0] < number))
            line++;
        if (line < end)
            self->moves[at] = (pdb_line_move){.line = line->numbers[1], .gone = line->sign == '-'};
    }
}

pdb_line_move *pdb_line_moves(const pdb_heat *base, const pdb_heat *heat, const pdb_repository *repository,
                              const char *base_commit, const char *commit) {
    pdb_pool *pool = base->pool;
    follower self = {base, PDB_NEW(pool, pdb_line_move, base->lines.count),
                     PDB_NEW(pool, const char *, base->lines.count)};
    const pdb_source_tree *sources =
        base_commit && commit ? pdb_source_tree_at(pool, repository, base_commit, true) : NULL;
    for (size_t at = 0; at < base->lines.count; at++) {
        const pdb_heat_spot *line = &base->lines.items[at];
        if (sources)
            self.paths[at] = at && line->file_index == line[-1].file_index
                                 ? self.paths[at - 1]
                                 : pdb_source_file_find(pool, sources, line->file).path;
        self.moves[at] = (pdb_line_move){.line = line->line, .estimated = !self.paths[at]};
    }
    if (sources)
        pdb_git_patches(pool, repository, pdb_format(pool, "%s %s\n", commit, base_commit), follow_patch, &self);
    estimate(base, heat, self.moves);
    return self.moves;
}
