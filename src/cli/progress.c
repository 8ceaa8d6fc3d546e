#include "cli/progress.h"

#include "base/cjson.h"
#include "base/clock.h"
#include "base/json_writer.h"
#include "base/map.h"
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

enum { SHOWN_OF_A_KIND = 3, BAR_WIDTH = 24, REDRAW_MS = 100 };
enum { ENDLESS_LIST_SIZE = 1 << 20, REMINDER_MS = 60000, MAX_KNOWN_MIB = 256 };

/* The warnings that have one code. */
typedef struct warning_kind {
    const char *code, *first;
    int64_t count, hidden, shown_ms;
} warning_kind;

struct cli_progress {
    pdb_pool *pool;
    bool json, endless, bar_shown;
    int64_t started_ms, drawn_ms;
    PDB_ARRAY(warning_kind) kinds;
    pdb_json_writer warnings, refusals, skipped; /* the elements of three arrays */
    pdb_interner known; /* the files that an earlier run left out; it has no pool without --known */
    int64_t known_ns;   /* when that run ended */
    bool left_out_new;
};

static int64_t now_ms(void) {
    return pdb_monotonic_ns() / 1000000;
}

cli_progress *cli_progress_new(pdb_pool *pool, bool json, bool endless) {
    cli_progress *progress = PDB_NEW(pool, cli_progress, 1);
    *progress = (cli_progress){.pool = pool,
                               .json = json,
                               .endless = endless,
                               .started_ms = now_ms(),
                               .warnings = pdb_json_writer_new(pool),
                               .refusals = pdb_json_writer_new(pool),
                               .skipped = pdb_json_writer_new(pool)};
    return progress;
}

void cli_progress_read_known(cli *call, cli_progress *progress, const char *path) {
    const char *text = cli_read_text(call, path, pdb_format(call->pool, "--known %s", path), MAX_KNOWN_MIB);
    cJSON *earlier = pdb_defer_json(call->pool, cJSON_Parse(text)), *file;
    if (*text && !cJSON_IsArray(cJSON_GetObjectItem(earlier, "refusals")))
        pdb_fail(PROFDB_BAD_INPUT, "--known %s is not the output of `profdb ingest --format json`", path);
    progress->known.pool = call->pool;
    for (const char *const *key = CLI_LIST("refusals", "skipped_files"); *key; key++)
        cJSON_ArrayForEach(file, cJSON_GetObjectItem(earlier, *key)) {
            const char *name = cJSON_GetStringValue(cJSON_IsObject(file) ? cJSON_GetObjectItem(file, "source") : file);
            pdb_intern_text(&progress->known, name ? name : "");
        }
    struct stat written;
    progress->known_ns = stat(path, &written) == 0 ? pdb_timespec_ns(written.st_mtim) : 0;
}

/* Whether the earlier run left the file out too. A refused file must be unchanged, and a missing one is never known. */
static bool is_known(const cli_progress *progress, const profdb_ingest_event *event) {
    if (!progress->known.pool)
        return false;
    const char *name = pdb_valid_copy(progress->pool, pdb_slice_of(event->source));
    struct stat file;
    return pdb_interned(&progress->known, name, strlen(name)) != PDB_NONE &&
           (event->outcome == PROFDB_SKIPPED || (stat(event->source, &file) == 0 && S_ISREG(file.st_mode) &&
                                                 pdb_timespec_ns(file.st_ctim) <= progress->known_ns));
}

bool cli_progress_left_out_new(const cli_progress *progress) {
    return progress->left_out_new;
}

/* Starts a line for another element, unless the list is not wanted or is full. */
static bool begin_element(const cli_progress *progress, pdb_json_writer *list) {
    bool wanted = progress->json && !(progress->endless && list->out->size > ENDLESS_LIST_SIZE);
    if (wanted)
        pdb_json_new_line(list);
    return wanted;
}

static void clear_bar(cli_progress *progress) {
    if (progress->bar_shown)
        fputs("\r\x1b[K", stderr);
    progress->bar_shown = false;
}

static void draw_bar(cli_progress *progress, int64_t done, int64_t total) {
    int64_t now = now_ms();
    if (total < 2 || done > total || now - progress->drawn_ms < REDRAW_MS)
        return;
    progress->drawn_ms = now;
    int width = cli_status_width();
    if (!width)
        return;
    char text[128];
    int64_t elapsed = now - progress->started_ms;
    int length =
        snprintf(text, sizeof text, "%3" PRId64 "%%  %" PRId64 "/%" PRId64 " files", done * 100 / total, done, total);
    if (elapsed > 1000 && done)
        length += snprintf(text + length, sizeof text - (size_t)length, ", %" PRId64 " s left",
                           elapsed * (total - done) / done / 1000 + 1);
    fputc('\r', stderr);
    for (int64_t cell = 0; length + BAR_WIDTH + 2 <= width && cell <= BAR_WIDTH; cell++)
        fputs(cell == BAR_WIDTH ? " " : cell * total < done * BAR_WIDTH ? "█" : "░", stderr);
    fprintf(stderr, "%.*s\x1b[K", width - 1, text);
    fflush(stderr);
    progress->bar_shown = true;
}

