/* The formats that list the merged stacks, sorted by name: collapsed stacks and speedscope's. */
#include "export/export.h"
#include "model/estimates.h"
#include "render/escape.h"

/* Both formats need a frame for the samples that have none. */
#define NO_STACK "[no stack]"

/* Walks a view in order, keeping the text of the path to the current node. */
typedef struct walk {
    const pdb_view *view;
    pdb_buffer path;
    size_t *ends; /* by depth */
} walk;

static bool is_estimated(const pdb_export *job) {
    PDB_EACH (code, job->summary->warnings.codes)
        if (pdb_same(*code, PDB_ESTIMATED_KEY))
            return true;
    return false;
}

static walk walk_new(const pdb_export *job) {
    pdb_view_options all = {.width_columns = job->merge->selection_count};
    const pdb_view *view = pdb_tree_view(job->pool, job->merge->tree, all);
    return (walk){.view = view,
                  .path = pdb_buffer_new(job->pool),
                  .ends = pdb_alloc_sparse(job->pool, view->nodes.count, sizeof(size_t))};
}

/* Sets `path` for the node, and returns whether it has a self value. The root's text is left out of other paths. */
static bool enter(walk *walker, size_t node, char separator, const char *text) {
    size_t depth = walker->view->nodes.items[node].depth;
    pdb_buffer_set_size(&walker->path, depth > 1 ? walker->ends[depth - 1] : 0);
    if (depth > 1)
        pdb_putc(&walker->path, separator);
    pdb_puts(&walker->path, text);
    walker->ends[depth] = walker->path.size;
    for (size_t column = 0; column < walker->view->columns; column++)
        if (walker->view->self.items[node * walker->view->columns + column])
            return true;
    return false;
}

static const char *collapsed_name(const pdb_export *job, uint32_t symbol) {
    const char *name = symbol ? pdb_export_name(job->pool, &job->merge->tree->symbols->items[symbol]) : NO_STACK;
    name = pdb_safe_text(job->pool, name);
    if (!strchr(name, ';'))
        return name;
    pdb_result_warn(job->summary, "separator_replaced",
                    "';' separates the frames of collapsed stacks, so within names it was written as ':'");
    return pdb_replace_bytes(job->pool, name, ";", ':');
}

/* Written without an exponent, which other tools cannot read. */
static void put_count(const pdb_export *job, pdb_buffer *out, pdb_cell value) {
    pdb_decimal plain;
    if (value.type == PROFDB_REAL && pdb_decimal_from_double(value.real, &plain)) {
        value = pdb_exact(plain.units, plain.decimals);
        if (plain.rounded && pdb_abs(plain.units) < 100000)
            pdb_result_warn(job->summary, "values_rounded",
                            "values were rounded to %d decimal places, which blurs the smallest", PDB_MAX_DECIMALS);
    }
    pdb_putc(out, ' ');
    char digits[PDB_NUMBER_SIZE];
    pdb_puts(out, pdb_cell_digits(value, digits));
}

void pdb_export_collapsed(const pdb_export *job) {
    pdb_sink sink = pdb_sink_new(job->pool, job->output);
    walk walker = walk_new(job);
    const pdb_view *view = walker.view;
    pdb_puts(&sink.text, is_estimated(job) ? "# " PDB_ESTIMATED_NOTE "\n" : "");
    const char **names = PDB_NEW(job->pool, const char *, job->merge->tree->symbols->count);
    for (size_t node = 0; node < view->nodes.count; node++) {
        uint32_t symbol = view->nodes.items[node].symbol;
        if (!names[symbol])
            names[symbol] = collapsed_name(job, symbol);
        if (!enter(&walker, node, ';', names[symbol]))
            continue;
        pdb_put(&sink.text, walker.path.data, walker.path.size);
        for (size_t side = view->columns; side--;)
            put_count(job, &sink.text, pdb_export_value(job, side, view->self.items[node * view->columns + side]));
        pdb_putc(&sink.text, '\n');
        pdb_sink_drain(&sink);
    }
    pdb_sink_flush(&sink);
}

