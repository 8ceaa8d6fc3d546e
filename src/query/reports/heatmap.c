/* `profdb heatmap`: the rows of line heat, their order, and the source text around them. */
#include "model/names.h"
#include "model/report.h"
#include "query/heat.h"
#include "query/merge.h"
#include "query/source_files.h"
#include <stdlib.h>

#define DEFAULT_THRESHOLD 0.5

static const profdb_column columns[] = {
    {"file", PROFDB_PLAIN, .help = "the source file, as the profile names it"},
    {"line", PROFDB_PLAIN, .help = "the line; for a function or a file, that with the greatest total"},
    {"function", PROFDB_PLAIN, .help = "the function's stable name"},
    {"package", PROFDB_PLAIN, .detail = true, .help = "the package or namespace in that name"},
    {"type", PROFDB_PLAIN, .detail = true, .help = "the type or class in it"},
    {"short_name", PROFDB_PLAIN, .detail = true, .help = "the rest of it"},
    {"self", PROFDB_AMOUNT, .help = "the samples that end there"},
    {"total", PROFDB_AMOUNT, .help = "the samples that pass through, each once"},
    {"self_share", PROFDB_SHARE, .detail = true, .help = "self as a part of the whole"},
    {"total_share", PROFDB_SHARE, .help = "total as a part of the whole"},
    {"level", PROFDB_PLAIN, .help = "0 to 5, among the lines of its file; for a function or a file, the highest"},
    {"global_level", PROFDB_PLAIN, .help = "0 to 5, among all lines"},
    {"lines", PROFDB_PLAIN, .detail = true, .help = "how many lines with samples the row stands for"},
    {"source", PROFDB_PLAIN, .detail = true, .help = "the line's text, with `profdb heatmap --source`"},
    {0},
};

static const char *const lists[] = {"lines", "functions", "files", NULL};

typedef struct heat_report {
    pdb_pool *pool;
    profdb_heatmap_options options;
    const pdb_resolved_selection *resolved;
    const pdb_heat *heat;
    profdb_result *result;
    pdb_interner names;
    PDB_ARRAY(pdb_name_parts) parts; /* of each of `names` */
} heat_report;

static void check_options(profdb_heatmap_options *options) {
    if (!(options->threshold >= 0 && options->threshold <= 1))
        pdb_fail(PROFDB_USAGE, "--threshold must be above 0 and at most 1");
    if (options->threshold == 0)
        options->threshold = DEFAULT_THRESHOLD;
    if ((unsigned)options->list > PROFDB_HEAT_FILES || (unsigned)options->sort > PROFDB_HEAT_BY_TOTAL)
        pdb_fail(PROFDB_USAGE, "unknown choice of rows or of their order");
    if (options->limit < 0 || options->context < 0)
        pdb_fail(PROFDB_USAGE, "--limit and --context cannot be negative");
    if (options->source && options->list != PROFDB_HEAT_LINES)
        pdb_fail(PROFDB_USAGE, "--source shows lines, and cannot go with --list %s", lists[options->list]);
    pdb_line_range_from(options->line);
}

/* Line numbers move between versions of one service. Different services may have different versions. */
static void warn_of_versions(pdb_pool *pool, pdb_resolved_selection *resolved) {
    pdb_map seen = {.pool = pool}, first_versions = {.pool = pool};
    pdb_interner versions = {.pool = pool};
    PDB_EACH (measurement, resolved->measurements) {
        uint32_t position = (uint32_t)(measurement - resolved->measurements.items) + 1;
        if (!measurement->multiplier || pdb_map_add(&seen, (uint64_t)measurement->series->id, position) != position)
            continue;
        const char *version = pdb_label_value(pool, measurement->series->labels, "version");
        if (!version)
            continue;
        uint32_t number = pdb_intern_text(&versions, version) + 1;
        uint32_t first = pdb_map_add(&first_versions, (uint64_t)measurement->series->service->id, number);
        if (first == number)
            continue;
        pdb_selection_warn(resolved, "mixed_versions",
                           "the selection mixes versions of %s (such as %s and %s), and lines move between versions: "
                           "choose one with --where version=...",
                           measurement->series->service->name, pdb_interner_text(&versions, first - 1), version);
        return;
    }
}

static int compare_places(const void *left, const void *right) {
    const pdb_heat_spot *a = left, *b = right;
    return a->file_index != b->file_index ? PDB_ORDER(a->file_index, b->file_index) : PDB_ORDER(a->line, b->line);
}

static int compare_spots(const void *left, const void *right, void *context) {
    const pdb_heat_spot *a = left, *b = right;
    profdb_heat_order sort = *(profdb_heat_order *)context;
    if (sort == PROFDB_HEAT_BY_SELF && a->self != b->self)
        return PDB_ORDER(b->self, a->self);
    if (sort != PROFDB_HEAT_BY_PLACE && a->total != b->total)
        return PDB_ORDER(b->total, a->total);
    return compare_places(a, b) ? compare_places(a, b) : strcmp(a->function, b->function);
}

