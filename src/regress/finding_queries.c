/* The `profdb diff` that shows a finding, as a command and as parameters, and the `heatmap` that shows its lines. */
#include "base/buffer.h"
#include "base/clock.h"
#include "base/regex.h"
#include "query/conditions.h"
#include "regress/finding.h"

/* Of the ordering label, on each side. */
enum { MAX_RANKS = 20 };

const char *pdb_shell_word(pdb_pool *pool, const char *text) {
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:.,/@%";
    if (*text && !text[strspn(text, plain)])
        return text;
    pdb_buffer word = pdb_buffer_new(pool);
    for (; *text; text++)
        *text == '\'' ? pdb_puts(&word, "'\\''") : pdb_putc(&word, *text);
    return pdb_format(pool, "'%s'", word.data);
}

/* One comparison in both forms. */
typedef struct query_builder {
    pdb_pool *pool;
    pdb_buffer command;
    pdb_cell parameters;
} query_builder;

/* Conditions may be repeated, and so are lists. */
static void add_parameter(query_builder *query, const char *flag, pdb_cell value) {
    char *name = pdb_strdup(query->pool, flag);
    for (char *dash; (dash = strchr(name, '-'));)
        *dash = '_';
    if (!pdb_name_ends_in(name, "where", "_")) {
        pdb_object_add(query->parameters, name, value);
        return;
    }
    if (pdb_object_field(query->parameters, name).type == PROFDB_NULL)
        pdb_object_add(query->parameters, name, pdb_list(query->pool));
    pdb_list_add(pdb_object_field(query->parameters, name), value);
}

static void put_option(query_builder *query, const char *flag, const char *value) {
    if (!value)
        return;
    pdb_putf(&query->command, *value == '-' ? " --%s=%s" : " --%s %s", flag, pdb_shell_word(query->pool, value));
    add_parameter(query, flag, pdb_text(pdb_strdup(query->pool, value)));
}

/* A condition for the side's ranks, or else its versions, starting from its last if `backwards`. */
static const char *ranks_of(pdb_pool *pool, const pdb_sequence *history, const char *key, const pdb_side_sums *side,
                            bool backwards) {
    pdb_strings ranks = {0};
    for (size_t i = 0; i < side->end - side->first && ranks.count < MAX_RANKS; i++) {
        const pdb_point *point = &history->points.items[backwards ? side->end - 1 - i : side->first + i];
        const char *rank = point->rank ? point->rank : point->version ? point->version : "";
        if (!ranks.count || !pdb_same(rank, ranks.items[ranks.count - 1]))
            PDB_PUSH(pool, ranks, rank);
    }
    pdb_buffer condition = pdb_buffer_new(pool);
    pdb_putf(&condition, "%s=~", key);
    for (size_t i = 0; i < ranks.count; i++)
        pdb_putf(&condition, "%s%s", i ? "|" : "",
                 pdb_regex_quote(pool, ranks.items[backwards ? ranks.count - 1 - i : i]));
    return condition.data;
}

static void put_sides(query_builder *query, const pdb_history_scope *scope, const pdb_sequence *history,
                      const pdb_change_point *placed) {
    pdb_pool *pool = query->pool;
    if (history->by_time) {
        put_option(query, "base-from", pdb_time_text(pool, pdb_point_time(history, placed->before.first)));
        put_option(query, "base-to", pdb_time_text(pool, pdb_time_after(history, placed->before.end)));
        put_option(query, "from", pdb_time_text(pool, pdb_point_time(history, placed->after.first)));
        put_option(query, "to", pdb_time_text(pool, pdb_time_after(history, placed->after.end)));
        /* In a rollout the two windows overlap, and the versions tell the sides apart. */
        if (placed->deploy && !history->by_life &&
            pdb_point_time(history, placed->point - 1) >= pdb_point_time(history, placed->point)) {
            put_option(query, "base-where", ranks_of(pool, history, scope->version_label, &placed->before, true));
            put_option(query, "where", ranks_of(pool, history, scope->version_label, &placed->after, false));
        }
        PDB_EACH (label, history->points.items[placed->point].measurement->series->labels->labels)
            put_option(query, "where", history->by_life ? pdb_equality(pool, label->key, label->value) : NULL);
        return;
    }
    const pdb_resolved_selection *resolved = history->resolved;
    put_option(query, "from", resolved->from_ns == INT64_MIN ? NULL : pdb_time_text(pool, resolved->from_ns));
    put_option(query, "to", resolved->to_ns == INT64_MAX ? NULL : pdb_time_text(pool, resolved->to_ns));
    put_option(query, "base-where", ranks_of(pool, history, scope->order_by, &placed->before, true));
    put_option(query, "where", ranks_of(pool, history, scope->order_by, &placed->after, false));
}

static query_builder query_of(pdb_pool *pool, const pdb_history_scope *scope, const pdb_change *change,
                              const pdb_change_point *placed) {
    const pdb_sequence *history = change->model->candidates->history;
    const profdb_selection *selection = &scope->selection;
    query_builder query = {pool, pdb_buffer_new(pool), pdb_object(pool)};
    pdb_puts(&query.command, "profdb diff");
    put_option(&query, "service", scope->service);
    put_option(&query, "metric", history->resolved->metric->name);
    for (const char *const *condition = selection->where; condition && *condition; condition++)
        put_option(&query, "where", *condition);
    put_option(&query, "focus", selection->focus);
    put_option(&query, "ignore", selection->ignore);
    put_option(&query, "hide", selection->hide);
    put_option(&query, "granularity", selection->granularity == PROFDB_BY_FILE ? "file" : NULL);
    put_sides(&query, scope, history, placed);
    pdb_measure measure = change->model->measure;
    const char *flag = measure == PDB_BY_LEVEL  ? "absolute"
                       : measure == PDB_BY_RATE ? "rate"
                       : history->has_work      ? "per-work"
                                                : NULL;
    if (flag) {
        pdb_putf(&query.command, " --%s", flag);
        add_parameter(&query, flag, pdb_boolean(true));
    }
    return query;
}

void pdb_finding_set_queries(pdb_pool *pool, pdb_finding *finding, const pdb_history_scope *scope,
                             const pdb_change *change, const pdb_change_point *placed) {
    const pdb_sequence *history = change->model->candidates->history;
    query_builder diff = query_of(pool, scope, change, placed), lines = query_of(pool, scope, change, placed);
    /* Lines move between versions, so each side keeps the one next to the change. A leak's sides are one process. */
    if (finding->version && finding->last_good_version && !history->by_life) {
        put_option(&lines, "where", pdb_equality(pool, scope->version_label, finding->version));
        put_option(&lines, "base-where", pdb_equality(pool, scope->version_label, finding->last_good_version));
    }
    put_option(&lines, "version-label", pdb_same(scope->version_label, "version") ? NULL : scope->version_label);
    put_option(&lines, "function", finding->function);
    finding->command = diff.command.data;
    finding->queries = pdb_object(pool);
    pdb_object_add(finding->queries, "diff", diff.parameters);
    pdb_object_add(finding->queries, "heatmap",
                   scope->selection.granularity == PROFDB_BY_FILE ? PDB_NULL : lines.parameters);
}
