/* A flame graph as the JSON that the viewer takes; docs/pages.md gives its keys. */
#include "pages/flame.h"
#include "pages/html.h"
#include "query/leaves.h"
#include "render/escape.h"
#include <math.h>

enum { MAX_LISTED = 2500, MAX_SYMBOLS_WITH_ROUTES = 8000 };

typedef struct writer {
    pdb_sink *sink;
    pdb_buffer *out;
    const pdb_flame *flame;
    pdb_indexes symbols; /* those in the data, in its order */
    uint32_t *positions; /* by the tree's symbol: one more than its place in `symbols`, or 0 */
    pdb_interner files, packages, leases;
} writer;

/* A sum is exact: as a string if a double would round it. A mean or rate has ten figures. */
static void put_amount(pdb_buffer *out, pdb_cell cell) {
    char text[PDB_NUMBER_SIZE];
    pdb_put_comma(out);
    if (cell.type == PROFDB_NULL) {
        pdb_putc(out, '0');
    } else if (cell.type == PROFDB_REAL) {
        double scale = cell.real ? pow(10, 9 - floor(log10(fabs(cell.real)))) : 1;
        pdb_puts(out, pdb_format_double(scale > 1 ? round(cell.real * scale) / scale : round(cell.real), text));
    } else if (pdb_abs(cell.units) >= INT64_C(1000000000000000)) {
        pdb_putf(out, "\"%s\"", pdb_format_decimal(cell.units, cell.decimals, text));
    } else {
        size_t length = strlen(pdb_format_decimal(cell.units, cell.decimals, text)), zeros = 0;
        while (zeros + 1 < length && text[length - zeros - 1] == '0')
            zeros++;
        pdb_put(out, text, zeros > 2 ? length - zeros : length);
        if (zeros > 2)
            pdb_putf(out, "e%zu", zeros);
    }
}

static void put_index(pdb_buffer *out, uint32_t index) {
    char text[PDB_NUMBER_SIZE];
    pdb_put_comma(out);
    pdb_puts(out, pdb_format_decimal(index == PDB_NONE ? -1 : (pdb_int128)index, 0, text));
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
        put_amount(to->out, pdb_flame_value(sides[side], self));
        put_amount(to->out, pdb_flame_value(sides[side], total));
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
    if (count == 1) {
        put_index(to->out, last);
        return;
    }
    pdb_puts(to->out, count ? ",[" : ",null");
    for (uint32_t part = 0; part < split->values.count; part++)
        if (values[split->column + part]) {
            put_index(to->out, part);
            put_amount(to->out,
                       pdb_flame_value((pdb_flame_measure){to->flame->width.resolved, split->column + part}, values));
        }
    pdb_puts(to->out, count ? "]" : "");
}

static void put_node_columns(const writer *to) {
    const pdb_flame *flame = to->flame;
    pdb_puts(to->out, ",\"node_columns\":[\"depth\",\"symbol\",\"self\",\"total\"");
    pdb_puts(to->out, flame->base.resolved ? ",\"base_self\",\"base_total\"" : "");
    pdb_puts(to->out, flame->height.resolved ? ",\"height\"" : "");
    PDB_EACH (split, flame->splits) {
        const char *names[] = {split->name, pdb_format(flame->pool, "own:%s", split->name)};
        for (int own = 0; own <= split->by_own; own++) {
            pdb_putc(to->out, ',');
            pdb_put_json_string(to->out, names[own]);
        }
    }
    pdb_puts(to->out, flame->spans.resolved ? ",\"spans\",\"span_duration_ns\",\"leases\"]" : "]");
}

static void put_node(writer *to, const pdb_flame_view *shown, size_t node, const pdb_indexes *leases) {
    const pdb_flame *flame = to->flame;
    const pdb_view_node *nodes = shown->view->nodes.items;
    const pdb_int128 *self = pdb_view_self(shown->view, node), *total = pdb_view_total(shown->view, node);
    const pdb_int128 *own = pdb_flame_own(shown, node);
    pdb_put_comma(to->out);
    pdb_putc(to->out, '[');
    put_index(to->out, nodes[node].depth - nodes[shown->root].depth);
    put_index(to->out, position_of(to, nodes[node].symbol));
    put_sums(to, self, total);
    if (flame->height.resolved)
        put_amount(to->out, pdb_flame_value(flame->height, total));
    PDB_EACH (split, flame->splits) {
        put_parts(to, split, total);
        if (split->by_own)
            put_parts(to, split, own);
    }
    if (pdb_flame_counts_spans(flame, shown)) {
        put_amount(to->out, pdb_flame_value(flame->spans, own));
        put_amount(to->out, pdb_flame_value(flame->span_duration, own));
    }
    if (leases && leases[node].count) {
        pdb_puts(to->out, ",[");
        PDB_EACH (lease, leases[node])
            put_index(to->out, *lease);
        pdb_putc(to->out, ']');
    }
    pdb_putc(to->out, ']');
    pdb_sink_drain(to->sink);
}

