/* Callgrind's names for a function in a context: `f'2` is f within itself, and with --separate-callers `f'g'main` is f
 * as called by g from main. */
#include "read/callgraph/callgrind.h"

#include "base/buffer.h"

/* The quote of a Rust lifetime, as in `for<'a> fn(&'a T)`, separates nothing. */
static bool is_separator(pdb_slice text, size_t at) {
    return text.data[at] == '\'' && at && !strchr("<& (:", text.data[at - 1]);
}

static pdb_slice cut_name(pdb_slice *text) {
    pdb_slice name = {text->data, 0};
    while (name.size < text->size && !is_separator(*text, name.size))
        name.size++;
    *text = pdb_slice_after(*text, name.size + (name.size < text->size));
    return name;
}

pdb_context pdb_context_of(pdb_slice text) {
    pdb_context context = {.name = cut_name(&text)};
    context.callers = text;
    int64_t level;
    context.nested = pdb_parse_int(cut_name(&text), &level);
    if (context.nested)
        context.callers = text;
    return context;
}

typedef struct chain {
    uint32_t function, callers; /* the first function that has it; its callers' chain, or PDB_NONE */
    pdb_stack_index above;
} chain;

/* For callers that have no costs or calls of their own in the file, as when collection began below them. */
static pdb_stack_index stack_by_names(const pdb_call_graph *graph, pdb_slice callers, const pdb_map *by_name) {
    pdb_indexes frames = {0};
    while (callers.size) {
        pdb_frame frame = {.name = pdb_recording_string(graph->recording, cut_name(&callers))};
        uint32_t known = pdb_map_get(by_name, frame.name);
        PDB_PUSH(graph->pool, frames,
                 known ? pdb_graph_frame(graph, known - 1, 0) : pdb_recording_frame(graph->recording, frame));
    }
    return pdb_recording_pop_stack(graph->recording, &frames);
}

static int by_length(const void *left, const void *right, void *context) {
    const pdb_slice *texts = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return texts[a].size != texts[b].size ? PDB_ORDER(texts[a].size, texts[b].size) : PDB_ORDER(a, b);
}

bool pdb_add_context_stacks(const pdb_call_graph *graph, const pdb_context *contexts) {
    pdb_recording *recording = graph->recording;
    size_t count = graph->functions.count;
    pdb_interner texts = {.pool = graph->pool};
    pdb_map by_name = {.pool = graph->pool};
    pdb_buffer text = pdb_buffer_new(graph->pool);
    uint32_t *chain_of = PDB_NEW(graph->pool, uint32_t, count), *order = PDB_NEW(graph->pool, uint32_t, count);
    chain *chains = PDB_NEW(graph->pool, chain, count);
    for (uint32_t at = (uint32_t)count; at-- > 0;) {
        pdb_buffer_set_size(&text, 0);
        pdb_put(&text, contexts[at].name.data, contexts[at].name.size);
        pdb_puts(&text, contexts[at].callers.size ? "'" : "");
        pdb_put(&text, contexts[at].callers.data, contexts[at].callers.size);
        chain_of[at] = pdb_intern(&texts, text.data, text.size);
        chains[chain_of[at]].function = at;
        pdb_map_add(&by_name, graph->functions.items[at].frame.name, at + 1);
    }
    for (uint32_t at = 0; at < texts.keys.count; at++) {
        pdb_slice callers = contexts[chains[at].function].callers;
        chains[at].callers = callers.size ? pdb_interned(&texts, callers.data, callers.size) : PDB_NONE;
        order[at] = at;
    }
    /* Callgrind leaves direct recursion out of a context. Any other call must add just its caller. */
    PDB_EACH (arc, graph->arcs)
        if (arc->callee != PDB_NONE && chain_of[arc->callee] != chain_of[arc->owner] &&
            chains[chain_of[arc->callee]].callers != chain_of[arc->owner])
            return false;
    pdb_sort_with(order, texts.keys.count, sizeof *order, by_length, texts.keys.items);
    for (size_t at = 0; at < texts.keys.count; at++) {
        chain *it = &chains[order[at]];
        it->above = it->callers == PDB_NONE
                        ? stack_by_names(graph, contexts[it->function].callers, &by_name)
                        : pdb_recording_call(recording, chains[it->callers].above,
                                             pdb_graph_frame(graph, chains[it->callers].function, 0));
    }
    for (size_t at = 0; at < graph->arcs.count; at++) {
        const pdb_arc *arc = &graph->arcs.items[at];
        if (arc->callee != PDB_NONE)
            continue;
        pdb_stack_index stack = pdb_recording_call(recording, chains[chain_of[arc->owner]].above, arc->frame);
        for (uint32_t metric = 0; metric < recording->metrics.count; metric++)
            pdb_recording_add(recording, pdb_recording_profile(recording, 0, 0), metric, stack, 0,
                              pdb_graph_cost(graph, at, metric));
    }
    return true;
}
