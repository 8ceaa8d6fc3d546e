#include "read/counter.h"

#include "base/clock.h"
#include <math.h>

pdb_counter pdb_counter_new(pdb_reading *reading, pdb_count_meaning stated) {
    const profdb_ingest_options *options = reading->options;
    pdb_recording *recording = reading->recording;
    pdb_counter counter = {.recording = recording};
    if (options->unit)
        stated = (pdb_count_meaning){
            .sample = stated.unit ? NULL : stated.sample, .unit = options->unit, .rate_hz = options->rate_hz};
    else if (stated.unit && options->rate_hz > 0)
        pdb_recording_warn(recording, "unused_option", "its numbers are not counts of samples, so --rate is unused");
    else if (options->rate_hz > 0)
        stated.rate_hz = options->rate_hz;
    bool named = options->sample_type && !pdb_same(options->sample_type, "samples");
    const char *type = named ? NULL : stated.type;
    const char *sampled = options->type ? options->type : type;
    counter.samples_cpu = !named && !stated.unit && !(stated.sample && *stated.sample && !(stated.rate_hz > 0)) &&
                          (!sampled || pdb_same(sampled, "cpu"));
    if (!(stated.rate_hz > 0)) {
        counter.metric = pdb_recording_metric(recording, type,
                                              options->sample_type ? options->sample_type : stated.sample, stated.unit);
        return counter;
    }
    const char *time = named ? options->sample_type : options->type ? options->type : type ? type : "cpu";
    counter.period_ns = llround((double)PDB_SECOND / stated.rate_hz);
    counter.metric = pdb_recording_metric(recording, type, "samples", "count");
    counter.time_metric = recording->default_metric = pdb_recording_metric(recording, type, time, "nanoseconds");
    return counter;
}

void pdb_counter_add(const pdb_counter *counter, pdb_stack_index stack, pdb_labels_index labels, pdb_decimal count) {
    pdb_profile *profile = pdb_recording_profile(counter->recording, 0, 0);
    pdb_recording_add_decimal(counter->recording, profile, counter->metric, stack, labels, count);
    count.units = pdb_multiply(count.units, counter->period_ns);
    if (counter->period_ns)
        pdb_recording_add_decimal(counter->recording, profile, counter->time_metric, stack, labels, count);
}
