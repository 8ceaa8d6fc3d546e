/* Stacks that fit a call graph.
 *
 * Cost flows from callers to callees. A function gets shares of it, each with the stack that it came by, and hands
 * them on to its arcs in whole units, until each arc has just its cost. So self values are exact, and so is the total
 * of any function that is visited once. Only the pairing of shares with arcs is a guess: large shares are split in
 * proportion, and small ones are kept whole, which bounds the number of stacks.
 *
 * Within a cycle, the functions that never ran within themselves are still visited once. The others, whose calls'
 * costs overlap, are junctions: shares wait there until a function that they lead to has its turn. */
#include "model/estimates.h"
#include "read/callgraph/graph.h"

enum {
    MAX_SPLITS = 100000,  /* proportional ones, for one metric */
    MAX_SEARCH = 4000000, /* steps to find ways through cycles, for one metric; after that a way is one jump */
    MAX_STEPS = 50000000,
    MAX_NODES = 10000000,
};

typedef struct share {
    pdb_stack_index stack; /* of the callers */
    int64_t amount;
} share;

typedef struct node {
    PDB_ARRAY(share) shares;
    size_t spent; /* the shares before this one are empty */
    bool junction, searched, waiting;
} node;

typedef struct estimator {
    const pdb_call_graph *graph;
    pdb_recording *recording;
    pdb_labels_index labels;
    int64_t steps;

    /* Of one metric. */
    pdb_pool *pool;
    uint32_t metric;
    int64_t *left; /* by arc: the cost that it has yet to get */
    pdb_lists out, in;
    uint32_t *components;
    node *nodes;
    pdb_indexes waiting; /* the functions of this cycle at which shares wait */
    pdb_map positions;   /* of shares, by function and stack */
    pdb_map ways;        /* by start and end: the last arc of the way, plus 1 */
    pdb_indexes trail;
    int64_t smallest_split, search;
} estimator;

