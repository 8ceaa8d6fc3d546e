#include "query/heat_rows.h"
#include <math.h>

/* Line 0 is the whole function. */
static const char *place_of(pdb_pool *pool, const char *file, const char *function, int64_t line) {
    return pdb_format(pool, "%s\n%s\n%lld", file, !line || !*file ? function : "", (long long)line);
}

static pdb_line_move move_of(const pdb_heat_view *view, size_t base_line) {
    const pdb_heat_spot *spot = &view->heats[PDB_BASE]->lines.items[base_line];
    return view->moves ? view->moves[base_line] : (pdb_line_move){spot->file, spot->line};
}

pdb_interner pdb_heat_matching_files(const pdb_heat_view *view, profdb_heatmap_options options) {
    pdb_interner files = {.pool = view->heats[PDB_TARGET]->pool};
    options.line = NULL; /* which of the base's lines are in the range depends on their moves */
    for (size_t side = 0; side < PDB_SIDES && view->heats[side]; side++) {
        const pdb_symbols *symbols = view->heats[side]->tree->symbols;
        const bool *matching = pdb_heat_look_up(view->heats[side], &options);
        for (size_t symbol = 0; symbol < symbols->count; symbol++)
            if (matching[symbol])
                pdb_intern_text(&files, symbols->items[symbol].file);
    }
    return files;
}

void pdb_heat_pair(pdb_heat_view *view, const pdb_interner *files, const pdb_line_move *moves) {
    const pdb_heat *base = view->heats[PDB_BASE];
    view->moves = moves;
    view->places.pool = base->pool;
    for (uint32_t at = 0; at < base->lines.count; at++) {
        pdb_line_move move = move_of(view, at);
        if (move.gone || pdb_interned(files, move.file, strlen(move.file)) == PDB_NONE)
            continue;
        const char *place = place_of(base->pool, move.file, base->lines.items[at].function, move.line);
        if (pdb_intern_text(&view->places, place) == view->base_lines.count)
            PDB_PUSH(base->pool, view->base_lines, at);
    }
}

static pdb_heat_row paired(const pdb_heat_view *view, pdb_heat_spot spot) {
    pdb_heat_row row = {spot};
    const pdb_heat *base = view->heats[PDB_BASE];
    const char *place = base ? place_of(base->pool, spot.file, spot.function, spot.line) : NULL;
    uint32_t number = place ? pdb_interned(&view->places, place, strlen(place)) : PDB_NONE;
    if (number != PDB_NONE) {
        row.base = &base->lines.items[view->base_lines.items[number]];
        row.estimated = move_of(view, view->base_lines.items[number]).estimated && row.base->line != spot.line;
        row.spot.function = *spot.function ? spot.function : row.base->function;
    }
    return row;
}

pdb_heat_row pdb_heat_row_at(const pdb_heat_view *view, const char *file, int64_t line) {
    const pdb_heat_spot *found = pdb_heat_at(view->heats[PDB_TARGET], file, line);
    return paired(view, found ? *found : (pdb_heat_spot){.file = file, .function = "", .line = line});
}

/* For each line, the name of a function on it that was asked for, or NULL. A line may hold several. */
static const char **matching_names(const pdb_heat *heat, const bool *matching) {
    const char **names = PDB_NEW(heat->pool, const char *, heat->lines.count);
    for (size_t symbol = 0; symbol < heat->tree->symbols->count; symbol++) {
        if (!matching[symbol])
            continue;
        const char *name = heat->tree->symbols->items[symbol].name, **best = &names[heat->line_of[symbol]];
        const char *heaviest = heat->lines.items[heat->line_of[symbol]].function;
        if (!*best || name == heaviest || (*best != heaviest && strcmp(name, *best) < 0))
            *best = name;
    }
    return names;
}

/* A range of lines is in the selection's numbers. */
static const bool *matching_in_base(const pdb_heat_view *view, profdb_heatmap_options options) {
    const pdb_heat *base = view->heats[PDB_BASE];
    pdb_line_range range = pdb_line_range_from(options.line);
    bool any_line = !options.line;
    options.line = NULL;
    bool *matching = pdb_heat_look_up(base, &options);
    for (size_t symbol = 0; symbol < base->tree->symbols->count && !any_line; symbol++) {
        int64_t line = matching[symbol] ? move_of(view, base->line_of[symbol]).line : 0;
        matching[symbol] = line >= range.first && line <= range.last;
    }
    return matching;
}

