/* The functions that a finding involves, and their lines' heat in the versions before and after it. */
#include "query/conditions.h"
#include "query/merge.h"
#include "regress/commits.h"

/* A callee is involved if it carries this much of the change below the blamed function. */
#define MIN_CALLEE_PART 0.25
enum { MAX_CALLEES = 32 };

static const pdb_heat *heat_of(pdb_pool *pool, profdb *db, const pdb_finding *finding, const pdb_history_scope *scope,
                               const char *version) {
    profdb_selection selection = scope->selection;
    pdb_strings conditions = {0}, services = {0};
    for (const char *const *own = selection.where; pdb_has_items(own); own++)
        PDB_PUSH(pool, conditions, *own);
    PDB_PUSH(pool, conditions, pdb_equality(pool, scope->version_label, version));
    PDB_PUSH(pool, services, finding->service);
    selection.where = pdb_strings_list(pool, &conditions);
    selection.services = pdb_strings_list(pool, &services);
    selection.metric = finding->metric;
    selection.rate = selection.per_work = false;
    selection.granularity = PROFDB_BY_LINE;
    pdb_resolved_selection *resolved = pdb_resolve_selection(pool, db, &selection, PDB_RESOLVE_HISTORY);
    return pdb_heat_new(pool, pdb_merge_new(pool, &resolved, 1, PDB_MERGE_LOOSE)->tree, 1);
}

static void involve(pdb_pool *pool, pdb_involvement *all, const char *name, pdb_proximity proximity) {
    PDB_EACH (known, all->functions)
        name = name && pdb_same(known->name, name) ? NULL : name;
    if (!name)
        return;
    pdb_involved function = {.name = name, .proximity = proximity};
    for (size_t side = 0; side < 2; side++)
        PDB_EACH (symbol, *all->heats[side]->tree->symbols)
            if (symbol->name && *symbol->file && pdb_same(symbol->name, name))
                function.files[side] = symbol->file;
    PDB_PUSH(pool, all->functions, function);
}

typedef struct callee {
    const char *name;
    double change;
} callee;

static int most_changed_first(const void *a, const void *b) {
    return PDB_ORDER(((const callee *)b)->change, ((const callee *)a)->change);
}

/* The blamed function is the one whose whole cost changed, but the changed line is often further down. */
static void involve_callees(pdb_pool *pool, pdb_involvement *all, const pdb_finding *finding) {
    pdb_interner names = {.pool = pool};
    PDB_ARRAY(callee) callees = {0};
    double whole = 0;
    for (size_t side = 0; side < 2; side++) {
        const pdb_heat *heat = all->heats[side];
        const pdb_tree *tree = heat->tree;
        double weight = ((side == 1) == (finding->cause == PDB_REGRESSION) ? 1 : -1) / (double)heat->totals[0];
        bool *below = PDB_NEW(pool, bool, tree->nodes.count);
        for (size_t node = 1; node < tree->nodes.count && heat->totals[0]; node++) {
            const char *name = tree->symbols->items[tree->nodes.items[node].symbol].name;
            bool inside = below[tree->nodes.items[node].parent];
            below[node] = inside || (name && pdb_same(name, finding->function));
            whole += below[node] ? weight * (double)tree->self[node] : 0;
            if (!inside || !name)
                continue;
            uint32_t number = pdb_intern_text(&names, name);
            while (number >= callees.count)
                PDB_PUSH(pool, callees, (callee){name});
            callees.items[number].change += weight * (double)heat->totals[node];
        }
    }
    PDB_SORT(callees, most_changed_first);
    for (size_t at = 0; at < callees.count && at < MAX_CALLEES; at++)
        if (whole > 0 && callees.items[at].change >= MIN_CALLEE_PART * whole)
            involve(pool, all, callees.items[at].name, PDB_IN_CALLEE);
}

pdb_involvement pdb_involvement_of(pdb_pool *pool, profdb *db, const pdb_finding *finding,
                                   const pdb_history_scope *scope) {
    pdb_involvement all = {0};
    for (size_t side = 0; side < 2; side++)
        all.heats[side] = heat_of(pool, db, finding, scope, side ? finding->version : finding->last_good_version);
    if (!finding->function)
        return all;
    involve(pool, &all, finding->function, PDB_IN_FUNCTION);
    involve(pool, &all, finding->callee, PDB_IN_CALLEE);
    PDB_EACH (name, finding->alike)
        involve(pool, &all, *name, PDB_IN_CALLEE);
    if (!pdb_same(finding->part, "self"))
        involve_callees(pool, &all, finding);
    for (size_t at = finding->path.count; at--;)
        involve(pool, &all, finding->path.items[at], PDB_IN_PATH);
    return all;
}