static void write_speedscope_frames(pdb_sink *sink, pdb_json_writer *json, const pdb_symbols *symbols,
                                    pdb_indexes used) {
    pdb_json_begin_array(json, "frames");
    PDB_EACH (number, used) {
        const pdb_symbol *symbol = &symbols->items[*number];
        pdb_json_new_line(json);
        pdb_json_begin_object(json, NULL);
        pdb_json_put_string(json, "name", *number ? symbol->name : NO_STACK);
        if (*number && *symbol->file)
            pdb_json_put_string(json, "file", symbol->file);
        if (symbol->line)
            pdb_json_put_integer(json, "line", symbol->line);
        pdb_json_end_object(json);
        pdb_sink_drain(sink);
    }
    pdb_json_end_array(json);
}

/* Writes the stacks and their weights. Returns the symbols in the order of their frames' numbers. */
static pdb_indexes write_speedscope_samples(pdb_sink *sink, pdb_json_writer *json, const pdb_export *job,
                                            walk *walker) {
    const char **numbers = PDB_NEW(job->pool, const char *, job->merge->tree->symbols->count);
    pdb_indexes used = {0};
    pdb_json_begin_array(json, "samples");
    for (size_t node = 0; node < walker->view->nodes.count; node++) {
        uint32_t symbol = walker->view->nodes.items[node].symbol;
        if (!numbers[symbol] && (node || walker->view->self.items[0])) {
            numbers[symbol] = pdb_format(job->pool, "%zu", used.count);
            PDB_PUSH(job->pool, used, symbol);
        }
        if (!enter(walker, node, ',', numbers[symbol] ? numbers[symbol] : ""))
            continue;
        pdb_json_new_line(json);
        pdb_json_begin_array(json, NULL);
        pdb_json_put_raw(json, NULL, walker->path.data);
        pdb_json_end_array(json);
        pdb_sink_drain(sink);
    }
    pdb_json_end_array(json);
    pdb_json_new_line(json);
    pdb_json_begin_array(json, "weights");
    PDB_EACH (self, walker->view->self) {
        if (*self)
            pdb_json_put_cell(json, NULL, pdb_export_value(job, PDB_TARGET, *self));
        pdb_sink_drain(sink);
    }
    pdb_json_end_array(json);
    return used;
}

/* Refuses what speedscope cannot show before anything is written. */
static pdb_cell speedscope_total(const pdb_export *job, const pdb_view *view) {
    PDB_EACH (self, view->self)
        if (*self < 0)
            pdb_fail(PROFDB_CONFLICT, "speedscope cannot show negative values; export pprof or collapsed stacks");
    pdb_cell total = pdb_export_value(job, PDB_TARGET, view->total.count ? view->total.items[0] : 0);
    if (pdb_cell_real(total) > 0x1p53)
        pdb_result_warn(job->summary, "values_rounded",
                        "the values are exact in the file, but speedscope rounds those beyond 2^53");
    return total;
}

void pdb_export_speedscope(const pdb_export *job) {
    pdb_sink sink = pdb_sink_new(job->pool, job->output);
    walk walker = walk_new(job);
    const char *unit = job->resolved->unit, *name = job->resolved->metric->name;
    pdb_cell total = speedscope_total(job, walker.view);
    bool divided = !pdb_same(unit, job->resolved->metric->unit);
    pdb_json_writer json = {.out = &sink.text};
    pdb_json_begin_object(&json, NULL);
    pdb_json_put_string(&json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    pdb_json_put_string(&json, "exporter", "profdb " PROFDB_VERSION);
    if (is_estimated(job))
        pdb_json_put_string(&json, "name", PDB_ESTIMATED_NOTE);
    pdb_json_begin_array(&json, "profiles");
    pdb_json_begin_object(&json, NULL);
    pdb_json_put_string(&json, "type", "sampled");
    pdb_json_put_string(&json, "name", divided ? pdb_format(job->pool, "%s in %s", name, unit) : name);
    pdb_json_put_string(&json, "unit", pdb_same(unit, "nanoseconds") || pdb_same(unit, "bytes") ? unit : "none");
    pdb_json_put_integer(&json, "startValue", 0);
    pdb_json_put_cell(&json, "endValue", total);
    pdb_indexes used = write_speedscope_samples(&sink, &json, job, &walker);
    pdb_json_end_object(&json);
    pdb_json_end_array(&json);
    pdb_json_new_line(&json);
    pdb_json_begin_object(&json, "shared");
    write_speedscope_frames(&sink, &json, job->merge->tree->symbols, used);
    pdb_json_end_object(&json);
    pdb_json_end_object(&json);
    pdb_putc(&sink.text, '\n');
    pdb_sink_flush(&sink);
}