static pdb_heat_rows matching_lines(const pdb_heat_view *view, const profdb_heatmap_options *options) {
    const pdb_heat *heat = view->heats[PDB_TARGET], *base = view->heats[PDB_BASE];
    const char **names = matching_names(heat, pdb_heat_look_up(heat, options));
    const char **base_names = base ? matching_names(base, matching_in_base(view, *options)) : NULL;
    pdb_heat_rows rows = {0};
    for (size_t at = 0; at < heat->lines.count; at++) {
        if (!names[at])
            continue;
        pdb_heat_row row = paired(view, heat->lines.items[at]);
        row.spot.function = names[at];
        if (row.base && base_names)
            base_names[row.base - base->lines.items] = NULL;
        PDB_PUSH(heat->pool, rows, row);
    }
    for (size_t at = 0; base_names && at < base->lines.count; at++) {
        if (!base_names[at])
            continue;
        pdb_line_move move = move_of(view, at);
        const pdb_heat_spot *line = &base->lines.items[at];
        const pdb_heat_spot *now = move.gone || !*line->file ? NULL : pdb_heat_at(heat, move.file, move.line);
        pdb_heat_spot cold = {.file = move.file, .function = base_names[at], .line = move.line};
        PDB_PUSH(heat->pool, rows, (pdb_heat_row){now ? *now : cold, line, move.gone, move.estimated});
    }
    return rows;
}

pdb_heat_rows pdb_heat_matching_rows(const pdb_heat_view *view, const profdb_heatmap_options *options) {
    if (options->list == PROFDB_HEAT_LINES)
        return matching_lines(view, options);
    const pdb_heat *heat = view->heats[PDB_TARGET], *base = view->heats[PDB_BASE];
    bool by_function = options->list == PROFDB_HEAT_FUNCTIONS;
    pdb_heat_spots spots = pdb_heat_summarize(heat, pdb_heat_look_up(heat, options), by_function), base_spots = {0};
    if (base)
        base_spots = pdb_heat_summarize(base, matching_in_base(view, *options), by_function);
    pdb_heat_rows rows = {0};
    pdb_interner places = {.pool = heat->pool};
    PDB_EACH (spot, spots) {
        pdb_intern_text(&places, place_of(heat->pool, spot->file, spot->function, 0));
        PDB_PUSH(heat->pool, rows, (pdb_heat_row){*spot});
    }
    PDB_EACH (spot, base_spots) {
        const pdb_heat_spot *line = *spot->file ? pdb_heat_at(base, spot->file, spot->line) : NULL;
        const char *file = line ? move_of(view, (size_t)(line - base->lines.items)).file : spot->file;
        uint32_t at = pdb_intern_text(&places, place_of(heat->pool, file, spot->function, 0));
        while (at >= rows.count)
            PDB_PUSH(heat->pool, rows, (pdb_heat_row){{.file = file, .function = spot->function}, .gone = true});
        rows.items[at].base = spot;
    }
    return rows;
}

double pdb_heat_change(const pdb_heat_view *view, const pdb_heat_row *row, bool of_self) {
    const pdb_heat_spot *spots[] = {[PDB_TARGET] = &row->spot, [PDB_BASE] = row->base};
    double values[PDB_SIDES];
    for (size_t side = 0; side < PDB_SIDES; side++) {
        if (!view->heats[side] || !view->selections[side]->measurements.count)
            return NAN;
        const pdb_heat_spot *spot = spots[side];
        pdb_int128 sum = !spot ? 0 : of_self ? spot->self : spot->total;
        values[side] = pdb_cell_real(view->by_value ? pdb_selection_value(view->selections[side], 0, sum)
                                                    : pdb_share(sum, view->heats[side]->totals[0]));
    }
    return values[PDB_TARGET] - values[PDB_BASE];
}

int pdb_heat_file_order(const pdb_heat_spot *a, const pdb_heat_spot *b) {
    return *a->file || *b->file ? strcmp(a->file, b->file) : strcmp(a->function, b->function);
}

static int compare_places(const pdb_heat_row *a, const pdb_heat_row *b) {
    int order = pdb_heat_file_order(&a->spot, &b->spot);
    if (order || a->spot.line != b->spot.line)
        return order ? order : PDB_ORDER(a->spot.line, b->spot.line);
    if (a->gone != b->gone || (a->gone && a->base->line != b->base->line))
        return a->gone != b->gone ? PDB_ORDER(b->gone, a->gone) : PDB_ORDER(a->base->line, b->base->line);
    return strcmp(a->spot.function, b->spot.function);
}

typedef struct sorting {
    const pdb_heat_view *view;
    profdb_heat_order order;
} sorting;

static int compare_rows(const void *left, const void *right, void *context) {
    const pdb_heat_row *a = left, *b = right;
    const sorting *how = context;
    bool by_self = how->order == PROFDB_HEAT_BY_SELF;
    if (how->order == PROFDB_HEAT_BY_PLACE)
        return compare_places(a, b);
    double changes[] = {fabs(pdb_heat_change(how->view, a, by_self)), fabs(pdb_heat_change(how->view, b, by_self))};
    int order = PDB_ORDER(changes[1], changes[0]);
    if (order || (by_self && a->spot.self != b->spot.self))
        return order ? order : PDB_ORDER(b->spot.self, a->spot.self);
    return a->spot.total != b->spot.total ? PDB_ORDER(b->spot.total, a->spot.total) : compare_places(a, b);
}

void pdb_heat_sort(const pdb_heat_view *view, pdb_heat_rows rows, profdb_heat_order order) {
    PDB_SORT_WITH(rows, compare_rows, (&(sorting){view, order}));
}
