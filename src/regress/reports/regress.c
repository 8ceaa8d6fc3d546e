/* `profdb regress`: its columns, options, rows and verdict. regress/histories.c runs the search. */
#include "base/clock.h"
#include "model/report.h"
#include "regress/histories.h"
#include <math.h>

static const profdb_column columns[] = {
    {"id", PROFDB_PLAIN, .help = "stays the same as more data arrives"},
    {"service", PROFDB_PLAIN, .help = "the service"},
    {"metric", PROFDB_PLAIN, true, "the metric"},
    {"group", PROFDB_PLAIN, .help = "the labels of --by, as a JSON object"},
    {"function", PROFDB_PLAIN, .help = "the function that explains the change; null for the whole service"},
    {"change", PROFDB_PLAIN, .help = "step, growth or service"},
    {"direction", PROFDB_PLAIN, true, "regression or improvement"},
    {"time", PROFDB_PLAIN, .help = "of the first profile with the change"},
    {"earliest", PROFDB_PLAIN, true, "the start of the range that time may lie in; null with --order-by"},
    {"latest", PROFDB_PLAIN, true, "the end of that range"},
    {"version", PROFDB_PLAIN, .help = "the first bad version, or the one that was running"},
    {"last_good_version", PROFDB_PLAIN, true, "the version before the change"},
    {"deploy", PROFDB_PLAIN, true, "whether the change came with the version"},
    {"rank", PROFDB_PLAIN, true, "the first bad value of the --order-by label"},
    {"last_good_rank", PROFDB_PLAIN, true, "the value before it"},
    {"measure", PROFDB_PLAIN, true, "what was tested: share, rate, work or level"},
    {"before", PROFDB_PLAIN, true, "in that measure: share_before or cost_before"},
    {"after", PROFDB_PLAIN, true, "in that measure: share_after or cost_after"},
    {"ratio", PROFDB_PLAIN, .help = "the cost after over that before, at equal load; null if it was 0"},
    {"share_before", PROFDB_SHARE, .help = "its part of the service before"},
    {"share_after", PROFDB_SHARE, .help = "its part of the service after"},
    {"unit", PROFDB_UNIT, true, "of the costs"},
    {"cost_before", PROFDB_AMOUNT, true, "for one instance, at equal load"},
    {"cost_after", PROFDB_AMOUNT, true, "for one instance, at equal load"},
    {"cost", PROFDB_AMOUNT, .help = "what the change adds, for one instance"},
    {"confidence", PROFDB_SHARE, true, "1 less the p-value, adjusted for all that was tried"},
    {"score", PROFDB_PLAIN, true, "the change in standard errors"},
    {"profiles_before", PROFDB_PLAIN, true, "the profiles behind the figures before"},
    {"profiles_after", PROFDB_PLAIN, true, "the profiles behind the figures after"},
    {"part", PROFDB_PLAIN, true, "what of the function the figures are for: total, self or call"},
    {"callee", PROFDB_PLAIN, true, "for a call, the function called"},
    {"path", PROFDB_PLAIN, true, "the calls that carry the change, as a JSON array from the root"},
    {"alike", PROFDB_PLAIN, true, "functions with nearly the same samples, as a JSON array"},
    {"from", PROFDB_PLAIN, true, "the start of the evidence; null with --order-by"},
    {"to", PROFDB_PLAIN, true, "the end of the evidence"},
    {"command", PROFDB_PLAIN, true, "the diff that shows it"},
    {"known", PROFDB_PLAIN, true, "whether --known has it"},
    {"growth_per_hour", PROFDB_AMOUNT, true, "of a leak: what one process gains in an hour"},
    {"commit_count", PROFDB_PLAIN, true,
     "with `profdb regress --repo`, how many commits the first bad version brought"},
    {"commits", PROFDB_PLAIN, true, "those commits, the likeliest first, as a JSON array"},
    {"changed_lines", PROFDB_PLAIN, true, "the lines that they changed in the finding's functions, as a JSON array"},
    {"queries", PROFDB_PLAIN, true, "the parameters of that diff, and of the heatmap of its lines, as a JSON object"},
    {0},
};

