/* Flat rows for larger engines: an object for each profile, stack and set of labels, one profile at a time. */
#include "export/export.h"
#include "render/data.h"
#include "render/escape.h"

typedef struct writer {
    const pdb_export *job;
    pdb_sink sink;
    pdb_grouping *grouping;
    const char **names; /* by symbol, as JSON */
    pdb_indexes stack;

    uint32_t bucket; /* the profile that `tally` holds */
    pdb_tally tally;
} writer;

static void put_field(pdb_buffer *out, const char *name, pdb_cell value) {
    pdb_putf(out, "\"%s\":", name);
    pdb_put_json_cell(out, value);
    pdb_putc(out, ',');
}

/* Values are text, as --where sees them. */
static void put_labels(pdb_buffer *out, const pdb_label_set *set, const pdb_label_set *winning) {
    PDB_EACH (label, set->labels) {
        bool repeated = label != set->labels.items && pdb_same(label->key, label[-1].key);
        if (repeated || (winning && pdb_label_value(out->pool, winning, label->key)))
            continue;
        pdb_puts(out, out->data[out->size - 1] == '{' ? "" : ",");
        pdb_put_json_string(out, label->key);
        pdb_putc(out, ':');
        pdb_put_json_string(out, pdb_label_value(out->pool, set, label->key));
    }
}

/* All of a row that comes before its stack. */
static const char *row_start(const writer *self, pdb_pool *pool, uint32_t group) {
    const pdb_resolved_selection *resolved = self->job->resolved;
    const pdb_measurement *measurement = &resolved->measurements.items[self->bucket];
    const pdb_label_set *own = pdb_grouping_labels(self->grouping, group);
    pdb_buffer out = pdb_buffer_new(pool);
    pdb_putc(&out, '{');
    put_field(&out, "time", pdb_time(measurement->time_ns));
    put_field(&out, "service", pdb_text(measurement->series->service->name));
    put_field(&out, "profile_id", pdb_integer(measurement->profile_id));
    put_field(&out, "merged_count", pdb_integer(measurement->weight));
    put_field(&out, "duration_ns", pdb_integer_if_any(measurement->duration_ns));
    put_field(&out, "metric", pdb_text(resolved->metric->name));
    put_field(&out, "unit", pdb_text(resolved->unit));
    pdb_puts(&out, "\"labels\":{");
    put_labels(&out, measurement->series->labels, own);
    put_labels(&out, own, NULL);
    pdb_puts(&out, "},\"stack\":[");
    return out.data;
}

static const char *name_of(writer *self, uint32_t symbol) {
    if (!self->names[symbol]) {
        pdb_pool *pool = self->job->pool;
        pdb_buffer name = pdb_buffer_new(pool);
        pdb_put_json_string(&name, pdb_export_name(pool, &self->job->merge->tree->symbols->items[symbol]));
        self->names[symbol] = name.data;
    }
    return self->names[symbol];
}

static void put_stack(writer *self, uint32_t node) {
    const pdb_node *nodes = self->job->merge->tree->nodes.items;
    for (; node; node = nodes[node].parent)
        PDB_PUSH(self->job->pool, self->stack, nodes[node].symbol);
    while (self->stack.count) {
        pdb_puts(&self->sink.text, name_of(self, self->stack.items[--self->stack.count]));
        if (self->stack.count)
            pdb_putc(&self->sink.text, ',');
    }
}

/* Writes the tallied profile, and starts an empty tally. */
static void write_profile(writer *self) {
    pdb_pool *scratch = self->tally.positions.pool;
    const char *start = NULL;
    uint32_t group = 0;
    PDB_EACH (entry, self->tally.entries) {
        if (!entry->sum)
            continue;
        if (!start || entry->group != group)
            start = row_start(self, scratch, group = entry->group);
        pdb_puts(&self->sink.text, start);
        put_stack(self, entry->node);
        pdb_puts(&self->sink.text, "],\"value\":");
        pdb_put_json_cell(&self->sink.text, pdb_selection_value(self->job->resolved, self->bucket, entry->sum));
        pdb_puts(&self->sink.text, "}\n");
        pdb_sink_drain(&self->sink);
    }
    pdb_pool_free(scratch);
    self->tally = (pdb_tally){.positions.pool = pdb_pool_new(self->job->pool)};
}

static void visit(void *context, const pdb_resolved_samples *samples) {
    writer *self = context;
    if (samples->bucket != self->bucket)
        write_profile(self);
    self->bucket = samples->bucket;
    pdb_tally_samples(&self->tally, samples);
}

void pdb_export_jsonl(const pdb_export *job) {
    pdb_resolved_selection *resolved = job->resolved;
    uint32_t counted = 0;
    PDB_EACH (measurement, resolved->measurements)
        if (measurement->multiplier) {
            measurement->bucket = counted;
            resolved->measurements.items[counted++] = *measurement;
        }
    resolved->measurements.count = counted;
    pdb_selection_divide(resolved, counted);

    writer self = {job, pdb_sink_new(job->pool, job->output), pdb_grouping_new(job->pool, &resolved, 1, NULL),
                   PDB_NEW(job->pool, const char *, job->merge->tree->symbols->count),
                   .tally.positions.pool = pdb_pool_new(job->pool)};
    pdb_merge_scan(job->merge, resolved, self.grouping, visit, &self);
    write_profile(&self);
    pdb_sink_flush(&self.sink);
}
