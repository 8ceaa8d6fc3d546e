/* Findings' ids, and telling which findings an earlier result had. */
#include "base/cjson.h"
#include "base/clock.h"
#include "regress/finding.h"
#include "store/read.h"
#include <inttypes.h>

typedef struct known_finding {
    const cJSON *row;
    const char *const *functions, *const *callees; /* the names that they had, and those they have been given since */
} known_finding;

struct pdb_known_findings {
    PDB_ARRAY(known_finding) all;
};

static const char *or_empty(const char *text) {
    return text ? text : "";
}

static const char *text_in(const cJSON *row, const char *key) {
    return or_empty(cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(row, key)));
}

static const char *const *names_since(pdb_pool *pool, profdb *db, const char *name) {
    pdb_strings names = *name ? pdb_current_names(pool, db, name) : (pdb_strings){0};
    PDB_PUSH(pool, names, name);
    return pdb_strings_list(pool, &names);
}

pdb_known_findings *pdb_known_read(pdb_pool *pool, profdb *db, const char *json) {
    pdb_known_findings *known = PDB_NEW(pool, pdb_known_findings, 1);
    if (!pdb_slice_trim(pdb_slice_of(json)).size)
        return known;
    cJSON *document = pdb_defer_json(pool, cJSON_Parse(json));
    const cJSON *rows = cJSON_GetObjectItemCaseSensitive(document, "rows");
    if (!cJSON_IsArray(rows))
        rows = cJSON_GetObjectItemCaseSensitive(document, "regressions");
    if (!cJSON_IsArray(rows))
        pdb_fail(PROFDB_BAD_INPUT, "--known needs the JSON of an earlier regress or report, but this is %s",
                 document ? "JSON with no list of findings" : "not JSON");
    pdb_begin_read(pool, db);
    for (const cJSON *row = rows->child; row; row = row->next) {
        if (!cJSON_IsString(cJSON_GetObjectItemCaseSensitive(row, "id")))
            pdb_fail(PROFDB_BAD_INPUT, "--known: finding %zu has no id", known->all.count + 1);
        PDB_PUSH(pool, known->all,
                 (known_finding){row, names_since(pool, db, text_in(row, "function")),
                                 names_since(pool, db, text_in(row, "callee"))});
    }
    return known;
}

static bool has_group(const cJSON *row, pdb_cell group) {
    const cJSON *theirs = cJSON_GetObjectItemCaseSensitive(row, "group");
    if (group.type == PROFDB_NULL)
        return !cJSON_IsObject(theirs);
    bool same = cJSON_IsObject(theirs) && (size_t)cJSON_GetArraySize(theirs) == group.compound->fields.count;
    PDB_EACH (label, group.compound->fields)
        same = same && cJSON_HasObjectItem(theirs, label->name) &&
               pdb_same(text_in(theirs, label->name), label->value.text);
    return same;
}

/* With more data the blame may pass to a neighbour on the same stacks. */
static bool names_function(known_finding known, const pdb_finding *finding) {
    bool named = pdb_index_of(or_empty(finding->function), known.functions) >= 0 ||
                 (finding->callee && pdb_index_of(finding->callee, known.functions) >= 0);
    PDB_EACH (other, finding->alike)
        named |= pdb_index_of(*other, known.functions) >= 0;
    return named || (finding->function && pdb_index_of(finding->function, known.callees) >= 0);
}

/* With more data a finding's start may move, but not far. A row with no time stands for any. */
static bool is_at_time(const cJSON *row, const pdb_finding *finding) {
    if (pdb_same(text_in(row, "change"), "growth") || pdb_same(finding->change, "growth"))
        return true;
    if (!finding->by_time)
        return !*text_in(row, "rank") || pdb_same(text_in(row, "rank"), finding->rank);
    int64_t earliest;
    if (!pdb_parse_date(pdb_slice_of(text_in(row, "time")), &earliest))
        return true;
    if (finding->deploy && pdb_same(text_in(row, "version"), finding->version))
        return true;
    int64_t latest = earliest;
    pdb_parse_date(pdb_slice_of(text_in(row, "earliest")), &earliest);
    pdb_parse_date(pdb_slice_of(text_in(row, "latest")), &latest);
    double slack = (double)(finding->to_ns - finding->from_ns) / 20;
    return (double)earliest - slack <= (double)finding->latest_ns &&
           (double)finding->earliest_ns <= (double)latest + slack;
}

static bool is_same(known_finding known, const pdb_finding *finding) {
    const cJSON *row = known.row;
    bool same_place = pdb_same(text_in(row, "service"), finding->service) &&
                      pdb_same(text_in(row, "metric"), finding->metric) &&
                      pdb_same(text_in(row, "direction"), pdb_cause_name(finding->cause)) &&
                      names_function(known, finding) && has_group(row, finding->group);
    return (same_place || pdb_same(text_in(row, "id"), finding->id)) && is_at_time(row, finding);
}

/* The id leaves out the time and the size, which change as data arrives. */
static const char *id_of(pdb_pool *pool, const pdb_finding *finding, int repeat) {
    bool growth = pdb_same(finding->change, "growth");
    const char *key =
        pdb_format(pool, "%s\n%s\n%s\n%s\n%s\n%s\n%s\n%d", finding->service, finding->metric,
                   or_empty(pdb_text_of(finding->group)), or_empty(finding->function), pdb_cause_name(finding->cause),
                   growth ? "" : or_empty(finding->version), growth ? "" : or_empty(finding->rank), repeat);
    return pdb_format(pool, "%012" PRIx64, pdb_digest_of(key, strlen(key)).low >> 16);
}

static int time_order(const void *a, const void *b) {
    const pdb_finding *x = a;
    const pdb_finding *y = b;
    return x->time_ns != y->time_ns ? PDB_ORDER(x->time_ns, y->time_ns) : PDB_ORDER(y->size, x->size);
}

static void give_unused_id(pdb_pool *pool, pdb_finding *finding, pdb_interner *used) {
    int repeat = 0;
    do
        finding->id = id_of(pool, finding, repeat++);
    while (pdb_interned(used, finding->id, strlen(finding->id)) != PDB_NONE);
    pdb_intern_text(used, finding->id);
}

void pdb_findings_identify(pdb_pool *pool, pdb_findings *findings, const pdb_known_findings *known) {
    PDB_SORT(*findings, time_order);
    pdb_interner first_ids = {.pool = pool};
    pdb_interner used = {.pool = pool};
    bool *taken = PDB_NEW(pool, bool, known->all.count);
    PDB_EACH (finding, *findings) {
        give_unused_id(pool, finding, &first_ids);
        for (size_t i = 0; i < known->all.count && !finding->known; i++) {
            if (!taken[i] && is_same(known->all.items[i], finding)) {
                taken[i] = finding->known = true;
                finding->id = text_in(known->all.items[i].row, "id");
            }
        }
    }
    PDB_EACH (each, known->all)
        pdb_intern_text(&used, text_in(each->row, "id"));
    PDB_EACH (finding, *findings)
        if (!finding->known)
            give_unused_id(pool, finding, &used);
}
