/* Findings, a short paragraph each. */
#include "render/changes.h"
#include <math.h>

enum { PATH_NAMES = 4, MAX_COMMITS = 5, MAX_LINES = 20, HASH_DIGITS = 12, FULL_HASH_DIGITS = 40 };

typedef struct finding {
    pdb_printer *printer;
    const profdb_result *result;
    size_t row;
} finding;

static pdb_cell cell(finding shown, const char *column) {
    return pdb_named_cell(shown.result, shown.row, column);
}

static bool has(finding shown, const char *column) {
    return cell(shown, column).type != PROFDB_NULL;
}

static const char *text(finding shown, const char *column) {
    return pdb_named_text(shown.printer->pool, shown.result, shown.row, column);
}

static void put(finding shown, const char *words) {
    pdb_puts(&shown.printer->sink.text, words);
}

static void next_line(finding shown) {
    put(shown, pdb_is_markdown(shown.printer) ? "\n  - " : "\n    ");
}

static void put_title(finding shown) {
    pdb_pool *pool = shown.printer->pool;
    put(shown, pdb_is_markdown(shown.printer) ? "- " : "");
    pdb_draw_name(shown.printer, NULL,
                  has(shown, "group") ? pdb_format(pool, "%s %s", text(shown, "service"), text(shown, "group"))
                                      : text(shown, "service"));
    put(shown, ": ");
    if (has(shown, "function"))
        pdb_draw_name(shown.printer, PDB_BOLD, text(shown, "function"));
    else
        pdb_draw_text(shown.printer, PDB_BOLD, "the whole service");
    if (has(shown, "callee")) {
        put(shown, " calling ");
        pdb_draw_name(shown.printer, PDB_BOLD, text(shown, "callee"));
    }
    put(shown, pdb_same(text(shown, "part"), "self") ? " itself " : " ");
    bool leak = has(shown, "growth_per_hour");
    double cost = pdb_cell_real(cell(shown, leak ? "growth_per_hour" : "cost"));
    const char *size = pdb_format(pool,
                                  leak       ? "leaks %s an hour (%s)"
                                  : cost > 0 ? "adds %s (%s)"
                                             : "saves %s (%s)",
                                  pdb_human_text(pool, pdb_real(fabs(cost)), PROFDB_AMOUNT, text(shown, "unit")),
                                  pdb_ratio_text(pool, pdb_cell_real(cell(shown, "ratio"))));
    pdb_draw_text(shown.printer, pdb_same(text(shown, "direction"), "regression") ? PDB_RED : PDB_GREEN, size);
    put(shown, cell(shown, "known").units ? " (known)" : "");
}

/* A build's number orders it, but its version is what people look up. */
static void put_build(finding shown, const char *style, const char *rank_key, const char *version_key) {
    bool ranked = has(shown, rank_key);
    const char *name = text(shown, ranked ? rank_key : version_key);
    size_t digits = strspn(name, "0123456789abcdef");
    pdb_draw_name(
        shown.printer, style,
        digits < FULL_HASH_DIGITS ? name : pdb_format(shown.printer->pool, "%.*s%s", HASH_DIGITS, name, name + digits));
    if (ranked && has(shown, version_key) && !pdb_same(text(shown, rank_key), text(shown, version_key))) {
        put(shown, ", ");
        pdb_draw_name(shown.printer, style, text(shown, version_key));
    }
}

static void put_when(finding shown) {
    bool growth = pdb_same(text(shown, "change"), "growth");
    bool ranked = has(shown, "rank");
    put(shown, growth ? "steadily since " : "since ");
    if (ranked || cell(shown, "deploy").units) {
        put_build(shown, PDB_BOLD, "rank", "version");
        if (has(shown, ranked ? "last_good_rank" : "last_good_version")) {
            put(shown, pdb_same(text(shown, "direction"), "regression") ? " (last good " : " (after ");
            put_build(shown, NULL, "last_good_rank", "last_good_version");
            put(shown, ")");
        }
        put(shown, ranked ? "" : ", ");
    }
    if (ranked)
        return;
    put(shown, pdb_format(shown.printer->pool, "%.16s UTC", text(shown, "time")));
    if (has(shown, "version") && !cell(shown, "deploy").units) {
        put(shown, ", during ");
        pdb_draw_name(shown.printer, NULL, text(shown, "version"));
    }
}

static void put_figures(finding shown) {
    pdb_pool *pool = shown.printer->pool;
    const char *line = pdb_format(pool, "%s to %s of %s, now %s of it", text(shown, "cost_before"),
                                  text(shown, "cost_after"), text(shown, "metric"), text(shown, "share_after"));
    double confidence = fmin(pdb_cell_real(cell(shown, "confidence")), 0.9999);
    pdb_draw_text(shown.printer, NULL,
                  pdb_format(pool, "%s; confidence %s; id %s", line,
                             pdb_human_text(pool, pdb_real(confidence), PROFDB_SHARE, NULL), text(shown, "id")));
}

static void put_path(finding shown) {
    const pdb_fields *path = &cell(shown, "path").compound->fields;
    size_t count = path->count;
    if (count < 2)
        return;
    next_line(shown);
    put(shown, count > PATH_NAMES ? "via … > " : "via ");
    for (size_t i = count > PATH_NAMES ? count - PATH_NAMES : 0; i < count; i++) {
        pdb_draw_name(shown.printer, NULL, path->items[i].value.text);
        put(shown, i + 1 < count ? " > " : "");
    }
}

