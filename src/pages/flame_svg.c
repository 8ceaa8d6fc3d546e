/* A flame graph as a static picture, laid out and coloured by the viewer's rules (src/web/layout.js, colors.js). */
#include "base/clock.h"
#include "base/units.h"
#include "model/names.h"
#include "pages/flame.h"
#include "pages/html.h"
#include "query/tallies.h"
#include "render/escape.h"
#include <math.h>

enum {
    WIDTH = 1200,
    MARGIN = 12,
    HEADER = 56,
    FOOTER = 52,
    NOTE_HEIGHT = 15,
    NOTE_COLUMNS = 160,
    ROW = 18,
    MAX_LEAF_HEIGHT = 8 * ROW
};
enum { LESS = 0x1C71D8, UNCHANGED = 0xC3C8D0, MORE = 0xE8490F };
#define GRAPH_WIDTH (WIDTH - 2.0 * MARGIN)
#define MIN_BOX_WIDTH 0.5
#define LETTER_WIDTH 6.65 /* of an 11 px monospace font */

typedef struct box {
    double size, pruned; /* in the width's sums, with negative values counted by their magnitude */
    double x, next_x, width, height;
    bool has_children;
} box;

typedef struct picture {
    pdb_pool *pool;
    pdb_buffer *out;
    const pdb_flame *flame;
    pdb_flame_view shown;
    const pdb_flame_split *split; /* the one to colour by, or NULL */
    box *boxes;
    double scale, graph_height;
    const pdb_indexes *leases; /* by node, or NULL */
    pdb_interner lease_names;
} picture;

static double sum_of(const picture *drawn, const pdb_int128 *values) {
    return (double)values[drawn->flame->width.column];
}

static double row_top(const picture *drawn, size_t node) {
    const pdb_view_node *nodes = drawn->shown.view->nodes.items;
    return (double)(nodes[node].depth - nodes[drawn->shown.root].depth) * ROW;
}

static void measure_boxes(picture *drawn) {
    const pdb_view *view = drawn->shown.view;
    size_t column = drawn->flame->width.column;
    pdb_int128 *shown_below = PDB_NEW(drawn->pool, pdb_int128, view->nodes.count);
    for (size_t node = view->nodes.count; node-- > drawn->shown.root;) {
        box *it = &drawn->boxes[node];
        pdb_int128 self = pdb_view_self(view, node)[column], total = pdb_view_total(view, node)[column];
        it->pruned = fabs((double)(total - self - shown_below[node]));
        it->size += fabs((double)self) + it->pruned;
        if (node == drawn->shown.root)
            break;
        uint32_t parent = view->nodes.items[node].parent;
        shown_below[parent] += total;
        drawn->boxes[parent].size += it->size;
        drawn->boxes[parent].has_children |= it->size > 0;
    }
}

static double leaf_amount(const picture *drawn, size_t node) {
    const box *it = &drawn->boxes[node];
    if (!drawn->flame->height.resolved || it->has_children || it->pruned > 0 || it->width < MIN_BOX_WIDTH)
        return 0;
    return fabs((double)pdb_view_total(drawn->shown.view, node)[drawn->flame->height.column]);
}

static int heaviest_first(const void *left, const void *right, void *boxes) {
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    double a_size = ((const box *)boxes)[a].size, b_size = ((const box *)boxes)[b].size;
    return a_size != b_size ? PDB_ORDER(b_size, a_size) : PDB_ORDER(a, b);
}

/* The nodes in the order in which they take their room. Either way a parent comes before its children. */
static pdb_indexes placing_order(const picture *drawn) {
    pdb_indexes order = {0};
    for (size_t node = drawn->shown.root; node < drawn->shown.view->nodes.count; node++)
        PDB_PUSH(drawn->pool, order, (uint32_t)node);
    if (drawn->flame->options.invert)
        PDB_SORT_WITH(order, heaviest_first, drawn->boxes);
    return order;
}