static warning_kind *kind_of(cli_progress *progress, const char *code, const char *warning) {
    PDB_EACH (kind, progress->kinds)
        if (pdb_same(kind->code, code))
            return kind;
    PDB_PUSH(progress->pool, progress->kinds,
             (warning_kind){.code = code, .first = pdb_strdup(progress->pool, warning)});
    return &progress->kinds.items[progress->kinds.count - 1];
}

static void show_warning(cli_progress *progress, const char *source, const char *code, const char *warning) {
    char text[8192];
    snprintf(text, sizeof text, "%s: %s", source, warning);
    if (begin_element(progress, &progress->warnings))
        pdb_json_put_string(&progress->warnings, NULL, text);
    warning_kind *kind = kind_of(progress, code, warning);
    if (kind->count++ < SHOWN_OF_A_KIND || (progress->endless && now_ms() - kind->shown_ms > REMINDER_MS)) {
        clear_bar(progress);
        cli_warn("%s", text);
        kind->shown_ms = now_ms();
    } else {
        kind->hidden++;
    }
}

bool cli_progress_observe(void *context, const profdb_ingest_event *event) {
    cli_progress *progress = context;
    const char *source = pdb_same(event->source, "-") ? "standard input" : event->source;
    for (size_t at = 0; event->warnings[at]; at++)
        show_warning(progress, source, event->warning_codes[at], event->warnings[at]);
    if (event->outcome == PROFDB_REFUSED) {
        if (!is_known(progress, event)) {
            clear_bar(progress);
            cli_note("profdb: refused %s: %s", source, event->message);
            progress->left_out_new = true;
        }
        if (begin_element(progress, &progress->refusals)) {
            pdb_json_begin_object(&progress->refusals, NULL);
            pdb_json_put_string(&progress->refusals, "source", event->source);
            pdb_json_put_string(&progress->refusals, "message", event->message);
            pdb_json_end_object(&progress->refusals);
        }
    }
    if (event->outcome == PROFDB_SKIPPED && !progress->endless) {
        if (begin_element(progress, &progress->skipped))
            pdb_json_put_string(&progress->skipped, NULL, event->source);
        if (progress->known.pool && !is_known(progress, event)) {
            show_warning(progress, source, "skipped",
                         "it was not loaded: its path does not match --path-labels, or it is no regular file");
            progress->left_out_new = true;
        }
    }
    draw_bar(progress, event->files_done, event->files_total);
    if (progress->endless)
        fflush(stderr);
    return !cli_stop_signal;
}

static void print_document(cli *call, const cli_progress *progress, const profdb_ingest_counts *counts, bool dry_run) {
    pdb_json_writer json = pdb_json_writer_new(call->pool);
    pdb_json_begin_object(&json, NULL);
    pdb_json_put_integer(&json, "added", counts->added);
    pdb_json_put_integer(&json, "replaced", counts->replaced);
    pdb_json_put_integer(&json, "present", counts->present);
    pdb_json_put_integer(&json, "refused", counts->refused);
    pdb_json_put_integer(&json, "skipped", counts->skipped);
    pdb_json_put_integer(&json, "profiles", counts->profiles);
    pdb_json_put_boolean(&json, "dry_run", dry_run);
    pdb_json_put_raw(&json, "warnings", pdb_format(call->pool, "[%s]", progress->warnings.out->data));
    pdb_json_put_raw(&json, "refusals", pdb_format(call->pool, "[%s]", progress->refusals.out->data));
    pdb_json_put_raw(&json, "skipped_files", pdb_format(call->pool, "[%s]", progress->skipped.out->data));
    pdb_json_end_object(&json);
    cli_printf(call, "%s\n", json.out->data);
}

static void print_line(cli *call, const profdb_ingest_counts *counts, bool dry_run) {
    cli_printf(call, "%s%" PRId64 " added, ", dry_run ? "dry run: " : "", counts->added);
    if (counts->replaced)
        cli_printf(call, "%" PRId64 " replaced, ", counts->replaced);
    cli_printf(call, "%" PRId64 " already present, %" PRId64 " refused", counts->present, counts->refused);
    if (counts->skipped)
        cli_printf(call, ", %" PRId64 " passed over", counts->skipped);
    if (counts->profiles != counts->added + counts->replaced)
        cli_printf(call, " (%" PRId64 " profile%s)", counts->profiles, pdb_plural(counts->profiles));
    cli_printf(call, "\n");
}

void cli_progress_finish(cli *call, cli_progress *progress, const profdb_ingest_counts *counts, bool dry_run) {
    clear_bar(progress);
    fflush(stderr);
    PDB_EACH (kind, progress->kinds)
        if (kind->hidden)
            cli_warn("%" PRId64 " more like this (--format json lists all): %s", kind->hidden, kind->first);
    if (counts && progress->json)
        print_document(call, progress, counts, dry_run);
    else if (counts)
        print_line(call, counts, dry_run);
}
