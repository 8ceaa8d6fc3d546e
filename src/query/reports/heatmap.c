/* `profdb heatmap`: the rows of line heat, and the source text around them. */
#include "model/names.h"
#include "model/report.h"
#include "query/heat_rows.h"
#include "query/merge.h"
#include "query/ranking.h"
#include "query/sides.h"
#include "query/source_files.h"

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
    {"base_line", PROFDB_PLAIN, .detail = true, .help = "with a base, the line's number there"},
    {"base_self", PROFDB_AMOUNT, .detail = true, .help = "its self in the base"},
    {"base_total", PROFDB_AMOUNT, .detail = true, .help = "its total in the base"},
    {"base_self_share", PROFDB_SHARE, .detail = true, .help = "base_self as a part of the base"},
    {"base_total_share", PROFDB_SHARE, .detail = true, .help = "base_total as a part of the base"},
    {"change", PROFDB_PLAIN, .detail = true, .help = "of its total, as a share or a value"},
    {0},
};

static const char *const lists[] = {"lines", "functions", "files", NULL};

typedef struct heat_report {
    pdb_pool *pool;
    profdb_heatmap_options options;
    pdb_heat_view view;
    const pdb_repository *repository; /* or NULL */
    const char *commits[PDB_SIDES];   /* those that were profiled, or NULL */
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
    pdb_resolve_base(&options->base, options->base_selection);
    if ((options->absolute || options->shares) && !pdb_base_is_given(&options->base))
        pdb_fail(PROFDB_USAGE, "--absolute and --shares need a base, such as --base-where");
}

/* Line numbers move between versions of one service. Different services may have different versions. */
static void warn_of_versions(pdb_pool *pool, pdb_resolved_selection *resolved, const char *key) {
    pdb_map seen = {.pool = pool}, first_versions = {.pool = pool};
    pdb_interner versions = {.pool = pool};
    PDB_EACH (measurement, resolved->measurements) {
        uint32_t position = (uint32_t)(measurement - resolved->measurements.items) + 1;
        if (!measurement->multiplier || pdb_map_add(&seen, (uint64_t)measurement->series->id, position) != position)
            continue;
        const char *version = pdb_label_value(pool, measurement->series->labels, key);
        if (!version)
            continue;
        uint32_t number = pdb_intern_text(&versions, version) + 1;
        uint32_t first = pdb_map_add(&first_versions, (uint64_t)measurement->series->service->id, number);
        if (first == number)
            continue;
        pdb_selection_warn(resolved, "mixed_versions",
                           "the selection mixes versions of %s (such as %s and %s), and lines move between versions: "
                           "choose one with --where %s=...",
                           measurement->series->service->name, pdb_interner_text(&versions, first - 1), version, key);
        return;
    }
}

static void add_row(heat_report *report, const pdb_heat_row *row, const char *text) {
    const pdb_heat_view *view = &report->view;
    const pdb_heat_spot *spot = &row->spot, *base = row->base;
    uint32_t name = pdb_intern_text(&report->names, spot->function);
    if (name == report->parts.count)
        PDB_PUSH(report->pool, report->parts, pdb_split_name(report->pool, spot->function));
    pdb_name_parts parts = report->parts.items[name];
    pdb_cell cells[PDB_SIDES][4] = {{PDB_NULL}};
    for (size_t side = 0; side < PDB_SIDES && view->heats[side]; side++) {
        const pdb_heat_spot *own = side == PDB_TARGET ? spot : base;
        for (size_t total = 0; total < 2; total++) {
            pdb_int128 sum = !own ? 0 : total ? own->total : own->self;
            cells[side][total] = pdb_selection_value(view->selections[side], 0, sum);
            cells[side][2 + total] = pdb_share(sum, view->heats[side]->totals[0]);
        }
    }
    const pdb_cell *now = cells[PDB_TARGET], *then = cells[PDB_BASE];
    PDB_ROW(report->result, pdb_text_if_any(spot->file), row->gone ? PDB_NULL : pdb_integer(spot->line),
            pdb_text_if_any(spot->function), pdb_text_if_any(parts.package), pdb_text_if_any(parts.type),
            pdb_text_if_any(parts.function), now[0], now[1], now[2], now[3], pdb_integer(spot->level),
            pdb_integer(spot->global_level), pdb_integer(spot->lines), pdb_text(text),
            base ? pdb_integer(base->line) : PDB_NULL, then[0], then[1], then[2], then[3],
            pdb_real(pdb_heat_change(view, row, false)));
}

