#include "upkeep/profile_filter.h"

#include "base/clock.h"
#include "query/conditions.h"

static const char *inapplicable_flag(const profdb_selection *selection) {
    const struct {
        const char *name;
        bool given;
    } flags[] = {{"metric", selection->metric},
                 {"focus", selection->focus},
                 {"ignore", selection->ignore},
                 {"hide", selection->hide},
                 {"granularity", selection->granularity},
                 {"aggregate", selection->aggregate},
                 {"rate", selection->rate},
                 {"per-work", selection->per_work},
                 {"all-instances", selection->all_instances},
                 {"leaf-only", selection->leaf_only},
                 {"step", selection->step_ns}};
    for (size_t at = 0; at < PDB_COUNT(flags); at++)
        if (flags[at].given)
            return flags[at].name;
    return NULL;
}

pdb_profile_filter pdb_profile_filter_new(pdb_pool *pool, const profdb_selection *given, const char *name,
                                          bool dry_run) {
    PDB_OPTIONS(profdb_selection, selection, given);
    if (inapplicable_flag(&selection))
        pdb_fail(PROFDB_USAGE, "%s takes whole profiles, so --%s does not apply", name, inapplicable_flag(&selection));
    pdb_profile_filter filter = {
        .selection = selection,
        .is_empty = !pdb_has_items(selection.services) && !pdb_has_items(selection.where) && !selection.from &&
                    !selection.to && !(selection.profiles && *selection.profiles),
        .made = pdb_result_new(pool, name, PDB_ROWS, NULL),
    };
    if (pdb_time_is_likely_slip(selection.from))
        pdb_fail(PROFDB_USAGE,
                 "--from %.20s is epoch seconds in 1970, which takes in everything; write 7d or 2026-01-05",
                 selection.from);
    pdb_read_window(pool, &selection, &filter.from_ns, &filter.to_ns);
    pdb_conditions_new(pool, selection.where);
    pdb_result_set(filter.made, "dry_run", pdb_boolean(dry_run));
    return filter;
}

void pdb_refuse_minutes(const pdb_profile_filter *filter) {
    const char *to = filter->selection.to, *count = to && pdb_starts(to, "now-") ? to + strlen("now-") : to;
    if (count && pdb_is_digit(*count) && pdb_same(count + strspn(count, "0123456789"), "m"))
        pdb_fail(PROFDB_USAGE,
                 "--to %s is minutes ago, not months, and this cannot be undone; use days, hours or seconds", to);
}

/* A service or id that is gone is no error, so that a command can run again. */
static void keep_named(pdb_pool *pool, profdb *db, pdb_catalog *catalog, const pdb_profile_filter *filter,
                       pdb_listing *listing) {
    const profdb_selection *selection = &filter->selection;
    pdb_strings services = pdb_service_names(pool, db);
    for (const char *const *name = selection->services; pdb_has_items(name); name++) {
        if (pdb_index_of(*name, pdb_strings_list(pool, &services)) >= 0 || pdb_was_service(pool, db, *name))
            continue;
        if (!filter->lenient)
            pdb_fail_unknown(pool, PROFDB_NOT_FOUND, "service", *name, pdb_strings_list(pool, &services));
        pdb_result_warn(filter->made, "unknown_service", "%s has no service '%.200s'", pdb_warehouse_path(db), *name);
    }
    pdb_map ids = {.pool = pool};
    for (const int64_t *id = selection->profiles; id && *id; id++) {
        pdb_stored_profile profile;
        if (*id < 0 || *id > pdb_highest_profile_id(db))
            pdb_fail(PROFDB_NOT_FOUND, "there is no profile %lld; `profdb ls --profiles` lists them", (long long)*id);
        if (!pdb_catalog_profile(catalog, *id, &profile))
            pdb_result_warn(filter->made, "profile_gone", "profile %lld has been removed or compacted", (long long)*id);
        pdb_map_add(&ids, (uint64_t)*id, 1);
    }
    size_t kept = 0;
    PDB_EACH (each, *listing)
        if (!ids.used || pdb_map_get(&ids, (uint64_t)each->id))
            listing->items[kept++] = *each;
    listing->count = kept;
}

static bool is_tested(const pdb_conditions *conditions, const char *key) {
    const char *tested;
    for (size_t at = 0; (tested = pdb_condition_key(conditions, at)); at++)
        if (pdb_same(tested, key))
            return true;
    return false;
}

