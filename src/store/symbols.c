/* Looking up functions by name, and loading whole frames. */
#include "store/identity/identity.h"

bool pdb_function_exists(profdb *db, const char *name) {
    db = db->engine->symbols(db, PDB_ALL_SYMBOLS);
    return pdb_run(pdb_sql(db, "SELECT EXISTS (SELECT 1 FROM function WHERE name = ?)", "s", name));
}

pdb_stored_frame pdb_load_frame(pdb_pool *pool, profdb *db, int64_t id) {
    db = db->engine->symbols(db, PDB_REACHED_SYMBOLS);
    sqlite3_stmt *row = pdb_row_of(
        db, "frame",
        "SELECT " PDB_RAW_FUNCTION ", function_id, line, frame.start_line, function.name, function.file,"
        " coalesce(raw_name, symbol), system_name, frame_module.name, build_id, address, frame.flags FROM frame"
        " CROSS JOIN function ON function.id = function_id LEFT JOIN frame_file ON frame_file.id = file_id"
        " LEFT JOIN frame_module ON frame_module.id = module_id WHERE frame.id = ?",
        id);
    return (pdb_stored_frame){
        .raw = pdb_column_raw_function(pool, row),
        .function_id = pdb_column_int(row, 5),
        .line = pdb_column_int(row, 6),
        .start_line = pdb_column_int(row, 7),
        .name = pdb_column_text(pool, row, 8),
        .file = pdb_column_text(pool, row, 9),
        .raw_name = pdb_column_text(pool, row, 10),
        .system_name = pdb_column_text(pool, row, 11),
        .module = pdb_column_text(pool, row, 12),
        .build_id = pdb_column_text(pool, row, 13),
        .address = (uint64_t)pdb_column_int(row, 14),
        .flags = (uint32_t)pdb_column_int(row, 15),
    };
}
