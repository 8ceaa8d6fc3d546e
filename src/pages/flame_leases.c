/* The `lease_ids` of the spans in each box. They are sets, so they cannot be a column of sums in the flame's tree. */
#include "pages/flame.h"
#include "query/conditions.h"
#include "query/levels.h"

#define LEASE_KEY "lease_ids"
enum { MAX_LEASES = 12 };

static void add_leases(pdb_pool *pool, pdb_indexes *leases, const char *list, pdb_interner *names) {
    pdb_strings given = pdb_split(pool, list, ',');
    PDB_EACH (name, given) {
        uint32_t known = pdb_interned(names, *name, strlen(*name));
        size_t at = 0;
        while (at < leases->count && leases->items[at] != known)
            at++;
        if (at == leases->count && at <= MAX_LEASES)
            PDB_PUSH(pool, *leases, at < MAX_LEASES ? pdb_intern_text(names, *name) : PDB_NONE);
    }
}

pdb_indexes *pdb_flame_leases(const pdb_flame *flame, const pdb_flame_view *shown, pdb_interner *names) {
    const pdb_view *view = shown->view;
    pdb_pool *pool = flame->pool;
    const char *by = flame->options.by ? flame->options.by : "@stack";
    if (!flame->spans.resolved || shown->options.invert || shown->options.function || strstr(by, LEASE_KEY) ||
        !pdb_samples_have_label(flame->width.resolved, LEASE_KEY))
        return NULL;
    /* In a tree with `lease_ids` as one more level, each leaf's name lists leases of its parent. */
    pdb_level_options levels = {.by = pdb_format(pool, "%s," LEASE_KEY, by)};
    const pdb_view *full = pdb_tree_view(pool, pdb_levels_tree(pool, flame->merge, levels), (pdb_view_options){0});
    const pdb_symbol *symbols = flame->tree->symbols->items;
    pdb_interner titles = {.pool = pool};
    pdb_map children = {.pool = pool};
    for (uint32_t node = 1; node < view->nodes.count; node++) {
        pdb_view_node box = view->nodes.items[node];
        pdb_map_add(&children, pdb_pair(box.parent, pdb_intern_text(&titles, symbols[box.symbol].name)), node);
    }
    pdb_indexes *leases = PDB_NEW(pool, pdb_indexes, view->nodes.count);
    uint32_t *boxes = PDB_NEW(pool, uint32_t, full->nodes.count); /* each node's match in `view`, or PDB_NONE */
    for (size_t node = 1; node < full->nodes.count; node++) {
        pdb_view_node at = full->nodes.items[node];
        const char *name = symbols[at.symbol].name;
        uint32_t parent = boxes[at.parent];
        bool is_leaf = node + 1 == full->nodes.count || full->nodes.items[node + 1].depth <= at.depth;
        if (is_leaf && parent != PDB_NONE)
            add_leases(pool, &leases[parent], name, names);
        uint32_t match = pdb_map_get(&children, pdb_pair(parent, pdb_intern_text(&titles, name)));
        boxes[node] = match ? match : PDB_NONE;
    }
    return leases;
}
