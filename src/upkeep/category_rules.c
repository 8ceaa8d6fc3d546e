/* Adding and removing the user's own rules for categories. */
#include "model/category_rules.h"
#include "store/write.h"

enum { MAX_CATEGORY_BYTES = 64, MAX_PATTERN_BYTES = 4096 };

/* A category becomes a JSON key and a cell's whole text, so its name is kept plain. */
static void check_category(const char *name) {
    size_t size = name ? strlen(name) : 0;
    if (!size || size > MAX_CATEGORY_BYTES || strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") < size)
        pdb_fail(PROFDB_USAGE, "the category '%.*s' must be 1 to %d lower-case letters, digits, '_' or '-'",
                 PDB_SHOW(pdb_slice_of(name)), MAX_CATEGORY_BYTES);
}

static void check_pattern(pdb_slice pattern) {
    if (!pattern.size || pattern.size > MAX_PATTERN_BYTES || pdb_utf8_prefix(pattern.data, pattern.size) < pattern.size)
        pdb_fail(PROFDB_USAGE, "a pattern must be 1 to %d bytes of UTF-8", MAX_PATTERN_BYTES);
}

int profdb_rule_add(profdb *db, const char *category, profdb_rule_scope scope, const char *pattern,
                    profdb_error *error) {
    PDB_TRY(trap, error);
    check_category(category);
    check_pattern(pdb_slice_of(pattern));
    if ((unsigned)scope > PROFDB_RULE_FALLBACK)
        pdb_fail(PROFDB_USAGE, "unknown rule scope %d", (int)scope);
    pdb_writer *writer = pdb_writer_open(trap.pool, db, PDB_BULK_WRITER);
    pdb_writer_begin(writer);
    pdb_store_rule(db, (pdb_stored_rule){.category = category, .scope = pdb_rule_scopes[scope], .pattern = pattern});
    pdb_writer_commit(writer);
    return pdb_trap_leave(&trap);
}

int profdb_rule_remove(profdb *db, const char *pattern, profdb_error *error) {
    PDB_TRY(trap, error);
    check_pattern(pdb_slice_of(pattern));
    pdb_writer *writer = pdb_writer_open(trap.pool, db, PDB_BULK_WRITER);
    pdb_writer_begin(writer);
    if (!pdb_delete_rules(db, pattern))
        pdb_fail(PROFDB_NOT_FOUND, "no rule of your own has the pattern '%s'; to undo a built-in rule, add one for cpu",
                 pattern);
    pdb_writer_commit(writer);
    return pdb_trap_leave(&trap);
}
