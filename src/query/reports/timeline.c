/* `profdb timeline`: which series it has, and their rows. query/history.c has the sums. */
#include "base/buffer.h"
#include "model/report.h"
#include "profdb/reports.h"
#include "query/deploys.h"
#include "query/history.h"

enum { OVERVIEW_FUNCTIONS = 10 };

static const profdb_column columns[] = {
    {"time", PROFDB_PLAIN, .help = "the start of the step; with a rank, the time of its first profile"},
    {"series", PROFDB_PLAIN, .help = "the labels, category and function in one name, or 'total'"},
    {"labels", PROFDB_PLAIN, .detail = true, .help = "the group's labels, as a JSON object"},
    {"category", PROFDB_PLAIN, .detail = true, .help = "the category, where the timeline is split by them"},
    {"function", PROFDB_PLAIN, .detail = true, .help = "the function, where it follows some"},
    {"value", PROFDB_AMOUNT, .help = "null where the step has no profiles"},
    {"share", PROFDB_SHARE,
     .help = "of a function or category, its part of its group; of a group, its part of the step; of the total, its "
             "part of the unfiltered total"},
    {"step_share", PROFDB_SHARE, .detail = true, .help = "its part of all that is selected in the step"},
    {"profiles", PROFDB_PLAIN, .help = "how many profiles the value rests on"},
    {"duration_ns", PROFDB_DURATION, .detail = true, .help = "their recorded duration; null unless each has one"},
    {"rank", PROFDB_PLAIN, .detail = true,
     .help = "the step's version, or its value of the label that orders the steps"},
    {0},
};

typedef struct series {
    const pdb_history_group *group;
    uint32_t category, function; /* PDB_NONE for all */
    const char *name, *category_name, *function_name;
    pdb_cell labels;
} series;

typedef struct timeline {
    pdb_pool *pool;
    profdb_timeline_options options;
    const pdb_merge *merge;
    pdb_steps steps;
    pdb_strings keys;
    pdb_interner functions;
    bool with_total; /* beside the functions */
    PDB_ARRAY(series) series;
    profdb_result *result;
} timeline;

static void check_options(timeline *report) {
    profdb_timeline_options *options = &report->options;
    if (options->top < 0 || options->limit < 0)
        pdb_fail(PROFDB_USAGE, "--top and --limit cannot be negative");
    report->keys = pdb_split(report->pool, options->by, ',');
    bool follows = options->top || pdb_has_items(options->functions);
    if (options->overview && !follows && !options->categories && !report->keys.count) {
        report->with_total = follows = true;
        options->top = OVERVIEW_FUNCTIONS;
    }
    if (options->self && !follows)
        pdb_fail(PROFDB_USAGE, "--self needs --function or --top");
}

typedef struct candidate {
    pdb_int128 self;
    const char *name;
} candidate;

static int most_self_first(const void *left, const void *right) {
    const candidate *a = left, *b = right;
    return a->self != b->self ? PDB_ORDER(b->self, a->self) : strcmp(a->name, b->name);
}

static void follow_top_functions(timeline *report) {
    const pdb_tree *tree = report->merge->tree;
    pdb_int128 *self = PDB_NEW(report->pool, pdb_int128, tree->symbols->count);
    for (size_t node = 1; node < tree->nodes.count; node++)
        self[tree->nodes.items[node].symbol] = pdb_add(self[tree->nodes.items[node].symbol], tree->self[node]);
    PDB_ARRAY(candidate) ranked = {0};
    for (size_t symbol = 1; symbol < tree->symbols->count; symbol++)
        if (self[symbol])
            PDB_PUSH(report->pool, ranked, (candidate){pdb_abs(self[symbol]), tree->symbols->items[symbol].name});
    PDB_SORT(ranked, most_self_first);
    for (size_t i = 0; i < ranked.count && i < (size_t)report->options.top; i++)
        pdb_intern_text(&report->functions, ranked.items[i].name);
}

static void follow_functions(timeline *report) {
    for (const char *const *name = report->options.functions; name && *name; name++)
        pdb_intern_text(&report->functions, pdb_merge_function(report->merge, *name));
    if (report->options.top)
        follow_top_functions(report);
}

static int by_values(const void *left, const void *right, void *key_count) {
    const pdb_history_group *a = left, *b = right;
    int order = 0;
    for (size_t key = 0; key < *(size_t *)key_count && !order; key++)
        order = strverscmp(a->values[key], b->values[key]);
    return order;
}

static int heaviest_first(const void *left, const void *right, void *key_count) {
    const pdb_history_group *a = left, *b = right;
    return a->weight != b->weight ? PDB_ORDER(b->weight, a->weight) : by_values(a, b, key_count);
}

