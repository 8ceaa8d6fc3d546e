#include "model/result.h"
#include "profdb/upkeep.h"
#include "store/upkeep/verify.h"

const profdb_parameter *profdb_check_parameters(void) {
    static const profdb_parameter parameters[] = {
        {"repair", PROFDB_KIND_FLAG, offsetof(profdb_check_options, repair), NULL,
         "rebuild totals, increases, summaries, indexes and views from the rows"},
        {0}};
    return parameters;
}

static const profdb_column columns[] = {
    {"status", PROFDB_PLAIN, .help = "damaged, repairable or repaired"},
    {"count", PROFDB_PLAIN, .help = "how often it was found"},
    {"example_id", PROFDB_PLAIN, .help = "the id of the first row concerned"},
    {"problem", PROFDB_PLAIN, .help = "what is wrong"},
    {0},
};

static void inspect_rows(pdb_inspection *inspection, void *context) {
    pdb_begin_read(pdb_scratch(), inspection->db);
    pdb_trap_limit(0, 0);
    pdb_verify_references(inspection, context);
    if (!inspection->findings.count)
        pdb_verify_derived(inspection, context);
}

/* Each stage relies on the one before. */
static pdb_inspection inspect(pdb_pool *pool, profdb *db) {
    pdb_inspection inspection = {pool, db};
    const char *cause = pdb_attempt(&inspection, pdb_verify_file, NULL);
    bool may_write = !cause;
    PDB_EACH (finding, inspection.findings)
        may_write &= finding->repair != NULL;
    /* Writing to a broken file could make it worse. */
    PDB_EACH (finding, inspection.findings)
        finding->repair = may_write ? finding->repair : NULL;
    if (!cause && !inspection.findings.count)
        cause = pdb_attempt(&inspection, inspect_rows, NULL);
    if (cause)
        pdb_report_damage(&inspection, cause, NULL, (pdb_fault){0});
    return inspection;
}

static bool repair(const pdb_inspection *inspection) {
    pdb_pool *pool = pdb_scratch();
    pdb_pacer pacer = {pdb_writer_open(pool, inspection->db, PDB_BULK_WRITER)};
    PDB_EACH (finding, inspection->findings)
        for (size_t at = 0; finding->repair && at < finding->faults.count; at++) {
            pdb_pace(&pacer);
            finding->repair(pacer.writer, finding->faults.items[at].id, finding->faults.items[at].detail);
        }
    bool mended = pacer.writer->transaction;
    pdb_pace_end(&pacer);
    pdb_pool_free(pool);
    return mended;
}

static void add_row(profdb_result *made, const pdb_damage *finding, const char *status) {
    PDB_ROW(made, pdb_text(status), pdb_integer(finding->count), pdb_integer_if_any(finding->faults.items->id),
            pdb_text(finding->problem));
}

int profdb_check(profdb *db, const profdb_check_options *given, profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_check_options, options, given);
    if (!db)
        pdb_fail(PROFDB_USAGE, "no warehouse was given");
    profdb_result *made = pdb_result_new(trap.pool, "check", PDB_ROWS, columns);
    pdb_inspection found = inspect(trap.pool, db);
    /* A repair of the file lets the later stages run, and one of a vector can show in its periods. */
    enum { MAX_ROUNDS = 3 };
    for (int round = 0; options.repair && round < MAX_ROUNDS && repair(&found); round++) {
        PDB_EACH (finding, found.findings)
            if (finding->repair)
                add_row(made, finding, "repaired");
        found = inspect(trap.pool, db);
    }
    bool ok = true;
    PDB_EACH (finding, found.findings) {
        if (finding->harmless) {
            pdb_result_warn(made, "summaries_absent",
                            "some summaries are absent, which slows queries; `profdb check --repair` rebuilds them");
            continue;
        }
        ok = false;
        add_row(made, finding, finding->repair ? "repairable" : "damaged");
        pdb_result_warn(
            made, "damaged",
            finding->repair
                ? "`profdb check --repair` rebuilds what is repairable"
                : "damaged rows cannot be rebuilt; restore a backup, or extract what is sound with `profdb merge`");
    }
    pdb_result_set(made, "ok", pdb_boolean(ok));
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}