/* Adds one file's matching lines, which are in order, and the context around them. */
static void add_listing(heat_report *report, const pdb_heat_row *rows, size_t count, pdb_strings text,
                        pdb_strings base_text) {
    int64_t length = (int64_t)text.count, shown = 0, wanted = 0;
    int64_t context = report->options.context < length ? report->options.context : length;
    for (const pdb_heat_row *row = rows; row <= rows + count; row++) {
        int64_t next = row < rows + count ? row->spot.line : INT64_MAX;
        /* A line beyond the file's end has no context. */
        int64_t leading = next <= length ? next - context : INT64_MAX;
        for (int64_t line = shown + 1; line < next && line <= length; line++)
            if (line <= wanted || line >= leading) {
                pdb_heat_row near = pdb_heat_row_at(&report->view, rows->spot.file, line);
                add_row(report, &near, text.items[line - 1]);
            }
        if (row == rows + count)
            break;
        pdb_strings own = row->gone ? base_text : text;
        int64_t line = row->gone ? row->base->line : next;
        add_row(report, row, line > 0 && line <= (int64_t)own.count ? own.items[line - 1] : NULL);
        shown = next > length ? length : next > row->gone ? next - row->gone : 0;
        wanted = shown + context;
    }
}

typedef struct sources {
    const pdb_source_tree *revisions[PDB_SIDES], *folder; /* each may be NULL */
} sources;

/* The folder has what was never committed, such as generated code. */
static pdb_source_file read_source(pdb_pool *pool, const sources *from, const char *path) {
    const pdb_source_tree *tree = from->revisions[PDB_TARGET];
    if (tree && from->folder) {
        pdb_source_file committed = pdb_source_file_find(pool, tree, path);
        const char *loose = pdb_source_file_find(pool, from->folder, path).path;
        if (loose && !committed.problem &&
            (!committed.path || pdb_shared_ending(loose, path) > pdb_shared_ending(committed.path, path)))
            tree = NULL;
    }
    return pdb_source_file_read(pool, tree ? tree : from->folder, path);
}

/* Returns whether the file was found. */
static bool add_file(heat_report *report, const sources *from, const pdb_heat_row *rows, size_t count) {
    pdb_pool *scratch = pdb_pool_new(report->pool);
    const char *file = rows->spot.file;
    pdb_source_file source = read_source(scratch, from, file), base = {0};
    if (source.problem)
        pdb_result_warn(report->result, "no_source", "no source for %s: %s", file, source.problem);
    int64_t last = 0;
    for (const pdb_heat_row *row = rows; row < rows + count; row++) {
        last = row->gone ? last : row->spot.line;
        if (row->gone && from->revisions[PDB_BASE] && !base.path)
            base = pdb_source_file_read(scratch, from->revisions[PDB_BASE], row->base->file);
    }
    if (source.path && last > (int64_t)source.lines.count)
        pdb_result_warn(report->result, "source_mismatch",
                        "%s has no line %lld: it is another version of %s, or another file", source.path,
                        (long long)last, file);
    add_listing(report, rows, count, source.lines, base.lines);
    pdb_pool_free(scratch);
    return source.path || source.problem || base.path;
}