static pdb_history_groups shown_groups(timeline *report, const pdb_history *history) {
    pdb_history_groups groups = pdb_history_list_groups(history);
    size_t limit = (size_t)report->options.limit;
    if (limit && limit < groups.count) {
        pdb_result_warn(report->result, "groups_cut",
                        "only the %zu largest of %zu groups are shown: --limit 0 shows all", limit, groups.count);
        PDB_SORT_WITH(groups, heaviest_first, &report->keys.count);
        groups.count = limit;
    }
    PDB_SORT_WITH(groups, by_values, &report->keys.count);
    return groups;
}

static void add_series(timeline *report, const pdb_history_group *group, uint32_t category, uint32_t function) {
    if (report->series.count >= PROFDB_TIMELINE_MAX_ROWS / report->steps.count)
        pdb_fail(PROFDB_LIMIT, "the timeline has more than %d rows: use a longer --step, or --limit, or split it less",
                 PROFDB_TIMELINE_MAX_ROWS);
    pdb_buffer name = pdb_buffer_new(report->pool);
    pdb_cell labels = report->keys.count ? pdb_object(report->pool) : PDB_NULL;
    for (size_t key = 0; key < report->keys.count; key++) {
        pdb_putf(&name, " %s=%s", report->keys.items[key], group->values[key]);
        pdb_object_add(labels, report->keys.items[key], pdb_text(group->values[key]));
    }
    series added = {
        .group = group, .category = category, .function = function, .labels = pdb_result_keep(report->result, labels)};
    if (category != PDB_NONE) {
        added.category_name = pdb_category_name(report->merge->rules, category);
        pdb_putf(&name, " %s", added.category_name);
    }
    if (function != PDB_NONE) {
        added.function_name = pdb_interner_text(&report->functions, function);
        pdb_putf(&name, " %s", added.function_name);
    }
    added.name = name.size ? name.data + 1 : "total";
    PDB_PUSH(report->pool, report->series, added);
}

static void list_series(timeline *report, pdb_history_groups groups) {
    bool follows = report->options.top || report->functions.keys.count, classifies = report->options.categories;
    PDB_EACH (group, groups)
        for (uint32_t category = 0; category < (classifies ? pdb_category_count(report->merge->rules) : 1);
             category++) {
            if (!follows || report->with_total)
                add_series(report, group, classifies ? category : PDB_NONE, PDB_NONE);
            for (uint32_t function = 0; function < report->functions.keys.count; function++)
                add_series(report, group, classifies ? category : PDB_NONE, function);
        }
}

static void add_row(timeline *report, const pdb_history *history, size_t step, const series *shown) {
    pdb_history_point point = pdb_history_at(history, step, shown->group, shown->category, shown->function);
    bool is_part = shown->category != PDB_NONE || shown->function != PDB_NONE;
    pdb_cell share = is_part ? point.of_group : report->keys.count ? point.of_step : point.of_unfiltered;
    bool has_duration = point.bucket && point.bucket->duration_ns > 0;
    PDB_ROW(report->result, pdb_time(pdb_step_time(report->steps, step)), pdb_text(shown->name), shown->labels,
            pdb_text(shown->category_name), pdb_text(shown->function_name), point.value, share, point.of_step,
            pdb_integer(point.bucket ? point.bucket->profiles : 0),
            has_duration ? pdb_exact((pdb_int128)point.bucket->duration_ns, 0) : PDB_NULL,
            pdb_text(report->steps.ranking ? report->steps.ranking->values.items[step] : NULL));
}

static pdb_history_options history_options(timeline *report) {
    return (pdb_history_options){.steps = report->steps,
                                 .keys = pdb_strings_list(report->pool, &report->keys),
                                 .categories = report->options.categories,
                                 .functions = &report->functions,
                                 .self = report->options.self};
}

static void add_rows(timeline *report) {
    follow_functions(report);
    const pdb_history *history = pdb_history_new(report->merge, history_options(report));
    pdb_selection_pass_warnings(report->merge->selections[0], report->result);
    list_series(report, shown_groups(report, history));
    for (size_t step = 0; step < report->steps.count; step++)
        PDB_EACH (shown, report->series)
            add_row(report, history, step, shown);
}

/* Different services have versions of their own, so only one service's timeline has deploys. The profiles are listed
 * again, since the timeline's own may be tallies, which hide when each instance reported. */
