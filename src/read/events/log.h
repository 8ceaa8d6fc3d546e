/* Records of an event log as samples, whatever their syntax. The options name the fields that matter; the caller puts
 * each record's text for those fields in `cell`, and calls pdb_event_log_add. */
#ifndef PDB_READ_EVENTS_LOG_H
#define PDB_READ_EVENTS_LOG_H

#include "read/events/cells.h"
#include "read/reader.h"

typedef enum pdb_event_role { PDB_AS_FRAME, PDB_AS_VALUE, PDB_AS_LABEL, PDB_AS_TIME } pdb_event_role;

typedef struct pdb_event_field {
    const char *name; /* as the option spells it */
    pdb_event_role role;
    const char *unit; /* of a value or a time; NULL until known */
    pdb_day_order day_order;
    char decimal_mark; /* as the option states it, or 0 */

    /* For the caller to set. */
    pdb_slice cell;
    bool is_json_number;        /* a point in the cell is then a decimal mark */
    PDB_ARRAY(pdb_slice) parts; /* if the cell is a list: several frames, root first */
    size_t column;
    bool ever_given; /* some JSON record has had the field */

    bool seen_points, seen_commas; /* as decimal marks */
    char assumed_mark;             /* the decimal mark with which ambiguous numbers have been read, or 0 */
    bool is_id;
    double sums[2];    /* of its numbers as written: with ambiguous marks as decimal marks, and as grouping */
    int64_t negatives; /* how many numbers of the batch were negative */
    uint32_t metric;
    pdb_string_index key, absent_name;
    pdb_written_number number;   /* of the cell */
    int64_t factor, unit_factor; /* to the stored unit: from the cell's, and from the field's */
} pdb_event_field;

typedef PDB_ARRAY(pdb_event_field) pdb_event_fields;

typedef struct pdb_event_log {
    pdb_reading *reading;
    pdb_event_fields fields;
    bool semicolons; /* they separate the cells, as in locales where a point may group digits */
    int64_t records, last_time_of_day;
    bool clock_is_epoch;

    /* Of the batch. */
    uint32_t count_metric;
    PDB_ARRAY(pdb_label) labels;
    PDB_ARRAY(struct pdb_pending_value) pending;
} pdb_event_log;

/* The fields that --frames, --values, --label-fields and --time-field name. */
pdb_event_fields pdb_event_fields_from(pdb_pool *pool, const profdb_ingest_options *options);

/* How well a header or key fits a field's name: 0 is not at all, and more is better. */
int pdb_event_name_score(pdb_slice header, const char *name);
/* The unit that a header shows, as in `dur_us`, `Size (KB)` and `bytes`; else NULL. */
const char *pdb_event_unit_in(pdb_pool *pool, pdb_slice header);

/* Call it once the fields' units are final. */
void pdb_event_log_begin_batch(pdb_event_log *log);
/* Whether a value field's cell holds the sum of the records so far. */
bool pdb_event_log_is_summed(const pdb_event_log *log);
/* `line` is shown if the record cannot be read. */
void pdb_event_log_add(pdb_event_log *log, pdb_slice line);
void pdb_event_log_end_batch(pdb_event_log *log);

#endif