static void put_commits(finding shown) {
    pdb_pool *pool = shown.printer->pool;
    const pdb_fields *commits = &cell(shown, "commits").compound->fields;
    long long count = (long long)cell(shown, "commit_count").units;
    next_line(shown);
    put(shown, !count       ? "no new commits came with it"
               : count == 1 ? "1 commit:"
                            : pdb_format(pool, "%lld commits, the likeliest first:", count));
    for (size_t at = 0; at < commits->count && at < MAX_COMMITS; at++) {
        pdb_cell commit = commits->items[at].value;
        const char *function = pdb_text_of(pdb_object_field(commit, "function"));
        put(shown, pdb_is_markdown(shown.printer) ? "\n    - " : "\n      ");
        /* Forges turn a bare hash into a link. */
        pdb_draw_text(shown.printer, PDB_YELLOW, pdb_strndup(pool, pdb_object_field(commit, "hash").text, HASH_DIGITS));
        put(shown, " ");
        pdb_draw_name(shown.printer, NULL, pdb_object_field(commit, "subject").text);
        if (function) {
            put(shown, " (changes ");
            pdb_draw_name(shown.printer, PDB_BOLD, function);
            put(shown, ")");
        } else if (pdb_text_of(pdb_object_field(commit, "touches"))) {
            put(shown, " (changes its file)");
        }
    }
    if (count > MAX_COMMITS)
        put(shown, pdb_format(pool, "%sand %lld more", pdb_is_markdown(shown.printer) ? "\n    - " : "\n      ",
                              count - MAX_COMMITS));
}

static const char *share_in(pdb_pool *pool, pdb_cell line, const char *name) {
    pdb_cell share = pdb_object_field(line, name);
    return !(fabs(pdb_cell_real(share)) > 0) ? "" : pdb_human_text(pool, share, PROFDB_SHARE, NULL);
}

/* In markdown this is a code block. No line can end it, since each starts with our own text. */
static void put_changed_lines(finding shown) {
    pdb_pool *pool = shown.printer->pool;
    const pdb_fields *lines = &cell(shown, "changed_lines").compound->fields;
    const char *indent = pdb_is_markdown(shown.printer) ? "\n    " : "\n      ", *file = "";
    bool has_heat = false;
    PDB_EACH (line, *lines)
        has_heat |= *share_in(pool, line->value, "share_before") || *share_in(pool, line->value, "share_after");
    next_line(shown);
    put(shown, has_heat ? "changed lines, with their share before and after:" : "changed lines:");
    put(shown, pdb_is_markdown(shown.printer) ? "\n    ```diff" : "");
    int64_t next[2] = {0}; /* the numbers that would follow in the old file and the new; 0 if unknown */
    for (size_t at = 0; at < lines->count && at < MAX_LINES; at++) {
        pdb_cell line = lines->items[at].value;
        const char *change = pdb_text_of(pdb_object_field(line, "change"));
        bool removed = change && pdb_same(change, "removed");
        const char *text = "";
        const char *own_file = pdb_text_of(pdb_object_field(line, "file"));
        if (own_file && !pdb_same(file, own_file)) {
            file = own_file;
            put(shown, pdb_format(pool, "%s@ %s", indent, pdb_safe_text(pool, file)));
            next[0] = next[1] = 0;
        }
        int64_t numbers[] = {(int64_t)pdb_object_field(line, "base_line").units,
                             (int64_t)pdb_object_field(line, "line").units};
        bool skips = false;
        for (size_t side = 0; side < 2; side++)
            skips |= numbers[side] && next[side] && numbers[side] != next[side];
        put(shown, skips ? pdb_format(pool, "%s…", indent) : "");
        for (size_t side = 0; side < 2; side++)
            next[side] = numbers[side] ? numbers[side] + 1 : skips ? 0 : next[side];
        if (has_heat)
            text =
                pdb_format(pool, "%7s %7s ", share_in(pool, line, "share_before"), share_in(pool, line, "share_after"));
        text = pdb_format(pool, "%c %s%5lld  %s",
                          removed  ? '-'
                          : change ? '+'
                                   : ' ',
                          text, (long long)numbers[!removed],
                          pdb_without_tabs(pool, pdb_object_field(line, "source").text));
        put(shown, indent);
        if (pdb_is_markdown(shown.printer))
            pdb_put_safe(&shown.printer->sink.text, text);
        else
            pdb_draw_text(shown.printer, removed ? PDB_RED : change ? PDB_GREEN : NULL, text);
    }
    put(shown, lines->count > MAX_LINES ? pdb_format(pool, "%s…", indent) : "");
    put(shown, pdb_is_markdown(shown.printer) ? "\n    ```" : "");
}

void pdb_draw_regress(pdb_printer *printer, const profdb_result *result) {
    pdb_draw_verdict(printer, result);
    for (finding shown = {printer, result, 0}; shown.row < result->row_count; shown.row++) {
        put(shown, pdb_is_markdown(shown.printer) && shown.row ? "" : "\n");
        put_title(shown);
        next_line(shown);
        put_when(shown);
        next_line(shown);
        put_figures(shown);
        put_path(shown);
        if (has(shown, "commits"))
            put_commits(shown);
        if (has(shown, "changed_lines") && cell(shown, "changed_lines").compound->fields.count)
            put_changed_lines(shown);
        next_line(shown);
        pdb_draw_name(shown.printer, PDB_DIM, text(shown, "command"));
        put(shown, "\n");
        pdb_sink_drain(&printer->sink);
    }
    bool markdown = pdb_is_markdown(printer);
    pdb_puts(&printer->sink.text, (result->row_count > 0) != markdown ? "\n" : "");
    pdb_draw_doubts(printer, result);
}