static void put_view(writer *to, const pdb_flame_view *shown) {
    pdb_view_options options = shown->options;
    const pdb_indexes *leases = pdb_flame_leases(to->flame, shown, &to->leases);
    pdb_put_comma(to->out);
    pdb_puts(to->out, options.invert ? "{\"invert\":true" : "{");
    if (options.function)
        pdb_put_member(to->out, "function", pdb_text(options.function));
    if (shown->view->pruned) {
        pdb_put_member(to->out, "pruned", pdb_integer((int64_t)shown->view->pruned));
        pdb_put_member(to->out, "min_fraction", pdb_real(options.min_fraction));
    }
    pdb_put_key(to->out, "nodes");
    pdb_putc(to->out, '[');
    for (size_t node = shown->root; node < shown->view->nodes.count; node++)
        put_node(to, shown, node, leases);
    pdb_puts(to->out, "]}\n");
}

/* Five bits a letter, lowest first; the letters after the 32nd say that more follow. */
static void put_varint(pdb_buffer *out, pdb_int128 number) {
    static const char letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (; number >= 32; number >>= 5)
        pdb_putc(out, letters[32 + (number & 31)]);
    pdb_putc(out, letters[number]);
}

/* For each node after the root: how many levels it lies above the last one's children, which of its caller's callees it
 * is (by order of first sight, and then its symbol), and its weights. Only their proportions matter. */
static void put_routes(writer *to) {
    const pdb_view *routes = pdb_flame_routes(to->flame);
    if (!routes)
        return;
    pdb_int128 factor = 0;
    PDB_EACH (weight, routes->self)
        factor = *weight && (!factor || *weight % factor) ? pdb_gcd(*weight, factor) : factor;
    pdb_map callees = {.pool = to->flame->pool};
    uint32_t *callee_counts = PDB_NEW(to->flame->pool, uint32_t, to->flame->tree->symbols->count);
    const pdb_view_node *nodes = routes->nodes.items;
    pdb_puts(to->out, ",\"routes\":\"");
    for (size_t node = 0; factor && node < routes->nodes.count; node++) {
        if (node) {
            uint32_t caller = nodes[nodes[node].parent].symbol, next = callee_counts[caller] + 1;
            uint32_t callee = pdb_map_add(&callees, pdb_pair(caller, nodes[node].symbol), next);
            put_varint(to->out, nodes[node - 1].depth + 1 - nodes[node].depth);
            put_varint(to->out, callee - 1);
            if (callee == next)
                put_varint(to->out, position_of(to, nodes[node].symbol));
            callee_counts[caller] += callee == next;
        }
        for (int side = 0; side <= (to->flame->base.resolved != NULL); side++)
            put_varint(to->out, pdb_view_self(routes, node)[side] / factor);
    }
    pdb_puts(to->out, "\"\n");
}

static void put_symbol(writer *to, const pdb_leaf *leaf, uint32_t number) {
    const pdb_flame *flame = to->flame;
    const pdb_symbol *symbol = &flame->tree->symbols->items[number];
    pdb_cell category = number && !symbol->is_label ? pdb_integer(leaf->category) : PDB_NULL;
    pdb_put_comma(to->out);
    pdb_putc(to->out, '[');
    pdb_put_json_string(to->out, number ? symbol->name : "all");
    put_index(to->out, pdb_intern_text(&to->files, leaf->file));
    pdb_putf(to->out, ",%lld", (long long)leaf->line);
    put_index(to->out, pdb_intern_text(&to->packages, flame->package_of[number]));
    pdb_putf(to->out, ",%d,", symbol->is_label);
    pdb_put_json_cell(to->out, category);
    size_t first = number * flame->tree->columns;
    put_sums(to, &flame->sums.self[first], &flame->sums.total[first]);
    pdb_putc(to->out, ']');
    pdb_sink_drain(to->sink);
}

static void put_interned(pdb_buffer *out, const char *key, const pdb_interner *texts, const pdb_flame *coloring) {
    pdb_put_key(out, key);
    pdb_putc(out, '[');
    PDB_EACH (text, texts->keys) {
        pdb_put_comma(out);
        pdb_puts(out, coloring ? "[" : "");
        pdb_put_json_string(out, text->data);
        if (coloring)
            pdb_putf(out, ",\"#%06x\"]", pdb_package_color(coloring, text->data));
    }
    pdb_putc(out, ']');
}

static void put_symbols(writer *to, pdb_indexes ranked) {
    const pdb_leaf *leaves = pdb_leaves_of(to->flame->pool, to->flame->merge, to->symbols);
    pdb_putf(
        to->out,
        ",\"symbol_columns\":[\"name\",\"file\",\"line\",\"package\",\"is_label\",\"category\",\"self\",\"total\"%s]",
        to->flame->base.resolved ? ",\"base_self\",\"base_total\"" : "");
    pdb_puts(to->out, ",\n\"symbols\":[");
    PDB_EACH (symbol, to->symbols)
        put_symbol(to, &leaves[symbol - to->symbols.items], *symbol);
    pdb_puts(to->out, "]\n");
    int64_t left_out = 0;
    PDB_EACH (symbol, ranked)
        left_out += !to->positions[*symbol];
    pdb_put_member(to->out, "symbols_left_out", pdb_integer(left_out));
    put_interned(to->out, "files", &to->files, NULL);
    put_interned(to->out, "packages", &to->packages, to->flame);
    put_interned(to->out, "leases", &to->leases, NULL);
}

