/* Resolves a flame graph's selections, and adds their samples to the columns of one tree. */
#include "base/buffer.h"
#include "pages/flame.h"
#include "query/conditions.h"
#include "query/leaves.h"
#include "query/levels.h"
#include "query/sides.h"
#include <math.h>

#define LABEL_PREFIX "label:"
#define SPAN_COUNT "span:count:count"
#define SPAN_DURATION "span_duration_ns"

typedef struct builder {
    pdb_flame *flame;
    PDB_ARRAY(pdb_resolved_selection *) selections;
    size_t columns;
    const char *label;       /* the key to colour by, or NULL */
    pdb_interner shown;      /* its values that have a column; the rest share the next */
    size_t duration_key;     /* SPAN_DURATION's place among the extra keys */
    const char *last_value;  /* a cache, since samples come in runs of one label value */
    size_t last_value_index; /* among `shown` */
} builder;

static bool is_of_spans(const pdb_resolved_selection *resolved) {
    return resolved->metric && pdb_same(resolved->metric->type, "span");
}

static pdb_flame_measure add_measure(builder *build, pdb_resolved_selection *resolved) {
    PDB_PUSH(build->flame->pool, build->selections, resolved);
    return (pdb_flame_measure){resolved, build->columns++};
}

static void add_widths(builder *build, profdb *db, const profdb_selection *selection) {
    pdb_flame *flame = build->flame;
    const profdb_flame_options *options = &flame->options;
    if (!pdb_base_is_given(&options->base)) {
        if (options->absolute || options->shares || (options->color && pdb_same(options->color, "diff")))
            pdb_fail(PROFDB_USAGE, "a differential graph needs a base: give --base-from, --base-to, --base-where, "
                                   "--base-profile or --base-service");
        flame->width =
            add_measure(build, pdb_resolve_selection(flame->pool, db, selection, PDB_RESOLVE_UNIFORM_TALLIES));
        flame->pruning_columns = 1;
        return;
    }
    pdb_resolved_selection *sides[PDB_SIDES];
    pdb_sides_new(flame->pool, db, selection, &options->base, 0, sides);
    flame->by_share = !pdb_sides_by_value(sides, options->absolute, options->shares);
    flame->width = add_measure(build, sides[PDB_TARGET]);
    flame->pruning_columns = ++build->columns; /* see scale_base */
    flame->base = add_measure(build, sides[PDB_BASE]);
}

/* Any profile can be given the type `span`, but only those from traces count their spans. */
static bool has_span_counts(const pdb_resolved_selection *resolved) {
    PDB_EACH (pair, *pdb_catalog_service_metrics(resolved->catalog))
        if (pdb_same(pair->metric->name, SPAN_COUNT))
            PDB_EACH (each, resolved->measurements)
                if (each->series->service == pair->service)
                    return true;
    return false;
}

static void add_other_metrics(builder *build, profdb *db, const profdb_selection *given) {
    pdb_flame *flame = build->flame;
    PDB_OPTIONS(profdb_selection, asked, given);
    profdb_selection selection = flame->width.resolved->selection;
    selection.size = sizeof selection;
    if (is_of_spans(flame->width.resolved) && has_span_counts(flame->width.resolved)) {
        profdb_selection counting = selection;
        counting.metric = SPAN_COUNT;
        counting.rate = counting.per_work = false;
        pdb_resolved_selection *resolved =
            pdb_resolve_selection(flame->pool, db, &counting, PDB_RESOLVE_UNIFORM_TALLIES);
        if (pdb_samples_have_label(resolved, SPAN_DURATION)) {
            flame->spans = add_measure(build, resolved);
            flame->span_duration = (pdb_flame_measure){resolved, build->columns++};
        }
    }
    if (flame->options.height) {
        selection.metric = flame->options.height;
        selection.aggregate = asked.aggregate;
        flame->height =
            add_measure(build, pdb_resolve_selection(flame->pool, db, &selection, PDB_RESOLVE_UNIFORM_TALLIES));
    }
}

static void resolve_color(builder *build) {
    pdb_flame *flame = build->flame;
    const pdb_resolved_selection *resolved = flame->width.resolved;
    const char **color = &flame->options.color;
    if (!*color && flame->base.resolved)
        *color = "diff";
    if (is_of_spans(resolved) && pdb_samples_have_label(resolved, "resource"))
        build->label = "resource";
    if (!*color)
        *color = build->label ? LABEL_PREFIX "resource" : "package";
    static const char *const colors[] = {"package", "category", "diff", "label:KEY", NULL};
    if (pdb_starts(*color, LABEL_PREFIX) && (*color)[strlen(LABEL_PREFIX)])
        build->label = resolved->measurements.count ? *color + strlen(LABEL_PREFIX) : NULL;
    else if (pdb_index_of(*color, colors) < 0)
        pdb_fail_unknown(flame->pool, PROFDB_USAGE, "colouring", *color, colors);
}

