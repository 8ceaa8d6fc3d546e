/* `profdb regress`: its columns, options, rows and verdict. regress/histories.c runs the search. */
#include "base/clock.h"
#include "model/report.h"
#include "regress/survey.h"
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

static void add_row(pdb_survey *survey, const pdb_finding *f) {
#define WHEN(time_ns) (f->by_time ? pdb_time(time_ns) : PDB_NULL)
    PDB_ROW(survey->result, pdb_text(f->id), pdb_text(f->service), pdb_text(f->metric), f->group, pdb_text(f->function),
            pdb_text(f->change), pdb_text(pdb_cause_name(f->cause)), pdb_time(f->time_ns), WHEN(f->earliest_ns),
            WHEN(f->latest_ns), pdb_text(f->version), pdb_text(f->last_good_version), pdb_boolean(f->deploy),
            pdb_text(f->rank), pdb_text(f->last_good_rank), pdb_text(f->measure), pdb_real(f->values[0]),
            pdb_real(f->values[1]), pdb_real(f->ratio), pdb_real(f->shares[0]), pdb_real(f->shares[1]),
            pdb_text(f->unit), pdb_real(f->costs[0]), pdb_real(f->costs[1]), pdb_real(f->cost), pdb_real(f->confidence),
            pdb_real(f->score), pdb_integer((int64_t)f->profiles[0]), pdb_integer((int64_t)f->profiles[1]),
            pdb_text(f->part), pdb_text(f->callee), pdb_text_list(survey->pool, f->path.items, f->path.count),
            pdb_text_list(survey->pool, f->alike.items, f->alike.count), WHEN(f->from_ns), WHEN(f->to_ns),
            pdb_text(f->command), pdb_boolean(f->known), pdb_real(f->per_hour), f->commit_count, f->commits,
            f->changed_lines, f->queries);
#undef WHEN
}

static int importance(const void *a, const void *b, void *context) {
    (void)context;
    const pdb_finding *x = a;
    const pdb_finding *y = b;
    if (x->cause != y->cause || x->known != y->known)
        return x->cause != y->cause ? PDB_ORDER(x->cause, y->cause) : PDB_ORDER(x->known, y->known);
    return x->size != y->size ? PDB_ORDER(y->size, x->size) : strcmp(x->id, y->id);
}

static const char *status_of(const pdb_surveyed *history) {
    return history->retired        ? "retired"
           : history->silent       ? "silent"
           : history->inconsistent ? "inconsistent"
           : history->searched     ? "searched"
                                   : "too_little_data";
}