static int64_t smaller(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static const pdb_arc *arc_at(const estimator *self, uint32_t arc) {
    return &self->graph->arcs.items[arc];
}

static bool is_in_cycle(const estimator *self, uint32_t arc) {
    const pdb_arc *it = arc_at(self, arc);
    return it->callee != PDB_NONE && self->components[it->callee] == self->components[it->owner];
}

static pdb_stack_index call(estimator *self, pdb_stack_index stack, uint32_t frame) {
    if (++self->steps > MAX_STEPS || self->recording->stacks.count > MAX_NODES)
        pdb_fail(PROFDB_LIMIT, "its calls are so entangled that their paths pass the limit of %d nodes or %d steps",
                 MAX_NODES, MAX_STEPS);
    return pdb_recording_call(self->recording, stack, frame);
}

static void give(estimator *self, uint32_t function, pdb_stack_index stack, int64_t amount) {
    node *to = &self->nodes[function];
    size_t at = pdb_map_add(&self->positions, pdb_pair(function, stack), (uint32_t)to->shares.count + 1) - 1;
    if (at < to->spent || at == to->shares.count)
        PDB_PUSH(self->pool, to->shares, (share){stack, amount});
    else
        to->shares.items[at].amount += amount;
}

static bool has_shares(node *from) {
    while (from->spent < from->shares.count && !from->shares.items[from->spent].amount)
        from->spent++;
    return from->spent < from->shares.count;
}

static void wait_at(estimator *self, uint32_t function) {
    if (!self->nodes[function].waiting && has_shares(&self->nodes[function])) {
        self->nodes[function].waiting = true;
        PDB_PUSH(self->pool, self->waiting, function);
    }
}

/* Finds the shortest ways from `start` through the junctions of its cycle. */
static void search_from(estimator *self, uint32_t start) {
    self->nodes[start].searched = true;
    self->trail.count = 0;
    PDB_PUSH(self->pool, self->trail, start);
    for (size_t at = 0; at < self->trail.count && self->search < MAX_SEARCH; at++) {
        uint32_t function = self->trail.items[at];
        PDB_EACH_OF (arc, self->out, function) {
            uint32_t callee = arc_at(self, *arc)->callee;
            self->search++;
            if (is_in_cycle(self, *arc) && callee != start && self->nodes[callee].junction &&
                pdb_map_add(&self->ways, pdb_pair(start, callee), *arc + 1) == *arc + 1)
                PDB_PUSH(self->pool, self->trail, callee);
        }
    }
}

static bool leads_to(estimator *self, uint32_t start, uint32_t end) {
    if (start != end && !self->nodes[start].searched)
        search_from(self, start);
    return start == end || pdb_map_get(&self->ways, pdb_pair(start, end));
}

/* Moves some of a function's share to an arc, which within a cycle may be another function's. */
static void move(estimator *self, uint32_t function, size_t position, uint32_t arc, int64_t amount) {
    const pdb_arc *to = arc_at(self, arc);
    share *from = &self->nodes[function].shares.items[position];
    pdb_stack_index stack = from->stack;
    from->amount -= amount;
    self->left[arc] -= amount;
    if (leads_to(self, function, to->owner)) {
        self->trail.count = 0;
        for (uint32_t at = to->owner; at != function;) {
            const pdb_arc *step = arc_at(self, pdb_map_get(&self->ways, pdb_pair(function, at)) - 1);
            PDB_PUSH(self->pool, self->trail, step->frame);
            at = step->owner;
        }
        while (self->trail.count)
            stack = call(self, stack, self->trail.items[--self->trail.count]);
    } else {
        stack = call(self, stack, pdb_graph_frame(self->graph, function, 0));
    }
    stack = call(self, stack, to->frame);
    if (to->callee == PDB_NONE) {
        pdb_recording_add(self->recording, pdb_recording_profile(self->recording, 0, 0), self->metric, stack,
                          self->labels, amount);
        return;
    }
    give(self, to->callee, stack, amount);
    if (is_in_cycle(self, arc) && self->nodes[to->callee].junction)
        wait_at(self, to->callee);
}

static void fill(estimator *self, uint32_t function, uint32_t arc) {
    node *from = &self->nodes[function];
    while (self->left[arc] && has_shares(from))
        move(self, function, from->spent, arc, smaller(from->shares.items[from->spent].amount, self->left[arc]));
}

static int by_cost(const void *left, const void *right, void *context) {
    const int64_t *costs = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return costs[a] != costs[b] ? PDB_ORDER(costs[b], costs[a]) : PDB_ORDER(a, b);
}

/* Hands a function's shares to the arcs, until either run out. */
static void spread(estimator *self, uint32_t function, uint32_t *arcs, size_t count) {
    node *from = &self->nodes[function];
    pdb_sort(arcs, count, sizeof *arcs, by_cost, self->left);
    int64_t *costs = pdb_resize(self->pool, NULL, count + 1, sizeof *costs);
    pdb_int128 offered = 0, wanted = 0;
    for (size_t at = 0; at < count; at++)
        wanted += costs[at] = self->left[arcs[at]];
    PDB_EACH (each, from->shares)
        offered += each->amount;
    pdb_int128 whole = offered > wanted ? offered : wanted;
    for (size_t position = from->spent; whole && position < from->shares.count; position++) {
        pdb_int128 amount = from->shares.items[position].amount, part;
        for (size_t at = 0; at < count && (part = amount * costs[at] / whole) >= self->smallest_split; at++)
            move(self, function, position, arcs[at], (int64_t)part);
    }
    for (size_t at = 0; at < count; at++)
        fill(self, function, arcs[at]);
    pdb_resize(self->pool, costs, 0, sizeof *costs);
}

/* Fills an arc from the shares that wait in its cycle, if possible from those that have a way to it. */
static void draw(estimator *self, uint32_t arc) {
    for (size_t at = 0; at < self->waiting.count && self->left[arc] && self->search++ < MAX_SEARCH; at++)
        if (leads_to(self, self->waiting.items[at], arc_at(self, arc)->owner))
            fill(self, self->waiting.items[at], arc);
    while (self->left[arc] && self->waiting.count) {
        uint32_t last = self->waiting.items[self->waiting.count - 1];
        fill(self, last, arc);
        if (!has_shares(&self->nodes[last])) {
            self->nodes[last].waiting = false;
            self->waiting.count--;
        }
    }
}

/* What still waits in a cycle is just what its own lines, and its calls of functions outside it, still lack. */
static void drain(estimator *self, const uint32_t *members, size_t count) {
    pdb_indexes exits = {0}, near = {0};
    for (size_t at = 0; at < count; at++)
        PDB_EACH_OF (arc, self->out, members[at])
            if (self->left[*arc] && !is_in_cycle(self, *arc))
                PDB_PUSH(self->pool, exits, *arc);
    for (size_t at = 0; at < self->waiting.count && self->search < MAX_SEARCH; at++) {
        near.count = 0;
        PDB_EACH (arc, exits)
            if (leads_to(self, self->waiting.items[at], arc_at(self, *arc)->owner))
                PDB_PUSH(self->pool, near, *arc);
        self->search += (int64_t)exits.count;
        spread(self, self->waiting.items[at], near.items, near.count);
    }
    PDB_EACH (arc, exits)
        draw(self, *arc);
    self->waiting.count = 0;
}

/* `members` has callees before their callers. */
static void visit_component(estimator *self, const uint32_t *members, size_t count) {
    for (size_t at = 0; at < count; at++)
        if (self->nodes[members[at]].junction)
            wait_at(self, members[at]);
    for (size_t at = count; at-- > 0;) {
        uint32_t function = members[at], first = self->out.starts[function];
        if (self->nodes[function].junction)
            continue;
        PDB_EACH_OF (arc, self->in, function)
            if (is_in_cycle(self, *arc))
                draw(self, *arc);
        spread(self, function, self->out.items + first, self->out.starts[function + 1] - first);
        wait_at(self, function);
    }
    if (self->waiting.count)
        drain(self, members, count);
}

/* Makes what enters a component equal what it spends: calls that claim more are scaled down, and what no call accounts
 * for starts a stack. Returns what it spends. Its callees must have been balanced. */
static int64_t balance(estimator *self, const uint32_t *members, size_t count) {
    pdb_int128 spent = 0, entering = 0, best = 0;
    uint32_t root = PDB_NONE;
    for (size_t at = 0; at < count; at++) {
        pdb_int128 surplus = (pdb_int128)self->graph->functions.items[members[at]].outermost << 100;
        PDB_EACH_OF (arc, self->out, members[at]) {
            surplus += self->left[*arc];
            spent += is_in_cycle(self, *arc) ? 0 : self->left[*arc];
        }
        PDB_EACH_OF (arc, self->in, members[at]) {
            surplus -= self->left[*arc];
            entering += is_in_cycle(self, *arc) ? 0 : self->left[*arc];
        }
        if (root == PDB_NONE || surplus > best)
            root = members[at], best = surplus;
    }
    if (spent > entering)
        give(self, root, 0, (int64_t)(spent - entering));
    pdb_int128 unshared = spent;
    for (size_t at = 0; at < count; at++)
        PDB_EACH_OF (arc, self->in, members[at])
            if (!is_in_cycle(self, *arc) && entering > unshared) {
                int64_t claimed = self->left[*arc];
                unshared -= self->left[*arc] = (int64_t)(claimed * unshared / entering);
                entering -= claimed;
            }
    return (int64_t)spent;
}

/* A negative cost, such as memory that was freed, cannot flow, and stays with its function alone. */
static void load_costs(estimator *self) {
    const pdb_call_graph *graph = self->graph;
    uint32_t *owners = PDB_NEW(self->pool, uint32_t, graph->arcs.count),
             *callees = PDB_NEW(self->pool, uint32_t, graph->arcs.count);
    pdb_int128 total = 0;
    for (uint32_t at = 0; at < graph->arcs.count; at++) {
        const pdb_arc *arc = arc_at(self, at);
        int64_t cost = self->left[at] = pdb_graph_cost(graph, at, self->metric);
        bool flows = cost > 0 && arc->callee != arc->owner;
        owners[at] = flows ? arc->owner : PDB_NONE;
        callees[at] = flows ? arc->callee : PDB_NONE;
        total += flows && arc->callee == PDB_NONE ? cost : 0;
        if (cost < 0 && arc->callee == PDB_NONE)
            pdb_recording_add(self->recording, pdb_recording_profile(self->recording, 0, 0), self->metric,
                              call(self, 0, arc->frame), self->labels, cost);
    }
    if (!pdb_fits_int64(total))
        pdb_fail(PROFDB_LIMIT, "its costs add up to more than 2^63 - 1, the limit for one profile");
    self->out = pdb_lists_by_key(self->pool, owners, graph->arcs.count, graph->functions.count);
    self->in = pdb_lists_by_key(self->pool, callees, graph->arcs.count, graph->functions.count);
}

static int by_rank(const void *left, const void *right, void *context) {
    const uint32_t *ranks = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return PDB_ORDER(pdb_pair(ranks[a], a), pdb_pair(ranks[b], b));
}

/* Finds the cycles and their junctions, and lists each component's members. The costliest get their turn first, while
 * the most is still waiting. */
static pdb_lists find_components(estimator *self) {
    const pdb_call_graph *graph = self->graph;
    size_t count = graph->functions.count;
    uint32_t *order = PDB_NEW(self->pool, uint32_t, count), *owners = PDB_NEW(self->pool, uint32_t, graph->arcs.count);
    int64_t *negated = PDB_NEW(self->pool, int64_t, count);
    for (uint32_t function = 0; function < count; function++) {
        order[function] = function;
        PDB_EACH_OF (arc, self->out, function)
            negated[function] -= smaller(self->left[*arc], INT64_MAX + negated[function]);
    }
    pdb_sort(order, count, sizeof *order, by_cost, negated);
    self->components = pdb_graph_components(self->pool, graph, self->out, order);
    pdb_lists members = pdb_lists_by_key(self->pool, self->components, count, count);

    for (uint32_t at = 0; at < graph->arcs.count; at++) {
        uint32_t owner = arc_at(self, at)->owner;
        bool plain = self->left[at] > 0 && is_in_cycle(self, at) && !graph->functions.items[owner].recursive;
        owners[at] = plain ? owner : PDB_NONE;
    }
    uint32_t *ranks =
        pdb_graph_components(self->pool, graph, pdb_lists_by_key(self->pool, owners, graph->arcs.count, count), order);
    pdb_lists knots = pdb_lists_by_key(self->pool, ranks, count, count);
    for (uint32_t at = 0; at < count; at++) {
        const uint32_t *cycle = &members.starts[self->components[at]], *knot = &knots.starts[ranks[at]];
        self->nodes[at].junction =
            knot[1] - knot[0] > 1 || (cycle[1] - cycle[0] > 1 && graph->functions.items[at].recursive);
        pdb_sort(members.items + members.starts[at], members.starts[at + 1] - members.starts[at], sizeof(uint32_t),
                 by_rank, ranks);
        pdb_sort(self->out.items + self->out.starts[at], self->out.starts[at + 1] - self->out.starts[at],
                 sizeof(uint32_t), by_cost, self->left);
    }
    return members;
}

static void estimate_metric(estimator *self) {
    size_t count = self->graph->functions.count;
    self->left = PDB_NEW(self->pool, int64_t, self->graph->arcs.count);
    self->nodes = PDB_NEW(self->pool, node, count);
    load_costs(self);
    pdb_lists members = find_components(self);
    pdb_int128 flow = 0;
    for (size_t at = 0; at < count; at++)
        flow += balance(self, members.items + members.starts[at], members.starts[at + 1] - members.starts[at]);
    self->smallest_split = (int64_t)(flow / MAX_SPLITS < INT64_MAX ? flow / MAX_SPLITS + 1 : INT64_MAX);
    for (size_t at = count; at-- > 0;)
        visit_component(self, members.items + members.starts[at], members.starts[at + 1] - members.starts[at]);
}

void pdb_graph_estimate_stacks(const pdb_call_graph *graph) {
    pdb_recording *recording = graph->recording;
    int64_t steps = 0;
    for (uint32_t metric = 0; metric < recording->metrics.count; metric++) {
        pdb_pool *pool = pdb_pool_new(graph->pool);
        estimator self = {.graph = graph,
                          .recording = recording,
                          .labels = pdb_estimated_labels(recording),
                          .steps = steps,
                          .pool = pool,
                          .metric = metric,
                          .positions = {.pool = pool},
                          .ways = {.pool = pool}};
        if (graph->costs[metric].count)
            estimate_metric(&self);
        steps = self.steps;
        pdb_pool_free(pool);
    }
}
