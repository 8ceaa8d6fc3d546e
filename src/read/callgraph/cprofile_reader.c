/* The statistics that Python's cProfile and profile modules save:
 *
 *     {(file, line, name): (outermost calls, calls, own seconds, total seconds, {caller: (calls, ..., total seconds)})}
 */
#include "read/callgraph/graph.h"
#include "read/callgraph/marshal.h"
#include <math.h>

enum { ROUNDING_NS = 100 };

typedef struct parser {
    pdb_call_graph graph;
    pdb_interner keys;
    pdb_ids callees_ns; /* by function: its total less its own time; -1 if the file has no entry for it */
} parser;

/* `shape` has a letter for each item: n a number, s a string, d a dict. */
static const pdb_marshal_value *items_of(const pdb_marshal_value *tuple, const char *shape, const char *what) {
    bool fits = tuple->kind == PDB_MARSHAL_TUPLE && tuple->count == strlen(shape);
    for (size_t at = 0; fits && shape[at]; at++)
        fits = shape[at] == " nstd"[tuple->items[at].kind];
    if (!fits)
        pdb_fail(PROFDB_BAD_INPUT, "%s are not as pstats writes them", what);
    return tuple->items;
}

static int64_t nanoseconds_of(double seconds) {
    if (!(fabs(seconds) < 4e9))
        pdb_fail(PROFDB_BAD_INPUT, "%g is no number of seconds", seconds);
    return llround(seconds * 1e9);
}

static uint32_t add_function(parser *self, pdb_graph_function function) {
    PDB_PUSH(self->graph.pool, self->graph.functions, function);
    PDB_PUSH(self->graph.pool, self->callees_ns, -1);
    return (uint32_t)self->callees_ns.count - 1;
}

static uint32_t function_of(parser *self, const pdb_marshal_value *key) {
    const pdb_marshal_value *parts = items_of(key, "sns", "a function's file, line and name");
    uint32_t line = parts[1].number >= 0 && parts[1].number <= INT32_MAX ? (uint32_t)parts[1].number : 0;
    const uint32_t identity[] = {parts[0].text, line, parts[2].text};
    uint32_t index = pdb_intern(&self->keys, identity, sizeof identity);
    if (index < self->graph.functions.count)
        return index;
    pdb_frame frame = {.name = parts[2].text};
    if (!pdb_same(pdb_recording_string_at(self->graph.recording, parts[0].text), "~"))
        frame =
            (pdb_frame){.name = frame.name, .file = parts[0].text, .start_line = line, .flags = PDB_FRAME_UNQUALIFIED};
    return add_function(self, (pdb_graph_function){.frame = frame});
}

/* The only line that is known is the function's first. */
static void add_cost(parser *self, uint32_t owner, uint32_t callee, pdb_int128 cost) {
    int64_t line = self->graph.functions.items[owner].frame.start_line;
    pdb_graph_add_cost(&self->graph, pdb_graph_arc(&self->graph, owner, line, callee), 0, cost);
}

static void read_entry(parser *self, const pdb_marshal_value *key, const pdb_marshal_value *value) {
    uint32_t function = function_of(self, key);
    const pdb_marshal_value *figures = items_of(value, "nnnnd", "a function's figures"), *callers = &figures[4];
    double calls = figures[1].number, claimed = 0;
    int64_t own = nanoseconds_of(figures[2].number), total = nanoseconds_of(figures[3].number);
    add_cost(self, function, PDB_NONE, own);
    for (const pdb_marshal_value *pair = callers->items; pair < callers->items + callers->count; pair += 2) {
        /* The profile module only counts each caller's calls. */
        bool counted = pair[1].kind == PDB_MARSHAL_NUMBER;
        const pdb_marshal_value *call = counted ? &pair[1] : items_of(&pair[1], "nnnn", "a caller's figures");
        double seconds = !counted ? call[3].number : calls > 0 ? figures[3].number * call->number / calls : 0;
        add_cost(self, function_of(self, pair), function, nanoseconds_of(seconds));
        claimed += call->number;
    }
    self->graph.functions.items[function].recursive = calls != figures[0].number;
    self->graph.functions.items[function].total = calls != figures[0].number && total > 0 ? total : 0;
    self->graph.functions.items[function].outermost = calls > claimed;
    self->callees_ns.items[function] = total > own ? total - own : 0;
}

