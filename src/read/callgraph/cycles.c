/* The flow within a cycle of calls, where no order has each caller before its callees.
 *
 * Each member in turn, the costliest first, pulls the cost of its callers' arcs from the nearest shares that have not
 * passed it yet. The costs of calls among recursive functions overlap, and mean little, so such calls carry any amount.
 * Only when all have had their turn does any cost leave the cycle. */
#include "read/callgraph/flow.h"

/* Steps for one metric. After the first limit, shares skip the calls on their way, which leaves the totals right. */
enum { MAX_SEARCH = 30000000, MAX_WORK = 300000000 };

typedef enum strictness {
    KEEP_ALL_TOTALS,
    KEEP_PLAIN_TOTALS, /* those of functions that are not recursive */
} strictness;

/* A share's path is a linked list of these, the latest first. Step 0 is the empty list. */
typedef struct step {
    uint32_t before, function;
} step;

typedef struct member {
    uint32_t reached, arc; /* the search that last reached it, and its arc on the way to that search's goal */
    uint32_t passed;       /* equals `mark` if the current share has passed it */
    int64_t total;         /* of the shares that have reached it, each counted once */
} member;

typedef struct pdb_cycle_search {
    pdb_flow *flow;
    member *members; /* by function */
    int64_t *ranks;  /* by function: the total that it should have, as far as is known */
    PDB_ARRAY(step) paths;
    pdb_indexes queue;
    uint32_t number, mark;
    int64_t work;
} search;

static const pdb_graph_function *function_at(const search *self, uint32_t function) {
    return &self->flow->graph->functions.items[function];
}

/* For a call whose line is unknown. */
static uint32_t frame_of(const search *self, uint32_t function) {
    return pdb_graph_frame(self->flow->graph, function, function_at(self, function)->frame.start_line);
}

/* How much a recursive function's total may still grow. */
static int64_t headroom(const search *self, uint32_t function) {
    int64_t total = self->flow->metric ? 0 : function_at(self, function)->total;
    return !total ? INT64_MAX : total > self->members[function].total ? total - self->members[function].total : 0;
}

static int64_t capacity(const search *self, uint32_t arc) {
    const pdb_arc *it = pdb_flow_arc(self->flow, arc);
    bool free = function_at(self, it->owner)->recursive && function_at(self, it->callee)->recursive;
    return free ? INT64_MAX : self->flow->residual[arc];
}

static void mark_path(search *self, uint32_t holder, uint32_t path) {
    self->members[holder].passed = ++self->mark;
    for (; path; path = self->paths.items[path].before, self->work++)
        self->members[self->paths.items[path].function].passed = self->mark;
}

/* How much of the current share may go on to the function. */
static int64_t admitted(search *self, uint32_t function, strictness level, bool must_be_new) {
    const pdb_graph_function *it = function_at(self, function);
    bool again = self->members[function].passed == self->mark;
    self->members[function].passed = self->mark;
    if (again)
        return it->recursive && !must_be_new ? INT64_MAX : 0;
    if (!it->recursive || level != KEEP_ALL_TOTALS)
        return INT64_MAX;
    bool lacks_outer = it->outer && self->flow->components[it->outer - 1] == self->flow->components[function] &&
                       self->members[it->outer - 1].passed != self->mark;
    return lacks_outer ? 0 : headroom(self, function);
}

/* How much of a share can follow the way that was found, from its holder through the goal. */
static int64_t movable(search *self, uint32_t holder, pdb_share share, uint32_t goal, strictness level) {
    pdb_flow *flow = self->flow;
    int64_t amount = pdb_min64(share.amount, flow->residual[goal]);
    mark_path(self, holder, share.path);
    for (uint32_t arc = self->members[holder].arc; amount && pdb_flow_in_cycle(flow, arc); self->work++) {
        uint32_t callee = pdb_flow_arc(flow, arc)->callee;
        bool for_total = arc == goal && function_at(self, callee)->total &&
                         function_at(self, pdb_flow_arc(flow, arc)->owner)->recursive;
        amount = pdb_min64(pdb_min64(amount, capacity(self, arc)), admitted(self, callee, level, for_total));
        if (arc == goal)
            break;
        arc = self->members[callee].arc;
    }
    return amount;
}

