/* pprof's format. Protobuf messages that follow each other merge, so each sample is packed as a profile of its own,
 * and the file is never whole in memory. */
#include "base/clock.h"
#include "export/pprof_tables.h"
#include <math.h>

typedef struct writer {
    const pdb_export *job;
    pdb_pprof_tables *tables;
    pdb_grouping *grouping;
    pdb_buffer plain;
    pdb_gzip *gzip;
    PDB_ARRAY(Pprof__Label *) labels;
    size_t label_count;
} writer;

static void pack(writer *self, const Pprof__Profile *part) {
    uint8_t *room = (uint8_t *)pdb_buffer_reserve(&self->plain, pprof__profile__get_packed_size(part));
    pdb_buffer_set_size(&self->plain, self->plain.size + pprof__profile__pack(part, room));
    if (self->plain.size >= 65536)
        pdb_gzip_write(self->gzip, &self->plain, false);
}

_Noreturn static void fail_too_large(void) {
    pdb_fail(PROFDB_LIMIT, "the values exceed pprof's 64 bits; narrow the selection, use --aggregate mean, or export "
                           "collapsed stacks");
}

/* pprof holds whole numbers. The rounding error is carried to the next value, so that small values still add up. */
static pdb_int128 whole_value(const pdb_export *job, size_t side, pdb_int128 sum, long double *carried) {
    pdb_cell value = pdb_export_value(job, side, sum);
    bool in_cores = pdb_same(job->resolved->unit, "cores");
    if (value.type != PROFDB_REAL && !value.decimals && !in_cores)
        return value.units;
    long double exact = value.type == PROFDB_REAL
                            ? value.real
                            : (long double)value.units / (long double)pdb_power_of_ten(value.decimals);
    exact *= in_cores ? PDB_SECOND : 1;
    if (fabsl(exact) >= 0x1p63L)
        fail_too_large();
    long double whole = exact == truncl(exact) ? exact : rintl(exact + *carried);
    *carried += exact - whole;
    if (whole != exact)
        pdb_result_warn(job->summary, "values_rounded",
                        "pprof holds whole numbers, so each stack's value was rounded up or down in a "
                        "way that keeps the total; the other formats keep fractions");
    return (pdb_int128)whole;
}

/* The samples of the profiles that have one spelling: the same raw names and paths for their frames. */
typedef struct build {
    int64_t spelling_id;
    pdb_resolved_selection selection;
    pdb_stack_sums sums;
} build;

typedef PDB_ARRAY(build) builds;

static builds builds_of(const pdb_export *job, const pdb_resolved_selection *resolved) {
    builds all = {0};
    pdb_map positions = {.pool = job->pool};
    PDB_EACH (measurement, resolved->measurements) {
        int64_t id = pdb_spelling_of(resolved->db, measurement->profile_id);
        size_t at = pdb_map_index(&positions, (uint64_t)id, all.count);
        while (at >= all.count) {
            PDB_PUSH(job->pool, all,
                     (build){.spelling_id = id, .selection = *resolved, .sums.positions.pool = job->pool});
            all.items[at].selection.measurements = (pdb_measurements){0};
        }
        PDB_PUSH(job->pool, all.items[at].selection.measurements, *measurement);
    }
    return all;
}

/* The side's samples with their final values. pprof adds magnitudes in 64 bits, so those must fit too. */
static builds samples_of(const writer *self, size_t side) {
    const pdb_export *job = self->job;
    builds all = builds_of(job, job->merge->selections[side]);
    long double carried = 0;
    pdb_int128 magnitude = 0;
    PDB_EACH (each, all) {
        pdb_merge_scan(job->merge, &each->selection, self->grouping, pdb_add_stack_sums, &each->sums);
        PDB_EACH (entry, each->sums.entries) {
            entry->sum = whole_value(job, side, entry->sum, &carried);
            if (!pdb_fits_int64(magnitude = pdb_add(magnitude, pdb_abs(entry->sum))))
                fail_too_large();
        }
    }
    return all;
}

static void add_label(writer *self, const pdb_stored_label *stored) {
    if (self->label_count == self->labels.count)
        PDB_PUSH(self->job->pool, self->labels, PDB_NEW(self->job->pool, Pprof__Label, 1));
    Pprof__Label *label = self->labels.items[self->label_count++];
    pprof__label__init(label);
    label->key = pdb_pprof_string(self->tables, stored->key);
    if (stored->numeric && pdb_parse_int(pdb_slice_of(stored->value), &label->num))
        label->num_unit = pdb_pprof_string(self->tables, stored->unit);
    else
        label->str = pdb_pprof_string(self->tables, stored->value);
}

static void write_samples(writer *self, const pdb_stack_sums *sums, size_t side) {
    PDB_EACH (entry, sums->entries) {
        if (!entry->sum)
            continue;
        self->label_count = 0;
        const pdb_label_set *labels = pdb_grouping_labels(self->grouping, entry->group);
        PDB_EACH (label, labels->labels)
            add_label(self, label);
        if (side == PDB_BASE)
            add_label(self, &(pdb_stored_label){.key = "pprof::base", .value = "true", .unit = ""});
        const pdb_location_ids *stack = pdb_pprof_stack(self->tables, entry->node);
        int64_t value = (int64_t)(side == PDB_BASE ? -entry->sum : entry->sum);
        Pprof__Sample sample = PPROF__SAMPLE__INIT, *samples = &sample;
        sample.location_id = stack->items;
        sample.n_location_id = stack->count;
        sample.value = &value;
        sample.n_value = 1;
        sample.label = self->labels.items;
        sample.n_label = self->label_count;
        Pprof__Profile part = PPROF__PROFILE__INIT;
        part.sample = &samples;
        part.n_sample = 1;
        pack(self, &part);
    }
}

