/* Choosing the summaries that stand for a set of measurements. */
#include "store/rollups.h"
#include "store/values.h"

static int compare_keys(pdb_rollup_key a, pdb_rollup_key b) {
    if (a.start_ns != b.start_ns)
        return PDB_ORDER(a.start_ns, b.start_ns);
    if (a.service_id != b.service_id)
        return PDB_ORDER(a.service_id, b.service_id);
    return a.metric_id != b.metric_id ? PDB_ORDER(a.metric_id, b.metric_id) : PDB_ORDER(a.labels_id, b.labels_id);
}

static int compare_pieces(const void *left, const void *right, void *tier) {
    const pdb_plan_step *a = left, *b = right;
    return compare_keys(pdb_rollup_of(a->measurement, *(int *)tier), pdb_rollup_of(b->measurement, *(int *)tier));
}

typedef struct period {
    int64_t id, vector_count, last_vector_id, decimals;
    uint64_t digest;
} period;

static bool load_period(profdb *db, pdb_rollup_key key, period *found) {
    sqlite3_stmt *row =
        pdb_sql(db,
                "SELECT id, vector_count, last_vector_id, decimals, vectors_digest FROM rollup"
                " WHERE (service_id, metric_id, tier, start_ns, label_set_id) = (?, ?, ?, ?, ?)"
                " AND (SELECT count(*) FROM rollup_summary WHERE id IN (rollup.id * 2, rollup.id * 2 + 1)) = 2",
                "iiiii", key.service_id, key.metric_id, key.tier, key.start_ns, key.labels_id);
    if (!pdb_step(row))
        return false;
    *found = (period){pdb_column_int(row, 0), pdb_column_int(row, 1), pdb_column_int(row, 2), pdb_column_int(row, 3),
                      (uint64_t)pdb_column_int(row, 4)};
    return found->decimals <= PDB_MAX_DECIMALS;
}

static bool is_in(const pdb_plan_step *piece, const period *summary) {
    return !piece->period_id && !piece->measurement->first && piece->measurement->vector_id <= summary->last_vector_id;
}

/* The piece that stands for those of the run that the summary holds, if it holds no others and they are weighed alike.
 */
static bool stand_in(const pdb_plan_step *run, size_t count, const period *summary, pdb_plan_step *whole) {
    int64_t held = 0;
    uint64_t digest = 0;
    for (const pdb_plan_step *piece = run; piece < run + count; piece++) {
        if (!is_in(piece, summary))
            continue;
        pdb_int128 multiplier = piece->multiplier;
        if (summary->decimals != piece->measurement->decimals) {
            pdb_int128 finer = pdb_power_of_ten((int)summary->decimals - piece->measurement->decimals);
            if (summary->decimals < piece->measurement->decimals || multiplier % finer)
                return false;
            multiplier /= finer;
        }
        if (!held++)
            *whole = (pdb_plan_step){.measurement = piece->measurement,
                                     .part = piece->part,
                                     .period_id = summary->id,
                                     .multiplier = multiplier};
        if (piece->part != whole->part || multiplier != whole->multiplier)
            return false;
        digest += pdb_vector_digest(piece->measurement->vector_id);
    }
    return held && held == summary->vector_count && digest == summary->digest;
}

static void plan_tier(profdb *db, pdb_plan_steps *pieces, int tier) {
    bool sorted = true;
    for (size_t at = 1; at < pieces->count && sorted; at++)
        sorted = compare_pieces(&pieces->items[at - 1], &pieces->items[at], &tier) <= 0;
    if (!sorted)
        pdb_sort(pieces->items, pieces->count, sizeof(pdb_plan_step), compare_pieces, &tier);
    size_t kept = 0;
    for (size_t start = 0, end; start < pieces->count; start = end) {
        pdb_rollup_key key = pdb_rollup_of(pieces->items[start].measurement, tier);
        for (end = start + 1;
             end < pieces->count && !compare_keys(key, pdb_rollup_of(pieces->items[end].measurement, tier));)
            end++;
        period summary;
        pdb_plan_step whole;
        bool usable = end - start > 1 && load_period(db, key, &summary) &&
                      stand_in(pieces->items + start, end - start, &summary, &whole);
        for (size_t at = start; at < end; at++)
            if (!usable || !is_in(&pieces->items[at], &summary))
                pieces->items[kept++] = pieces->items[at];
        if (usable)
            pieces->items[kept++] = whole;
    }
    pieces->count = kept;
}

void pdb_plan(profdb *db, pdb_plan_steps *pieces) {
    for (int tier = PDB_TIERS - 1; tier >= 0; tier--)
        plan_tier(db, pieces, tier);
}