static void add_annotated_rows(heat_report *report, pdb_heat_rows rows) {
    const char *folder = report->options.source, *first_missing = NULL;
    sources from = {.folder = folder ? pdb_source_tree_open(report->pool, folder) : NULL};
    bool whole_repository = report->view.selections[PDB_TARGET]->selection.repo;
    for (size_t side = 0; side < PDB_SIDES; side++)
        if (report->commits[side])
            from.revisions[side] =
                pdb_source_tree_at(report->pool, report->repository, report->commits[side], whole_repository);
    int64_t missing = 0;
    for (size_t start = 0, end = 0; start < rows.count; start = end) {
        const pdb_heat_spot *first = &rows.items[start].spot;
        while (end < rows.count && !pdb_heat_file_order(&rows.items[end].spot, first))
            end++;
        if (!add_file(report, &from, rows.items + start, end - start) && !missing++)
            first_missing = *first->file ? first->file : first->function;
    }
    if (missing)
        pdb_result_warn(report->result, "no_source", "%s has no source for %lld file%s, such as %s",
                        folder ? folder : report->repository->folder, (long long)missing, pdb_plural(missing),
                        first_missing);
}

static void add_rows(heat_report *report) {
    const profdb_heatmap_options *options = &report->options;
    const pdb_heat *heat = report->view.heats[PDB_TARGET];
    pdb_heat_rows rows = pdb_heat_matching_rows(&report->view, options);
    pdb_result_set(report->result, "matched", pdb_integer((int64_t)rows.count));
    if (!heat->lines.count && heat->unplaced)
        pdb_result_warn(report->result, "no_lines", "these profiles have no line numbers");
    else if (!rows.count && heat->lines.count)
        pdb_result_warn(report->result, "no_matching_lines",
                        "no line with samples matches: --list files and --list functions show those "
                        "that have some");
    if (options->limit && (size_t)options->limit < rows.count) {
        pdb_heat_sort(&report->view, rows, options->sort ? options->sort : PROFDB_HEAT_BY_TOTAL);
        rows.count = (size_t)options->limit;
    }
    bool estimated = false;
    PDB_EACH (row, rows)
        estimated |= row->estimated;
    if (estimated)
        pdb_result_warn(report->result, "estimated_lines",
                        "lines have moved since the base, and some were paired by the pattern of their samples; with "
                        "the files' git repository, pairs are exact");
    pdb_result_set(report->result, "shown", pdb_integer((int64_t)rows.count));
    bool annotated = options->source || (report->commits[PDB_TARGET] && options->list == PROFDB_HEAT_LINES);
    pdb_heat_sort(&report->view, rows, annotated ? PROFDB_HEAT_BY_PLACE : options->sort);
    if (annotated)
        add_annotated_rows(report, rows);
    else
        PDB_EACH (row, rows)
            add_row(report, row, NULL);
}

/* Returns the side's one version, or NULL. A changed work tree has no commit. */
static const char *find_revision(heat_report *report, pdb_resolved_selection *resolved, size_t side) {
    const char *key = pdb_revision_key(resolved, report->options.version_label);
    const char *version = pdb_only_value(resolved, key);
    warn_of_versions(report->pool, resolved, key);
    bool dirty = version && pdb_version_is_dirty(version);
    report->commits[side] = dirty ? NULL : pdb_git_commit_of(report->pool, report->repository, version);
    if (!resolved->selection.repo || report->commits[side] || !resolved->measurements.count)
        return version;
    if (!version)
        pdb_selection_warn(resolved, "no_revision", "the profiles have no one value of '%s', and so no commit", key);
    else if (dirty)
        pdb_selection_warn(resolved, "no_revision", "version %s had changes that no commit has", version);
    else
        pdb_selection_warn(resolved, "no_revision", "%s lacks version %s; %s", report->repository->folder, version,
                           pdb_git_advice(report->repository));
    return version;
}

