/* Dividing the CPU time that the kernel measured for a run among perf's samples and the two frames for what perf did
 * not see. Otherwise lost samples, short threads, or a kernel that may not be sampled would hide cost. */
#include "base/clock.h"
#include "record/profiler.h"
#include <math.h>

/* The part of the measured time by which the samples may fall short or exceed it, and still be scaled to it. The
 * interrupts that take them count for perf's clock, but some kernels do not charge them to the command. */
#define MAX_SHORTFALL 0.02
#define MAX_EXCESS 0.1
/* The part in `[not sampled]` from which it is worth a warning. */
#define NOTABLE_SHARE 0.02
/* The kernel tells system time from user time only by looking this often. */
#define TICK_NS (PDB_SECOND / 250.0)

typedef struct division {
    double sampled_ns, kernel_ns, unsampled_ns;
} division;

static bool saw_kernel(const pdb_recording *recording) {
    PDB_EACH (frame, recording->frames)
        if (frame->flags & PDB_FRAME_KERNEL)
            return true;
    return false;
}

static double sum_of(const pdb_column *column) {
    double sum = 0;
    PDB_EACH (sample, column->samples)
        sum += (double)sample->value;
    return sum;
}

/* `clocked_ns` is the time that the samples stand for by perf's clock, give or take `period_ns`. */
static division divide(const pdb_run *run, bool kernel_is_sampled, double clocked_ns, double period_ns) {
    double cpu_ns = (double)run->cpu_ns, system_ns = (double)run->system_ns;
    division parts = {.sampled_ns = clocked_ns};
    if (!kernel_is_sampled) {
        double doubt_ns = 2 * sqrt(TICK_NS * (fmin(system_ns, cpu_ns - system_ns) + TICK_NS));
        parts.kernel_ns = fmin(fmax(cpu_ns - clocked_ns, fmax(system_ns - doubt_ns, 0)), system_ns + doubt_ns);
    }
    double gap_ns = cpu_ns - clocked_ns - parts.kernel_ns;
    /* Far more was sampled than measured if the command left children running, whose time nobody waited for. */
    if (-gap_ns > MAX_EXCESS * (cpu_ns - parts.kernel_ns) + period_ns || parts.kernel_ns >= cpu_ns)
        return (division){.sampled_ns = clocked_ns, .kernel_ns = kernel_is_sampled ? 0 : system_ns};
    parts.unsampled_ns = fmax(gap_ns - MAX_SHORTFALL * clocked_ns - period_ns, 0);
    parts.sampled_ns += gap_ns - parts.unsampled_ns;
    return parts;
}

/* All samples get the same weight, whichever timer took them. */
static division weigh_samples(const pdb_capture *capture, pdb_recording *recording, uint32_t metric) {
    pdb_profile *profile = recording->profiles.items[0];
    pdb_column counts = profile->columns.items[pdb_recording_metric(recording, "cpu", "samples", "count")];
    double count = sum_of(&counts), lost = (double)capture->lost_samples;
    double period_ns = sum_of(&profile->columns.items[metric]) / count;
    /* Each timer covers all of the time. */
    division parts =
        divide(&capture->run, saw_kernel(recording), (count + lost) * period_ns / (double)capture->timers, period_ns);
    if (lost > count)
        pdb_recording_warn(
            recording, "few_samples",
            "perf lost over half of its samples, so the shares may be off; a lower --frequency may help");
    if (parts.unsampled_ns > NOTABLE_SHARE * (double)capture->run.cpu_ns)
        pdb_recording_warn(recording, PDB_UNSAMPLED_TIME,
                           "some CPU time is in [not sampled], as when threads or processes end between two samples; a "
                           "higher --frequency or --instructions sees more of it");
    profile->columns.items[metric] = (pdb_column){.positions = {.pool = recording->pool}};
    PDB_EACH (sample, counts.samples)
        pdb_recording_add(recording, profile, metric, sample->stack, sample->labels,
                          sample->value * llround(parts.sampled_ns / count));
    return parts;
}

void pdb_fit_to_cpu_time(const pdb_capture *capture, pdb_recording *recording) {
    pdb_profile *profile = recording->profiles.items[0];
    uint32_t metric = pdb_recording_metric(recording, "cpu", "cpu", "nanoseconds");
    recording->default_metric = metric;
    division parts = {.kernel_ns = (double)capture->run.system_ns,
                      .unsampled_ns = (double)(capture->run.cpu_ns - capture->run.system_ns)};
    if (metric < profile->columns.count && profile->columns.items[metric].samples.count)
        parts = weigh_samples(capture, recording, metric);
    pdb_frame frames[] = {{.name = pdb_recording_text(recording, "[kernel]"), .flags = PDB_FRAME_KERNEL},
                          {.name = pdb_recording_text(recording, "[not sampled]")}};
    double values[] = {parts.kernel_ns, parts.unsampled_ns};
    for (size_t i = 0; i < PDB_COUNT(frames); i++)
        pdb_recording_add(recording, profile, metric,
                          pdb_recording_call(recording, 0, pdb_recording_frame(recording, frames[i])), 0,
                          llround(values[i]));
}