static void place_boxes(picture *drawn) {
    const pdb_view *view = drawn->shown.view;
    size_t root = drawn->shown.root;
    double tallest = 0;
    drawn->scale = drawn->boxes[root].size > 0 ? GRAPH_WIDTH / drawn->boxes[root].size : 0;
    pdb_indexes order = placing_order(drawn);
    PDB_EACH (next, order) {
        size_t node = *next;
        box *it = &drawn->boxes[node];
        double *next_x = node == root ? &(double){MARGIN} : &drawn->boxes[view->nodes.items[node].parent].next_x;
        it->width = it->size * drawn->scale;
        it->x = it->next_x = *next_x;
        *next_x += it->width;
        tallest = fmax(tallest, leaf_amount(drawn, node));
    }
    for (size_t node = root; node < view->nodes.count; node++) {
        box *it = &drawn->boxes[node];
        it->height = ROW + (tallest > 0 ? (MAX_LEAF_HEIGHT - ROW) * leaf_amount(drawn, node) / tallest : 0);
        if (it->width >= MIN_BOX_WIDTH)
            drawn->graph_height = fmax(drawn->graph_height, row_top(drawn, node) + it->height + (it->pruned > 0) * ROW);
    }
}

static uint32_t blend(uint32_t from, uint32_t to, double part) {
    uint32_t mixed = 0;
    for (int shift = 0; shift < 24; shift += 8)
        mixed |= (uint32_t)lround((from >> shift & 0xFF) * (1 - part) + (to >> shift & 0xFF) * part) << shift;
    return mixed;
}

static uint32_t box_fill(uint32_t color) {
    return blend(color, 0xFFFFFF, 0.4);
}

static uint32_t change_color(double strength) {
    return blend(UNCHANGED, strength < 0 ? LESS : MORE, fabs(strength));
}

static double scaled_base(const picture *drawn, const pdb_int128 *values) {
    return (double)values[drawn->flame->base.column] * drawn->flame->base_factor;
}

/* Full colour needs a change of a third of the box and a 200th of the whole, so that small boxes' noise stays pale. */
static uint32_t color_by_change(const picture *drawn, const pdb_int128 *total) {
    const pdb_int128 *all = drawn->flame->sums.total;
    double before = scaled_base(drawn, total), after = sum_of(drawn, total), change = fabs(after - before);
    if (change == 0)
        return UNCHANGED;
    double whole = fmax(fabs(sum_of(drawn, all)), fabs(scaled_base(drawn, all)));
    double strength = fmin(1, fmin(3 * change / fmax(fabs(before), fabs(after)), sqrt(200 * change / whole)));
    return change_color(after < before ? -strength : strength);
}

/* The colour of the largest part. A tie is neutral. */
static uint32_t color_by_split(const pdb_flame_split *split, const pdb_int128 *values) {
    uint32_t color = PDB_NEUTRAL;
    pdb_int128 largest = 0;
    for (size_t part = 0; part < split->values.count; part++) {
        pdb_int128 weight = pdb_abs(values[split->column + part]);
        if (weight >= largest)
            color = weight > largest ? split->colors.items[part] : PDB_NEUTRAL;
        largest = weight > largest ? weight : largest;
    }
    return color;
}

static uint32_t box_color(const picture *drawn, size_t node) {
    const pdb_view *view = drawn->shown.view;
    uint32_t symbol = view->nodes.items[node].symbol;
    if (!symbol)
        return PDB_NEUTRAL;
    if (drawn->split)
        return color_by_split(drawn->split,
                              drawn->split->by_own ? pdb_flame_own(&drawn->shown, node) : pdb_view_total(view, node));
    if (pdb_same(drawn->flame->options.color, "diff"))
        return color_by_change(drawn, pdb_view_total(view, node));
    return pdb_package_color(drawn->flame, drawn->flame->package_of[symbol]);
}

static void put_length(pdb_buffer *out, const char *attribute, double value) {
    char text[PDB_NUMBER_SIZE];
    pdb_putf(out, " %s=\"%s\"", attribute, pdb_format_decimal(llround(value * 100), 2, text));
}

static void put_rect(pdb_buffer *out, double x, double y, double width, double height, const char *fill) {
    pdb_puts(out, "<rect");
    put_length(out, "x", x);
    put_length(out, "y", y);
    put_length(out, "width", width);
    put_length(out, "height", height);
    pdb_putf(out, " fill=\"%s\"/>", fill);
}

