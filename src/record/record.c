#include "base/clock.h"
#include "ingest/job.h"
#include "record/profiler.h"
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#define AT(field) offsetof(pdb_record_options, field)
static const char *const call_graphs[] = {"dwarf", "fp", NULL};
const pdb_parameter pdb_record_parameters[] = {
    {"instructions", PROFDB_KIND_FLAG, AT(instructions), NULL,
     "count instructions under Callgrind: slow, but nearly free of noise, and it needs no perf"},
    {"service", PROFDB_KIND_TEXT, AT(service), "NAME", "the service to store the runs under", .letter = 's'},
    {"label", PROFDB_KIND_LIST, AT(labels), "KEY=VALUE", "a label for every run", .letter = 'l'},
    {"work", PROFDB_KIND_POSITIVE, AT(work), "N", "requests or iterations that the command does (default 1)"},
    {"frequency", PROFDB_KIND_COUNT, AT(frequency), "HZ", "samples for each second of CPU time", .letter = 'F'},
    {"call-graph", PROFDB_KIND_CHOICE, AT(call_graph), NULL,
     "how perf finds callers; fp is cheaper and has no limit of depth, but needs frame pointers", call_graphs},
    {"symbols", PROFDB_KIND_LIST, AT(symbols), "PATH", "a debug file or a folder of them, for stripped binaries"},
    {0}};

void pdb_check_record_options(const pdb_record_options *options) {
    if (options->instructions && (options->frequency || options->call_graph || options->symbols))
        pdb_fail(PROFDB_USAGE,
                 "--frequency, --call-graph and --symbols are for perf, and do not go with --instructions");
    pdb_check_ingest_options(pdb_scratch(), &PROFDB_OPTIONS(profdb_ingest_options, .service = options->service,
                                                            .labels = options->labels, .work = options->work,
                                                            .symbols = options->symbols));
}

static const pdb_profiler *profiler_of(const pdb_capture *capture) {
    return capture->options->instructions ? &pdb_callgrind_profiler : &pdb_perf_profiler;
}

static int remove_entry(const char *path, const struct stat *entry, int kind, struct FTW *place) {
    (void)entry, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_folder(void *path) {
    nftw(path, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

/* Its path is absolute, since the command may change its folder. */
static const char *make_folder(pdb_pool *pool) {
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : "/tmp";
    char *absolute = realpath(parent, NULL);
    if (absolute)
        pdb_defer(pool, free, absolute);
    char *folder = absolute ? mkdtemp(pdb_format(pool, "%s/profdb-XXXXXX", absolute)) : NULL;
    if (!folder)
        pdb_fail_errno("cannot make a temporary folder in %s", parent);
    pdb_defer(pool, remove_folder, folder);
    return folder;
}

pdb_capture *pdb_capture_command(pdb_pool *pool, pdb_runner *runner, const pdb_record_options *options,
                                 const char *const *command, int64_t repeats) {
    pdb_capture *capture = PDB_NEW(pool, pdb_capture, 1);
    *capture = (pdb_capture){.pool = pool, .options = options, .folder = make_folder(pool)};
    profiler_of(capture)->capture(capture, runner, command, repeats);
    return capture;
}

const pdb_run *pdb_capture_run(const pdb_capture *capture) {
    return &capture->run;
}

typedef struct store_context {
    const pdb_capture *capture;
    int64_t total;
    pdb_pool *warnings_pool;
    pdb_warnings *warnings;
} store_context;

/* The ids of processes and threads differ in every run, so of a sample's labels only the program's name is kept. */
static pdb_label program_label(const pdb_recording *recording, pdb_labels_index labels) {
    size_t count;
    for (const pdb_label *label = pdb_recording_labels_at(recording, labels, &count); count--; label++)
        if (pdb_same(pdb_recording_string_at(recording, label->key), "comm"))
            return *label;
    return (pdb_label){0};
}

/* Leaves one profile for all of the command's processes, without the samples of ours. */
static void gather_processes(pdb_recording *recording) {
    pdb_profile *whole = PDB_NEW(recording->pool, pdb_profile, 1);
    PDB_EACH (profile, recording->profiles)
        for (uint32_t metric = 0; metric < recording->metrics.count; metric++) {
            const pdb_column *column = &(*profile)->columns.items[metric];
            recording->metrics.items[metric].factor = 1; /* the values have been converted */
            PDB_EACH (sample, column->samples) {
                pdb_label program = program_label(recording, sample->labels);
                if (!pdb_same(pdb_recording_string_at(recording, program.text), PDB_OWN_THREAD_NAME))
                    pdb_recording_add_decimal(recording, whole, metric, sample->stack,
                                              pdb_recording_labels(recording, &program, program.key != 0),
                                              (pdb_decimal){.units = sample->value, .decimals = column->decimals});
            }
        }
    recording->profiles.items[0] = whole;
    recording->profiles.count = 1;
}

static void amend(void *context, pdb_recording *recording) {
    store_context *stored = context;
    gather_processes(recording);
    if (profiler_of(stored->capture)->amend)
        profiler_of(stored->capture)->amend(stored->capture, recording);
    pdb_recording_finish(recording);
    PDB_EACH (metric, recording->metrics)
        metric->temporality = PDB_DELTA;
    stored->total = recording->profiles.items[0]->columns.items[recording->default_metric].total;
}

static bool keep_warnings(void *context, const profdb_ingest_event *event) {
    const store_context *stored = context;
    /* Totals are measured, so lost samples do not make them low. */
    for (size_t i = 0; event->warnings[i]; i++)
        if (!pdb_same(event->warning_codes[i], "lost_samples") &&
            pdb_index_of(event->warning_codes[i], pdb_strings_list(stored->warnings_pool, &stored->warnings->codes)) <
                0)
            pdb_warn(stored->warnings_pool, stored->warnings, event->warning_codes[i], "%s", event->warnings[i]);
    return true;
}

int64_t pdb_capture_store(const pdb_capture *capture, profdb *db, pdb_strings labels, pdb_pool *warnings_pool,
                          pdb_warnings *warnings) {
    if (!capture->file)
        return -1;
    pdb_pool *pool = pdb_pool_new(capture->pool);
    const pdb_record_options *given = capture->options;
    store_context stored = {capture, .warnings_pool = warnings_pool, .warnings = warnings};
    profdb_ingest_options options =
        PROFDB_OPTIONS(profdb_ingest_options, .service = given->service, .labels = given->labels,
                       .time = pdb_time_text(pool, capture->run.start_ns), .duration_ns = capture->run.wall_ns,
                       .work = (given->work > 0 ? given->work : 1) * (double)capture->run.repeats,
                       .observer = keep_warnings, .context = &stored);
    options.symbols = given->symbols;
    options.mapped_symbols = given->with_lines && !given->instructions;
    pdb_check_ingest_options(pool, &options);
    pdb_strings own = {0};
    PDB_EACH (label, labels)
        PDB_PUSH(pool, own, *label);
    pdb_target target = {.name = capture->file,
                         .bytes = capture->bytes,
                         .options = &options,
                         .labels = pdb_strings_list(pool, &own),
                         .amend = amend,
                         .amend_context = &stored};
    profdb_error refusal = pdb_ingest_targets(pool, db, &(pdb_targets){&target, 1}, &options, PDB_SMALL_WRITER, NULL);
    pdb_check(refusal.status, &refusal);
    pdb_pool_free(pool);
    return stored.total;
}
