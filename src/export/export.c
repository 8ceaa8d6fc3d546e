/* profdb_export: resolving the selection and its base, and choosing the format's writer. */
#include "profdb/export.h"

#include "export/export.h"
#include <math.h>

enum { FACTOR_DIGITS = 6 };

pdb_cell pdb_export_value(const pdb_export *job, size_t side, pdb_int128 sum) {
    pdb_cell value = pdb_selection_value(job->resolved, 0, sum);
    if (side == PDB_BASE && job->base_factor != 1)
        value = pdb_real(pdb_cell_real(value) * job->base_factor);
    if (value.type == PROFDB_NULL)
        pdb_fail(PROFDB_CONFLICT, "the values are unknown, since not every selected profile has its %s",
                 job->resolved->selection.per_work ? "work" : "duration");
    return value;
}

const char *pdb_export_name(pdb_pool *pool, const pdb_symbol *symbol) {
    if (!symbol->line)
        return symbol->name;
    return pdb_format(pool, "%s (%s:%lld)", symbol->name, symbol->file, (long long)symbol->line);
}

void pdb_add_stack_sums(void *context, const pdb_resolved_samples *samples) {
    pdb_stack_sums *sums = context;
    for (const pdb_resolved_sample *sample = samples->items; sample < samples->items + samples->count; sample++) {
        uint32_t next = (uint32_t)sums->entries.count + 1;
        uint32_t position = pdb_map_add(&sums->positions, pdb_pair(samples->group, sample->node), next);
        if (position == next)
            PDB_PUSH(sums->positions.pool, sums->entries,
                     (pdb_stack_sum){.group = samples->group, .node = sample->node});
        pdb_int128 *sum = &sums->entries.items[position - 1].sum;
        *sum = pdb_add(*sum, sample->value);
    }
}

static const struct format {
    const char *name;
    void (*write)(const pdb_export *job);
    unsigned merge_flags;
    bool takes_base, needs_profiles;
} formats[] = {
    [PROFDB_EXPORT_PPROF] = {"pprof", pdb_export_pprof, PDB_MERGE_FRAMES, .takes_base = true, .needs_profiles = true},
    [PROFDB_EXPORT_COLLAPSED] = {"collapsed", pdb_export_collapsed, PDB_MERGE_LOOSE, .takes_base = true},
    [PROFDB_EXPORT_SPEEDSCOPE] = {"speedscope", pdb_export_speedscope, PDB_MERGE_LOOSE, .needs_profiles = true},
    [PROFDB_EXPORT_JSONL] = {"jsonl", pdb_export_jsonl},
};

static void require_profiles(const pdb_resolved_selection *resolved, const char *what) {
    if (resolved->measurements.count)
        return;
    const char *reasons = "it has no profiles";
    PDB_EACH (warning, resolved->warnings.texts)
        reasons = warning == resolved->warnings.texts.items ? *warning
                                                            : pdb_format(resolved->pool, "%s; %s", reasons, *warning);
    pdb_fail(PROFDB_NOT_FOUND, "%s: %s", what, reasons);
}

static void scale_base(pdb_export *job, bool by_value) {
    const pdb_tree *tree = job->merge->tree;
    pdb_int128 totals[PDB_SIDES] = {0};
    for (uint32_t node = 0; node < tree->nodes.count; node++)
        for (size_t side = 0; side < PDB_SIDES; side++)
            totals[side] = pdb_add(totals[side], pdb_tree_self(tree, node)[side]);
    job->base_factor = pdb_sides_factor(job->merge->selections, by_value, totals);
    if (job->base_factor == 0)
        pdb_fail(PROFDB_CONFLICT, "the base cannot be put on the selection's scale, since %s",
                 by_value ? "a duration or the work is unknown"
                          : PDB_REWORD("one side adds up to nothing; try --absolute"));
    /* `base_factor` applies to raw sums. The summary gives the factor between the means or rates that people see. */
    double factor = job->base_factor / pdb_sides_factor(job->merge->selections, true, totals);
    pdb_result_set(job->summary, "base_factor", pdb_real(factor));
    double scale = pow(10, fmax(0, FACTOR_DIGITS - ceil(log10(fabs(factor)))));
    char digits[PDB_NUMBER_SIZE];
    if (isfinite(factor) && fabs(factor - 1) > 1e-12)
        pdb_result_warn(job->summary, "base_scaled",
                        "the base was multiplied by %s to compare shares; --absolute keeps its values",
                        pdb_format_double(round(factor * scale) / scale, digits));
}

int profdb_export(profdb *db, const profdb_selection *selection, const profdb_export_options *options,
                  const profdb_output *output, profdb_result **summary, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_export_options, given, options);
    pdb_resolve_base(&given.base, given.base_selection);
    if ((unsigned)given.format >= PDB_COUNT(formats))
        pdb_fail(PROFDB_USAGE, "there is no export format %d", (int)given.format);
    const struct format *format = &formats[given.format];
    bool compares = pdb_base_is_given(&given.base), by_value = false;
    if (compares && !format->takes_base)
        pdb_fail(PROFDB_USAGE, "%s cannot hold a base; use pprof or collapsed", format->name);
    if (!compares && (given.absolute || given.shares))
        pdb_fail(PROFDB_USAGE, "--absolute and --shares need a base, such as --base-where or --base-from");

    pdb_resolved_selection *selections[PDB_SIDES];
    unsigned flags = format->merge_flags & PDB_MERGE_FRAMES ? PDB_RESOLVE_LINES : 0;
    if (compares) {
        pdb_sides_new(trap.pool, db, selection, &given.base, flags, selections);
        require_profiles(selections[PDB_BASE], "nothing to compare with");
        by_value = pdb_sides_by_value(selections, given.absolute, given.shares);
    } else {
        flags |= given.format == PROFDB_EXPORT_JSONL ? 0 : PDB_RESOLVE_UNIFORM_TALLIES;
        selections[PDB_TARGET] = pdb_resolve_selection(trap.pool, db, selection, flags);
    }
    if (compares || format->needs_profiles)
        require_profiles(selections[PDB_TARGET], "nothing to export");

    pdb_export job = {.pool = trap.pool,
                      .output = output,
                      .resolved = selections[PDB_TARGET],
                      .base_factor = 1,
                      .for_pgo = given.for_pgo};
    job.merge = pdb_merge_new(trap.pool, selections, compares ? PDB_SIDES : 1, format->merge_flags);
    job.summary = pdb_merge_result(job.merge, "export", PDB_ROWS, NULL);
    if (compares)
        scale_base(&job, by_value);
    if (job.resolved->measurements.count)
        format->write(&job);
    if (summary)
        *summary = pdb_result_release(job.summary);
    return pdb_trap_leave(&trap);
}
