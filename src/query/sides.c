#include "query/sides.h"
#include "query/conditions.h"
#include <math.h>

static bool has_ids(const int64_t *ids) {
    return ids && *ids;
}

bool pdb_base_is_given(const profdb_base *base) {
    return base->from || base->to || pdb_has_items(base->where) || has_ids(base->profiles) ||
           pdb_has_items(base->services);
}

void pdb_resolve_base(profdb_base *base, const profdb_selection *base_selection) {
    if (!base_selection)
        return;
    PDB_OPTIONS(profdb_selection, given, base_selection);
    if (pdb_base_is_given(base))
        pdb_fail(PROFDB_USAGE, "give `base` or `base_selection`, not both");
    if (given.metric || given.focus || given.ignore || given.hide || given.granularity || given.aggregate ||
        given.rate || given.per_work || given.all_instances || given.leaf_only || given.step_ns)
        pdb_fail(PROFDB_USAGE, "`base_selection` takes only services, from, to, where and profiles");
    *base = (profdb_base){.from = given.from,
                          .to = given.to,
                          .where = given.where,
                          .profiles = given.profiles,
                          .services = given.services};
}

static pdb_slice key_of(const char *condition) {
    return pdb_slice_trim((pdb_slice){condition, strcspn(condition, "=!")});
}

static bool constrains(const char *const *conditions, pdb_slice key) {
    for (; pdb_has_items(conditions); conditions++)
        if (pdb_slice_equals(key_of(*conditions), key))
            return true;
    return false;
}

/* `added`, and those of `kept` that are about other keys. */
static const char *const * override(pdb_pool *pool, const char *const *kept, const char *const *added) {
    pdb_strings all = {0};
    for (; pdb_has_items(kept); kept++)
        if (!constrains(added, key_of(*kept)))
            PDB_PUSH(pool, all, *kept);
    for (; pdb_has_items(added); added++)
        PDB_PUSH(pool, all, *added);
    return pdb_strings_list(pool, &all);
}

static const char *negation(pdb_pool *pool, const char *condition) {
    static const char *const opposites[][2] = {{"!=", "="}, {"!~", "=~"}, {"=~", "!~"}, {"=", "!="}};
    size_t length = strcspn(condition, "=!");
    for (size_t i = 0; i < PDB_COUNT(opposites); i++)
        if (pdb_starts(condition + length, opposites[i][0]))
            return pdb_format(pool, "%.*s%s%s", (int)length, condition, opposites[i][1],
                              condition + length + strlen(opposites[i][0]));
    return condition;
}

static const char *const *about_samples(pdb_pool *pool, const char *const *conditions,
                                        const pdb_resolved_selection *resolved) {
    pdb_strings kept = {0};
    for (; pdb_has_items(conditions); conditions++) {
        pdb_slice key = key_of(*conditions);
        if (pdb_samples_have_label(resolved, pdb_strndup(pool, key.data, key.size)))
            PDB_PUSH(pool, kept, *conditions);
    }
    return pdb_strings_list(pool, &kept);
}

/* A profile that is picked needs no condition to find it, but both sides must keep the same kind of samples. */
static profdb_selection base_selection(pdb_pool *pool, profdb_selection chosen, const profdb_base *base,
                                       const pdb_resolved_selection *target) {
    chosen.profiles = base->profiles;
    if (has_ids(base->profiles)) {
        chosen.from = chosen.to = NULL;
        chosen.where = about_samples(pool, chosen.where, target);
    }
    if (base->from || base->to) {
        chosen.to = base->to ? base->to : chosen.from;
        chosen.from = base->from;
    }
    if (pdb_has_items(base->services))
        chosen.services = base->services;
    chosen.where = override(pool, chosen.where, base->where);
    return chosen;
}

static profdb_selection target_selection(pdb_pool *pool, profdb_selection chosen, const profdb_base *base) {
    if (has_ids(chosen.profiles))
        return chosen;
    if (base->to && !chosen.from && !pdb_has_items(base->where))
        chosen.from = base->to;
    bool one_condition = pdb_has_items(base->where) && !base->where[1];
    if (one_condition && !base->from && !base->to && !constrains(chosen.where, key_of(*base->where)))
        chosen.where = override(pool, chosen.where, (const char *[]){negation(pool, *base->where), NULL});
    return chosen;
}

/* Takes the base's profiles out of a selection that merely includes them. */
static void separate(pdb_pool *pool, pdb_resolved_selection *target, const pdb_resolved_selection *base) {
    pdb_map in_base = {.pool = pool};
    PDB_EACH (measurement, base->measurements)
        pdb_map_add(&in_base, (uint64_t)measurement->profile_id, 1);
    size_t shared = 0;
    PDB_EACH (measurement, target->measurements)
        shared += pdb_map_get(&in_base, (uint64_t)measurement->profile_id);
    if (!shared)
        return;
    if (shared == target->measurements.count) {
        pdb_selection_warn(target, "same_sides", "every selected profile is also in the base");
        return;
    }
    size_t kept = 0;
    PDB_EACH (measurement, target->measurements)
        if (!pdb_map_get(&in_base, (uint64_t)measurement->profile_id))
            target->measurements.items[kept++] = *measurement;
    target->measurements.count = kept;
    pdb_selection_aggregate(target, 1);
    pdb_selection_warn(target, "base_left_out", "left %zu profile%s of the base out of the selection", shared,
                       pdb_plural((int64_t)shared));
}

/* Both sides' warnings go into one list, so the base's say whose they are. */
static void name_base_in_warnings(pdb_resolved_selection *base, const pdb_resolved_selection *target) {
    PDB_EACH (text, base->warnings.texts) {
        bool shared = false;
        PDB_EACH (other, target->warnings.texts)
            shared |= pdb_same(*text, *other);
        *text = shared ? *text : pdb_format(base->pool, "in the base, %s", *text);
    }
}

