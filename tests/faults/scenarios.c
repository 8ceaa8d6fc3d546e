#include "scenarios.h"

#include "profdb/upkeep.h"
#include "request/request.h"
#include <sqlite3.h>
#include <stdio.h>
#include <string.h>

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

char other_path[PATH_MAX], output_path[PATH_MAX];

static const profdb_render_options as_json = {sizeof as_json, PROFDB_AS_JSON};

/* Takes the words of the form "name=value" or "name", and returns the first of another form, or NULL on failure. */
static const char *const *set_options(call *work, profdb_request *request, const char *const *words) {
    for (; *words && (*words)[0] == '-'; words++) {
        char name[32];
        const char *value = strchr(*words, '=');
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*words + 2, "="), *words + 2);
        if (profdb_request_set(request, name, value ? value + 1 : NULL, &work->error) < 0)
            return NULL;
    }
    return words;
}

static int ingest_words(call *work, const char *const *words) {
    profdb_ingest_options options = PROFDB_OPTIONS(profdb_ingest_options, .threads = 1);
    PDB_TRY(trap, &work->error);
    profdb_request *request = pdb_request_new(trap.pool, NULL);
    pdb_request_add(request, pdb_ingest_parameters, &options);
    words = set_options(work, request, words);
    pdb_check(words ? profdb_ingest(work->db, words, &options, NULL, &work->error) : work->error.status, &work->error);
    return pdb_trap_leave(&trap);
}

static int ingest(call *work) {
    return ingest_words(work, work->words);
}

static int show(call *work, int status, profdb_result **result) {
    if (!status)
        status = profdb_render(*result, &as_json, &work->answer, &work->error);
    profdb_result_free(*result);
    return status;
}

static int report_words(call *work, const char *const *words) {
    profdb_request *request = NULL;
    profdb_result *result = NULL;
    int status = profdb_request_new(profdb_report_named(words[0]), &request, &work->error);
    if (!status)
        status = set_options(work, request, words + 1) ? profdb_request_run(work->db, request, &result, &work->error)
                                                       : work->error.status;
    profdb_request_free(request);
    return show(work, status, &result);
}

static int report(call *work) {
    return report_words(work, work->words);
}

static int export(call *work) {
    profdb_export_options options = PROFDB_OPTIONS(profdb_export_options, .format = PROFDB_EXPORT_PPROF);
    int status = PROFDB_OK;
    for (; !status && options.format <= PROFDB_EXPORT_JSONL; options.format++)
        status = profdb_export(work->db, NULL, &options, &work->answer, NULL, &work->error);
    return status;
}

static int flame(call *work) {
    return profdb_flame_write(work->db, NULL, NULL, PROFDB_FLAME_DATA, &work->answer, NULL, &work->error);
}

static int sql(call *work) {
    return profdb_sql(work->db, work->words[0], &PROFDB_OPTIONS(profdb_sql_options, .render = &as_json), &work->answer,
                      NULL, &work->error);
}

static int add_rule(call *work) {
    return profdb_rule_add(work->db, "mine", PROFDB_RULE_BELOW, "main.*", &work->error);
}

/* What upkeep prints depends on how much an earlier try has done, so it is no part of the answer. */
static int discard(int status, profdb_result **result) {
    profdb_result_free(*result);
    return status;
}

static const profdb_selection early = {sizeof early, .to = "2026-01-05 06:00"};

static int compact(call *work) {
    profdb_compact_options options =
        PROFDB_OPTIONS(profdb_compact_options, .drop_lines = true, .drop_labels = LIST("pod"));
    profdb_selection all = PROFDB_OPTIONS(profdb_selection, .to = "2100-01-01");
    profdb_result *result = NULL;
    return discard(profdb_compact(work->db, &all, &options, &result, &work->error), &result);
}

static int remove_early(call *work) {
    profdb_result *result = NULL;
    return discard(profdb_remove(work->db, &early, NULL, &result, &work->error), &result);
}

static int relabel(call *work) {
    profdb_relabel_options options = PROFDB_OPTIONS(profdb_relabel_options, .set_labels = LIST("zone=east"));
    profdb_result *result = NULL;
    return discard(profdb_relabel(work->db, &early, &options, &result, &work->error), &result);
}

static int merge(call *work) {
    profdb_result *result = NULL;
    return discard(profdb_merge(work->db, LIST(other_path), NULL, NULL, &result, &work->error), &result);
}

/* Its answer is what the copy holds. */
static int backup(call *work) {
    profdb_backup_options options = PROFDB_OPTIONS(profdb_backup_options, .replace = true);
    profdb_result *result = NULL;
    profdb *original = work->db;
    int status = discard(profdb_backup(original, output_path, &options, &result, &work->error), &result);
    if (status || (status = profdb_open(output_path, NULL, &work->db, &work->error)))
        return status;
    status = report_words(work, LIST("top"));
    profdb_close(work->db);
    work->db = original;
    return status;
}

static int check_with(call *work, bool repair) {
    profdb_result *result = NULL;
    int status = profdb_check(work->db, &PROFDB_OPTIONS(profdb_check_options, .repair = repair), &result, &work->error);
    if (!status && !profdb_result_field(result, "ok").integer) {
        status = work->error.status = PROFDB_CORRUPT;
        snprintf(
            work->error.message, sizeof work->error.message, "check found damage: %s",
            profdb_result_value(result, profdb_result_rows(result) - 1, profdb_result_column(result, "problem")).text);
    }
    return discard(status, &result);
}

int check_warehouse(call *work) {
    return check_with(work, false);
}

