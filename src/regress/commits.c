#include "regress/commits.h"
#include "git/scopes.h"
#include "model/names.h"
#include "query/source_files.h"
#include <math.h>

enum { MAX_READ_COMMITS = 1000, MAX_SHOWN_COMMITS = 100, MAX_SHOWN_LINES = 60, CONTEXT_LINES = 3 };

/* An involved function as the source spells it. */
typedef struct function {
    const pdb_involved *involved;
    const char *name, *type;
    pdb_strings paths; /* that its file has had in the repository; none if the profiles name no file */
} function;

typedef struct ranked_commit {
    pdb_commit commit;
    pdb_proximity proximity;
    size_t distance; /* the position of the nearest function that it touches, among the involved */
    bool lasts;      /* some of that change is still there in the first bad version */
    double heat;     /* that of the lines it added, less that of those it removed */
    size_t position;
} ranked_commit;

/* A line of the patch from the last good version to the first bad one. */
typedef struct shown_line {
    pdb_patch_line line;
    const char *path;
    const function *owner;
    bool by_samples; /* only they tell its function */
    double shares[2];
    const char *commit;
} shown_line;

typedef struct commit_search {
    pdb_pool *pool;
    pdb_involvement involvement;
    PDB_ARRAY(function) functions;
    pdb_regex *definition;
    PDB_ARRAY(shown_line) lines;
    pdb_interner changes; /* the key of each changed line among those, and of its earlier forms */
    pdb_indexes first_of; /* for each of `changes`, its first position in `lines` */
    bool dirty[2];        /* the version had changes that no commit has, so its lines' numbers are not the commit's */
    pdb_interner hashes;  /* numbers `commits` */
    PDB_ARRAY(ranked_commit) commits;
} commit_search;

static void list_functions(commit_search *self, const pdb_repository *repository, const char *const *commits) {
    const pdb_source_tree *sources[2];
    for (size_t side = 0; side < 2; side++)
        sources[side] = pdb_source_tree_at(self->pool, repository, commits[side], true);
    PDB_EACH (involved, self->involvement.functions) {
        pdb_name_parts parts = pdb_split_name(self->pool, involved->name);
        /* A closure goes by the function that it is in, and Ruby writes `Type#method`. */
        const char *name = strchr(parts.function, '#') ? strrchr(parts.function, '#') + 1 : parts.function;
        function one = {involved, pdb_strndup(self->pool, name, strcspn(name, ".:[(<?!")), parts.type};
        for (size_t side = 0; side < 2; side++) {
            const char *file = involved->files[side];
            const char *path = file ? pdb_source_file_find(self->pool, sources[side], file).path : NULL;
            if (path)
                PDB_PUSH(self->pool, one.paths, path);
        }
        /* A library's function is not the repository's of the same name. */
        if (one.paths.count || (!involved->files[0] && !involved->files[1]))
            PDB_PUSH(self->pool, self->functions, one);
    }
}

static bool is_in_file(const function *one, const pdb_patch *patch) {
    PDB_EACH (path, one->paths)
        if (pdb_same(*path, patch->paths[0]) || pdb_same(*path, patch->paths[1]))
            return true;
    return false;
}

static bool may_be_in_file(const function *one, const pdb_patch *patch) {
    return !one->paths.count || is_in_file(one, patch);
}

/* NULL if the file can hold none of the functions. */
static const pdb_scope *scopes_of(const commit_search *self, const pdb_patch *patch) {
    PDB_EACH (one, self->functions)
        if (may_be_in_file(one, patch))
            return pdb_patch_scopes(patch, self->definition);
    return NULL;
}

/* Types' methods often share a name, so a definition that is within another type is another function. */
static bool is_of_type(const pdb_patch *patch, const pdb_scope *scopes, uint32_t definition, const char *type) {
    const char *text = patch->lines.items[definition].text;
    bool has_other = strstr(text, "func (") != NULL;
    for (uint32_t at = definition; at != PDB_NONE; at = scopes[at].parent) {
        text = patch->lines.items[at].text;
        if (strstr(text, type))
            return true;
        has_other |= at != definition && (strstr(text, "class ") || pdb_starts(text, "impl"));
    }
    return !has_other || strchr(type, '$');
}