void pdb_sides_new(pdb_pool *pool, profdb *db, const profdb_selection *selection, const profdb_base *base,
                   unsigned flags, pdb_resolved_selection *selections[PDB_SIDES]) {
    if (!pdb_base_is_given(base))
        pdb_fail(PROFDB_USAGE, "nothing to compare with: give --base-from, --base-to, --base-where, --base-profile "
                               "or --base-service");
    PDB_OPTIONS(profdb_selection, given, selection);
    given.size = sizeof given;
    bool told_apart = pdb_has_items(base->where) || has_ids(base->profiles) || pdb_has_items(base->services) ||
                      has_ids(given.profiles);
    if (base->from && !base->to && !given.from && !told_apart)
        pdb_fail(PROFDB_USAGE, "--base-from needs --from or --base-to, to say where the base ends");
    profdb_selection after = target_selection(pool, given, base);
    /* A cumulative series' first profile holds an unknown stretch of the past, which is no fair side. */
    flags |= base->from || base->to ? PDB_RESOLVE_HISTORY : 0;
    pdb_resolved_selection *target = selections[PDB_TARGET] = pdb_resolve_selection(pool, db, &after, flags);
    profdb_selection before = base_selection(pool, given, base, target);
    if (target->metric)
        before.metric = target->metric->name;
    pdb_resolved_selection *earlier = selections[PDB_BASE] = pdb_resolve_selection(pool, db, &before, flags);
    if (target->metric && earlier->metric && (target->temporality == PDB_GAUGE) != (earlier->temporality == PDB_GAUGE))
        pdb_fail(PROFDB_CONFLICT, "%s is a gauge on only one side of the comparison", target->metric->name);
    name_base_in_warnings(earlier, target);
    /* Where the sides differ in their samples' labels, the same profiles are rightly on both. */
    if (!pdb_has_items(about_samples(pool, base->where, target)) &&
        !pdb_has_items(about_samples(pool, base->where, earlier)))
        separate(pool, target, earlier);
}

static bool has_work(const pdb_resolved_selection *resolved) {
    return resolved->measurements.count && resolved->temporality != PDB_GAUGE && resolved->buckets[0].work > 0;
}

static void warn_of_unequal_sums(pdb_resolved_selection *selections[PDB_SIDES]) {
    const profdb_selection *selection = &selections[PDB_TARGET]->selection;
    long long before = selections[PDB_BASE]->buckets[0].profiles, after = selections[PDB_TARGET]->buckets[0].profiles;
    bool sums = selection->aggregate == PROFDB_SUM && !selection->rate && !selection->per_work;
    if (sums && before && after && before != after)
        pdb_selection_warn(selections[PDB_TARGET], "unequal_sides",
                           "the sums are of %lld profile%s in the base and %lld in the selection, which alone makes "
                           "them differ; add --rate or --aggregate mean",
                           before, pdb_plural(before), after);
}

bool pdb_sides_by_value(pdb_resolved_selection *selections[PDB_SIDES], bool absolute, bool shares) {
    const profdb_selection *selection = &selections[PDB_TARGET]->selection;
    bool asked = absolute || selection->rate || selection->per_work || selection->all_instances;
    if (asked && shares)
        pdb_fail(PROFDB_USAGE, "--shares cannot go with --absolute, --rate, --per-work or --all-instances");
    if (asked)
        warn_of_unequal_sums(selections);
    if (asked || shares || selection->aggregate != PROFDB_SUM || !has_work(selections[PDB_TARGET]) ||
        !has_work(selections[PDB_BASE]))
        return asked;
    for (size_t side = 0; side < PDB_SIDES; side++) {
        pdb_resolved_selection *resolved = selections[side];
        resolved->selection.per_work = true;
        resolved->unit = pdb_format(resolved->pool, "%s/work", resolved->metric->unit);
        pdb_selection_aggregate(resolved, 1);
    }
    return true;
}

double pdb_sides_factor(pdb_resolved_selection *const selections[PDB_SIDES], bool by_value,
                        const pdb_int128 totals[PDB_SIDES]) {
    double factor = by_value ? pdb_cell_real(pdb_selection_value(selections[PDB_BASE], 0, 1)) /
                                   pdb_cell_real(pdb_selection_value(selections[PDB_TARGET], 0, 1))
                             : (double)totals[PDB_TARGET] / (double)totals[PDB_BASE];
    return isfinite(factor) ? factor : 0;
}

static pdb_cell list_of(pdb_pool *pool, const char *const *texts) {
    pdb_cell list = pdb_list(pool);
    for (; pdb_has_items(texts); texts++)
        pdb_list_add(list, pdb_text(*texts));
    return list;
}

void pdb_sides_describe(profdb_result *result, pdb_resolved_selection *const selections[PDB_SIDES]) {
    const pdb_resolved_selection *base = selections[PDB_BASE];
    const profdb_selection *before = &base->selection, *after = &selections[PDB_TARGET]->selection;
    size_t count = base->measurements.count;
    pdb_result_set(result, "base_profiles", pdb_integer(count ? base->buckets[0].profiles : 0));
    pdb_result_set(result, "base_first_time", count ? pdb_time(pdb_selection_first_ns(base)) : PDB_NULL);
    pdb_result_set(result, "base_last_time",
                   count ? pdb_time(pdb_last_profile_ns(base, base->measurements.items, count)) : PDB_NULL);
    pdb_result_set(result, "base_services",
                   before->services == after->services ? PDB_NULL : list_of(base->pool, before->services));
    pdb_result_set(result, "base_where", list_of(base->pool, before->where));
    pdb_result_set(result, "where", list_of(base->pool, after->where));
}