static pdb_flame_split *add_split(builder *build, const char *name) {
    pdb_flame *flame = build->flame;
    PDB_PUSH(flame->pool, flame->splits, (pdb_flame_split){.name = name, .column = build->columns});
    return &flame->splits.items[flame->splits.count - 1];
}

static void add_part(builder *build, pdb_flame_split *split, const char *value, uint32_t color) {
    PDB_PUSH(build->flame->pool, split->values, value);
    PDB_PUSH(build->flame->pool, split->colors, color);
    build->columns++;
}

typedef struct label_value {
    const char *text;
    pdb_int128 weight;
} label_value;

typedef struct label_weights {
    pdb_pool *pool;
    pdb_grouping *grouping;
    PDB_ARRAY(label_value) values; /* by group */
} label_weights;

static void add_label_weights(void *context, const pdb_resolved_samples *samples) {
    label_weights *weights = context;
    while (weights->values.count <= samples->group) {
        const char *text = pdb_grouping_values(weights->grouping, (uint32_t)weights->values.count)[0];
        PDB_PUSH(weights->pool, weights->values, (label_value){text});
    }
    pdb_int128 *weight = &weights->values.items[samples->group].weight;
    for (size_t sample = 0; sample < samples->count; sample++)
        *weight = pdb_add(*weight, pdb_abs(samples->items[sample].value));
}

static int heaviest_first(const void *left, const void *right) {
    const label_value *a = left, *b = right;
    return a->weight != b->weight ? PDB_ORDER(b->weight, a->weight) : strcmp(a->text, b->text);
}

static void add_label_split(builder *build) {
    pdb_flame *flame = build->flame;
    label_weights weights = {flame->pool};
    weights.grouping = pdb_grouping_new(flame->pool, &flame->width.resolved, 1, (const char *[]){build->label, NULL});
    pdb_merge_scan(flame->merge, flame->width.resolved, weights.grouping, add_label_weights, &weights);
    PDB_SORT(weights.values, heaviest_first);

    pdb_flame_split *split = add_split(build, pdb_format(flame->pool, LABEL_PREFIX "%s", build->label));
    split->by_own = is_of_spans(flame->width.resolved) && pdb_same(build->label, "resource");
    for (size_t rank = 0; rank < weights.values.count && rank < PDB_DISTINCT_COLORS; rank++) {
        const char *text = weights.values.items[rank].text;
        uint32_t color = split->by_own ? pdb_resource_color(text, rank) : pdb_rank_color(rank);
        pdb_intern_text(&build->shown, text);
        add_part(build, split, *text ? text : "(none)", *text ? color : PDB_NEUTRAL);
    }
    add_part(build, split, "(others)", PDB_NEUTRAL);
}

static void add_to(pdb_int128 *cell, pdb_int128 value) {
    *cell = pdb_add(*cell, value);
}

static void add_sample(void *context, size_t position, const pdb_resolved_sample *sample, const char *const *values,
                       pdb_int128 *self) {
    builder *build = context;
    const pdb_flame *flame = build->flame;
    const pdb_resolved_selection *resolved = build->selections.items[position];
    if (resolved == flame->width.resolved) {
        add_to(&self[flame->width.column], sample->value);
        add_to(&self[flame->splits.items[0].column + sample->category], sample->value);
        if (!build->label)
            return;
        if (values[0] != build->last_value) {
            uint32_t index = pdb_interned(&build->shown, values[0], strlen(values[0]));
            build->last_value = values[0];
            build->last_value_index = index == PDB_NONE ? build->shown.keys.count : index;
        }
        add_to(&self[flame->splits.items[1].column + build->last_value_index], sample->value);
    } else if (resolved == flame->spans.resolved) {
        int64_t duration_ns;
        add_to(&self[flame->spans.column], sample->value);
        if (pdb_parse_int(pdb_slice_of(values[build->duration_key]), &duration_ns))
            add_to(&self[flame->span_duration.column], pdb_multiply(sample->value, duration_ns));
    } else {
        add_to(&self[resolved == flame->base.resolved ? flame->base.column : flame->height.column], sample->value);
    }
}

/* Fills the extra pruning column with the base on the width's scale, so that a larger base cannot decide the pruning.
 */
static void scale_base(pdb_flame *flame) {
    pdb_int128 totals[PDB_SIDES] = {0};
    for (uint32_t node = 0; node < flame->tree->nodes.count; node++) {
        add_to(&totals[PDB_TARGET], pdb_tree_self(flame->tree, node)[flame->width.column]);
        add_to(&totals[PDB_BASE], pdb_tree_self(flame->tree, node)[flame->base.column]);
    }
    flame->base_factor = pdb_sides_factor(flame->merge->selections, !flame->by_share, totals);
    double factor = flame->base_factor ? fabs(flame->base_factor) : 1;
    for (uint32_t node = 0; node < flame->tree->nodes.count; node++) {
        pdb_int128 *self = pdb_tree_self(flame->tree, node);
        self[flame->pruning_columns - 1] =
            (pdb_int128)fmin(round((double)pdb_abs(self[flame->base.column]) * factor), 1e30);
    }
}

