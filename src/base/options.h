/* Reading the public options structs, whose size depends on the header that the caller was compiled with. */
#ifndef PDB_BASE_OPTIONS_H
#define PDB_BASE_OPTIONS_H

#include <stddef.h>

/* Each sized struct, with the last field that it had when it was first released. Never change a row. */
#define PDB_SIZED_STRUCTS(ROW)                   \
    ROW(profdb_appender_options, wait_ms)        \
    ROW(profdb_backup_options, replace)          \
    ROW(profdb_categories_options, size)         \
    ROW(profdb_check_options, repair)            \
    ROW(profdb_compact_options, dry_run)         \
    ROW(profdb_diff_options, min_fraction)       \
    ROW(profdb_export_options, shares)           \
    ROW(profdb_flame_options, routes)            \
    ROW(profdb_follow_options, context)          \
    ROW(profdb_heatmap_options, context)         \
    ROW(profdb_ingest_item, options)             \
    ROW(profdb_ingest_options, context)          \
    ROW(profdb_list_options, limit)              \
    ROW(profdb_merge_options, dry_run)           \
    ROW(profdb_name_rule_options, dry_run)       \
    ROW(profdb_nightly_options, known_json)      \
    ROW(profdb_open_options, query_memory_bytes) \
    ROW(profdb_regress_options, known_json)      \
    ROW(profdb_relabel_options, dry_run)         \
    ROW(profdb_remove_options, dry_run)          \
    ROW(profdb_render_options, terminal)         \
    ROW(profdb_rules_options, own)               \
    ROW(profdb_sample, labels)                   \
    ROW(profdb_selection, step_ns)               \
    ROW(profdb_ship_options, context)            \
    ROW(profdb_sql_options, render)              \
    ROW(profdb_symbolize_options, dry_run)       \
    ROW(profdb_timeline_options, limit)          \
    ROW(profdb_top_options, sort)                \
    ROW(profdb_tree_options, invert)

#define PDB_DECLARE_FIRST_SIZE(type, last) \
    struct type;                           \
    extern const size_t pdb_first_size_##type;
PDB_SIZED_STRUCTS(PDB_DECLARE_FIRST_SIZE)
#define PDB_CHOOSE_FIRST_SIZE(type, last) , struct type * : pdb_first_size_##type

/* Copies a caller's options (or NULL) into a zeroed struct of ours. Fields that we don't know must be zero. A struct
 * whose `size` is 0 may be from any release, so only its first `first_size` bytes are read. */
void pdb_copy_sized(void *ours, size_t size, size_t first_size, const void *theirs);
#define pdb_copy_options(ours, size, theirs) \
    pdb_copy_sized(ours, size, _Generic((ours)PDB_SIZED_STRUCTS(PDB_CHOOSE_FIRST_SIZE)), theirs)
#define PDB_OPTIONS(type, name, theirs) \
    type name;                          \
    pdb_copy_options(&(name), sizeof(type), theirs)

#endif
