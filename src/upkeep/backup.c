/* backup: copying the warehouse into one file. */
#include "model/result.h"
#include "profdb/upkeep.h"
#include "store/write.h"

int profdb_backup(profdb *db, const char *path, const profdb_backup_options *given, profdb_result **result,
                  profdb_error *error) {
    PDB_TRY(trap, error);
    PDB_OPTIONS(profdb_backup_options, options, given);
    if (!db || !path || !*path)
        pdb_fail(PROFDB_USAGE, "a backup needs a warehouse and a file's name");
    if (pdb_same(path, "-"))
        pdb_fail(PROFDB_USAGE, "a backup goes into a file, not to standard output");
    profdb_result *made = pdb_result_new(trap.pool, "backup", PDB_ROWS, NULL);
    pdb_result_set(made, "file", pdb_text(pdb_valid_copy(trap.pool, pdb_slice_of(path))));
    pdb_result_set_quantity(made, "bytes", PROFDB_SIZE,
                            pdb_integer(pdb_write_backup(trap.pool, db, path, options.replace)));
    *result = pdb_result_release(made);
    return pdb_trap_leave(&trap);
}