/* Against an empty base, as after a typo, every box would be painted as new. */
static void drop_empty_base(pdb_flame *flame) {
    for (uint32_t node = 0; node < flame->tree->nodes.count; node++)
        if (pdb_tree_self(flame->tree, node)[flame->base.column])
            return;
    pdb_result_warn(flame->about, "empty_base", "the base has no samples, so the graph shows no change");
    flame->base.resolved = NULL;
    if (pdb_same(flame->options.color, "diff"))
        flame->options.color = "package";
}

/* With label levels below the stack, the leaves are labels. This gives their self values back to the functions. */
static void return_self_to_functions(pdb_flame *flame) {
    const pdb_tree *tree = flame->tree;
    uint32_t *functions = PDB_NEW(flame->pool, uint32_t, tree->nodes.count); /* the innermost at each node, or 0 */
    for (uint32_t node = 1; node < tree->nodes.count; node++) {
        pdb_node at = tree->nodes.items[node];
        functions[node] = tree->symbols->items[at.symbol].is_label ? functions[at.parent] : at.symbol;
        if (!functions[node] || functions[node] == at.symbol)
            continue;
        const pdb_int128 *own = pdb_tree_self(tree, node);
        pdb_add_row(&flame->sums.self[functions[node] * tree->columns], own, tree->columns);
        for (size_t column = 0; column < tree->columns; column++)
            flame->sums.self[at.symbol * tree->columns + column] -= own[column];
    }
}

static const char *services_text(pdb_pool *pool, const pdb_resolved_selection *resolved) {
    pdb_interner seen = {.pool = pool};
    pdb_strings names = {0};
    PDB_EACH (measurement, resolved->measurements) {
        if (pdb_intern_text(&seen, measurement->series->service->name) == names.count)
            PDB_PUSH(pool, names, measurement->series->service->name);
    }
    pdb_buffer text = pdb_buffer_new(pool);
    pdb_put_choices(&text, pdb_strings_list(pool, &names), 4);
    return names.count ? text.data : "No profiles";
}

pdb_flame *pdb_flame_new(pdb_pool *pool, profdb *db, const profdb_selection *selection, profdb_flame_options options) {
    pdb_flame *flame = PDB_NEW(pool, pdb_flame, 1);
    *flame = (pdb_flame){.pool = pool, .options = options};
    builder build = {.flame = flame, .shown = {.pool = pool}};
    add_widths(&build, db, selection);
    add_other_metrics(&build, db, selection);
    resolve_color(&build);
    flame->merge = pdb_merge_new(pool, build.selections.items, build.selections.count,
                                 pdb_leaves_flags(flame->width.resolved) | PDB_MERGE_LOOSE);
    flame->about = pdb_merge_result(flame->merge, "flame", PDB_ROWS, NULL);
    if (options.function) {
        pdb_levels_require_stack(pool, options.by);
        flame->options.function = pdb_merge_function(flame->merge, options.function);
    }
    if (!options.title)
        flame->options.title = services_text(pool, flame->width.resolved);

    pdb_flame_split *categories = add_split(&build, "category");
    for (uint32_t category = 0; category < pdb_category_count(flame->merge->rules); category++)
        add_part(&build, categories, pdb_category_name(flame->merge->rules, category), pdb_category_color(category));
    pdb_strings keys = {0};
    if (build.label) {
        add_label_split(&build);
        PDB_PUSH(pool, keys, build.label);
    }
    build.duration_key = keys.count;
    if (flame->spans.resolved)
        PDB_PUSH(pool, keys, SPAN_DURATION);
    pdb_level_options levels = {.by = options.by,
                                .split = add_sample,
                                .context = &build,
                                .columns = build.columns,
                                .extra_keys = pdb_strings_list(pool, &keys)};
    flame->tree = pdb_levels_tree(pool, flame->merge, levels);
    PDB_EACH (resolved, build.selections)
        pdb_selection_pass_warnings(*resolved, flame->about);
    if (flame->base.resolved) {
        pdb_sides_describe(flame->about, flame->merge->selections);
        pdb_result_set(flame->about, "measure", pdb_text(flame->by_share ? "share" : "value"));
        scale_base(flame);
        drop_empty_base(flame);
    }
    flame->sums = pdb_tree_symbol_sums(pool, flame->tree);
    if (options.by)
        return_self_to_functions(flame);
    pdb_flame_find_packages(flame);
    return flame;
}