static pdb_cell list_histories(const pdb_survey *survey) {
    pdb_cell list = pdb_list(survey->pool);
    PDB_EACH (history, survey->histories) {
        pdb_cell object = pdb_object(survey->pool);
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

static void set_fields(const pdb_survey *survey) {
    profdb_result *result = survey->result;
    const pdb_stored_metric *metric = survey->metric;
    pdb_surveyed all = {.first_ns = INT64_MAX, .last_ns = INT64_MIN};
    PDB_EACH (history, survey->histories) {
        all.profiles += history->profiles;
        all.first_ns = history->profiles && history->first_ns < all.first_ns ? history->first_ns : all.first_ns;
        all.last_ns = history->profiles && history->last_ns > all.last_ns ? history->last_ns : all.last_ns;
    }
    bool gauge = survey->temporality == PDB_GAUGE;
    pdb_result_set(result, "metric", pdb_text(metric ? metric->name : NULL));
    pdb_result_set(result, "unit", pdb_text(metric ? metric->unit : NULL));
    pdb_result_set(result, "aggregate", pdb_text(!metric ? NULL : gauge ? "mean" : "sum"));
    pdb_result_set(result, "profiles", pdb_integer(survey->profiles));
    pdb_result_set(result, "first_time", all.profiles ? pdb_time(all.first_ns) : PDB_NULL);
    pdb_result_set(result, "last_time", all.profiles ? pdb_time(all.last_ns) : PDB_NULL);
    pdb_result_set_quantity(
        result, "total", PROFDB_AMOUNT,
        !metric ? PDB_NULL
        : gauge ? pdb_real(pdb_cell_real(pdb_exact(survey->total, PDB_MAX_DECIMALS)) / (double)survey->profiles)
                : pdb_exact(survey->total, PDB_MAX_DECIMALS));
    pdb_result_set(result, "histories", list_histories(survey));
}

static bool same_group(const pdb_surveyed *a, const pdb_surveyed *b) {
    const char *first = pdb_text_of(a->group), *second = pdb_text_of(b->group);
    return pdb_same(a->service, b->service) && (!first || !second || pdb_same(first, second));
}

/* Warns of what could not be judged, and returns the first reason not to say that all is well. A stray profile of
 * some other metric is no such reason. */
static const char *find_doubt(const pdb_survey *survey) {
    pdb_pool *pool = survey->pool;
    const char *doubt = survey->histories.count ? NULL : "no profiles are selected";
    PDB_EACH (history, survey->histories) {
        const char *service = history->service, *group = pdb_text_of(history->group);
        const char *said = NULL;
        if (history->retired)
            continue;
        if (history->silent && !history->profiles)
            said = pdb_format(pool, "%s has no selected profiles", service);
        else if (history->silent)
            said = pdb_format(pool, "%s has sent no %s since %s", service, history->metric,
                              pdb_time_text(pool, history->last_ns));
        else if (history->doubt)
            said = pdb_format(pool, "%s%s%s in %s: %s", service, group ? " " : "", group ? group : "", history->metric,
                              history->doubt);
        else if (!history->searched)
            said = pdb_format(pool, "%s%s%s has too little data in %s: a search needs %d profiles%s and %d samples",
                              service, group ? " " : "", group ? group : "", history->metric, PDB_MIN_BINS,
                              survey->options.order_by ? PDB_REWORD(" of more than one value of --order-by") : "",
                              PDB_MIN_SAMPLES);
        if (!said)
            continue;
        bool covered = false;
        PDB_EACH (other, survey->histories)
            covered |= !history->silent && !history->doubt && other->searched && same_group(history, other);
        pdb_result_warn(survey->result, "cannot_tell", "%s", said);
        doubt = doubt || covered ? doubt : said;
    }
    return doubt;
}

static void set_verdict(pdb_survey *survey) {
    int64_t fresh = 0;
    int64_t known = 0;
    PDB_EACH (finding, survey->findings)
        *(finding->known ? &known : &fresh) += finding->cause == PDB_REGRESSION;
    survey->verdict.doubt = find_doubt(survey);
    survey->verdict.regressions = fresh;
    const char *found = pdb_format(survey->pool, "%s%s regression%s%s",
                                   fresh ? pdb_format(survey->pool, "%lld", (long long)fresh) : "no",
                                   survey->options.known_json ? " new" : "", pdb_plural(fresh),
                                   known ? pdb_format(survey->pool, ", and %lld known", (long long)known) : "");
    pdb_result_set(survey->result, "findings", pdb_integer((int64_t)survey->findings.count));
    pdb_verdict_set(&survey->verdict, found);
}

int profdb_regress(profdb *db, const profdb_selection *selection, const profdb_regress_options *options,
                   profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_survey survey = {trap.pool, db};
    pdb_copy_options(&survey.selection, sizeof survey.selection, selection);
    pdb_copy_options(&survey.options, sizeof survey.options, options);
    survey.selection.size = sizeof survey.selection;
    if (!(survey.options.min_change >= 0 && survey.options.min_share >= 0))
        pdb_fail(PROFDB_USAGE, "--min-change and --min-share cannot be negative");
    if (survey.selection.granularity == PROFDB_BY_LINE)
        pdb_fail(PROFDB_USAGE, "regress follows functions or files, not lines, which move between versions");
    if (survey.selection.aggregate != PROFDB_NATURAL || survey.selection.all_instances)
        pdb_fail(PROFDB_USAGE, "regress judges profiles one by one, so --aggregate and --all-instances do not apply");
    const pdb_known_findings *known = pdb_known_read(trap.pool, db, survey.options.known_json);
    survey.result = pdb_result_new(trap.pool, "regress", PDB_ROWS, columns);
    survey.result->layout = PDB_LAYOUT_REGRESS;
    survey.verdict = pdb_verdict_new(trap.pool, survey.result);
    pdb_survey_run(&survey);
    pdb_findings_identify(trap.pool, &survey.findings, known);
    pdb_sort(survey.findings.items, survey.findings.count, sizeof(pdb_finding), importance, NULL);
    PDB_EACH (finding, survey.findings)
        add_row(&survey, finding);
    set_fields(&survey);
    set_verdict(&survey);
    *result = pdb_result_release(survey.result);
    return pdb_trap_leave(&trap);
}

static int run(profdb *db, const profdb_selection *selection, const void *options, profdb_result **result,
               profdb_error *error) {
    return profdb_regress(db, selection, options, result, error);
}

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
