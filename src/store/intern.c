/* Finding or adding services, metrics, series, modules and frames. */
#include "store/writer.h"

enum { NAME_OVERHEAD_BYTES = 96 }; /* its share of the hash tables, just after they have grown */

int64_t *pdb_cached_id(pdb_writer *writer, const pdb_buffer *key) {
    uint32_t at = pdb_intern(&writer->names, key->data, key->size);
    if (at == writer->name_ids.count) {
        PDB_PUSH(writer->caches, writer->name_ids, 0);
        writer->name_bytes += key->size + NAME_OVERHEAD_BYTES;
    }
    return &writer->name_ids.items[at];
}

int64_t pdb_write_service(pdb_writer *writer, const char *name) {
    int64_t id = pdb_run(pdb_sql(writer->db, "SELECT id FROM service WHERE name = ?", "s", name));
    return id ? id : pdb_insert(pdb_sql(writer->db, "INSERT INTO service (name) VALUES (?)", "s", name));
}

int64_t pdb_write_metric(pdb_writer *writer, const char *type, const char *sample, const char *unit) {
    profdb *db = writer->db;
    int64_t id =
        pdb_run(pdb_sql(db, "SELECT id FROM metric WHERE (type, sample, unit) = (?, ?, ?)", "sss", type, sample, unit));
    return id ? id : pdb_insert(pdb_sql(db, "INSERT INTO metric VALUES (NULL, ?, ?, ?)", "sss", type, sample, unit));
}

int64_t pdb_write_series(pdb_writer *writer, int64_t service_id, int64_t metric_id, int64_t labels_id,
                         pdb_temporality temporality) {
    const char *kind = pdb_temporality_names[temporality - PDB_DELTA];
    int64_t id = pdb_run(pdb_sql(
        writer->db, "SELECT id FROM series WHERE (service_id, metric_id, label_set_id, temporality) = (?, ?, ?, ?)",
        "iiis", service_id, metric_id, labels_id, kind));
    return id ? id
              : pdb_insert(pdb_sql(writer->db, "INSERT INTO series VALUES (NULL, ?, ?, ?, ?)", "iiis", service_id,
                                   metric_id, labels_id, kind));
}

static uint32_t node_symbol(int64_t id) {
    if (id <= 0 || id >= PDB_NODE_LIMIT)
        pdb_fail(PROFDB_LIMIT, "the warehouse has reached its limit of 2^31 frames");
    return (uint32_t)id;
}

static const char *or_null(const char *text) {
    return text && *text ? text : NULL;
}

/* 0 if the frame names none. */
static int64_t write_module(pdb_writer *writer, const char *name, const char *build_id) {
    profdb *db = writer->db;
    if (!name && !build_id)
        return 0;
    int64_t id =
        pdb_run(pdb_sql(db, "SELECT id FROM frame_module WHERE name IS ? AND build_id IS ?", "ss", name, build_id));
    return id ? id : pdb_insert(pdb_sql(db, "INSERT INTO frame_module VALUES (NULL, ?, ?)", "ss", name, build_id));
}

static sqlite3_stmt *frame_statement(profdb *db, const char *sql, uint32_t function, int64_t module_id,
                                     const pdb_stored_frame *frame) {
    return pdb_sql(db, sql, "iiissnii", (int64_t)function, pdb_known_line(frame->line),
                   pdb_known_line(frame->start_line),
                   frame->raw.symbol && pdb_same(frame->raw_name, frame->raw.symbol) ? NULL : frame->raw_name,
                   or_null(frame->system_name), module_id, (int64_t)frame->address, (int64_t)frame->flags);
}

pdb_frame_ref pdb_write_frame(pdb_writer *writer, uint32_t function_id, const pdb_stored_frame *frame) {
    int64_t module_id = write_module(writer, or_null(frame->module), or_null(frame->build_id));
    int64_t id = pdb_run(frame_statement(writer->db,
                                         "SELECT id FROM frame WHERE function_id = ? AND line = ? AND start_line = ?"
                                         " AND raw_name IS ? AND system_name IS ? AND module_id IS ?"
                                         " AND address = ? AND flags = ?",
                                         function_id, module_id, frame));
    if (!id)
        id = pdb_insert(frame_statement(writer->db, "INSERT INTO frame VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL)",
                                        function_id, module_id, frame));
    return (pdb_frame_ref){
        .frame = node_symbol(id), .function = function_id, .line = (uint32_t)pdb_known_line(frame->line)};
}