/* Shortens the text to fit `room`, and returns its width. */
static double put_text(const picture *drawn, double x, double y, double room, const char *class_name,
                       const char *text) {
    pdb_buffer fitted = pdb_buffer_new(drawn->pool);
    size_t letters = pdb_put_shortened(&fitted, pdb_safe_text(drawn->pool, text), (size_t)(room / LETTER_WIDTH));
    pdb_putf(drawn->out, *class_name ? "<text class=\"%s\"" : "<text%s", class_name);
    put_length(drawn->out, "x", x);
    put_length(drawn->out, "y", y);
    pdb_putc(drawn->out, '>');
    pdb_put_markup_text(drawn->out, fitted.data);
    pdb_puts(drawn->out, "</text>");
    return (double)letters * LETTER_WIDTH;
}

static const char *amount_text(const picture *drawn, pdb_flame_measure measure, const pdb_int128 *values) {
    char share[PDB_NUMBER_SIZE];
    double value = pdb_cell_real(pdb_flame_value(measure, values));
    double part = (double)values[measure.column] / (double)drawn->flame->sums.total[measure.column];
    if (!isfinite(value) || !isfinite(part))
        return "0";
    return pdb_format(drawn->pool, "%s (%s%%)", pdb_quantity_text(drawn->pool, value, measure.resolved->unit),
                      pdb_format_double(round(part * 10000) / 100, share));
}

static double top_of(const picture *drawn, double from_root, double height) {
    bool upward = drawn->flame->options.layout == PROFDB_ROOT_AT_BOTTOM;
    return HEADER + (upward ? drawn->graph_height - from_root - height : from_root);
}

/* A name that does not fit loses its package and type before it is shortened. */
static const char *box_caption(const picture *drawn, const char *name, double room) {
    if ((double)strlen(name) * LETTER_WIDTH <= room)
        return name;
    const char *function = pdb_split_name(drawn->pool, name).function;
    return *function ? function : name;
}

static void put_fact(const picture *drawn, const char *caption, const char *text) {
    pdb_putc(drawn->out, '\n');
    pdb_put_markup_text(drawn->out, pdb_format(drawn->pool, "%s %s", caption, text));
}

static const char *quantity_of(const picture *drawn, pdb_flame_measure measure, const pdb_int128 *values,
                               const char *unit) {
    return pdb_quantity_text(drawn->pool, pdb_cell_real(pdb_flame_value(measure, values)), unit);
}

static void put_tooltip_facts(const picture *drawn, size_t node) {
    const pdb_flame *flame = drawn->flame;
    const pdb_int128 *total = pdb_view_total(drawn->shown.view, node), *own = pdb_flame_own(&drawn->shown, node);
    put_fact(drawn, "total", amount_text(drawn, flame->width, total));
    if (flame->base.resolved)
        put_fact(drawn, "before", amount_text(drawn, flame->base, total));
    if (flame->height.resolved)
        put_fact(drawn, "height", amount_text(drawn, flame->height, total));
    for (size_t part = 0; drawn->split && part < drawn->split->values.count; part++) {
        pdb_flame_measure measure = {flame->width.resolved, drawn->split->column + part};
        if (total[measure.column])
            put_fact(drawn, drawn->split->values.items[part],
                     quantity_of(drawn, measure, total, measure.resolved->unit));
    }
    if (pdb_flame_counts_spans(flame, &drawn->shown) && own[flame->spans.column]) {
        put_fact(drawn, "spans", quantity_of(drawn, flame->spans, own, "count"));
        put_fact(drawn, "their duration", quantity_of(drawn, flame->span_duration, own, "nanoseconds"));
    }
    if (drawn->leases)
        PDB_EACH (lease, drawn->leases[node])
            put_fact(drawn, "lease",
                     *lease < drawn->lease_names.keys.count ? pdb_interner_text(&drawn->lease_names, *lease) : "…");
}