/* The nearest involved function whose definition the line lies in, or NULL. */
static const function *owner_by_scope(const commit_search *self, const pdb_patch *patch, const pdb_scope *scopes,
                                      uint32_t line) {
    PDB_EACH (one, self->functions)
        for (uint32_t at = line; at != PDB_NONE; at = scopes[at].parent)
            if (scopes[at].function && pdb_same(scopes[at].function, one->name) && may_be_in_file(one, patch) &&
                is_of_type(patch, scopes, at, one->type))
                return one;
    return NULL;
}

static const pdb_heat_spot *heat_at(const commit_search *self, const function *one, const pdb_patch_line *line,
                                    size_t side) {
    const char *file = self->dirty[side] ? NULL : one->involved->files[side];
    return file && line->sign != "+-"[side] ? pdb_heat_at(self->involvement.heats[side], file, line->numbers[side])
                                            : NULL;
}

/* Samples place a line even in a function that has no name, or whose definition looks like none. */
static const function *owner_by_samples(const commit_search *self, const pdb_patch *patch, const pdb_patch_line *line) {
    PDB_EACH (one, self->functions) {
        const pdb_heat_spot *spot = is_in_file(one, patch) ? heat_at(self, one, line, line->sign != '-') : NULL;
        if (spot && pdb_same(spot->function, one->involved->name))
            return one;
    }
    return NULL;
}

/* A formatter changes only spaces. Those that begin a line of Python are its structure. */
static const char *change_key(const pdb_patch *patch, char sign, const char *text) {
    pdb_buffer key = pdb_buffer_new(patch->pool);
    pdb_putc(&key, sign);
    if (pdb_slice_ends(pdb_slice_of(patch->paths[1]), ".py"))
        pdb_put(&key, text, strspn(text, " \t"));
    for (; *text; text++)
        if (*text != ' ' && *text != '\t')
            pdb_putc(&key, *text);
    return key.data;
}

static void remember_change(commit_search *self, const char *key, size_t position) {
    if (pdb_intern_text(&self->changes, key) == self->first_of.count)
        PDB_PUSH(self->pool, self->first_of, (uint32_t)position);
}

/* Changed lines that follow one another: those that were removed, and then those that replace them. */
typedef struct block {
    uint32_t start, first_added, end;
    pdb_interner keys;
} block;

static block block_at(const pdb_patch *patch, uint32_t start) {
    block found = {start, start, start, {.pool = patch->pool}};
    for (; found.end < patch->lines.count && patch->lines.items[found.end].sign != ' '; found.end++) {
        const pdb_patch_line *line = &patch->lines.items[found.end];
        found.first_added += line->sign == '-';
        pdb_intern_text(&found.keys, change_key(patch, line->sign, line->text));
    }
    return found;
}

static bool is_only_respaced(const pdb_patch *patch, const block *within, const pdb_patch_line *line) {
    const char *opposite = change_key(patch, line->sign == '+' ? '-' : '+', line->text);
    return pdb_interned(&within->keys, opposite, strlen(opposite)) != PDB_NONE;
}

static void show_line(commit_search *self, const pdb_patch *patch, size_t at, const function *owner, bool by_samples) {
    const pdb_patch_line *line = &patch->lines.items[at];
    shown_line shown = {*line, pdb_valid_copy(self->pool, pdb_slice_of(patch->paths[1])), owner, by_samples};
    shown.line.text = pdb_strdup(self->pool, line->text);
    for (size_t side = 0; side < 2; side++) {
        const pdb_heat *heat = self->involvement.heats[side];
        const pdb_heat_spot *spot = heat_at(self, owner, line, side);
        bool known = line->sign != "+-"[side] && heat->lines.count && owner->paths.count && !self->dirty[side];
        shown.shares[side] = !known ? NAN : spot ? (double)spot->total / (double)heat->totals[0] : 0;
    }
    if (line->sign != ' ')
        remember_change(self, change_key(patch, line->sign, line->text), self->lines.count);
    PDB_PUSH(self->pool, self->lines, shown);
}