static void move(search *self, uint32_t holder, pdb_share share, uint32_t goal) {
    pdb_flow *flow = self->flow;
    mark_path(self, holder, share.path);
    for (uint32_t arc = self->members[holder].arc;;) {
        const pdb_arc *it = pdb_flow_arc(flow, arc);
        if (!pdb_flow_in_cycle(flow, arc)) {
            pdb_flow_assign(flow, arc, share);
            return;
        }
        flow->residual[arc] -= pdb_min64(flow->residual[arc], share.amount);
        share.stack = pdb_flow_call(flow, share.stack, it->frame);
        PDB_PUSH(flow->pool, self->paths, (step){share.path, it->owner});
        share.path = (uint32_t)self->paths.count - 1;
        member *callee = &self->members[it->callee];
        callee->total += callee->passed == self->mark ? 0 : share.amount;
        callee->passed = self->mark;
        if (arc == goal) {
            PDB_PUSH(flow->pool, flow->queues[it->callee].shares, share);
            return;
        }
        arc = callee->arc;
    }
}

static bool take_from(search *self, uint32_t holder, uint32_t goal, strictness level) {
    pdb_share_queue *from = &self->flow->queues[holder];
    bool moved = false;
    pdb_has_shares(from);
    for (size_t at = from->first; at < from->shares.count && self->flow->residual[goal] && self->work++ < MAX_SEARCH;
         at++) {
        pdb_share share = from->shares.items[at];
        if (!share.amount || !(share.amount = movable(self, holder, share, goal, level)))
            continue;
        from->shares.items[at].amount -= share.amount;
        move(self, holder, share, goal);
        moved = true;
    }
    return moved;
}

/* Searches backwards from the goal, an arc, and takes what it can on the way. Returns whether it took any. */
static bool pull_once(search *self, uint32_t goal, strictness level) {
    pdb_flow *flow = self->flow;
    const pdb_arc *last = pdb_flow_arc(flow, goal);
    bool moved = false;
    self->number++;
    if (pdb_flow_in_cycle(flow, goal))
        self->members[last->callee].reached = self->number;
    self->members[last->owner].reached = self->number;
    self->members[last->owner].arc = goal;
    self->queue.count = 0;
    PDB_PUSH(flow->pool, self->queue, last->owner);
    for (size_t at = 0; at < self->queue.count && flow->residual[goal] && self->work < MAX_SEARCH; at++) {
        uint32_t function = self->queue.items[at];
        moved |= take_from(self, function, goal, level);
        for (uint32_t position = flow->in.starts[function];
             flow->residual[goal] && position < flow->in.starts[function + 1]; position++, self->work++) {
            uint32_t arc = flow->in.items[position], owner = pdb_flow_arc(flow, arc)->owner;
            if (!pdb_flow_in_cycle(flow, arc) || self->members[owner].reached == self->number || !capacity(self, arc))
                continue;
            self->members[owner].reached = self->number;
            self->members[owner].arc = arc;
            PDB_PUSH(flow->pool, self->queue, owner);
        }
    }
    return moved;
}

static void pull(search *self, uint32_t goal, strictness loosest) {
    for (strictness level = KEEP_ALL_TOTALS; level <= loosest; level++)
        while (self->flow->residual[goal] && pull_once(self, goal, level))
            continue;
}

static pdb_share passed_through(search *self, pdb_share share, uint32_t function, int64_t amount) {
    PDB_PUSH(self->flow->pool, self->paths, (step){share.path, function});
    return (pdb_share){pdb_flow_call(self->flow, share.stack, frame_of(self, function)),
                       (uint32_t)self->paths.count - 1, amount};
}

/* When the search finds no path, shares at recursive functions go straight to the callee, without the calls between. */
static void jump_to_callee(search *self, uint32_t arc, const uint32_t *members, size_t count) {
    pdb_flow *flow = self->flow;
    uint32_t callee = pdb_flow_arc(flow, arc)->callee;
    for (const uint32_t *holder = members; holder < members + count && flow->residual[arc] && self->work++ < MAX_SEARCH;
         holder++)
        PDB_EACH (share, flow->queues[*holder].shares) {
            if (!function_at(self, *holder)->recursive || !flow->residual[arc] || self->work++ >= MAX_SEARCH)
                break;
            mark_path(self, *holder, share->amount ? share->path : 0);
            if (!share->amount || self->members[callee].passed == self->mark)
                continue;
            pdb_share taken = passed_through(self, *share, *holder, pdb_min64(share->amount, flow->residual[arc]));
            share->amount -= taken.amount;
            flow->residual[arc] -= taken.amount;
            self->members[callee].total += taken.amount;
            PDB_PUSH(flow->pool, flow->queues[callee].shares, taken);
        }
}

/* A recursive function without a known total gets only what others pull through it. */
static void pull_into(search *self, uint32_t function, const uint32_t *members, size_t count) {
    pdb_flow *flow = self->flow;
    PDB_EACH_OF (arc, flow->in, function) {
        if (!pdb_flow_in_cycle(flow, *arc))
            continue;
        int64_t room = headroom(self, function);
        if (!function_at(self, function)->recursive) {
            pull(self, *arc, KEEP_PLAIN_TOTALS);
            jump_to_callee(self, *arc, members, count);
        } else if (room && room != INT64_MAX && function_at(self, pdb_flow_arc(flow, *arc)->owner)->recursive) {
            pull(self, *arc, KEEP_ALL_TOTALS);
        }
    }
}