static void put_box(const picture *drawn, size_t node) {
    const pdb_flame *flame = drawn->flame;
    const box *it = &drawn->boxes[node];
    uint32_t number = drawn->shown.view->nodes.items[node].symbol;
    const pdb_symbol *symbol = &flame->tree->symbols->items[number];
    const char *name = !number        ? (flame->options.function ? flame->options.function : "all")
                       : symbol->line ? pdb_format(drawn->pool, "%s:%lld", symbol->name, (long long)symbol->line)
                                      : symbol->name;
    pdb_puts(drawn->out, "<g><title>");
    pdb_put_markup_text(drawn->out, name);
    put_tooltip_facts(drawn, node);
    pdb_puts(drawn->out, "</title>");
    double row = row_top(drawn, node), gap = it->width > 3 ? 0.5 : 0;
    const char *fill = pdb_format(drawn->pool, "#%06x", box_fill(box_color(drawn, node)));
    put_rect(drawn->out, it->x, top_of(drawn, row, it->height), it->width - gap, it->height - 1, fill);
    if (it->width >= 6 + 4 * LETTER_WIDTH)
        put_text(drawn, it->x + 3, top_of(drawn, row, ROW) + 12.5, it->width - 6, "",
                 box_caption(drawn, name, it->width - 6));
    pdb_puts(drawn->out, "</g>\n");
    if (it->pruned * drawn->scale >= MIN_BOX_WIDTH)
        put_rect(drawn->out, it->next_x, top_of(drawn, row + ROW, ROW), it->pruned * drawn->scale, ROW - 1,
                 "url(#pruned)");
}

static void put_legend_entry(const picture *drawn, double *x, uint32_t color, const char *text) {
    double y = HEADER + drawn->graph_height + 12, room = fmin(WIDTH - MARGIN - *x - 14, 260);
    if (room < 60)
        return;
    put_rect(drawn->out, *x, y, 10, 10, pdb_format(drawn->pool, "#%06x", box_fill(color)));
    *x += 30 + put_text(drawn, *x + 14, y + 9, room, "", text);
}

static void put_legend(const picture *drawn) {
    const pdb_flame *flame = drawn->flame;
    double x = MARGIN;
    if (drawn->split) {
        for (size_t part = 0; part < drawn->split->values.count; part++)
            if (flame->sums.total[drawn->split->column + part])
                put_legend_entry(drawn, &x, drawn->split->colors.items[part], drawn->split->values.items[part]);
    } else if (pdb_same(flame->options.color, "diff")) {
        static const char *const steps[] = {"much less", "less", "the same", "more", "much more"};
        for (int step = 0; step < (int)PDB_COUNT(steps); step++)
            put_legend_entry(drawn, &x, change_color(step / 2.0 - 1), steps[step]);
    } else {
        for (uint32_t rank = 0; rank < flame->packages.keys.count && rank <= PDB_DISTINCT_COLORS; rank++)
            if (flame->packages.keys.items[rank].size)
                put_legend_entry(drawn, &x, flame->package_colors.items[rank],
                                 pdb_interner_text(&flame->packages, rank));
    }
}

/* Notes are broken into lines, since a shortened warning would lose its point. */
static void add_note(const picture *drawn, pdb_strings *lines, const char *text) {
    for (size_t left = strlen(text); left;) {
        const char *space = left > NOTE_COLUMNS ? memrchr(text, ' ', NOTE_COLUMNS) : NULL;
        size_t size = space ? (size_t)(space - text) + 1 : left;
        PDB_PUSH(drawn->pool, *lines, pdb_strndup(drawn->pool, text, size));
        text += size;
        left -= size;
    }
}

static pdb_strings note_lines(const picture *drawn) {
    const pdb_flame *flame = drawn->flame;
    pdb_strings lines = {0};
    PDB_EACH (warning, flame->about->warnings.texts)
        add_note(drawn, &lines, pdb_format(drawn->pool, "Warning: %s.", *warning));
    const char *reason = pdb_text_of(pdb_field_cell(flame->about, "reason"));
    long long before = (long long)pdb_field_cell(flame->about, "base_profiles").units;
    if (reason)
        add_note(drawn, &lines,
                 pdb_format(drawn->pool, "Against %lld profile%s: %s.", before, pdb_plural(before), reason));
    if (flame->height.resolved && flame->height.resolved->metric)
        add_note(drawn, &lines,
                 pdb_format(drawn->pool, "Leaves are as tall as their %s.", flame->height.resolved->metric->name));
    if (drawn->shown.view->pruned)
        add_note(drawn, &lines, "Hatching stands for branches too small to draw; every total includes them.");
    return lines;
}

