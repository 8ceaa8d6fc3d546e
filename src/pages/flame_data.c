/* A flame graph as the JSON that the viewer takes; docs/pages.md gives its keys. */
#include "pages/flame.h"
#include "pages/html.h"
#include "query/leaves.h"
#include <math.h>

enum { MAX_LISTED = 2500, MAX_BRIEFLY_LISTED = 300, MAX_SEARCH_TREE_SYMBOLS = 8000 };

typedef struct writer {
    pdb_sink *sink;
    pdb_json_writer *json;
    const pdb_flame *flame;
    pdb_indexes symbols; /* the tree's symbols that the data lists, in that order */
    uint32_t *positions; /* by the tree's symbol: one more than its place in `symbols`, or 0 */
    pdb_interner files, packages, leases;
} writer;

/* A sum is exact: as a string if a double would round it. A mean or rate has ten figures. */
static void put_amount(pdb_json_writer *json, pdb_cell cell) {
    char text[PDB_NUMBER_SIZE];
    if (cell.type == PROFDB_NULL) {
        pdb_json_put_integer(json, NULL, 0);
    } else if (cell.type == PROFDB_REAL) {
        double scale = cell.real ? pow(10, 9 - floor(log10(fabs(cell.real)))) : 1;
        pdb_json_put_raw(json, NULL,
                         pdb_format_double(scale > 1 ? round(cell.real * scale) / scale : round(cell.real), text));
    } else if (pdb_abs(cell.units) >= INT64_C(1000000000000000)) {
        pdb_json_put_string(json, NULL, pdb_format_decimal(cell.units, cell.decimals, text));
    } else {
        size_t length = strlen(pdb_format_decimal(cell.units, cell.decimals, text)), zeros = 0;
        while (zeros + 1 < length && text[length - zeros - 1] == '0')
            zeros++;
        if (zeros > 2) { /* 3e7 is shorter than 30000000 */
            char exponent[PDB_NUMBER_SIZE];
            text[length - zeros] = 'e';
            memcpy(text + length - zeros + 1, pdb_format_decimal(zeros, 0, exponent), zeros < 10 ? 2 : 3);
        }
        pdb_json_put_raw(json, NULL, text);
    }
}

static void put_index(pdb_json_writer *json, uint32_t index) {
    pdb_json_put_integer(json, NULL, index == PDB_NONE ? -1 : (int64_t)index);
}

static void put_color(pdb_json_writer *json, uint32_t color) {
    pdb_json_put_string(json, NULL, pdb_format(json->out->pool, "#%06x", color));
}

static uint32_t position_of(writer *to, uint32_t symbol) {
    if (!to->positions[symbol]) {
        PDB_PUSH(to->flame->pool, to->symbols, symbol);
        to->positions[symbol] = (uint32_t)to->symbols.count;
    }
    return to->positions[symbol] - 1;
}

static void put_sums(const writer *to, const pdb_int128 *self, const pdb_int128 *total) {
    const pdb_flame_measure sides[] = {to->flame->width, to->flame->base};
    for (size_t side = 0; side < PDB_COUNT(sides) && sides[side].resolved; side++) {
        put_amount(to->json, pdb_flame_value(sides[side], self));
        put_amount(to->json, pdb_flame_value(sides[side], total));
    }
}

/* Pairs of a part's index and its amount; or the index alone, where one part has it all. */
static void put_parts(const writer *to, const pdb_flame_split *split, const pdb_int128 *values) {
    uint32_t count = 0, last = 0;
    for (uint32_t part = 0; part < split->values.count; part++)
        if (values[split->column + part]) {
            count++;
            last = part;
        }
    if (count < 2) {
        pdb_json_put_cell(to->json, NULL, count ? pdb_integer(last) : PDB_NULL);
        return;
    }
    pdb_json_begin_array(to->json, NULL);
    for (uint32_t part = 0; part < split->values.count; part++)
        if (values[split->column + part]) {
            put_index(to->json, part);
            put_amount(to->json,
                       pdb_flame_value((pdb_flame_measure){to->flame->width.resolved, split->column + part}, values));
        }
    pdb_json_end_array(to->json);
}

static void put_sum_columns(const writer *to) {
    static const char *const names[] = {"self", "total", "base_self", "base_total"};
    for (size_t at = 0; at < (to->flame->base.resolved ? 4 : 2); at++)
        pdb_json_put_string(to->json, NULL, names[at]);
}