/* Keeps the changed code of the involved functions, and a few lines around it. */
static void read_whole_change(void *context, const pdb_patch *patch) {
    commit_search *self = context;
    const pdb_scope *scopes = scopes_of(self, patch);
    const function *last_owner = NULL;
    size_t shown = 0, context_end = 0;
    for (uint32_t at = 0; scopes && at < patch->lines.count; at++) {
        const pdb_patch_line *line = &patch->lines.items[at];
        bool changed = line->sign != ' ' && scopes[at].is_code;
        const function *by_scope = changed ? owner_by_scope(self, patch, scopes, at) : NULL;
        const function *owner = by_scope || !changed ? by_scope : owner_by_samples(self, patch, line);
        if (owner) {
            for (size_t near = at > shown + CONTEXT_LINES ? at - CONTEXT_LINES : shown; near < at; near++)
                show_line(self, patch, near, owner, false);
            last_owner = owner;
            context_end = at + 1 + CONTEXT_LINES;
        }
        if (at < context_end) {
            show_line(self, patch, at, last_owner, owner && !by_scope);
            shown = at + 1;
        }
    }
}

/* The line of the whole change that this line of a commit is, or was later edited into. Sets the line's function. */
static shown_line *final_line_of(const commit_search *self, const pdb_patch *patch, const pdb_scope *scopes,
                                 uint32_t at, const function **owner) {
    const pdb_patch_line *line = &patch->lines.items[at];
    const char *key = change_key(patch, line->sign, line->text);
    uint32_t change = pdb_interned(&self->changes, key, strlen(key));
    shown_line *first = change == PDB_NONE ? NULL : &self->lines.items[self->first_of.items[change]];
    bool by_samples = first && first->by_samples && is_in_file(first->owner, patch);
    *owner = by_samples ? first->owner : owner_by_scope(self, patch, scopes, at);
    if (!first || !pdb_same(change_key(patch, first->line.sign, first->line.text), key))
        return first && first->owner == *owner ? first : NULL;
    for (shown_line *shown = first; shown < self->lines.items + self->lines.count; shown++)
        if (!shown->commit && shown->owner == *owner && shown->line.sign == line->sign &&
            pdb_same(change_key(patch, line->sign, shown->line.text), key))
            return shown;
    return NULL;
}

static void score_line(commit_search *self, ranked_commit *one, const pdb_patch *patch, const pdb_scope *scopes,
                       const block *within, uint32_t at) {
    const pdb_patch_line *line = &patch->lines.items[at];
    const function *owner;
    shown_line *shown = final_line_of(self, patch, scopes, at, &owner);
    if (shown && !shown->commit)
        shown->commit = one->commit.hash;
    /* An edited line lives on, so the commit that wrote it before has not been undone, unless it only put back a line
     * of the last good version. */
    uint32_t removed = within->first_added - within->start;
    if (shown && line->sign == '+' && removed == within->end - within->first_added) {
        const char *earlier = patch->lines.items[at - removed].text, *gone = change_key(patch, '-', earlier);
        if (pdb_interned(&self->changes, gone, strlen(gone)) == PDB_NONE)
            remember_change(self, change_key(patch, '+', earlier), (size_t)(shown - self->lines.items));
    }
    size_t distance = owner && scopes[at].is_code ? (size_t)(owner - self->functions.items) : SIZE_MAX;
    if (distance == SIZE_MAX || distance > one->distance)
        return;
    if (distance < one->distance)
        *one = (ranked_commit){one->commit, owner->involved->proximity, distance, .position = one->position};
    one->lasts |= shown != NULL;
    double share = shown ? shown->shares[line->sign == '+'] : NAN;
    one->heat += isnan(share) ? 0 : line->sign == '+' ? share : -share;
}

