/* check: reporting damage, and repairing it in rounds. */
#include "model/result.h"
#include "profdb/upkeep.h"
#include "store/write.h"

static const profdb_column columns[] = {
    {"status", PROFDB_PLAIN, .help = "damaged, repairable or repaired"},
    {"count", PROFDB_PLAIN, .help = "how often it was found"},
    {"example_id", PROFDB_PLAIN, .help = "the id of the first row concerned"},
    {"problem", PROFDB_PLAIN, .help = "what is wrong"},
    {0},
};

static void add_row(profdb_result *made, const pdb_damage *damage, const char *status) {
    PDB_ROW(made, pdb_text(status), pdb_integer(damage->count), pdb_integer_if_any(damage->example_id),
            pdb_text(damage->problem));
}

int profdb_check(profdb *db, const profdb_check_options *given, profdb_result **result, profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_check_options, options, given);
    if (!db)
        pdb_fail(PROFDB_USAGE, "no warehouse was given");
    profdb_result *made = pdb_result_new(trap.pool, "check", PDB_ROWS, columns);
    pdb_damages found = pdb_verify(trap.pool, db);
    /* A repair of the file lets the later stages run, and one of a vector can show in its rollups. */
    enum { MAX_ROUNDS = 3 };
    for (int round = 0; options.repair && round < MAX_ROUNDS && pdb_repair(db, &found); round++) {
        PDB_EACH (damage, found)
            if (damage->repairs)
                add_row(made, damage, "repaired");
        found = pdb_verify(trap.pool, db);
    }
    bool ok = true;
    PDB_EACH (damage, found) {
        if (damage->harmless && !damage->repairs) {
            pdb_result_warn(made, "own_object", "%s; profdb neither uses nor checks it", damage->problem);
            continue;
        }
        if (damage->harmless) {
            pdb_result_warn(made, "summaries_absent",
                            "some summaries are absent, which slows queries; `profdb check --repair` rebuilds them");
            continue;
        }
        ok = false;
        add_row(made, damage, damage->repairs ? "repairable" : "damaged");
        pdb_result_warn(
            made, "damaged",
            damage->repairs
                ? "`profdb check --repair` rebuilds what is repairable"
                : "damaged rows cannot be rebuilt; restore a backup, or extract what is sound with `profdb merge`");
    }
    pdb_result_set(made, "ok", pdb_boolean(ok));
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}