static void add_row(pdb_regress_job *job, const pdb_finding *f) {
#define WHEN(time_ns) (f->by_time ? pdb_time(time_ns) : PDB_NULL)
    PDB_ROW(job->result, pdb_text(f->id), pdb_text(f->service), pdb_text(f->metric), f->group, pdb_text(f->function),
            pdb_text(f->change), pdb_text(pdb_cause_name(f->cause)), pdb_time(f->time_ns), WHEN(f->earliest_ns),
            WHEN(f->latest_ns), pdb_text(f->version), pdb_text(f->last_good_version), pdb_boolean(f->deploy),
            pdb_text(f->rank), pdb_text(f->last_good_rank), pdb_text(f->measure), pdb_real(f->values[0]),
            pdb_real(f->values[1]), pdb_real(f->ratio), pdb_real(f->shares[0]), pdb_real(f->shares[1]),
            pdb_text(f->unit), pdb_real(f->costs[0]), pdb_real(f->costs[1]), pdb_real(f->cost), pdb_real(f->confidence),
            pdb_real(f->score), pdb_integer((int64_t)f->profiles[0]), pdb_integer((int64_t)f->profiles[1]),
            pdb_text(f->part), pdb_text(f->callee), pdb_text_list(job->pool, f->path.items, f->path.count),
            pdb_text_list(job->pool, f->alike.items, f->alike.count), WHEN(f->from_ns), WHEN(f->to_ns),
            pdb_text(f->command), pdb_boolean(f->known), pdb_real(f->per_hour), f->commit_count, f->commits,
            f->changed_lines, f->queries);
#undef WHEN
}

static int importance(const void *a, const void *b) {
    const pdb_finding *x = a;
    const pdb_finding *y = b;
    if (x->cause != y->cause || x->known != y->known)
        return x->cause != y->cause ? PDB_ORDER(x->cause, y->cause) : PDB_ORDER(x->known, y->known);
    return x->size != y->size ? PDB_ORDER(y->size, x->size) : strcmp(x->id, y->id);
}

static const char *status_of(const pdb_history_info *history) {
    return history->retired        ? "retired"
           : history->silent       ? "silent"
           : history->inconsistent ? "inconsistent"
           : history->searched     ? "searched"
                                   : "too_little_data";
}

static pdb_cell list_histories(const pdb_regress_job *job) {
    pdb_cell list = pdb_list(job->pool);
    PDB_EACH (history, job->histories) {
        pdb_cell object = pdb_object(job->pool);
        pdb_object_add(object, "service", pdb_text(history->service));
        pdb_object_add(object, "metric", pdb_text(history->metric));
        pdb_object_add(object, "group", history->group);
        pdb_object_add(object, "profiles", pdb_integer(history->profiles));
        pdb_object_add(object, "first_time", history->profiles ? pdb_time(history->first_ns) : PDB_NULL);
        pdb_object_add(object, "last_time", history->profiles ? pdb_time(history->last_ns) : PDB_NULL);
        pdb_object_add(object, "status", pdb_text(status_of(history)));
        pdb_object_add(object, "detectable", pdb_real(history->detectable));
        pdb_object_add(object, "order_by", pdb_text(history->order_by));
        pdb_list_add(list, object);
    }
    return list;
}

static void set_fields(const pdb_regress_job *job) {
    profdb_result *result = job->result;
    const pdb_stored_metric *metric = job->metric;
    pdb_history_info all = {.first_ns = INT64_MAX, .last_ns = INT64_MIN};
    PDB_EACH (history, job->histories) {
        all.profiles += history->profiles;
        all.first_ns = history->profiles && history->first_ns < all.first_ns ? history->first_ns : all.first_ns;
        all.last_ns = history->profiles && history->last_ns > all.last_ns ? history->last_ns : all.last_ns;
    }
    bool gauge = job->temporality == PDB_GAUGE;
    pdb_result_set(result, "metric", pdb_text(metric ? metric->name : NULL));
    pdb_result_set(result, "unit", pdb_text(metric ? metric->unit : NULL));
    pdb_result_set(result, "aggregate", pdb_text(!metric ? NULL : gauge ? "mean" : "sum"));
    pdb_result_set(result, "profiles", pdb_integer(job->profiles));
    pdb_result_set(result, "first_time", all.profiles ? pdb_time(all.first_ns) : PDB_NULL);
    pdb_result_set(result, "last_time", all.profiles ? pdb_time(all.last_ns) : PDB_NULL);
    pdb_result_set_quantity(
        result, "total", PROFDB_AMOUNT,
        !metric ? PDB_NULL
        : gauge ? pdb_real(pdb_cell_real(pdb_exact(job->total, PDB_MAX_DECIMALS)) / (double)job->profiles)
                : pdb_exact(job->total, PDB_MAX_DECIMALS));
    pdb_result_set(result, "histories", list_histories(job));
}

static bool same_group(const pdb_history_info *a, const pdb_history_info *b) {
    const char *first = pdb_text_of(a->group), *second = pdb_text_of(b->group);
    return pdb_same(a->service, b->service) && (!first || !second || pdb_same(first, second));
}

/* Warns of what could not be searched, and returns the first reason not to say that all is well. A stray profile of
 * some other metric is no such reason. */
