#include "query/ranking.h"
#include "base/clock.h"

static bool is_prerelease(const char *rest) {
    return *rest == '~' || (*rest == '-' && rest[1] && !pdb_is_digit(rest[1]));
}

int pdb_version_order(const char *a, const char *b) {
    const char *whole_a = a;
    const char *whole_b = b;
    while (*a && *b) {
        if (!pdb_is_digit(*a) || !pdb_is_digit(*b)) {
            if (*a != *b || is_prerelease(a) != is_prerelease(b))
                break;
            a++, b++;
            continue;
        }
        a += strspn(a, "0");
        b += strspn(b, "0");
        size_t digits = strspn(a, "0123456789");
        int order = PDB_ORDER(digits, strspn(b, "0123456789"));
        if (order || (order = memcmp(a, b, digits)) != 0)
            return order;
        a += digits, b += digits;
    }
    if (is_prerelease(a) != is_prerelease(b))
        return is_prerelease(a) ? -1 : 1;
    return *a != *b ? PDB_ORDER((unsigned char)*a, (unsigned char)*b) : strcmp(whole_a, whole_b);
}

typedef struct version {
    const char *value;
    int64_t first_ns, last_ns;
    uint32_t arrival; /* its position in order of time */
    uint32_t commit;  /* its position in the repository's order, counted from 1 */
} version;

typedef PDB_ARRAY(version) version_list;

static int by_names(const void *a, const void *b) {
    return pdb_version_order(((const version *)a)->value, ((const version *)b)->value);
}

static int by_commits(const void *left, const void *right) {
    const version *a = left, *b = right;
    return a->commit != b->commit ? PDB_ORDER(a->commit, b->commit) : PDB_ORDER(a->arrival, b->arrival);
}

/* A version that the repository lacks may be the newest, and slow. So it is kept, after all those that ran before it.
 * Returns whether the repository has any. */
static bool place_commits(pdb_resolved_selection *resolved, version_list versions, const pdb_repository *repository,
                          const char *service, bool quietly) {
    pdb_pool *pool = resolved->pool;
    pdb_strings values = {0}, found = {0}, tips = {0};
    PDB_EACH (each, versions)
        PDB_PUSH(pool, values, each->value);
    const char **commits = pdb_git_resolve(pool, repository, values), *missing = NULL;
    for (size_t at = 0; at < versions.count; at++) {
        if (commits[at])
            PDB_PUSH(pool, found, commits[at]);
        else
            missing = versions.items[at].value;
    }
    if (missing && (found.count || !quietly))
        pdb_selection_warn(resolved, "unknown_versions",
                           "%s lacks %zu of the %zu versions of %s, such as '%s', so time orders those; %s",
                           repository->folder, versions.count - found.count, versions.count, service, missing,
                           pdb_git_advice(repository));
    if (!found.count)
        return false;
    pdb_interner positions = {.pool = pool};
    pdb_strings ordered = pdb_git_order(pool, repository, found, &tips);
    PDB_EACH (commit, ordered)
        pdb_intern_text(&positions, *commit);
    uint32_t furthest = 0;
    PDB_EACH (each, versions) {
        each->commit = commits[each->arrival] ? pdb_intern_text(&positions, commits[each->arrival]) + 1 : furthest;
        furthest = each->commit > furthest ? each->commit : furthest;
    }
    if (tips.count > 1)
        pdb_selection_warn(resolved, "several_branches",
                           "the versions of %s lie on %zu branches, two of which end in %.12s and %.12s; %s", service,
                           tips.count, tips.items[0], tips.items[1],
                           repository->shallow ? pdb_git_advice(repository) : "--where can choose one");
    return true;
}

pdb_ranking *pdb_ranking_new(pdb_resolved_selection *resolved, const pdb_measurement *const *measurements, size_t count,
                             const char *key, bool by_name, const pdb_repository *repository) {
    pdb_pool *pool = resolved->pool;
    pdb_ranking *ranking = PDB_NEW(pool, pdb_ranking, 1);
    *ranking = (pdb_ranking){.key = key, .of_labels.pool = pool};
    pdb_interner values = {.pool = pool};
    version_list versions = {0};
    for (size_t at = 0; at < count; at++) {
        const pdb_label_set *labels = measurements[at]->series->labels;
        uint32_t arrival = pdb_rank_of(ranking, measurements[at]);
        if (arrival == PDB_NONE) {
            const char *value = pdb_label_value(pool, labels, key);
            arrival = pdb_intern_text(&values, value ? value : "");
            pdb_map_add(&ranking->of_labels, (uint64_t)labels->id, arrival + 1);
        }
        while (arrival >= versions.count)
            PDB_PUSH(pool, versions,
                     (version){pdb_interner_text(&values, arrival), measurements[at]->time_ns, .arrival = arrival});
        versions.items[arrival].last_ns = measurements[at]->time_ns;
    }
    ranking->by_commit = repository && count &&
                         place_commits(resolved, versions, repository, measurements[0]->series->service->name, by_name);
    PDB_SORT(versions, by_name && !ranking->by_commit ? by_names : by_commits);

    uint32_t *positions = PDB_NEW(pool, uint32_t, versions.count);
    size_t in_order = 0, lasting = 0;
    PDB_EACH (each, versions) {
        in_order += each->arrival == ranking->values.count;
        lasting += each->last_ns - each->first_ns >= PDB_HOUR;
        PDB_PUSH(pool, ranking->values, each->value);
        positions[each->arrival] = (uint32_t)ranking->values.count;
    }
    ranking->is_deployed = in_order == versions.count && lasting * 2 >= versions.count;
    for (size_t at = 0; count && at <= ranking->of_labels.mask; at++)
        if (ranking->of_labels.slots[at].value)
            ranking->of_labels.slots[at].value = positions[ranking->of_labels.slots[at].value - 1];
    return ranking;
}

/* Whether all the profiles that count have the label, and, unless `value` is NULL, the same value of it. */
static bool all_have(const pdb_resolved_selection *resolved, const char *key, const char **value) {
    const pdb_label_set *last = NULL;
    PDB_EACH (measurement, resolved->measurements) {
        if (!measurement->multiplier || measurement->series->labels == last)
            continue;
        const char *own = pdb_label_value(resolved->pool, measurement->series->labels, key);
        if (!own || (value && last && !pdb_same(own, *value)))
            return false;
        if (value)
            *value = own;
        last = measurement->series->labels;
    }
    return last != NULL;
}

const char *pdb_revision_key(const pdb_resolved_selection *resolved, const char *given) {
    return given ? given : all_have(resolved, "commit", NULL) ? "commit" : "version";
}

const char *pdb_only_value(const pdb_resolved_selection *resolved, const char *key) {
    const char *value = NULL;
    return all_have(resolved, key, &value) ? value : NULL;
}