static void sort_spots(pdb_heat_spots spots, profdb_heat_order sort) {
    pdb_sort(spots.items, spots.count, sizeof *spots.items, compare_spots, &sort);
}

static pdb_heat_spots matching_spots(const heat_report *report) {
    const pdb_heat *heat = report->heat;
    const bool *matching = pdb_heat_look_up(heat, &report->options);
    if (report->options.list != PROFDB_HEAT_LINES)
        return pdb_heat_summarize(heat, matching, report->options.list == PROFDB_HEAT_FUNCTIONS);

    /* A line that several functions share goes by the name of one that was asked for. */
    const char **names = PDB_NEW(report->pool, const char *, heat->lines.count);
    for (size_t symbol = 0; symbol < heat->tree->symbols->count; symbol++) {
        if (!matching[symbol])
            continue;
        const char *name = heat->tree->symbols->items[symbol].name, **best = &names[heat->line_of[symbol]];
        const char *heaviest = heat->lines.items[heat->line_of[symbol]].function;
        if (!*best || name == heaviest || (*best != heaviest && strcmp(name, *best) < 0))
            *best = name;
    }
    pdb_heat_spots spots = {0};
    for (size_t i = 0; i < heat->lines.count; i++)
        if (names[i]) {
            PDB_PUSH(report->pool, spots, heat->lines.items[i]);
            spots.items[spots.count - 1].function = names[i];
        }
    return spots;
}

static void add_row(heat_report *report, const pdb_heat_spot *spot, const char *text) {
    uint32_t name = pdb_intern_text(&report->names, spot->function);
    if (name == report->parts.count)
        PDB_PUSH(report->pool, report->parts, pdb_split_name(report->pool, spot->function));
    pdb_name_parts parts = report->parts.items[name];
    pdb_int128 whole = report->heat->totals[0];
    PDB_ROW(report->result, pdb_text_if_any(spot->file), pdb_integer(spot->line), pdb_text_if_any(spot->function),
            pdb_text_if_any(parts.package), pdb_text_if_any(parts.type), pdb_text_if_any(parts.function),
            pdb_selection_value(report->resolved, 0, spot->self), pdb_selection_value(report->resolved, 0, spot->total),
            pdb_share(spot->self, whole), pdb_share(spot->total, whole), pdb_integer(spot->level),
            pdb_integer(spot->global_level), pdb_integer(spot->lines), pdb_text(text));
}

/* A line of context in `near`'s file, with its values if it has samples. */
static pdb_heat_spot line_near(const pdb_heat *heat, const pdb_heat_spot *near, int64_t line) {
    pdb_heat_spot wanted = {.file = near->file, .function = "", .line = line, .file_index = near->file_index};
    const pdb_heat_spot *found = bsearch(&wanted, heat->lines.items, heat->lines.count, sizeof wanted, compare_places);
    return found ? *found : wanted;
}

/* Adds one file's matching lines, which are in order, and the context around them. */
static void add_listing(heat_report *report, const pdb_heat_spot *spots, size_t count, pdb_strings text) {
    int64_t length = (int64_t)text.count, shown = 0;
    int64_t context = report->options.context < length ? report->options.context : length;
    for (const pdb_heat_spot *spot = spots; spot < spots + count; spot++) {
        if (spot->line > length) {
            add_row(report, spot, NULL);
            continue;
        }
        int64_t last = spot->line + context < length ? spot->line + context : length;
        if (spot + 1 < spots + count && last >= spot[1].line)
            last = spot[1].line - 1;
        for (int64_t line = spot->line - context > shown ? spot->line - context : shown + 1; line <= last; line++) {
            pdb_heat_spot row = line == spot->line ? *spot : line_near(report->heat, spot, line);
            add_row(report, &row, text.items[line - 1]);
        }
        shown = last;
    }
}

/* Returns whether the file was found. */
static bool add_file(heat_report *report, const pdb_source_tree *sources, const pdb_heat_spot *spots, size_t count) {
    pdb_pool *scratch = pdb_pool_new(report->pool);
    pdb_source_file source = pdb_source_file_read(scratch, sources, spots->file);
    if (source.problem)
        pdb_result_warn(report->result, "no_source", "no source for %s: %s", spots->file, source.problem);
    if (source.path && spots[count - 1].line > (int64_t)source.lines.count)
        pdb_result_warn(report->result, "source_mismatch",
                        "%s has no line %lld: it is another version of %s, or another file", source.path,
                        (long long)spots[count - 1].line, spots->file);
    add_listing(report, spots, count, source.lines);
    pdb_pool_free(scratch);
    return source.path || source.problem;
}