static const char *find_doubt(const pdb_regress_job *job) {
    pdb_pool *pool = job->pool;
    const char *doubt = job->histories.count ? NULL : "no profiles are selected";
    PDB_EACH (history, job->histories) {
        const char *service = history->service, *group = pdb_text_of(history->group);
        const char *message = NULL;
        if (history->retired)
            continue;
        if (history->silent && !history->profiles)
            message = pdb_format(pool, "%s has no selected profiles", service);
        else if (history->silent)
            message = pdb_format(pool, "%s has sent no %s since %s", service, history->metric,
                                 pdb_time_text(pool, history->last_ns));
        else if (history->doubt)
            message = pdb_format(pool, "%s%s%s in %s: %s", service, group ? " " : "", group ? group : "",
                                 history->metric, history->doubt);
        else if (!history->searched)
            message = pdb_format(pool, "%s%s%s has too little data in %s: a search needs %d profiles%s and %d samples",
                                 service, group ? " " : "", group ? group : "", history->metric, PDB_MIN_BINS,
                                 job->options.order_by ? PDB_REWORD(" of more than one value of --order-by") : "",
                                 PDB_MIN_SAMPLES);
        if (!message)
            continue;
        bool covered = false;
        PDB_EACH (other, job->histories)
            covered |= !history->silent && !history->doubt && other->searched && same_group(history, other);
        pdb_result_warn(job->result, "cannot_tell", "%s", message);
        doubt = doubt || covered ? doubt : message;
    }
    return doubt;
}

static void set_verdict(pdb_regress_job *job) {
    int64_t fresh = 0;
    int64_t known = 0;
    PDB_EACH (finding, job->findings)
        *(finding->known ? &known : &fresh) += finding->cause == PDB_REGRESSION;
    job->verdict.doubt = find_doubt(job);
    job->verdict.regressions = fresh;
    const char *found =
        pdb_format(job->pool, "%s%s regression%s%s", fresh ? pdb_format(job->pool, "%lld", (long long)fresh) : "no",
                   job->options.known_json ? " new" : "", pdb_plural(fresh),
                   known ? pdb_format(job->pool, ", and %lld known", (long long)known) : "");
    pdb_result_set(job->result, "findings", pdb_integer((int64_t)job->findings.count));
    pdb_verdict_set(&job->verdict, found);
}

int profdb_regress(profdb *db, const profdb_selection *selection, const profdb_regress_options *options,
                   profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_regress_job job = {trap.pool, db};
    pdb_copy_options(&job.selection, sizeof job.selection, selection);
    pdb_copy_options(&job.options, sizeof job.options, options);
    job.selection.size = sizeof job.selection;
    if (!(job.options.min_change >= 0 && job.options.min_share >= 0))
        pdb_fail(PROFDB_USAGE, "--min-change and --min-share cannot be negative");
    if (job.selection.granularity == PROFDB_BY_LINE)
        pdb_fail(PROFDB_USAGE, "regress follows functions or files, not lines, which move between versions");
    if (job.selection.aggregate != PROFDB_NATURAL || job.selection.all_instances)
        pdb_fail(PROFDB_USAGE, "regress judges profiles one by one, so --aggregate and --all-instances do not apply");
    const pdb_known_findings *known = pdb_known_read(trap.pool, db, job.options.known_json);
    job.result = pdb_result_new(trap.pool, "regress", PDB_ROWS, columns);
    job.result->layout = PDB_LAYOUT_REGRESS;
    job.verdict = pdb_verdict_new(trap.pool, job.result);
    pdb_search_histories(&job);
    pdb_findings_identify(trap.pool, &job.findings, known);
    PDB_SORT(job.findings, importance);
    PDB_EACH (finding, job.findings)
        add_row(&job, finding);
    set_fields(&job);
    set_verdict(&job);
    *result = pdb_result_release(job.result);
    return pdb_trap_leave(&trap);
}

PDB_DEFINE_RUN(profdb_regress)

#define AT(field) offsetof(profdb_regress_options, field)
static const pdb_parameter parameters[] = {
    PDB_THRESHOLD_PARAMETERS(profdb_regress_options),
    {"improvements", PROFDB_KIND_FLAG, AT(improvements), NULL, "also report what got better"},
    {"version-label", PROFDB_KIND_TEXT, AT(version_label), "KEY", "the label that names a version; default version"},
    {"order-by", PROFDB_KIND_TEXT, AT(order_by), "KEY", "order by this label, such as a build number, instead of time"},
    {"by", PROFDB_KIND_TEXT, AT(by), "KEYS", "keep a history for each value of these comma-separated labels"},
    {"known-json", PROFDB_KIND_TEXT, AT(known_json), "JSON", "the text of an earlier result, whose findings are known"},
    {0},
};

const pdb_report pdb_report_regress = {
    .about = {.name = "regress",
              .summary = "Find the functions that got slower, when, and in which version",
              .table_function = "regressions"},
    .parameters = parameters,
    .columns = columns,
    .options_size = sizeof(profdb_regress_options),
    .run = run,
    .reads_clock = true, /* to tell whether a service has gone silent */
};