/* The commits come latest first, so a line is credited to the last one that wrote it. */
static void read_commit(void *context, const pdb_patch *patch) {
    commit_search *self = context;
    PDB_EACH (one, self->functions)
        if (!pdb_same(patch->paths[0], patch->paths[1]) && is_in_file(one, patch))
            PDB_PUSH(self->pool, one->paths, pdb_strdup(self->pool, patch->paths[0]));
    bool changes_lines = patch->commit && (patch->lines.count || patch->lines_unknown);
    const pdb_scope *scopes = changes_lines ? scopes_of(self, patch) : NULL;
    uint32_t number = scopes ? pdb_interned(&self->hashes, patch->commit, strlen(patch->commit)) : PDB_NONE;
    if (number == PDB_NONE)
        return;
    ranked_commit *one = &self->commits.items[number];
    if (!one->proximity && self->functions.items->involved->proximity == PDB_IN_FUNCTION &&
        is_in_file(self->functions.items, patch))
        one->proximity = PDB_IN_FILE;
    block within = {0};
    for (uint32_t at = 0; at < patch->lines.count; at++) {
        const pdb_patch_line *line = &patch->lines.items[at];
        if (line->sign == ' ')
            continue;
        if (at >= within.end)
            within = block_at(patch, at);
        if (!is_only_respaced(patch, &within, line))
            score_line(self, one, patch, scopes, &within, at);
    }
}

static int likeliest_first(const void *left, const void *right, void *improved) {
    const ranked_commit *a = left, *b = right;
    if (a->lasts != b->lasts)
        return PDB_ORDER(b->lasts, a->lasts);
    if (a->proximity != b->proximity || a->distance != b->distance)
        return a->proximity != b->proximity ? PDB_ORDER(b->proximity, a->proximity)
                                            : PDB_ORDER(a->distance, b->distance);
    if (a->heat != b->heat)
        return *(bool *)improved ? PDB_ORDER(a->heat, b->heat) : PDB_ORDER(b->heat, a->heat);
    /* Of two that share a hot line, the earlier wrote it and the later edited it. */
    return a->heat != 0 ? PDB_ORDER(b->position, a->position) : PDB_ORDER(a->position, b->position);
}

static pdb_cell list_commits(const commit_search *self) {
    static const char *const names[] = {NULL, "file", "path", "callee", "function"};
    pdb_cell list = pdb_list(self->pool);
    for (size_t at = 0; at < self->commits.count && at < MAX_SHOWN_COMMITS; at++) {
        const ranked_commit *one = &self->commits.items[at];
        pdb_cell object = pdb_object(self->pool);
        pdb_object_add(object, "hash", pdb_text(one->commit.hash));
        pdb_object_add(object, "subject", pdb_text(one->commit.subject));
        pdb_object_add(object, "touches", pdb_text(names[one->proximity]));
        pdb_object_add(object, "function",
                       pdb_text(one->distance < self->functions.count
                                    ? self->functions.items[one->distance].involved->name
                                    : NULL));
        pdb_list_add(list, object);
    }
    return list;
}

static pdb_cell line_object(pdb_pool *pool, const shown_line *shown) {
    char sign = shown->line.sign;
    pdb_cell object = pdb_object(pool);
    pdb_object_add(object, "file", pdb_text(shown->path));
    pdb_object_add(object, "function", pdb_text(shown->owner->involved->name));
    pdb_object_add(object, "change", pdb_text(sign == '+' ? "added" : sign == '-' ? "removed" : NULL));
    pdb_object_add(object, "base_line", sign == '+' ? PDB_NULL : pdb_integer(shown->line.numbers[0]));
    pdb_object_add(object, "line", sign == '-' ? PDB_NULL : pdb_integer(shown->line.numbers[1]));
    pdb_object_add(object, "source", pdb_text(shown->line.text));
    pdb_object_add(object, "commit", pdb_text(shown->commit));
    pdb_object_add(object, "share_before", pdb_real(shown->shares[0]));
    pdb_object_add(object, "share_after", pdb_real(shown->shares[1]));
    return object;
}

/* Shown lines of one function that follow one another in their file. */
typedef struct hunk {
    const shown_line *first, *end;
    double change; /* of their heat */
} hunk;

static int nearest_and_hottest_first(const void *left, const void *right) {
    const hunk *a = left, *b = right;
    if (a->first->owner != b->first->owner)
        return PDB_ORDER(a->first->owner, b->first->owner);
    return fabs(a->change) != fabs(b->change) ? PDB_ORDER(fabs(b->change), fabs(a->change))
                                              : PDB_ORDER(a->first, b->first);
}

