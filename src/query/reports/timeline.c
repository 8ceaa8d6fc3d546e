#include "base/buffer.h"
#include "model/report.h"
#include "profdb/reports.h"
#include "query/history.h"

enum { OVERVIEW_FUNCTIONS = 10, MAX_SUMS = 4 * PROFDB_TIMELINE_MAX_ROWS };

static const profdb_column columns[] = {
    {"time", PROFDB_PLAIN, .help = "the start of the step"},
    {"series", PROFDB_PLAIN, .help = "the labels, category and function in one name, or 'total'"},
    {"labels", PROFDB_PLAIN, true, "the group's labels, as a JSON object"},
    {"category", PROFDB_PLAIN, true, "the category, where the timeline is split by them"},
    {"function", PROFDB_PLAIN, true, "the function, where it follows some"},
    {"value", PROFDB_AMOUNT, .help = "null where the step has no profiles"},
    {"share", PROFDB_SHARE,
     .help = "of a function or category, its part of its group; of a group, its part of the step; of the total, its "
             "part of the unfiltered total"},
    {"step_share", PROFDB_SHARE, true, "its part of all that is selected in the step"},
    {"profiles", PROFDB_PLAIN, .help = "how many profiles the value rests on"},
    {"duration_ns", PROFDB_DURATION, true, "their recorded duration; null unless each has one"},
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

static void settle_options(timeline *line) {
    profdb_timeline_options *options = &line->options;
    if (options->top < 0 || options->limit < 0)
        pdb_fail(PROFDB_USAGE, "--top and --limit cannot be negative");
    line->keys = pdb_split(line->pool, options->by, ',');
    bool follows = options->top || (options->functions && *options->functions);
    if (options->overview && !follows && !options->categories && !line->keys.count) {
        line->with_total = follows = true;
        options->top = OVERVIEW_FUNCTIONS;
    }
    if (options->self && !follows)
        pdb_fail(PROFDB_USAGE, "--self needs --function or --top");
}

typedef struct candidate {
    pdb_int128 self;
    const char *name;
} candidate;

static int most_self_first(const void *left, const void *right, void *context) {
    (void)context;
    const candidate *a = left, *b = right;
    return a->self != b->self ? PDB_ORDER(b->self, a->self) : strcmp(a->name, b->name);
}

static void choose_top_functions(timeline *line) {
    const pdb_tree *tree = line->merge->tree;
    pdb_int128 *self = PDB_NEW(line->pool, pdb_int128, tree->symbols->count);
    for (size_t node = 1; node < tree->nodes.count; node++)
        self[tree->nodes.items[node].symbol] = pdb_add(self[tree->nodes.items[node].symbol], tree->self[node]);
    PDB_ARRAY(candidate) ranked = {0};
    for (size_t symbol = 1; symbol < tree->symbols->count; symbol++)
        if (self[symbol])
            PDB_PUSH(line->pool, ranked, (candidate){pdb_abs(self[symbol]), tree->symbols->items[symbol].name});
    pdb_sort(ranked.items, ranked.count, sizeof *ranked.items, most_self_first, NULL);
    for (size_t i = 0; i < ranked.count && i < (size_t)line->options.top; i++)
        pdb_intern_text(&line->functions, ranked.items[i].name);
}

static void choose_functions(timeline *line) {
    for (const char *const *name = line->options.functions; name && *name; name++)
        pdb_intern_text(&line->functions, pdb_merge_function(line->merge, *name));
    if (line->options.top)
        choose_top_functions(line);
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

static pdb_history_groups chosen_groups(timeline *line, const pdb_history *history) {
    pdb_history_groups groups = pdb_history_list_groups(history);
    size_t limit = (size_t)line->options.limit;
    if (limit && limit < groups.count) {
        pdb_result_warn(line->result, "groups_cut", "only the %zu largest of %zu groups are shown: --limit 0 shows all",
                        limit, groups.count);
        pdb_sort(groups.items, groups.count, sizeof *groups.items, heaviest_first, &line->keys.count);
        groups.count = limit;
    }
    pdb_sort(groups.items, groups.count, sizeof *groups.items, by_values, &line->keys.count);
    return groups;
}

static void add_series(timeline *line, const pdb_history_group *group, uint32_t category, uint32_t function) {
    if (line->series.count >= PROFDB_TIMELINE_MAX_ROWS / line->steps.count)
        pdb_fail(PROFDB_LIMIT, "the timeline has more than %d rows: use a longer --step, or --limit, or split it less",
                 PROFDB_TIMELINE_MAX_ROWS);
    pdb_buffer name = pdb_buffer_new(line->pool);
    pdb_cell labels = line->keys.count ? pdb_object(line->pool) : PDB_NULL;
    for (size_t key = 0; key < line->keys.count; key++) {
        pdb_putf(&name, " %s=%s", line->keys.items[key], group->values[key]);
        pdb_object_add(labels, line->keys.items[key], pdb_text(group->values[key]));
    }
    series added = {
        .group = group, .category = category, .function = function, .labels = pdb_result_keep(line->result, labels)};
    if (category != PDB_NONE) {
        added.category_name = pdb_category_name(line->merge->rules, category);
        pdb_putf(&name, " %s", added.category_name);
    }
    if (function != PDB_NONE) {
        added.function_name = pdb_interner_text(&line->functions, function);
        pdb_putf(&name, " %s", added.function_name);
    }
    added.name = name.size ? name.data + 1 : "total";
    PDB_PUSH(line->pool, line->series, added);
}

static void list_series(timeline *line, pdb_history_groups groups) {
    bool follows = line->options.top || line->functions.keys.count, classifies = line->options.categories;
    PDB_EACH (group, groups)
        for (uint32_t category = 0; category < (classifies ? pdb_category_count(line->merge->rules) : 1); category++) {
            if (!follows || line->with_total)
                add_series(line, group, classifies ? category : PDB_NONE, PDB_NONE);
            for (uint32_t function = 0; function < line->functions.keys.count; function++)
                add_series(line, group, classifies ? category : PDB_NONE, function);
        }
}

static void add_row(timeline *line, const pdb_history *history, size_t step, const series *one) {
    pdb_history_point point = pdb_history_at(history, step, one->group, one->category, one->function);
    bool is_part = one->category != PDB_NONE || one->function != PDB_NONE;
    pdb_cell share = is_part ? point.of_group : line->keys.count ? point.of_step : point.of_unfiltered;
    bool has_duration = point.bucket && point.bucket->duration_ns > 0;
    PDB_ROW(line->result, pdb_time(pdb_step_time(line->steps, step)), pdb_text(one->name), one->labels,
            pdb_text(one->category_name), pdb_text(one->function_name), point.value, share, point.of_step,
            pdb_integer(point.bucket ? point.bucket->profiles : 0),
            has_duration ? pdb_exact((pdb_int128)point.bucket->duration_ns, 0) : PDB_NULL);
}

static void add_rows(timeline *line) {
    choose_functions(line);
    pdb_history_options wanted = {line->steps,
                                  pdb_strings_list(line->pool, &line->keys),
                                  line->options.categories,
                                  &line->functions,
                                  line->options.self,
                                  MAX_SUMS};
    const pdb_history *history = pdb_history_new(line->merge, wanted);
    pdb_selection_pass_warnings(line->merge->selections[0], line->result);
    list_series(line, chosen_groups(line, history));
    for (size_t step = 0; step < line->steps.count; step++)
        PDB_EACH (one, line->series)
            add_row(line, history, step, one);
}

int profdb_timeline(profdb *db, const profdb_selection *selection, const profdb_timeline_options *options,
                    profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    timeline line = {.pool = trap.pool, .functions.pool = trap.pool};
    pdb_copy_options(&line.options, sizeof line.options, options);
    settle_options(&line);
    pdb_resolved_selection *resolved = pdb_resolve_selection(trap.pool, db, selection, PDB_RESOLVE_HISTORY);
    if (resolved->selection.granularity == PROFDB_BY_LINE)
        pdb_fail(PROFDB_USAGE, "a timeline follows functions or files, not lines, which move between versions");
    line.steps = pdb_steps_of(resolved, PROFDB_TIMELINE_MAX_STEPS);
    line.merge =
        pdb_merge_new(trap.pool, &resolved, 1, PDB_MERGE_LOOSE | (line.options.categories ? PDB_MERGE_CLASSIFY : 0));

    line.result = pdb_merge_result(line.merge, "timeline", PDB_ROWS, columns);
    line.result->layout = PDB_LAYOUT_TIMELINE;
    pdb_result_set_quantity(line.result, "step_ns", PROFDB_DURATION, pdb_integer(line.steps.step_ns));
    pdb_result_set(line.result, "steps", pdb_integer((int64_t)line.steps.count));
    pdb_result_set(line.result, "measure", pdb_text(line.options.self ? "self" : "total"));
    pdb_result_set(line.result, "show", pdb_text(line.options.share ? "share" : "value"));
    if (line.steps.count)
        add_rows(&line);
    *result = pdb_result_release(line.result);
    return pdb_trap_leave(&trap);
}

static int run(profdb *db, const profdb_selection *selection, const void *options, profdb_result **result,
               profdb_error *error) {
    return profdb_timeline(db, selection, options, result, error);
}

#define AT(field) offsetof(profdb_timeline_options, field)
static const pdb_parameter parameters[] = {
    {"by", PROFDB_KIND_TEXT, AT(by), "KEYS", "split by these comma-separated labels, or by service"},
    {"categories", PROFDB_KIND_FLAG, AT(categories), NULL, "split by category"},
    {"function", PROFDB_KIND_LIST, AT(functions), "NAME", "follow this function; may be repeated"},
    {"top", PROFDB_KIND_COUNT, AT(top), "N", "follow the N functions with the most self value",
     .traits = PDB_CHOOSES_SERIES},
    {"overview", PROFDB_KIND_FLAG, AT(overview), NULL, "with no other split, follow the total and the top ten",
     .table_default = "true"},
    {"self", PROFDB_KIND_FLAG, AT(self), NULL, "give functions' self values, not their totals"},
    {"share", PROFDB_KIND_FLAG, AT(share), NULL, "draw shares, not values; JSON and CSV always hold both"},
    {"limit", PROFDB_KIND_COUNT, AT(limit), "N", "keep the N largest groups of --by; 0 is all", .table_default = "30",
     .letter = 'n'},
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
