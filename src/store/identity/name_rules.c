/* The user's rules for names, and the look-ups that explain a name. */
#include "model/names.h"
#include "store/identity/identity.h"

pdb_name_rules pdb_load_name_rules(pdb_pool *pool, profdb *db) {
    db = db->engine->symbols(db, PDB_RULES_ONLY);
    pdb_name_rules rules = {0};
    sqlite3_stmt *row = pdb_sql(db, "SELECT kind, pattern, replacement FROM name_rule ORDER BY id", "");
    while (pdb_step(row)) {
        int kind = pdb_index_of(pdb_column_text(pool, row, 0), pdb_identity_kinds);
        if (kind < PDB_ID_REWRITE_NAME)
            pdb_fail_damaged("a rule for names is of an unknown kind");
        PDB_PUSH(pool, rules,
                 (pdb_name_rule){.kind = kind,
                                 .pattern = pdb_column_text(pool, row, 1),
                                 .replacement = pdb_column_text(pool, row, 2)});
    }
    return rules;
}

pdb_renamed_functions pdb_preview_name_rules(pdb_pool *pool, profdb *db, const pdb_name_rules *own) {
    pdb_identity_rules *rules = pdb_identity_rules_new(pool);
    PDB_EACH (rule, *own)
        pdb_identity_rules_add(rules, rule->kind, rule->pattern, rule->replacement);
    return pdb_find_renaming(pool, db, rules, true).functions;
}

void pdb_store_name_rules(pdb_writer *writer, const pdb_name_rules *rules) {
    pdb_exec(writer->db, "DELETE FROM name_rule");
    PDB_EACH (rule, *rules)
        pdb_run(pdb_sql(writer->db, "INSERT INTO name_rule VALUES (NULL, ?, ?, ?)", "sss",
                        pdb_identity_kinds[rule->kind], rule->pattern, rule->replacement));
    pdb_writer_forget(writer);
    pdb_settle_names(writer, PDB_FROM_SCRATCH);
}

/* Each step is tried only if those before it found nothing. */
#define MATCHES                                                                                             \
    "CASE ?2 WHEN 0 THEN name = ?1 WHEN 1 THEN substr(name, 1, length(?1) + 2) = ?1 || ' (' OR symbol = ?1" \
    " OR raw_name = ?1 ELSE instr(name, ?1) OR instr(symbol, ?1) END"
enum { MATCH_STEPS = 3 };

static pdb_strings reasons_for(pdb_pool *pool, pdb_identity_rules *rules, const pdb_raw_function *raw,
                               const pdb_raw_name *row) {
    pdb_strings all = {0}, of_path = {0};
    rules->reasons = &all;
    pdb_symbol_identity symbol = pdb_stable_symbol(pool, rules, raw);
    rules->reasons = &of_path;
    pdb_path_identity path = pdb_stable_path(pool, rules, raw->file);
    rules->reasons = NULL;
    if (*row->raw_name && !pdb_same(row->raw_name, raw->symbol))
        PDB_PUSH(pool, all, "the location in its name");
    PDB_EACH (reason, of_path)
        PDB_PUSH(pool, all, *reason);
    if (!pdb_same(row->file, path.guessed))
        PDB_PUSH(pool, all,
                 pdb_same(row->file, path.sure) ? "but one profile has two such files, so they stay apart"
                                                : "its path succeeded, or gave way to, one that differs in one part");
    pdb_position place = {.line = raw->start_line};
    const char *by_line = pdb_function_name(pool, symbol.name, row->file, place);
    place.column = raw->column;
    if (raw->start_line && pdb_same(symbol.name, PDB_ANONYMOUS) && !pdb_same(row->function, by_line) &&
        !pdb_same(row->function, pdb_function_name(pool, symbol.name, row->file, place)))
        PDB_PUSH(pool, all, "the code before it moved");
    return all;
}

pdb_raw_names pdb_load_raw_names(pdb_pool *pool, profdb *db, const char *wanted) {
    db = db->engine->symbols(db, PDB_ALL_SYMBOLS);
    pdb_identity_rules *rules = pdb_load_identity_rules(pool, db);
    pdb_raw_names names = {0};
    for (int64_t step = 0; step < MATCH_STEPS && !names.count; step++) {
        sqlite3_stmt *row =
            pdb_sql(db,
                    "SELECT DISTINCT " PDB_RAW_FUNCTION ", name, function.file,"
                    " coalesce(raw_name, symbol) FROM frame JOIN function ON function.id = function_id"
                    " LEFT JOIN frame_file ON frame_file.id = file_id WHERE name IN (SELECT name FROM frame"
                    " JOIN function ON function.id = function_id WHERE " MATCHES ") ORDER BY 6, 8, 2, 3, 4",
                    "si", wanted, step);
        while (pdb_step(row)) {
            pdb_raw_function raw = pdb_column_raw_function(pool, row);
            pdb_raw_name name = {.function = pdb_column_text(pool, row, 5),
                                 .file = pdb_column_text(pool, row, 6),
                                 .raw_name = pdb_column_text(pool, row, 7),
                                 .raw = raw};
            name.reasons = reasons_for(pool, rules, &raw, &name);
            PDB_PUSH(pool, names, name);
        }
    }
    return names;
}

/* A name of format 1, or one from before a rule or new evidence, is a raw spelling as far as today's rules go. */
pdb_strings pdb_current_names(pdb_pool *pool, profdb *db, const char *old_name) {
    db = db->engine->symbols(db, PDB_ALL_SYMBOLS);
    pdb_identity_rules *rules = pdb_load_identity_rules(pool, db);
    pdb_raw_function raw = pdb_locate(pool, rules, (pdb_raw_function){.symbol = old_name, .file = ""}, "");
    const char *open = !*raw.file && pdb_slice_ends(pdb_slice_of(old_name), ")") ? strstr(old_name, " (") : NULL;
    if (open && pdb_run(pdb_sql(db, "SELECT 1 FROM frame_file WHERE path || ')' = ?", "s", open + 2))) {
        raw.symbol = pdb_strndup(pool, old_name, (size_t)(open - old_name));
        raw.file = pdb_strndup(pool, open + 2, strlen(open + 2) - 1);
    }
    pdb_symbol_identity symbol = pdb_stable_symbol(pool, rules, &raw);
    const char *path = pdb_stable_path(pool, rules, raw.file).guessed;
    pdb_strings names = {0};
    sqlite3_stmt *row =
        pdb_sql(db,
                "SELECT DISTINCT name FROM function LEFT JOIN frame_file ON frame_file.id = file_id WHERE stem = ?1"
                " AND (?2 = '' OR ?2 IN (path, function.file) OR ?3 = coalesce(guessed, path))"
                " AND (NOT ?4 OR start_line IN (0, ?4)) ORDER BY 1",
                "issi", (int64_t)(int32_t)pdb_hash(symbol.stem, strlen(symbol.stem)), raw.file, path, raw.start_line);
    while (pdb_step(row))
        PDB_PUSH(pool, names, pdb_column_text(pool, row, 0));
    /* A name that is still in use means what it meant. A bare one may also have gained a file, in another service. */
    if (!pdb_same(old_name, symbol.stem) && pdb_index_of(old_name, pdb_strings_list(pool, &names)) >= 0)
        names.count = 0;
    return names;
}