/* The list is cut short, so the lines whose heat changed the most must come early. */
static pdb_cell list_lines(const commit_search *self) {
    PDB_ARRAY(hunk) hunks = {0};
    PDB_EACH (shown, self->lines) {
        if (!hunks.count || shown->owner != shown[-1].owner || !pdb_same(shown->path, shown[-1].path) ||
            shown->line.numbers[1] > shown[-1].line.numbers[1] + 1)
            PDB_PUSH(self->pool, hunks, (hunk){shown});
        hunk *last = &hunks.items[hunks.count - 1];
        last->end = shown + 1;
        last->change += fmax(shown->shares[1], 0) - fmax(shown->shares[0], 0);
    }
    PDB_SORT(hunks, nearest_and_hottest_first);
    pdb_cell list = pdb_list(self->pool);
    PDB_EACH (one, hunks)
        for (const shown_line *shown = one->first; shown < one->end && list.compound->fields.count < MAX_SHOWN_LINES;
             shown++)
            pdb_list_add(list, line_object(self->pool, shown));
    return list;
}

void pdb_find_commits(profdb_result *result, pdb_finding *finding, const pdb_history_scope *scope, profdb *db,
                      const pdb_repository *repository) {
    if (!repository || !finding->deploy || !finding->version || !finding->last_good_version)
        return;
    pdb_pool *pool = pdb_scratch();
    const char *versions[] = {finding->last_good_version, finding->version};
    const char **ends = pdb_git_resolve(pool, repository, (pdb_strings){versions, 2});
    if (!ends[0] || !ends[1] || pdb_git_range_is_cut(pool, repository, ends[0], ends[1])) {
        pdb_result_warn(result, "no_commits", "%s lacks %sversion %s of %s, so a finding has no commits; %s",
                        repository->folder, ends[0] && ends[1] ? "the history of " : "", versions[ends[0] != NULL],
                        finding->service, pdb_git_advice(repository));
        pdb_pool_free(pool);
        return;
    }
    commit_search self = {.pool = pool,
                          .involvement = pdb_involvement_of(pool, db, finding, scope),
                          .definition = pdb_definition_regex(pool),
                          .changes.pool = pool,
                          .hashes.pool = pool};
    for (size_t side = 0; side < 2; side++) {
        self.dirty[side] = pdb_version_is_dirty(versions[side]);
        if (self.dirty[side])
            pdb_result_warn(result, "dirty_version",
                            "version %s of %s had changes that no commit has, and they may be the cause of a finding",
                            versions[side], finding->service);
    }
    list_functions(&self, repository, ends);
    pdb_commits commits = pdb_git_range(pool, repository, ends[0], ends[1]);
    pdb_buffer revisions = pdb_buffer_new(pool);
    PDB_EACH (commit, commits) {
        size_t position = pdb_intern_text(&self.hashes, commit->hash);
        PDB_PUSH(pool, self.commits, (ranked_commit){*commit, .distance = SIZE_MAX, .position = position});
        if (position < MAX_READ_COMMITS)
            pdb_putf(&revisions, "%s\n", commit->hash);
    }
    if (commits.count > MAX_READ_COMMITS)
        pdb_result_warn(result, "too_many_commits", "only the latest %d of the %zu commits before %s were ranked",
                        MAX_READ_COMMITS, commits.count, finding->version);
    if (self.functions.count) {
        pdb_git_patches(pool, repository, pdb_format(pool, "%s %s\n", ends[1], ends[0]), read_whole_change, &self);
        pdb_git_patches(pool, repository, revisions.data, read_commit, &self);
    }
    bool improved = finding->cause == PDB_IMPROVEMENT;
    PDB_SORT_WITH(self.commits, likeliest_first, &improved);
    finding->commit_count = pdb_integer((int64_t)commits.count);
    finding->commits = pdb_result_keep(result, list_commits(&self));
    finding->changed_lines = pdb_result_keep(result, list_lines(&self));
    pdb_pool_free(pool);
}