static void put_captions(const picture *drawn, const pdb_strings *notes) {
    const pdb_flame *flame = drawn->flame;
    const pdb_resolved_selection *resolved = flame->width.resolved;
    pdb_buffer facts = pdb_buffer_new(drawn->pool);
    if (resolved->measurements.count) {
        int64_t profiles = resolved->buckets[0].profiles;
        pdb_putf(
            &facts, "%s · %s · %lld profile%s · %s to %s", resolved->metric->name,
            amount_text(drawn, flame->width, pdb_view_total(drawn->shown.view, drawn->shown.root)), (long long)profiles,
            pdb_plural(profiles), pdb_time_text(drawn->pool, resolved->measurements.items[0].time_ns),
            pdb_time_text(drawn->pool, pdb_last_time_ns(resolved->measurements.items, resolved->measurements.count)));
    }
    pdb_strings filters = pdb_filter_texts(flame->pool, &flame->width.resolved->selection);
    PDB_EACH (filter, filters)
        pdb_putf(&facts, " · %s", *filter);
    pdb_puts(&facts, flame->options.invert ? " · inverted" : "");
    put_text(drawn, MARGIN, 26, GRAPH_WIDTH * 0.6, "heading", flame->options.title);
    put_text(drawn, MARGIN, 44, GRAPH_WIDTH, "muted", facts.data);
    double y = HEADER + drawn->graph_height + 40;
    for (size_t at = 0; at < notes->count; at++)
        put_text(drawn, MARGIN, y + (double)at * NOTE_HEIGHT, GRAPH_WIDTH, "muted", notes->items[at]);
}

void pdb_write_flame_svg(pdb_sink *sink, const pdb_flame *flame) {
    picture drawn = {.pool = flame->pool,
                     .out = &sink->text,
                     .flame = flame,
                     .shown = pdb_flame_single_view(flame, MIN_BOX_WIDTH / GRAPH_WIDTH)};
    drawn.boxes = PDB_NEW(flame->pool, box, drawn.shown.view->nodes.count);
    PDB_EACH (split, flame->splits) {
        if (pdb_same(split->name, flame->options.color))
            drawn.split = split;
    }
    pdb_interner lease_names = {.pool = flame->pool};
    drawn.leases = pdb_flame_leases(flame, &drawn.shown, &lease_names);
    drawn.lease_names = lease_names;
    measure_boxes(&drawn);
    place_boxes(&drawn);
    pdb_strings notes = note_lines(&drawn);
    long height =
        HEADER + lround(drawn.graph_height) + FOOTER + (notes.count ? (long)notes.count - 1 : 0) * NOTE_HEIGHT;
    pdb_putf(drawn.out,
             "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%ld\" viewBox=\"0 0 %d %ld\">\n"
             "<style>text{font:11px Menlo,Consolas,'Liberation Mono',monospace;fill:#181c24}.muted{fill:#626b7a}"
             ".heading{font:600 17px system-ui,sans-serif}</style>\n"
             "<pattern id=\"pruned\" width=\"5\" height=\"5\" patternUnits=\"userSpaceOnUse\">"
             "<path d=\"M0 5L5 0\" stroke=\"#%06x\" stroke-width=\"0.7\"/></pattern>\n"
             "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n",
             WIDTH, height, WIDTH, height, PDB_NEUTRAL);
    put_captions(&drawn, &notes);
    put_legend(&drawn);
    for (size_t node = drawn.shown.root; node < drawn.shown.view->nodes.count; node++) {
        if (drawn.boxes[node].width >= MIN_BOX_WIDTH)
            put_box(&drawn, node);
        pdb_sink_drain(sink);
    }
    pdb_puts(drawn.out, "</svg>");
}