/* Of several functions with one file, line and name, such as the __init__ of each dataclass, cProfile saves only the
 * last. The others' callers then lack a callee, and their callees seem called by that last one. A placeholder function
 * replaces them, so that the totals are right. */
static void add_lost_functions(parser *self) {
    pdb_call_graph *graph = &self->graph;
    size_t count = graph->functions.count, arc_count = graph->arcs.count;
    pdb_int128 *called = PDB_NEW(graph->pool, pdb_int128, count), own = 0;
    for (size_t at = 0; at < arc_count; at++)
        if (graph->arcs.items[at].callee != PDB_NONE && graph->arcs.items[at].callee != graph->arcs.items[at].owner)
            called[graph->arcs.items[at].owner] += pdb_graph_cost(graph, at, 0);
    pdb_frame frame = {.name = pdb_recording_text(graph->recording, "(not recorded)")};
    uint32_t lost = add_function(self, (pdb_graph_function){.frame = frame, .recursive = true});
    for (uint32_t function = 0; function < count; function++)
        if (self->callees_ns.items[function] - called[function] > ROUNDING_NS && self->callees_ns.items[function] > 0) {
            add_cost(self, function, lost, self->callees_ns.items[function] - called[function]);
            own += self->callees_ns.items[function] - called[function];
        }
    for (uint32_t at = 0; at < arc_count; at++) {
        pdb_arc arc = graph->arcs.items[at];
        int64_t cost = pdb_graph_cost(graph, at, 0), *room = &self->callees_ns.items[arc.owner];
        if (arc.callee == PDB_NONE || arc.callee == arc.owner || graph->functions.items[arc.owner].recursive ||
            *room < 0 || cost <= 0 || called[arc.owner] - *room <= ROUNDING_NS)
            continue;
        int64_t kept = (int64_t)((pdb_int128)cost * *room / called[arc.owner]);
        kept = kept < *room ? kept : *room;
        *room -= kept;
        called[arc.owner] -= cost;
        own -= cost - kept;
        pdb_graph_add_cost(graph, at, 0, kept - cost);
        add_cost(self, lost, arc.callee, cost - kept);
    }
    if (own > 0)
        add_cost(self, lost, PDB_NONE, own);
}

static void read_cprofile(pdb_reading *reading) {
    pdb_pool *pool = reading->scratch;
    parser self = {.graph = {.recording = reading->recording, .pool = pool, .arc_keys = {.pool = pool}},
                   .keys = {.pool = pool}};
    pdb_marshal_value statistics = pdb_marshal_load(reading);
    if (statistics.kind != PDB_MARSHAL_DICT)
        pdb_fail(PROFDB_BAD_INPUT, "it is no dict of functions, as pstats writes");
    const char *clock = reading->options->type ? reading->options->type : "wall";
    pdb_recording_metric(reading->recording, clock, clock, "nanoseconds");
    reading->place = "function";
    reading->position = 0;
    for (size_t at = 0; at < statistics.count; at += 2) {
        reading->position++;
        read_entry(&self, &statistics.items[at], &statistics.items[at + 1]);
    }
    reading->place = NULL;
    add_lost_functions(&self);
    pdb_graph_estimate_stacks(&self.graph);
}

/* A dict whose first key is a tuple of three. The top bit of a type only says that the value may be referred to. */
static pdb_certainty detect(const pdb_head *head) {
    const char *bytes = head->bytes.data;
    if (head->bytes.size < 8 || (bytes[0] & 0x7F) != '{')
        return PDB_NO;
    return ((bytes[1] & 0x7F) == ')' || (bytes[1] & 0x7F) == '(') && bytes[2] == 3 ? PDB_CERTAIN : PDB_NO;
}

const pdb_reader pdb_reader_cprofile = {
    .name = "cprofile",
    .summary = "the statistics of Python's cProfile",
    .detect = detect,
    .read = read_cprofile,
};