static void put_splits(pdb_buffer *out, const pdb_flame *flame) {
    pdb_puts(out, ",\"splits\":[");
    PDB_EACH (split, flame->splits) {
        pdb_put_comma(out);
        pdb_putc(out, '{');
        pdb_put_member(out, "name", pdb_text(split->name));
        pdb_put_key(out, "values");
        pdb_put_string_array(out, split->values.items, split->values.count);
        pdb_puts(out, ",\"colors\":[");
        PDB_EACH (color, split->colors)
            pdb_putf(out, "%s\"#%06x\"", color == split->colors.items ? "" : ",", *color);
        pdb_puts(out, "]}");
    }
    pdb_putc(out, ']');
}

static void put_base(pdb_buffer *out, const pdb_flame *flame) {
    const pdb_resolved_selection *base = flame->base.resolved;
    const pdb_measurements *measurements = &base->measurements;
    double units = pdb_cell_real(pdb_selection_value(flame->width.resolved, 0, 1)) /
                   pdb_cell_real(pdb_selection_value(base, 0, 1));
    pdb_puts(out, ",\"base\":{");
    pdb_put_member(out, "profiles", pdb_integer(measurements->count ? base->buckets[0].profiles : 0));
    pdb_put_member(out, "first_time", measurements->count ? pdb_time(measurements->items[0].time_ns) : PDB_NULL);
    pdb_put_member(out, "last_time",
                   measurements->count ? pdb_time(measurements->items[measurements->count - 1].time_ns) : PDB_NULL);
    pdb_put_member(out, "factor", pdb_real(isfinite(units) ? flame->base_factor * units : 0));
    pdb_put_member(out, "by_share", pdb_boolean(flame->by_share));
    pdb_putc(out, '}');
}

static void put_description(pdb_buffer *out, const pdb_flame *flame) {
    const profdb_flame_options *options = &flame->options;
    pdb_put_member(out, "title", pdb_text(options->title));
    PDB_EACH (field, flame->about->fields)
        pdb_put_member(out, field->name, field->value);
    pdb_put_key(out, "warnings");
    pdb_put_string_array(out, flame->about->warnings.texts.items, flame->about->warnings.texts.count);
    pdb_strings filters = pdb_filter_texts(flame->pool, &flame->width.resolved->selection);
    pdb_put_key(out, "filters");
    pdb_put_string_array(out, filters.items, filters.count);
    pdb_put_member(out, "by_line", pdb_boolean(flame->width.resolved->selection.granularity == PROFDB_BY_LINE));
    pdb_puts(out, ",\"start\":{");
    pdb_put_member(out, "invert", pdb_boolean(options->invert));
    pdb_put_member(out, "layout", pdb_text(options->layout == PROFDB_ROOT_AT_BOTTOM ? "flame" : "icicle"));
    pdb_put_member(out, "color", pdb_text(options->color));
    pdb_put_member(out, "function", pdb_text(options->function ? options->function : ""));
    pdb_putc(out, '}');
    if (flame->height.resolved && flame->height.resolved->metric) {
        pdb_puts(out, ",\"height\":{");
        pdb_put_member(out, "metric", pdb_text(flame->height.resolved->metric->name));
        pdb_put_member(out, "unit", pdb_text(flame->height.resolved->unit));
        pdb_putc(out, '}');
    }
    if (flame->base.resolved)
        put_base(out, flame);
    put_splits(out, flame);
}

void pdb_write_flame_data(pdb_sink *sink, const pdb_flame *flame, bool lone_view) {
    pdb_pool *pool = flame->pool;
    writer to = {sink, &sink->text, flame, {0}, PDB_NEW(pool, uint32_t, flame->tree->symbols->count)};
    to.files = to.packages = to.leases = (pdb_interner){.pool = pool};
    pdb_indexes ranked = pdb_flame_ranking(flame), listed = ranked;
    bool is_part = lone_view && (flame->options.function || flame->options.path);
    listed.count = is_part ? 0 : listed.count < MAX_LISTED ? listed.count : MAX_LISTED;
    position_of(&to, 0);
    PDB_EACH (symbol, listed)
        position_of(&to, *symbol);
    pdb_flame_views views = {0};
    if (lone_view)
        PDB_PUSH(pool, views, pdb_flame_lone_view(flame, 0));
    else
        views = pdb_flame_page_views(flame, listed);

    pdb_putc(to.out, '{');
    put_description(to.out, flame);
    put_node_columns(&to);
    pdb_puts(to.out, ",\n\"views\":[");
    PDB_EACH (view, views)
        put_view(&to, view);
    pdb_putc(to.out, ']');
    if ((lone_view ? flame->options.routes : views.items[0].view->pruned > 0) &&
        ranked.count <= MAX_SYMBOLS_WITH_ROUTES)
        put_routes(&to);
    put_symbols(&to, ranked);
    pdb_putc(to.out, '}');
}