static void refuse_sample_labels(pdb_catalog *catalog, const pdb_conditions *conditions, int64_t profile_id) {
    pdb_pool *pool = pdb_scratch();
    pdb_measurements measurements = {0};
    pdb_catalog_profile_measurements(catalog, profile_id, pool, &measurements);
    PDB_EACH (measurement, measurements)
        PDB_EACH (label, measurement->sample_keys->labels)
            if (is_tested(conditions, label->key))
                pdb_fail(
                    PROFDB_USAGE,
                    "'%.200s' is a label of samples (in profile %lld), and only whole profiles can be selected here",
                    label->key, (long long)profile_id);
    pdb_pool_free(pool);
}

static const char *tested_dropped_key(const pdb_conditions *conditions, const pdb_stored_profile *profile) {
    PDB_EACH (key, profile->labels_dropped)
        if (is_tested(conditions, *key))
            return *key;
    return NULL;
}

/* A missing label counts as empty, so a misspelt key in `k!=v` would select everything. */
static void check_keys(const pdb_profile_filter *filter, const pdb_conditions *conditions, const pdb_interner *keys,
                       bool selects) {
    const char *key;
    for (size_t at = 0; (key = pdb_condition_key(conditions, at)); at++) {
        if (pdb_interned(keys, key, strlen(key)) != PDB_NONE)
            continue;
        if (selects)
            pdb_fail_unknown(keys->pool, PROFDB_NOT_FOUND, "profile label", key, pdb_sorted_texts(keys->pool, keys));
        pdb_result_warn(filter->made, "unknown_label", "no profile in the selection has the label '%.200s'", key);
    }
}

static void keep_matching(pdb_pool *pool, pdb_catalog *catalog, const pdb_profile_filter *filter,
                          pdb_listing *listing) {
    pdb_conditions *conditions = pdb_conditions_new(pool, filter->selection.where);
    pdb_interner keys = {.pool = pool};
    pdb_intern_text(&keys, "service");
    size_t kept = 0;
    PDB_EACH (each, *listing) {
        pdb_stored_profile profile;
        if (!pdb_catalog_profile(catalog, each->id, &profile))
            continue;
        pdb_series series = {.service = profile.service, .labels = profile.labels};
        PDB_EACH (label, series.labels->labels)
            pdb_intern_text(&keys, label->key);
        refuse_sample_labels(catalog, conditions, each->id);
        const char *dropped = tested_dropped_key(conditions, &profile);
        if (dropped && !pdb_has_label(series.labels, dropped))
            pdb_result_warn(filter->made, "compacted_label",
                            "compacted periods that no longer have the label '%.200s' were left out", dropped);
        else if (pdb_conditions_hold(conditions, &series, NULL))
            listing->items[kept++] = *each;
    }
    check_keys(filter, conditions, &keys, kept);
    listing->count = kept;
}

pdb_listing pdb_filter_profiles(pdb_pool *pool, profdb *db, const pdb_profile_filter *filter) {
    pdb_pool *reading = pdb_pool_new(pool);
    pdb_begin_read(reading, db);
    pdb_trap_limit(0, 0); /* the handle's limits are for queries */
    pdb_catalog *catalog = pdb_catalog_new(reading, db);
    pdb_listing listing = pdb_list_profiles(pool, db, filter->selection.services, filter->from_ns, filter->to_ns);
    keep_named(reading, db, catalog, filter, &listing);
    if (pdb_has_items(filter->selection.where))
        keep_matching(reading, catalog, filter, &listing);
    size_t kept = 0;
    PDB_EACH (each, listing)
        if (each->time_ns >= filter->from_ns && (each->last_time_ns < filter->to_ns || !filter->selection.to))
            listing.items[kept++] = *each;
    if (kept < listing.count && !filter->quiet_edge)
        pdb_result_warn(filter->made, "compacted_edge",
                        "compacted periods that lie partly outside the window were left out");
    listing.count = kept;
    pdb_pool_free(reading);
    return listing;
}

void pdb_profile_range_add(pdb_profile_range *range, const pdb_listed_profile *profile) {
    if (!range->profiles || profile->time_ns < range->first_ns)
        range->first_ns = profile->time_ns;
    if (!range->profiles || profile->last_time_ns > range->last_ns)
        range->last_ns = profile->last_time_ns;
    range->profiles++;
}

void pdb_profile_range_report(const pdb_profile_range *range, const char *name, profdb_result *made) {
    pdb_result_set(made, name, pdb_integer(range->profiles));
    pdb_result_set(made, "first", range->profiles ? pdb_time(range->first_ns) : PDB_NULL);
    pdb_result_set(made, "last", range->profiles ? pdb_time(range->last_ns) : PDB_NULL);
}

int64_t pdb_shrink_file(pdb_pool *pool, profdb *db, bool at_any_cost, profdb_result *made) {
    const char *shortfall = pdb_reclaim_space(pool, db, at_any_cost);
    if (shortfall)
        pdb_result_warn(made, "space_held", "%s", shortfall);
    return pdb_file_bytes(db);
}