static int repair(call *work) {
    return check_with(work, true);
}

#define HEAP "--service=shop", "--label=pod=a"

static int add_middle_snapshot(call *work) {
    return ingest_words(work, LIST(HEAP, "fixtures/go/heap-2.pb.gz"));
}

static int lose_summaries(call *work) {
    static const char sql[] =
        "DELETE FROM node_block; DELETE FROM rollup; DELETE FROM vector_summary WHERE vector_id = 1";
    return sqlite3_exec(profdb_connection(work->db), sql, NULL, NULL, NULL) == SQLITE_OK ? PROFDB_OK : PROFDB_IO;
}

const scenario scenarios[] = {
    {"create", ingest, PROFDB_CREATE, true, {"--time=2026-01-05", "fixtures/cases/recursion.folded"}},
    {"open, ingest and close", ingest, PROFDB_WRITE, true, {"--time=2026-01-05", "fixtures/cases/recursion.folded"}},
    {"ingest between snapshots", ingest, PROFDB_WRITE, false, {HEAP, "fixtures/go/heap-2.pb.gz"}},
    {"ingest of several formats",
     ingest,
     PROFDB_WRITE,
     false,
     {"--time=2026-01-06", "fixtures/perf/chains.default.txt.gz", "fixtures/node/orders.heapprofile",
      "fixtures/spans/render.otlp.jsonl", "fixtures/go/goroutine.debug2.txt"}},
    {"ingest in threads",
     ingest,
     PROFDB_WRITE,
     false,
     {"--threads=2", "--time=2026-01-06", "fixtures/categories/go-mutex.pb.gz", "fixtures/cases/recursion.folded"}},
    {"ingest --replace", ingest, PROFDB_WRITE, false, {HEAP, "--replace", "--work=3", "fixtures/go/heap-1.pb.gz"}},
    {"migration", report, PROFDB_WRITE, true, {"top", "--service=api"}, .start = "fixtures/formats/1.db.gz"},
    {"rules add", add_rule, PROFDB_WRITE},
    {"compact", compact, PROFDB_WRITE, .prepare = add_middle_snapshot},
    {"rm", remove_early, PROFDB_WRITE},
    {"relabel", relabel, PROFDB_WRITE},
    {"merge", merge, PROFDB_WRITE},
    {"check --repair", repair, PROFDB_WRITE, .prepare = lose_summaries},
    {"backup", backup, PROFDB_READ},
    {"open, top and close", report, PROFDB_READ, true, {"top", "--metric=alloc_space", "--focus=main"}},
    {"ls", report, PROFDB_READ, false, {"ls", "--profiles"}},
    {"tree", report, PROFDB_READ, false, {"tree", "--invert", "--by=pod,@stack", "--granularity=line"}},
    {"categories", report, PROFDB_READ, false, {"categories", "--where=pod=~a|b"}},
    {"heatmap", report, PROFDB_READ, false, {"heatmap"}},
    {"timeline", report, PROFDB_READ, false, {"timeline", "--top=2"}},
    {"diff", report, PROFDB_READ, false, {"diff", "--where=pod=a", "--base-where=pod=b"}},
    {"regress", report, PROFDB_READ, false, {"regress"}},
    {"export", export, PROFDB_READ},
    {"flame", flame, PROFDB_READ},
    {"sql", sql, PROFDB_READ, false, {"SELECT name, total FROM hotspots WHERE filter = 'pod=a'"}},
    {0},
};

int fill_warehouse(call *work, bool other) {
    int status = ingest_words(
        work, LIST(HEAP, "fixtures/go/heap-1.pb.gz", other ? "fixtures/go/heap-2.pb.gz" : "fixtures/go/heap-3.pb.gz"));
    for (int hour = other ? 8 : 0; !status && hour < (other ? 12 : 10); hour++) {
        char time[48];
        snprintf(time, sizeof time, "--time=2026-01-05 %02d:00", hour);
        status = ingest_words(
            work,
            LIST("--service=words", "--type=cpu", "--rate=100", time, hour % 5 ? "--label=pod=a" : "--label=pod=b",
                 hour % 5 ? "fixtures/cases/shared-leaf.folded" : "fixtures/py-spy/wordcount.folded"));
    }
    return status;
}

int describe_warehouse(call *work) {
    static const char profiles[] =
        "SELECT service || time_ns || labels || merged_count || coalesce(work, '') || (SELECT group_concat(row) FROM"
        " (SELECT metric || ' ' || count(*) || ' ' || total(value * (depth + coalesce(line, 0) + length(function)))"
        " AS row FROM (SELECT profile_id, metric, stack_id, value FROM samples WHERE temporality <> 'cumulative'"
        " UNION ALL SELECT profile_id, metric, stack_id, value FROM snapshots)"
        " JOIN stacks ON stacks.id = stack_id WHERE profile_id = profiles.id"
        " GROUP BY metric ORDER BY metric)) AS profile FROM profiles ORDER BY 1";
    const profdb_render_options as_csv = PROFDB_OPTIONS(profdb_render_options, .format = PROFDB_AS_CSV);
    int status = profdb_sql(work->db, profiles, &PROFDB_OPTIONS(profdb_sql_options, .render = &as_csv), &work->answer,
                            NULL, &work->error);
    work->answer.write(work->answer.context, "\n", 1);
    if (!status)
        status = profdb_sql(work->db, "SELECT count(*) FROM node_block UNION ALL SELECT count(*) FROM vector_summary",
                            NULL, &work->answer, NULL, &work->error);
    return status ? status : report_words(work, LIST("ls"));
}