static pdb_cell deploys_of(pdb_pool *pool, profdb *db, const profdb_selection *selection) {
    const pdb_resolved_selection *resolved = pdb_resolve_selection(pool, db, selection, PDB_RESOLVE_HISTORY);
    PDB_EACH (each, resolved->measurements)
        if (each->series->service != resolved->measurements.items->series->service)
            return PDB_NULL;
    return pdb_find_deploys(resolved->pool, resolved->measurements, "version").list;
}

int profdb_timeline(profdb *db, const profdb_selection *selection, const profdb_timeline_options *options,
                    profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    timeline report = {.pool = trap.pool, .functions.pool = trap.pool};
    pdb_copy_options(&report.options, sizeof report.options, options);
    check_options(&report);
    PDB_OPTIONS(profdb_selection, given, selection);
    given.size = sizeof given;
    bool ranked = report.options.order_by || (given.repo && !given.step_ns && !report.options.by_time);
    /* A version is not slower for having been run more often. */
    if (ranked && given.aggregate == PROFDB_NATURAL && !given.rate && !given.per_work)
        given.aggregate = PROFDB_MEAN;
    pdb_resolved_selection *resolved =
        pdb_resolve_selection(trap.pool, db, &given, PDB_RESOLVE_HISTORY | (ranked ? 0 : PDB_RESOLVE_TALLIES));
    if (resolved->selection.granularity == PROFDB_BY_LINE)
        pdb_fail(PROFDB_USAGE, "a timeline follows functions or files, not lines, which move between versions");
    report.steps = ranked ? pdb_ranked_steps(resolved, report.options.order_by, PROFDB_TIMELINE_MAX_STEPS)
                          : pdb_steps_of(resolved, PROFDB_TIMELINE_MAX_STEPS);
    bool follows = report.options.top || pdb_has_items(report.options.functions);
    report.merge =
        pdb_merge_new(trap.pool, &resolved, 1, pdb_history_merge_flags(resolved, history_options(&report), follows));

    report.result = pdb_merge_result(report.merge, "timeline", PDB_ROWS, columns);
    report.result->layout = PDB_LAYOUT_TIMELINE;
    pdb_result_set_quantity(report.result, "step_ns", PROFDB_DURATION, pdb_integer_if_any(report.steps.step_ns));
    pdb_result_set(report.result, "steps", pdb_integer((int64_t)report.steps.count));
    pdb_result_set(report.result, "measure", pdb_text(report.options.self ? "self" : "total"));
    pdb_result_set(report.result, "show", pdb_text(report.options.share ? "share" : "value"));
    if (report.options.deploys)
        pdb_result_set(report.result, "deploys", deploys_of(trap.pool, db, selection));
    if (report.steps.count)
        add_rows(&report);
    *result = pdb_result_release(report.result);
    return pdb_trap_leave(&trap);
}

PDB_DEFINE_RUN(profdb_timeline)

#define AT(field) offsetof(profdb_timeline_options, field)
static const pdb_parameter parameters[] = {
    {"by", PROFDB_KIND_TEXT, AT(by), "KEYS", "split by these comma-separated labels, or by service"},
    {"categories", PROFDB_KIND_FLAG, AT(categories), .help = "split by category"},
    {"function", PROFDB_KIND_LIST, AT(functions), "NAME", "follow this function; may be repeated"},
    {"top", PROFDB_KIND_COUNT, AT(top), "N", "follow the N functions with the most self value",
     .traits = PDB_CHOOSES_SERIES},
    {"overview", PROFDB_KIND_FLAG, AT(overview), .help = "with no other split, follow the total and the top ten",
     .table_default = "true"},
    {"self", PROFDB_KIND_FLAG, AT(self), .help = "give functions' self values, not their totals"},
    {"by-time", PROFDB_KIND_FLAG, AT(by_time), .help = "with --repo, keep steps of time instead of commits",
     .traits = PDB_NOT_IN_SQL},
    {"deploys", PROFDB_KIND_FLAG, AT(deploys), .help = "in JSON, also list the deploys and rollbacks",
     .traits = PDB_NOT_IN_SQL},
    {"share", PROFDB_KIND_FLAG, AT(share), .help = "draw shares, not values; JSON and CSV always hold both"},
    {"limit", PROFDB_KIND_COUNT, AT(limit), "N", "keep the N largest groups of --by; 0 is all", .table_default = "30",
     .letter = 'n'},
    {"order-by", PROFDB_KIND_TEXT, AT(order_by), "KEY", "a step for each value of this label, such as a build number"},
    {0},
};

const pdb_report pdb_report_timeline = {
    .about = {.name = "timeline",
              .summary = "Follow the total, categories, labels or functions over time",
              .table_function = "timeline"},
    .parameters = parameters,
    .columns = columns,
    .options_size = sizeof(profdb_timeline_options),
    .run = run,
};
