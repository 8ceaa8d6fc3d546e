/* Finishing a recording, which every format goes through: checks that values fit 64 bits, gives each profile its start
 * and duration, adds idle slices and warns of missing symbols. */
#include "base/clock.h"
#include "model/recording.h"

static bool column_fits(pdb_column *column) {
    pdb_int128 total = 0;
    PDB_EACH (sample, column->samples) {
        if (!pdb_fits_int64(sample->value))
            return false;
        total += sample->value;
    }
    column->total = (int64_t)total;
    return pdb_fits_int64(total);
}

static bool last_digit_is_zero(const pdb_column *column) {
    PDB_EACH (sample, column->samples)
        if (sample->value % 10)
            return false;
    return true;
}

static void finish_column(pdb_recording *recording, pdb_column *column, const pdb_metric *metric) {
    for (; column->decimals; column->decimals--) {
        bool exact = last_digit_is_zero(column);
        if (!exact && column_fits(column))
            break;
        recording->rounded |= !exact;
        PDB_EACH (sample, column->samples)
            sample->value = pdb_divide_rounded(sample->value, 10);
    }
    if (!column_fits(column))
        pdb_fail(PROFDB_LIMIT, "the values of '%s' add up to more than 2^63 - 1 %s, the limit for one profile",
                 metric->sample, metric->unit);
    size_t kept = 0;
    PDB_EACH (sample, column->samples)
        if (sample->value)
            column->samples.items[kept++] = *sample;
    column->samples.count = kept;
    pdb_map_clear(&column->positions);
}

/* An idle slice is recorded time too: without it, rates would come out too high. */
static void set_slice_times(pdb_recording *recording, pdb_time_range clocks) {
    int64_t length = recording->slice_ns, start = recording->start_clock;
    int64_t first = pdb_floor_divide(clocks.first - start, length),
            last = pdb_floor_divide(clocks.last - start, length);
    pdb_int128 end = (pdb_int128)start + recording->duration_ns;
    if (end > clocks.last && recording->duration_ns) {
        first = first > 0 ? 0 : first;
        last = (recording->duration_ns - 1) / length;
    } else {
        end = clocks.last;
    }
    pdb_map filled = {.pool = recording->pool};
    for (uint32_t index = 0, count = (uint32_t)recording->profiles.count; index < count; index++) {
        const pdb_profile *profile = recording->profiles.items[index];
        if (pdb_map_add(&filled, pdb_pair(profile->service, profile->labels), index + 1) == index + 1)
            for (int64_t slice = first; slice <= last; slice++)
                pdb_recording_profile_at(recording, profile->service, profile->labels, start + slice * length);
    }
    /* The first and last slices are cut to what was recorded, so that the durations add up to the whole's. */
    int64_t begin = recording->start_is_edge ? clocks.first : start;
    if (recording->time_ns)
        recording->time_ns += begin - start;
    PDB_EACH (each, recording->profiles) {
        pdb_profile *profile = *each;
        pdb_int128 from = start + (pdb_int128)profile->slice * length, to = from + length;
        from = recording->start_is_edge && from < begin ? begin : from;
        profile->offset_ns = (int64_t)(from - begin);
        profile->duration_ns = (int64_t)((end > from && end < to ? end : to) - from);
    }
}

static int compare_profiles(const void *left, const void *right) {
    const pdb_profile *a = *(pdb_profile *const *)left, *b = *(pdb_profile *const *)right;
    return a->offset_ns != b->offset_ns ? PDB_ORDER(a->offset_ns, b->offset_ns)
                                        : PDB_ORDER(pdb_pair(a->service, a->labels), pdb_pair(b->service, b->labels));
}

static void set_profile_times(pdb_recording *recording) {
    pdb_time_range clocks = {0};
    PDB_EACH (profile, recording->profiles)
        if ((*profile)->clocked) {
            pdb_time_range_include(&clocks, (*profile)->first_clock);
            pdb_time_range_include(&clocks, (*profile)->last_clock);
        }
    if (recording->duration_ns < 0)
        recording->duration_ns = 0;
    if (clocks.known && !recording->has_start_clock)
        recording->start_clock = clocks.first;
    if (clocks.known && recording->clock_is_epoch && !recording->time_ns)
        recording->time_ns = recording->start_clock;
    if (clocks.known && recording->slice_ns) {
        set_slice_times(recording, clocks);
    } else {
        if (recording->slice_ns)
            pdb_recording_warn(recording, "no_sample_times", "%s, so --slice does not cut it",
                               recording->profiles.items[0]->timed ? "its profiles have their own times"
                                                                   : "its samples have no times");
        recording->slice_ns = 0;
        PDB_EACH (each, recording->profiles) {
            pdb_profile *profile = *each;
            if (profile->timed) {
                profile->offset_ns = profile->first_clock ? profile->first_clock - recording->time_ns : 0;
                continue;
            }
            bool own_times = profile->clocked && !recording->duration_ns;
            if (own_times && !recording->has_start_clock)
                profile->offset_ns = profile->first_clock - recording->start_clock;
            int64_t covered = profile->last_clock - recording->start_clock - profile->offset_ns;
            profile->duration_ns = own_times && covered > 0 ? covered : recording->duration_ns;
        }
    }
    PDB_SORT(recording->profiles, compare_profiles);
}