static void put_node_columns(const writer *to) {
    static const char *const span_columns[] = {"spans", "span_duration_ns", "leases"};
    const pdb_flame *flame = to->flame;
    pdb_json_begin_array(to->json, "node_columns");
    pdb_json_put_string(to->json, NULL, "depth");
    pdb_json_put_string(to->json, NULL, "symbol");
    put_sum_columns(to);
    if (flame->height.resolved)
        pdb_json_put_string(to->json, NULL, "height");
    PDB_EACH (split, flame->splits) {
        pdb_json_put_string(to->json, NULL, split->name);
        if (split->by_own)
            pdb_json_put_string(to->json, NULL, pdb_format(flame->pool, "own:%s", split->name));
    }
    for (size_t at = 0; flame->spans.resolved && at < PDB_COUNT(span_columns); at++)
        pdb_json_put_string(to->json, NULL, span_columns[at]);
    pdb_json_end_array(to->json);
}

static void put_node(writer *to, const pdb_flame_view *shown, size_t node, const pdb_indexes *leases) {
    const pdb_flame *flame = to->flame;
    const pdb_view_node *nodes = shown->view->nodes.items;
    const pdb_int128 *self = pdb_view_self(shown->view, node), *total = pdb_view_total(shown->view, node);
    const pdb_int128 *own = pdb_flame_own(shown, node);
    pdb_json_begin_array(to->json, NULL);
    put_index(to->json, nodes[node].depth - nodes[shown->root].depth);
    put_index(to->json, position_of(to, nodes[node].symbol));
    put_sums(to, self, total);
    if (flame->height.resolved)
        put_amount(to->json, pdb_flame_value(flame->height, total));
    PDB_EACH (split, flame->splits) {
        put_parts(to, split, total);
        if (split->by_own)
            put_parts(to, split, own);
    }
    if (pdb_flame_counts_spans(flame, shown)) {
        put_amount(to->json, pdb_flame_value(flame->spans, own));
        put_amount(to->json, pdb_flame_value(flame->span_duration, own));
    }
    if (leases && leases[node].count) {
        pdb_json_begin_array(to->json, NULL);
        PDB_EACH (lease, leases[node])
            put_index(to->json, *lease);
        pdb_json_end_array(to->json);
    }
    pdb_json_end_array(to->json);
    pdb_sink_drain(to->sink);
}

static void put_view(writer *to, const pdb_flame_view *shown) {
    pdb_view_options options = shown->options;
    const pdb_indexes *leases = pdb_flame_leases(to->flame, shown, &to->leases);
    pdb_json_begin_object(to->json, NULL);
    if (options.invert)
        pdb_json_put_boolean(to->json, "invert", true);
    if (options.function)
        pdb_json_put_string(to->json, "function", options.function);
    if (shown->view->pruned) {
        pdb_json_put_integer(to->json, "pruned", (int64_t)shown->view->pruned);
        pdb_json_put_cell(to->json, "min_fraction", pdb_real(options.min_fraction));
    }
    pdb_json_begin_array(to->json, "nodes");
    for (size_t node = shown->root; node < shown->view->nodes.count; node++)
        put_node(to, shown, node, leases);
    pdb_json_end_array(to->json);
    pdb_json_end_object(to->json);
    pdb_putc(to->json->out, '\n');
}

/* A base64 varint, as in source maps: five bits a letter, lowest first, with the sixth set if more letters follow. */
static void put_varint(pdb_buffer *out, pdb_int128 number) {
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; number >= 32; number >>= 5)
        pdb_putc(out, letters[32 + (number & 31)]);
    pdb_putc(out, letters[number]);
}

/* The search tree in preorder, as varints. Each node but the root starts with how many levels to climb from the last
 * node to its parent, and its index among the callees seen so far for the parent's function; a new callee is followed
 * by its symbol. Then come the node's weights, divided by their common factor since only their proportions matter. */