static void add_annotated_rows(heat_report *report, pdb_heat_spots spots) {
    const pdb_source_tree *sources = pdb_source_tree_open(report->pool, report->options.source);
    const char *first_missing = NULL;
    int64_t missing = 0;
    for (size_t start = 0, end = 0; start < spots.count; start = end) {
        const pdb_heat_spot *first = &spots.items[start];
        while (end < spots.count && spots.items[end].file_index == first->file_index)
            end++;
        if (!add_file(report, sources, first, end - start) && !missing++)
            first_missing = *first->file ? first->file : first->function;
    }
    if (missing)
        pdb_result_warn(report->result, "no_source", "%s has no source for %lld file%s, such as %s",
                        report->options.source, (long long)missing, pdb_plural(missing), first_missing);
}

static void add_rows(heat_report *report) {
    const profdb_heatmap_options *options = &report->options;
    pdb_heat_spots spots = matching_spots(report);
    pdb_result_set(report->result, "matched", pdb_integer((int64_t)spots.count));
    if (!report->heat->lines.count && report->heat->unplaced)
        pdb_result_warn(report->result, "no_lines", "these profiles have no line numbers");
    else if (!spots.count && report->heat->lines.count)
        pdb_result_warn(report->result, "no_matching_lines",
                        "no line with samples matches: --list files and --list functions show those "
                        "that have some");

    if (options->limit && (size_t)options->limit < spots.count) {
        sort_spots(spots, options->sort ? options->sort : PROFDB_HEAT_BY_TOTAL);
        spots.count = (size_t)options->limit;
    }
    pdb_result_set(report->result, "shown", pdb_integer((int64_t)spots.count));
    sort_spots(spots, options->source ? PROFDB_HEAT_BY_PLACE : options->sort);
    if (options->source)
        add_annotated_rows(report, spots);
    else
        PDB_EACH (spot, spots)
            add_row(report, spot, NULL);
}

int profdb_heatmap(profdb *db, const profdb_selection *selection, const profdb_heatmap_options *options,
                   profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_heatmap_options, wanted, options);
    check_options(&wanted);
    pdb_resolved_selection *resolved = pdb_resolve_selection(trap.pool, db, selection, PDB_RESOLVE_LINES);
    if (resolved->selection.granularity == PROFDB_BY_FILE)
        pdb_fail(PROFDB_USAGE, "a heat map is of lines: for files, use --list files");
    resolved->selection.granularity = PROFDB_BY_LINE;
    warn_of_versions(trap.pool, resolved);
    pdb_merge *merge = pdb_merge_new(trap.pool, &resolved, 1, PDB_MERGE_LOOSE);

    heat_report report = {.pool = trap.pool, .options = wanted, .resolved = resolved, .names.pool = trap.pool};
    report.heat = pdb_heat_new(trap.pool, merge->tree, wanted.threshold);
    report.result = pdb_merge_result(merge, "heatmap", PDB_ROWS, columns);
    report.result->layout = PDB_LAYOUT_HEATMAP;
    pdb_result_set(report.result, "list", pdb_text(lists[wanted.list]));
    pdb_result_set(report.result, "threshold", pdb_real(wanted.threshold));
    pdb_result_set(report.result, "unplaced", pdb_selection_value(resolved, 0, report.heat->unplaced));
    add_rows(&report);
    *result = pdb_result_release(report.result);
    return pdb_trap_leave(&trap);
}

static int run(profdb *db, const profdb_selection *selection, const void *options, profdb_result **result,
               profdb_error *error) {
    return profdb_heatmap(db, selection, options, result, error);
}

/* `source` is left out, so that no URL or SQL query can name a folder to read. */
#define AT(field) offsetof(profdb_heatmap_options, field)
static const pdb_parameter parameters[] = {
    {"threshold", PROFDB_KIND_POSITIVE, AT(threshold), "T", "the part of the lines with a level above 0; default 0.5"},
    {"list", PROFDB_KIND_CHOICE, AT(list), .help = "what a row is", .choices = lists},
    {"sort", PROFDB_KIND_CHOICE, AT(sort), .help = "the order of rows",
     .choices = (const char *const[]){"line", "self", "total", NULL}},
    {"limit", PROFDB_KIND_COUNT, AT(limit), "N", "keep the N hottest rows; 0 is all", .table_default = "50",
     .letter = 'n'},
    {"file", PROFDB_KIND_TEXT, AT(file), "PATH", "only this file: its path, base name or any ending"},
    {"line", PROFDB_KIND_TEXT, AT(line), "N[-M]", "only this line or range"},
    {"function", PROFDB_KIND_TEXT, AT(function), "NAME", "only this function's lines"},
    {"package", PROFDB_KIND_TEXT, AT(package), "NAME", "only functions in this package or namespace"},
    {"type", PROFDB_KIND_TEXT, AT(type), "NAME", "only methods of this type or class"},
    {0},
};

const pdb_report pdb_report_heatmap = {
    .about = {.name = "heatmap", .summary = "Show the heat of each source line", .table_function = "line_heat"},
    .parameters = parameters,
    .columns = columns,
    .options_size = sizeof(profdb_heatmap_options),
    .run = run,
};
