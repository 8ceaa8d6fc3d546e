/* The `profdb diff` that shows a finding. */
#include "base/buffer.h"
#include "base/clock.h"
#include "regress/finding.h"

/* Of the ordering label, on each side. */
enum { MAX_RANKS = 20 };

static void put_option(pdb_buffer *line, const char *flag, const char *value) {
    if (!value)
        return;
    pdb_putf(line, *value == '-' ? " --%s=" : " --%s ", flag);
    const char *plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=:.,/@%";
    if (*value && !value[strspn(value, plain)]) {
        pdb_puts(line, value);
        return;
    }
    pdb_putc(line, '\'');
    for (; *value; value++)
        *value == '\'' ? pdb_puts(line, "'\\''") : pdb_putc(line, *value);
    pdb_putc(line, '\'');
}

/* A condition for the side's ranks, starting from its last if `backwards`. */
static const char *ranks_of(pdb_pool *pool, const pdb_sequence *history, const char *key, const pdb_evidence *side,
                            bool backwards) {
    pdb_strings ranks = {0};
    for (size_t i = 0; i < side->end - side->first && ranks.count < MAX_RANKS; i++) {
        const char *rank = history->points.items[backwards ? side->end - 1 - i : side->first + i].rank;
        if (!ranks.count || !pdb_same(rank, ranks.items[ranks.count - 1]))
            PDB_PUSH(pool, ranks, rank);
    }
    pdb_buffer condition = pdb_buffer_new(pool);
    pdb_putf(&condition, "%s=~", key);
    for (size_t i = 0; i < ranks.count; i++) {
        pdb_puts(&condition, i ? "|" : "");
        for (const char *at = ranks.items[backwards ? ranks.count - 1 - i : i]; *at; at++)
            pdb_putf(&condition, strchr("\\^$.|?*+()[]{}", *at) ? "\\%c" : "%c", *at);
    }
    return condition.data;
}

static void put_sides(pdb_buffer *line, const pdb_setting *setting, const pdb_sequence *history,
                      const pdb_change_point *placed) {
    pdb_pool *pool = line->pool;
    if (history->by_time) {
        put_option(line, "base-from", pdb_time_text(pool, pdb_point_time(history, placed->before.first)));
        put_option(line, "base-to", pdb_time_text(pool, pdb_time_after(history, placed->before.end)));
        put_option(line, "from", pdb_time_text(pool, pdb_point_time(history, placed->after.first)));
        put_option(line, "to", pdb_time_text(pool, pdb_time_after(history, placed->after.end)));
        return;
    }
    const pdb_resolved_selection *resolved = history->resolved;
    put_option(line, "from", resolved->from_ns == INT64_MIN ? NULL : pdb_time_text(pool, resolved->from_ns));
    put_option(line, "to", resolved->to_ns == INT64_MAX ? NULL : pdb_time_text(pool, resolved->to_ns));
    put_option(line, "base-where", ranks_of(pool, history, setting->order_by, &placed->before, true));
    put_option(line, "where", ranks_of(pool, history, setting->order_by, &placed->after, false));
}

const char *pdb_diff_command(pdb_pool *pool, const pdb_setting *setting, const pdb_change *change,
                             const pdb_change_point *placed) {
    static const char *const measures[] = {"", " --rate", " --per-work", " --absolute"};
    const pdb_sequence *history = change->judge->candidates->history;
    const profdb_selection *selection = setting->selection;
    pdb_buffer line = pdb_buffer_new(pool);
    pdb_puts(&line, "profdb diff");
    put_option(&line, "service", setting->service);
    put_option(&line, "metric", history->resolved->metric->name);
    for (const char *const *condition = selection->where; condition && *condition; condition++)
        put_option(&line, "where", *condition);
    PDB_EACH (condition, setting->conditions)
        put_option(&line, "where", *condition);
    put_option(&line, "focus", selection->focus);
    put_option(&line, "ignore", selection->ignore);
    put_option(&line, "hide", selection->hide);
    put_option(&line, "granularity", selection->granularity == PROFDB_BY_FILE ? "file" : NULL);
    put_sides(&line, setting, history, placed);
    pdb_measure measure = change->judge->measure;
    pdb_puts(&line, measure == PDB_BY_SHARE && history->has_work ? " --shares" : measures[measure]);
    return line.data;
}