static void put_search_tree(writer *to) {
    const pdb_view *search_tree = pdb_flame_search_tree(to->flame);
    if (!search_tree)
        return;
    pdb_int128 factor = 0;
    PDB_EACH (weight, search_tree->self)
        factor = *weight && (!factor || *weight % factor) ? pdb_gcd(*weight, factor) : factor;
    pdb_map callees = {.pool = to->flame->pool};
    uint32_t *callee_counts = PDB_NEW(to->flame->pool, uint32_t, to->flame->tree->symbols->count);
    const pdb_view_node *nodes = search_tree->nodes.items;
    pdb_buffer text = pdb_buffer_new(to->flame->pool);
    for (size_t node = 0; factor && node < search_tree->nodes.count; node++) {
        if (node) {
            uint32_t caller = nodes[nodes[node].parent].symbol, next = callee_counts[caller] + 1;
            uint32_t callee = pdb_map_add(&callees, pdb_pair(caller, nodes[node].symbol), next);
            put_varint(&text, nodes[node - 1].depth + 1 - nodes[node].depth);
            put_varint(&text, callee - 1);
            if (callee == next)
                put_varint(&text, position_of(to, nodes[node].symbol));
            callee_counts[caller] += callee == next;
        }
        for (int side = 0; side <= (to->flame->base.resolved != NULL); side++)
            put_varint(&text, pdb_view_self(search_tree, node)[side] / factor);
    }
    pdb_json_put_string(to->json, "routes", text.data);
    pdb_putc(to->json->out, '\n');
}

static void put_symbol(writer *to, const pdb_leaf *leaf, uint32_t number) {
    const pdb_flame *flame = to->flame;
    const pdb_symbol *symbol = &flame->tree->symbols->items[number];
    pdb_cell category = number && !symbol->is_label ? pdb_integer(leaf->category) : PDB_NULL;
    pdb_json_begin_array(to->json, NULL);
    pdb_json_put_string(to->json, NULL, number ? symbol->name : "all");
    put_index(to->json, pdb_intern_text(&to->files, leaf->file));
    pdb_json_put_integer(to->json, NULL, leaf->line);
    put_index(to->json, pdb_intern_text(&to->packages, flame->package_of[number]));
    pdb_json_put_integer(to->json, NULL, symbol->is_label);
    pdb_json_put_cell(to->json, NULL, category);
    size_t first = number * flame->tree->columns;
    put_sums(to, &flame->sums.self[first], &flame->sums.total[first]);
    pdb_json_end_array(to->json);
    pdb_sink_drain(to->sink);
}

static void put_interned(pdb_json_writer *json, const char *key, const pdb_interner *texts) {
    pdb_json_begin_array(json, key);
    PDB_EACH (text, texts->keys)
        pdb_json_put_string(json, NULL, text->data);
    pdb_json_end_array(json);
}

static void put_packages(const writer *to) {
    pdb_json_begin_array(to->json, "packages");
    PDB_EACH (name, to->packages.keys) {
        pdb_json_begin_array(to->json, NULL);
        pdb_json_put_string(to->json, NULL, name->data);
        put_color(to->json, pdb_package_color(to->flame, name->data));
        pdb_json_end_array(to->json);
    }
    pdb_json_end_array(to->json);
}

static void put_symbols(writer *to, pdb_indexes ranked) {
    static const char *const columns[] = {"name", "file", "line", "package", "is_label", "category"};
    const pdb_leaf *leaves = pdb_leaves_of(to->flame->pool, to->flame->merge, to->symbols);
    pdb_json_begin_array(to->json, "symbol_columns");
    for (size_t at = 0; at < PDB_COUNT(columns); at++)
        pdb_json_put_string(to->json, NULL, columns[at]);
    put_sum_columns(to);
    pdb_json_end_array(to->json);
    pdb_json_new_line(to->json);
    pdb_json_begin_array(to->json, "symbols");
    PDB_EACH (symbol, to->symbols)
        put_symbol(to, &leaves[symbol - to->symbols.items], *symbol);
    pdb_json_end_array(to->json);
    pdb_putc(to->json->out, '\n');
    int64_t left_out = 0;
    PDB_EACH (symbol, ranked)
        left_out += !to->positions[*symbol];
    pdb_json_put_integer(to->json, "symbols_left_out", left_out);
    put_interned(to->json, "files", &to->files);
    put_packages(to);
    put_interned(to->json, "leases", &to->leases);
}