int profdb_heatmap(profdb *db, const profdb_selection *selection, const profdb_heatmap_options *options,
                   profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_heatmap_options, wanted, options);
    check_options(&wanted);
    heat_report report = {.pool = trap.pool, .options = wanted, .names.pool = trap.pool};
    pdb_heat_view *view = &report.view;
    pdb_resolved_selection **sides = view->selections;
    if (pdb_base_is_given(&wanted.base)) {
        pdb_sides_new(trap.pool, db, selection, &wanted.base, PDB_RESOLVE_LINES, sides);
        view->by_value = pdb_sides_by_value(sides, wanted.absolute, wanted.shares);
    } else {
        sides[PDB_TARGET] =
            pdb_resolve_selection(trap.pool, db, selection, PDB_RESOLVE_LINES | PDB_RESOLVE_UNIFORM_TALLIES);
    }
    const profdb_selection *given = &sides[PDB_TARGET]->selection;
    if (given->granularity == PROFDB_BY_FILE)
        pdb_fail(PROFDB_USAGE, "a heat map is of lines: for files, use --list files");
    report.repository =
        given->repo ? pdb_repository_open(trap.pool, given->repo) : pdb_repository_if_any(trap.pool, wanted.source);

    const char *versions[PDB_SIDES] = {0};
    for (size_t side = 0; side < PDB_SIDES && sides[side]; side++) {
        sides[side]->selection.granularity = PROFDB_BY_LINE;
        versions[side] = find_revision(&report, sides[side], side);
        pdb_merge *merge = pdb_merge_new(trap.pool, &sides[side], 1, PDB_MERGE_LOOSE);
        view->heats[side] = pdb_heat_new(trap.pool, merge->tree, wanted.threshold);
        if (side == PDB_TARGET)
            report.result = pdb_merge_result(merge, "heatmap", PDB_ROWS, columns);
    }
    report.result->layout = PDB_LAYOUT_HEATMAP;
    pdb_result_set(report.result, "list", pdb_text(lists[wanted.list]));
    pdb_result_set(report.result, "threshold", pdb_real(wanted.threshold));
    pdb_result_set(report.result, "unplaced",
                   pdb_selection_value(sides[PDB_TARGET], 0, view->heats[PDB_TARGET]->unplaced));
    pdb_result_set(report.result, "commit", pdb_text(report.commits[PDB_TARGET]));
    if (sides[PDB_BASE]) {
        pdb_selection_pass_warnings(sides[PDB_BASE], report.result);
        pdb_sides_describe(report.result, sides);
        pdb_result_set_quantity(report.result, "base_total", PROFDB_AMOUNT,
                                pdb_selection_value(sides[PDB_BASE], 0, view->heats[PDB_BASE]->totals[0]));
        pdb_result_set(report.result, "measure", pdb_text(view->by_value ? "value" : "share"));
        bool same = versions[0] && versions[1] && pdb_same(versions[0], versions[1]);
        pdb_interner files = pdb_heat_matching_files(view, wanted);
        pdb_heat_pair(view, &files,
                      same ? NULL
                           : pdb_line_moves(view->heats[PDB_BASE], view->heats[PDB_TARGET], &files, report.repository,
                                            report.commits[PDB_BASE], report.commits[PDB_TARGET]));
    }
    add_rows(&report);
    *result = pdb_result_release(report.result);
    return pdb_trap_leave(&trap);
}

PDB_DEFINE_RUN(profdb_heatmap)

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
    {"context", PROFDB_KIND_COUNT, AT(context), "N", "with --source or --repo, N more lines on each side",
     .table_default = "5", .traits = PDB_NOT_IN_SQL},
    PDB_BASE_PARAMETERS(profdb_heatmap_options),
    {"absolute", PROFDB_KIND_FLAG, AT(absolute), NULL, "compare values with the base instead of shares"},
    {"shares", PROFDB_KIND_FLAG, AT(shares), NULL, "compare shares even if every profile has its work"},
    {"version-label", PROFDB_KIND_TEXT, AT(version_label), "KEY",
     "the label that names a version; default commit, else version"},
    {0},
};

const pdb_report pdb_report_heatmap = {
    .about = {.name = "heatmap", .summary = "Show the heat of each source line", .table_function = "line_heat"},
    .parameters = parameters,
    .columns = columns,
    .options_size = sizeof(profdb_heatmap_options),
    .run = run,
};