/* Assigns the remaining shares to the arcs that leave the cycle, whose residual costs add up to the same amount. */
static void fill_exits(search *self, const uint32_t *members, size_t count) {
    pdb_flow *flow = self->flow;
    for (size_t at = 0; at < count; at++)
        pdb_flow_spread(flow, members[at]);
    for (strictness level = KEEP_ALL_TOTALS; level <= KEEP_PLAIN_TOTALS; level++)
        for (size_t at = count; at-- > 0;)
            PDB_EACH_OF (arc, flow->out, members[at])
                while (!pdb_flow_in_cycle(flow, *arc) && flow->residual[*arc] && pull_once(self, *arc, level))
                    continue;
    for (size_t at = 0, holder = 0; at < count; at++)
        PDB_EACH_OF (arc, flow->out, members[at])
            while (!pdb_flow_in_cycle(flow, *arc) && flow->residual[*arc] && holder < count) {
                pdb_share_queue *from = &flow->queues[members[holder]];
                if (!pdb_has_shares(from)) {
                    holder++;
                    continue;
                }
                pdb_share *share = &from->shares.items[from->first];
                int64_t amount = pdb_min64(share->amount, flow->residual[*arc]);
                share->amount -= amount;
                mark_path(self, members[holder], share->path);
                self->members[members[at]].total += self->members[members[at]].passed == self->mark ? 0 : amount;
                pdb_flow_assign(flow, *arc, passed_through(self, *share, members[holder], amount));
            }
}

/* Part of a function's total may be the self cost of members that were handled before it. The function is then inserted
 * as their caller. */
static void complete_total(search *self, uint32_t function) {
    pdb_flow *flow = self->flow;
    if (function_at(self, function)->recursive && headroom(self, function) == INT64_MAX)
        return;
    int64_t lacking = self->ranks[function] - self->members[function].total;
    for (size_t at = 0; at < flow->assignments.count && lacking > 0; at++) {
        if (self->work++ > MAX_WORK)
            pdb_fail(PROFDB_LIMIT, "its calls are so entangled that their totals pass the limit of %d steps", MAX_WORK);
        pdb_assignment assignment = flow->assignments.items[at];
        mark_path(self, pdb_flow_arc(flow, assignment.arc)->owner, assignment.share.path);
        if (!assignment.share.amount || self->members[function].passed == self->mark)
            continue;
        assignment.share =
            passed_through(self, assignment.share, function, pdb_min64(assignment.share.amount, lacking));
        flow->assignments.items[at].share.amount -= assignment.share.amount;
        lacking -= assignment.share.amount;
        PDB_PUSH(flow->pool, flow->assignments, assignment);
    }
}

static search *search_of(pdb_flow *flow) {
    if (flow->search)
        return flow->search;
    size_t count = flow->graph->functions.count;
    search *self = flow->search = PDB_NEW(flow->pool, search, 1);
    *self = (search){flow, PDB_NEW(flow->pool, member, count), PDB_NEW(flow->pool, int64_t, count)};
    PDB_PUSH(flow->pool, self->paths, (step){0});
    return self;
}

void pdb_flow_through_cycle(pdb_flow *flow, uint32_t *members, size_t count) {
    search *self = search_of(flow);
    for (const uint32_t *function = members; function < members + count; function++) {
        int64_t *rank = &self->ranks[*function];
        PDB_EACH_OF (arc, flow->out, *function)
            *rank += pdb_min64(flow->residual[*arc], INT64_MAX - *rank);
        *rank = pdb_min64(*rank, headroom(self, *function));
        PDB_EACH (share, flow->queues[*function].shares)
            self->members[*function].total += share->amount;
        const uint32_t *starts = &flow->in.starts[*function];
        pdb_sort_by_cost(flow->in.items + starts[0], starts[1] - starts[0], flow->residual);
    }
    pdb_sort_by_cost(members, count, self->ranks);
    for (size_t at = 0; at < count; at++)
        pull_into(self, members[at], members, count);
    for (size_t at = 0; at < count; at++)
        PDB_EACH_OF (arc, flow->out, members[at])
            if (pdb_flow_in_cycle(flow, *arc) && !function_at(self, members[at])->recursive)
                pull(self, *arc, KEEP_PLAIN_TOTALS);
    fill_exits(self, members, count);
    for (size_t at = 0; at < count; at++)
        complete_total(self, members[at]);
}