static void put_splits(pdb_json_writer *json, const pdb_flame *flame) {
    pdb_json_begin_array(json, "splits");
    PDB_EACH (split, flame->splits) {
        pdb_json_begin_object(json, NULL);
        pdb_json_put_string(json, "name", split->name);
        pdb_json_put_strings(json, "values", split->values.items, split->values.count);
        pdb_json_begin_array(json, "colors");
        PDB_EACH (color, split->colors)
            put_color(json, *color);
        pdb_json_end_array(json);
        pdb_json_end_object(json);
    }
    pdb_json_end_array(json);
}

static void put_base(pdb_json_writer *json, const pdb_flame *flame) {
    const pdb_resolved_selection *base = flame->base.resolved;
    double units = pdb_cell_real(pdb_selection_value(flame->width.resolved, 0, 1)) /
                   pdb_cell_real(pdb_selection_value(base, 0, 1));
    pdb_json_begin_object(json, "base");
    pdb_json_put_cell(json, "factor", pdb_real(isfinite(units) ? flame->base_factor * units : 0));
    pdb_json_put_boolean(json, "by_share", flame->by_share);
    pdb_json_end_object(json);
}

static void put_description(pdb_json_writer *json, const pdb_flame *flame) {
    const profdb_flame_options *options = &flame->options;
    pdb_json_put_string(json, "title", options->title);
    pdb_json_put_fields(json, &flame->about->fields);
    pdb_json_put_warnings(json, flame->about);
    pdb_strings filters = pdb_filter_texts(flame->pool, &flame->width.resolved->selection);
    pdb_json_put_strings(json, "filters", filters.items, filters.count);
    pdb_json_put_boolean(json, "by_line", flame->width.resolved->selection.granularity == PROFDB_BY_LINE);
    pdb_json_begin_object(json, "start");
    pdb_json_put_boolean(json, "invert", options->invert);
    pdb_json_put_string(json, "layout", options->layout == PROFDB_ROOT_AT_BOTTOM ? "flame" : "icicle");
    pdb_json_put_string(json, "color", options->color);
    pdb_json_put_string(json, "function", options->function ? options->function : "");
    pdb_json_end_object(json);
    if (flame->height.resolved && flame->height.resolved->metric) {
        pdb_json_begin_object(json, "height");
        pdb_json_put_string(json, "metric", flame->height.resolved->metric->name);
        pdb_json_put_string(json, "unit", flame->height.resolved->unit);
        pdb_json_end_object(json);
    }
    if (flame->base.resolved)
        put_base(json, flame);
    put_splits(json, flame);
}

void pdb_write_flame_data(pdb_sink *sink, pdb_json_writer *json, const pdb_flame *flame, profdb_flame_format format) {
    bool single_view = format == PROFDB_FLAME_VIEW, is_brief = format == PROFDB_FLAME_FUNCTION;
    pdb_pool *pool = flame->pool;
    writer to = {
        .sink = sink, .json = json, .flame = flame, .positions = PDB_NEW(pool, uint32_t, flame->tree->symbols->count)};
    to.files = to.packages = to.leases = (pdb_interner){.pool = pool};
    pdb_indexes ranked = pdb_flame_ranking(flame), listed = ranked;
    bool is_part = (single_view || is_brief) && (flame->options.function || flame->options.path);
    listed.count = is_part ? 0 : listed.count < MAX_LISTED ? listed.count : MAX_LISTED;
    listed.count = is_brief && listed.count > MAX_BRIEFLY_LISTED ? MAX_BRIEFLY_LISTED : listed.count;
    position_of(&to, 0);
    PDB_EACH (symbol, ranked)
        if (is_brief && is_part && pdb_same(flame->tree->symbols->items[*symbol].name, flame->options.function))
            position_of(&to, *symbol);
    PDB_EACH (symbol, listed)
        position_of(&to, *symbol);
    pdb_flame_views views = {0};
    if (single_view)
        PDB_PUSH(pool, views, pdb_flame_single_view(flame, 0));
    else
        views = is_brief ? pdb_flame_function_views(flame) : pdb_flame_page_views(flame, listed);

    put_description(json, flame);
    put_node_columns(&to);
    pdb_json_new_line(json);
    pdb_json_begin_array(json, "views");
    PDB_EACH (view, views)
        put_view(&to, view);
    pdb_json_end_array(json);
    if ((single_view ? flame->options.routes : !is_brief && views.items[0].view->pruned > 0) &&
        ranked.count <= MAX_SEARCH_TREE_SYMBOLS)
        put_search_tree(&to);
    put_symbols(&to, ranked);
}