/* In a file of several services, one that was never measured by a metric must not count as a zero of it. */
static void mark_absent_metrics(pdb_recording *recording) {
    const uint32_t any = UINT32_MAX;
    pdb_map measured = {.pool = recording->pool};
    PDB_EACH (profile, recording->profiles)
        for (uint32_t metric = 0; metric < recording->metrics.count; metric++)
            if ((*profile)->columns.items[metric].samples.count) {
                pdb_map_add(&measured, pdb_pair((*profile)->service, metric), 1);
                pdb_map_add(&measured, pdb_pair((*profile)->service, any), 1);
                pdb_map_add(&measured, pdb_pair(any, metric), 1);
            }
    PDB_EACH (profile, recording->profiles)
        for (uint32_t metric = 0; metric < recording->metrics.count; metric++)
            (*profile)->columns.items[metric].absent = pdb_map_get(&measured, pdb_pair((*profile)->service, any)) &&
                                                       pdb_map_get(&measured, pdb_pair(any, metric)) &&
                                                       !pdb_map_get(&measured, pdb_pair((*profile)->service, metric));
    pdb_map_clear(&measured);
}

/* A gauge is measured at one moment, so in other slices it is unknown, not zero. Slices left empty are dropped. */
static void mark_absent_gauges(pdb_recording *recording) {
    size_t kept = 0;
    PDB_EACH (profile, recording->profiles) {
        bool any = false;
        for (size_t metric = 0; metric < recording->metrics.count; metric++) {
            pdb_column *column = &(*profile)->columns.items[metric];
            column->absent |= recording->metrics.items[metric].temporality == PDB_GAUGE && !column->samples.count;
            any |= !column->absent;
        }
        if (any)
            recording->profiles.items[kept++] = *profile;
    }
    recording->profiles.count = kept;
}

void pdb_warn_of_missing_symbols(pdb_recording *recording) {
    double all = 0, unnamed = 0;
    PDB_EACH (each, recording->profiles)
        PDB_EACH (sample, (*each)->columns.items[recording->default_metric].samples) {
            if (!sample->stack)
                continue;
            const pdb_frame *leaf = pdb_recording_leaf(recording, sample->stack);
            double weight = (double)pdb_abs(sample->value);
            all += weight;
            unnamed += leaf->name || (leaf->flags & PDB_FRAME_UNQUALIFIED) ? 0 : weight;
        }
    if (unnamed > all / 4)
        pdb_recording_warn(recording, "no_symbols", "%.0f%% of it is in code with no symbols; %s", 100 * unnamed / all,
                           recording->symbol_advice ? recording->symbol_advice
                                                    : "profile a build that has them, or install its debug symbols");
}

void pdb_recording_finish(pdb_recording *recording) {
    if (!recording->metrics.count)
        pdb_fail(PROFDB_BAD_INPUT, "it holds no samples and names no metric");
    if (!recording->profiles.count)
        pdb_recording_profile(recording, 0, 0);
    set_profile_times(recording);
    PDB_EACH (each, recording->profiles) {
        pdb_profile *profile = *each;
        while (profile->columns.count < recording->metrics.count)
            PDB_PUSH(recording->pool, profile->columns, (pdb_column){.absent = profile->timed});
        for (size_t metric = 0; metric < recording->metrics.count; metric++)
            finish_column(recording, &profile->columns.items[metric], &recording->metrics.items[metric]);
    }
    if (recording->rounded)
        pdb_recording_warn(recording, "values_rounded",
                           "some weights were rounded: at most %d decimal places and 18 digits are kept",
                           PDB_MAX_DECIMALS);
    if (!recording->profiles.items[0]->timed)
        mark_absent_metrics(recording);
    if (recording->slice_ns)
        mark_absent_gauges(recording);
    pdb_map_clear(&recording->frame_positions);
    pdb_map_clear(&recording->stack_positions);
}
