/* Sampling with perf.
 *
 * perf is attached to this process, and follows the children that we start. Had it started the command itself, its own
 * time, messages and failures would be mixed with the command's. */
#include "base/clock.h"
#include "record/profiler.h"
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define PARANOID_FILE "/proc/sys/kernel/perf_event_paranoid"
#define OR_CALLGRIND "--instructions works without perf"
#define MAX_FREQUENCY 100000 /* the kernel's, by default */

/* A sample with its stack takes 8 KiB, so perf's usual buffers overflow whenever it has to wait for a core. Larger ones
 * count against the limit on locked memory, of which this takes half. */
static long long buffer_kib(void) {
    enum { USUAL_KIB = 512, MAX_KIB = 8192 };
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    rlim_t allowed = locked.rlim_cur / 1024 / 2 / (rlim_t)sysconf(_SC_NPROCESSORS_CONF), size = USUAL_KIB;
    while (2 * size <= allowed && size < MAX_KIB)
        size *= 2;
    return (long long)size;
}

/* A fast timer falls into step with a program's loop, and then keeps hitting the same part of it: at 10 kHz, shares
 * vary five times as much as chance would have it. Several slower timers do not. They are no slower than need be, since
 * a thread that ends within a timer's first period is never sampled. */
static int64_t timer_count(const pdb_record_options *options) {
    enum { TIMER_FREQUENCY = 2500, MAX_TIMERS = 4 };
    if (options->one_timer)
        return 1;
    return options->frequency >= MAX_TIMERS * TIMER_FREQUENCY ? MAX_TIMERS : options->frequency / TIMER_FREQUENCY + 1;
}

/* Each period is within a tenth of the mean, and is drawn anew, so that no loop meets the same timers twice. Unlike
 * cycles, the clock is there in virtual machines too, so every machine gives the same metric. */
static const char *timer_events(pdb_pool *pool, const pdb_record_options *options) {
    pdb_buffer events = pdb_buffer_new(pool);
    int64_t frequency = options->frequency < MAX_FREQUENCY ? options->frequency : MAX_FREQUENCY;
    uint64_t mean_ns = (uint64_t)(timer_count(options) * PDB_SECOND / frequency),
             drawn = (uint64_t)(options->seed ? options->seed : pdb_now_ns());
    for (int64_t timer = 0; timer < timer_count(options); timer++) {
        drawn = pdb_mix(drawn);
        uint64_t period_ns = mean_ns - mean_ns / 10 + drawn % (mean_ns / 5 + 1);
        pdb_putf(&events, "%scpu-clock/period=%llu,name=cpu-clock/",
                 timer ? "," : "--event=", (unsigned long long)period_ns);
    }
    return events.data;
}

_Noreturn static void fail_to_start(pdb_pool *pool, const char *errors) {
    if (!strstr(errors, "perf_event_paranoid") && !strstr(errors, "ermission") && !strstr(errors, "not permitted"))
        pdb_fail(PROFDB_IO, "perf 5.10 or later is needed, and this one did not start (" OR_CALLGRIND "): %s", errors);
    pdb_buffer level = pdb_buffer_new(pool);
    pdb_put_file(&level, pdb_defer_close(pool, open(PARANOID_FILE, O_RDONLY | O_CLOEXEC)), 16);
    pdb_fail(PROFDB_IO,
             "perf may not record here (kernel.perf_event_paranoid is %.*s); set `sudo sysctl "
             "kernel.perf_event_paranoid=1`, and start a container with `--cap-add PERFMON`; " OR_CALLGRIND,
             level.size ? (int)strcspn(level.data, "\n") : 7, level.size ? level.data : "unknown");
}

/* Returns once perf is recording, which it says by answering a command. Returns NULL if it did not start and was asked
 * for the kernel's stacks, which some kernels refuse outright where they allow only the user's. */
static pdb_process *start_perf(const pdb_capture *capture, const char *file, bool user_only) {
    pdb_pool *pool = capture->pool;
    const char *fifo = pdb_format(pool, "%s/control%d", capture->folder, user_only);
    int control = mkfifo(fifo, 0600) ? -1 : pdb_defer_close(pool, open(fifo, O_RDWR | O_CLOEXEC));
    if (control < 0 || write(control, "enable\n", strlen("enable\n")) < 0)
        pdb_fail_errno("cannot write %s", fifo);
    const char *arguments[] = {"perf",
                               "record",
                               timer_events(pool, capture->options),
                               capture->options->call_graph == PDB_BY_DWARF ? "--call-graph=dwarf" : "--call-graph=fp",
                               pdb_format(pool, "--mmap-pages=%lldK", buffer_kib()),
                               "--no-buildid",
                               "--no-buildid-cache",
                               "--no-bpf-event",
                               "--delay=-1",
                               pdb_format(pool, "--control=fifo:%s,/dev/stdout", fifo),
                               pdb_format(pool, "--pid=%d", (int)getpid()),
                               pdb_format(pool, "--output=%s", file),
                               user_only ? "--user-callchains" : NULL,
                               NULL};
    pdb_process *perf = pdb_process_start(
        pool, &(pdb_program){arguments, (const char *[]){"LC_ALL=C", NULL}, .own_group = true,
                             .if_missing = "install linux-perf (Debian), linux-tools-generic (Ubuntu) or perf "
                                           "(Fedora, Alpine); " OR_CALLGRIND});
    char answer[4] = "";
    if (TEMP_FAILURE_RETRY(read(pdb_process_output(perf), answer, 3)) > 0 && pdb_same(answer, "ack"))
        return perf;
    const char *errors = pdb_process_wait(perf).errors;
    if (user_only)
        fail_to_start(pool, errors);
    return NULL;
}

static void set_thread_name(void *name) {
    prctl(PR_SET_NAME, name);
}

static void capture_samples(pdb_capture *capture, pdb_runner *runner, const char *const *command, int64_t repeats) {
    /* A child has our name until it has become the command. */
    char *name = PDB_NEW(capture->pool, char, 16);
    prctl(PR_GET_NAME, name);
    set_thread_name(PDB_OWN_THREAD_NAME);
    const char *file = pdb_format(capture->pool, "%s/perf.data", capture->folder);
    pdb_process *perf;
    while (!(perf = start_perf(capture, file, runner->user_only)))
        runner->user_only = true;
    capture->run = pdb_run_command(capture->pool, runner, (pdb_program){command}, repeats);
    kill(pdb_process_id(perf), SIGINT);
    pdb_process_end end = pdb_process_wait(perf);
    set_thread_name(name);
    if (end.status && end.status != 128 + SIGINT)
        pdb_fail(PROFDB_IO, "perf failed with status %d while it wrote to %s: %s", end.status, capture->folder,
                 end.errors);
    capture->file = file;
    /* perf's reader refuses a file with no samples, so these collapsed stacks stand in for one. */
    capture->timers = timer_count(capture->options);
    if (!pdb_correct_perf_file(file, &capture->lost_samples))
        capture->bytes = pdb_slice_of("no;samples 0\n");
}

const pdb_profiler pdb_perf_profiler = {capture_samples, pdb_fit_to_cpu_time};