/* The recorded time that the values stand for, or 0. A rate stands for one second. */
static int64_t duration_of(const pdb_resolved_selection *resolved) {
    const profdb_selection *selection = &resolved->selection;
    if (selection->rate)
        return PDB_SECOND;
    if (selection->per_work || selection->all_instances || resolved->temporality == PDB_GAUGE)
        return 0;
    const pdb_bucket *bucket = &resolved->buckets[0];
    double duration = bucket->duration_ns / (selection->aggregate == PROFDB_MEAN ? (double)bucket->profiles : 1);
    return duration < 0x1p63 ? llround(duration) : 0;
}

static bool has_dropped_lines(const pdb_resolved_selection *resolved) {
    pdb_stored_profile period;
    PDB_EACH (measurement, resolved->measurements)
        if (measurement->compacted && pdb_catalog_profile(resolved->catalog, measurement->profile_id, &period) &&
            period.lines_dropped)
            return true;
    return false;
}

/* Go's compiler takes one of two sample types, and finds a call by its line's distance from the function's start. */
static void warn_for_pgo(const pdb_export *job, const Pprof__Profile *profile) {
    bool is_go = false, has_start_lines = false;
    for (size_t at = 0; at < profile->n_function; at++) {
        ProtobufCBinaryData file = profile->string_table[profile->function[at]->filename];
        is_go |= pdb_slice_ends((pdb_slice){(const char *)file.data, file.len}, ".go");
        has_start_lines |= profile->function[at]->start_line != 0;
    }
    const char *sample = job->resolved->metric->sample, *unit = job->resolved->metric->unit;
    bool is_usable = (pdb_same(sample, "cpu") && pdb_same(unit, "nanoseconds")) ||
                     (pdb_same(sample, "samples") && pdb_same(unit, "count"));
    if (!job->for_pgo && !(is_go && is_usable))
        return;
    if (!is_usable)
        pdb_result_warn(job->summary, "unfit_for_pgo",
                        "`go build -pgo` will reject this file, since it is no CPU "
                        "profile; give --metric cpu");
    else if (has_dropped_lines(job->resolved))
        pdb_result_warn(job->summary, "unfit_for_pgo",
                        "`go build -pgo` will %s, since compaction dropped the lines of %s profiles; choose later ones "
                        "with --from",
                        has_start_lines ? "miss a part of this file" : "reject this file",
                        has_start_lines ? "some of its" : "its");
    else if (!has_start_lines && profile->n_function)
        pdb_result_warn(job->summary, "unfit_for_pgo",
                        "`go build -pgo` will reject this file, since its functions have no start lines; Go's own "
                        "profiler records those from Go 1.20 on");
}

static void write_rest(writer *self, Pprof__ValueType *type) {
    const pdb_resolved_selection *resolved = self->job->resolved;
    pdb_pool *pool = self->job->pool;
    pdb_ids comments = {0};
    PDB_PUSH(pool, comments,
             pdb_pprof_string(self->tables, pdb_format(pool, "profdb.type=%s", resolved->metric->type)));
    /* Only a gauge with no base stays a gauge: a counter's increases and a difference of gauges are deltas. */
    bool is_gauge = resolved->temporality == PDB_GAUGE && self->job->merge->selection_count == 1;
    const char *kind =
        pdb_format(pool, "profdb.temporality=%s=%s", resolved->metric->sample, is_gauge ? "gauge" : "delta");
    PDB_PUSH(pool, comments, pdb_pprof_string(self->tables, kind));
    if (resolved->selection.rate || resolved->selection.per_work)
        PDB_PUSH(pool, comments,
                 pdb_pprof_string(self->tables, resolved->selection.rate ? "values are for one second"
                                                                         : "values are for one unit of work"));
    Pprof__Profile rest = PPROF__PROFILE__INIT;
    rest.comment = comments.items;
    rest.n_comment = comments.count;
    rest.time_nanos = pdb_selection_first_ns(resolved);
    rest.duration_nanos = duration_of(resolved);
    rest.period_type = type;
    rest.period = 1;
    pdb_pprof_tables_fill(self->tables, &rest);
    warn_for_pgo(self->job, &rest);
    pack(self, &rest);
}

void pdb_export_pprof(const pdb_export *job) {
    const pdb_merge *merge = job->merge;
    writer self = {.job = job,
                   .tables = pdb_pprof_tables_new(job->pool, job->resolved->db, merge->tree),
                   .grouping = pdb_grouping_new(job->pool, merge->selections, merge->selection_count, NULL),
                   .plain = pdb_buffer_new(job->pool),
                   .gzip = pdb_gzip_new(job->pool, job->output)};
    builds samples[PDB_SIDES];
    size_t sides = merge->selection_count;
    for (size_t side = 0; side < sides; side++)
        samples[side] = samples_of(&self, side);

    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT, *types = &type;
    type.type = pdb_pprof_string(self.tables, job->resolved->metric->sample);
    type.unit = pdb_pprof_string(self.tables, job->resolved->metric->unit);
    Pprof__Profile start = PPROF__PROFILE__INIT;
    start.sample_type = &types;
    start.n_sample_type = 1;
    pack(&self, &start);
    for (size_t side = 0; side < sides; side++)
        PDB_EACH (each, samples[side]) {
            pdb_pprof_use_spelling(self.tables, each->spelling_id);
            write_samples(&self, &each->sums, side);
        }
    write_rest(&self, &type);
    pdb_gzip_write(self.gzip, &self.plain, true);
}
