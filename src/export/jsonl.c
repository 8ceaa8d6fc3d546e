/* Flat rows for larger engines: an object for each profile, stack and set of labels, one profile at a time. */
#include "export/export.h"

typedef struct writer {
    const pdb_export *job;
    pdb_sink sink;
    pdb_grouping *grouping;
    const char **names; /* by symbol, as JSON */
    pdb_indexes stack;

    uint32_t bucket; /* the profile that `sums` holds */
    pdb_stack_sums sums;
} writer;

/* Values are text, as --where sees them. Keys that `overriding` has are left out. */
static void put_labels(pdb_json_writer *json, const pdb_label_set *set, const pdb_label_set *overriding) {
    PDB_EACH (label, set->labels) {
        bool repeated = label != set->labels.items && pdb_same(label->key, label[-1].key);
        if (repeated || (overriding && pdb_label_value(json->out->pool, overriding, label->key)))
            continue;
        pdb_json_put_string(json, label->key, pdb_label_value(json->out->pool, set, label->key));
    }
}

/* All of a row that comes before its first frame. Many rows share it. */
static const char *row_start(const writer *self, pdb_pool *pool, uint32_t group) {
    const pdb_resolved_selection *resolved = self->job->resolved;
    const pdb_measurement *measurement = &resolved->measurements.items[self->bucket];
    const pdb_label_set *own = pdb_grouping_labels(self->grouping, group);
    pdb_buffer out = pdb_buffer_new(pool);
    pdb_json_writer json = {.out = &out};
    pdb_json_begin_object(&json, NULL);
    pdb_json_put_cell(&json, "time", pdb_time(measurement->time_ns));
    pdb_json_put_string(&json, "service", measurement->series->service->name);
    pdb_json_put_integer(&json, "profile_id", measurement->profile_id);
    pdb_json_put_integer(&json, "merged_count", measurement->weight);
    pdb_json_put_cell(&json, "duration_ns", pdb_integer_if_any(measurement->duration_ns));
    pdb_json_put_string(&json, "metric", resolved->metric->name);
    pdb_json_put_string(&json, "unit", resolved->unit);
    pdb_json_begin_object(&json, "labels");
    put_labels(&json, measurement->series->labels, own);
    put_labels(&json, own, NULL);
    pdb_json_end_object(&json);
    pdb_json_begin_array(&json, "stack");
    return out.data;
}

static const char *quoted_name(writer *self, uint32_t symbol) {
    if (!self->names[symbol]) {
        pdb_pool *pool = self->job->pool;
        pdb_buffer name = pdb_buffer_new(pool);
        pdb_json_put_string(&(pdb_json_writer){.out = &name}, NULL,
                            pdb_export_name(pool, &self->job->merge->tree->symbols->items[symbol]));
        self->names[symbol] = name.data;
    }
    return self->names[symbol];
}

static void write_row(writer *self, const char *start, uint32_t node, pdb_int128 sum) {
    const pdb_node *nodes = self->job->merge->tree->nodes.items;
    pdb_json_writer json = {.out = &self->sink.text};
    pdb_puts(json.out, start);
    for (; node; node = nodes[node].parent)
        PDB_PUSH(self->job->pool, self->stack, nodes[node].symbol);
    while (self->stack.count)
        pdb_json_put_raw(&json, NULL, quoted_name(self, self->stack.items[--self->stack.count]));
    pdb_json_end_array(&json);
    pdb_json_put_cell(&json, "value", pdb_selection_value(self->job->resolved, self->bucket, sum));
    pdb_json_end_object(&json);
    pdb_putc(json.out, '\n');
    pdb_sink_drain(&self->sink);
}

/* Writes the current profile's rows, and clears the sums. */
static void write_profile(writer *self) {
    pdb_pool *scratch = self->sums.positions.pool;
    const char *start = NULL;
    uint32_t group = 0;
    PDB_EACH (entry, self->sums.entries) {
        if (!entry->sum)
            continue;
        if (!start || entry->group != group)
            start = row_start(self, scratch, group = entry->group);
        write_row(self, start, entry->node, entry->sum);
    }
    pdb_pool_free(scratch);
    self->sums = (pdb_stack_sums){.positions.pool = pdb_pool_new(self->job->pool)};
}

static void visit(void *context, const pdb_resolved_samples *samples) {
    writer *self = context;
    if (samples->bucket != self->bucket)
        write_profile(self);
    self->bucket = samples->bucket;
    pdb_add_stack_sums(&self->sums, samples);
}

void pdb_export_jsonl(const pdb_export *job) {
    pdb_resolved_selection *resolved = job->resolved;
    /* Each profile that counts gets a bucket of its own, so that the scan keeps them apart. */
    uint32_t counted = 0;
    PDB_EACH (measurement, resolved->measurements)
        if (measurement->multiplier) {
            measurement->bucket = counted;
            resolved->measurements.items[counted++] = *measurement;
        }
    resolved->measurements.count = counted;
    pdb_selection_aggregate(resolved, counted);

    writer self = {.job = job,
                   .sink = pdb_sink_new(job->pool, job->output),
                   .grouping = pdb_grouping_new(job->pool, &resolved, 1, NULL),
                   .names = PDB_NEW(job->pool, const char *, job->merge->tree->symbols->count),
                   .sums.positions.pool = pdb_pool_new(job->pool)};
    pdb_merge_scan(job->merge, resolved, self.grouping, visit, &self);
    write_profile(&self);
    pdb_sink_flush(&self.sink);
}
