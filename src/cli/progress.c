#include "cli/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_KINDS = 32, SHOWN_OF_A_KIND = 3, KIND_SIZE = 40, BAR_WIDTH = 24, REDRAW_MS = 100 };
enum { ENDLESS_LIST_SIZE = 1 << 20, REMINDER_MS = 60000 };

/* Warnings that start with the same words, whatever their numbers and quotations. */
typedef struct warning_kind {
    char words[KIND_SIZE];
    char *first;
    int64_t count, hidden, shown_ms;
} warning_kind;

/* The items of a JSON array. */
typedef struct json_list {
    char *text;
    size_t size, capacity;
} json_list;

struct cli_progress {
    bool json, endless, bar_shown;
    int64_t started_ms, drawn_ms;
    warning_kind kinds[MAX_KINDS];
    json_list warnings, refusals;
    char first_cause[128];
};

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

cli_progress *cli_progress_new(bool json, bool endless) {
    cli_progress *progress = cli_resize(NULL, 1, sizeof *progress);
    *progress = (cli_progress){json, endless, .started_ms = now_ms()};
    return progress;
}

static bool append(void *context, const void *bytes, size_t size) {
    json_list *list = context;
    if (list->size + size >= list->capacity)
        list->text = cli_resize(list->text, list->capacity = 2 * (list->size + size) + 1, 1);
    memcpy(list->text + list->size, bytes, size);
    list->text[list->size += size] = 0;
    return true;
}

static void append_string(json_list *list, const char *before, const char *text, const char *after) {
    append(list, before, strlen(before));
    if (profdb_render_text(text, PROFDB_AS_JSON, &(profdb_output){append, list}, NULL) < 0)
        append(list, "null", 4);
    append(list, after, strlen(after));
}

static bool keeps(const cli_progress *progress, const json_list *list) {
    return progress->json && !(progress->endless && list->size > ENDLESS_LIST_SIZE);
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
    int width = cli_terminal_width(STDERR_FILENO);
    const char *terminal = getenv("TERM");
    if (!width || (terminal && strcmp(terminal, "dumb") == 0))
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

/* The last kind takes all that find no room. */
static warning_kind *kind_of(cli_progress *progress, const char *warning) {
    char words[KIND_SIZE] = {0};
    size_t length = 0;
    for (const char *at = warning; *at && *at != ':' && length < KIND_SIZE - 1; at++) {
        const char *closing = *at == '\'' || *at == '"' ? strchr(at + 1, *at) : NULL;
        if (closing)
            at = closing;
        else if (*at >= 'a' && *at <= 'z' && *at != 's') /* nor do plurals make another kind */
            words[length++] = *at;
    }
    warning_kind *kind = progress->kinds;
    while (kind->count && strcmp(kind->words, words) != 0 && kind < progress->kinds + MAX_KINDS - 1)
        kind++;
    if (!kind->count) {
        memcpy(kind->words, words, sizeof words);
        kind->first = memcpy(cli_resize(NULL, strlen(warning) + 1, 1), warning, strlen(warning) + 1);
    }
    return kind;
}

/* What a message says after the file's name, if it starts with that. */
static const char *without_source(const char *message, const char *source) {
    size_t length = strlen(source);
    return strncmp(message, source, length) == 0 && strncmp(message + length, ": ", 2) == 0 ? message + length + 2
                                                                                            : message;
}

static void tell_warning(cli_progress *progress, const char *source, const char *warning) {
    char text[8192];
    snprintf(text, sizeof text, "%s: %s", source, warning);
    if (keeps(progress, &progress->warnings))
        append_string(&progress->warnings, progress->warnings.size ? ",\n" : "\n", text, "");
    warning_kind *kind = kind_of(progress, warning);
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
    const char *source = strcmp(event->source, "-") == 0 ? "standard input" : event->source;
    for (const char *const *warning = event->warnings; *warning; warning++)
        tell_warning(progress, source, without_source(*warning, event->source));
    if (event->outcome == PROFDB_REFUSED) {
        const char *cause = without_source(event->message, event->source);
        clear_bar(progress);
        cli_note("profdb: refused %s: %s", source, cause);
        if (!*progress->first_cause)
            snprintf(progress->first_cause, sizeof progress->first_cause, "%s", cause);
        if (keeps(progress, &progress->refusals)) {
            append_string(&progress->refusals,
                          progress->refusals.size ? ",\n{\"source\":" : "\n{\"source\":", event->source, ",");
            append_string(&progress->refusals, "\"message\":", cause, "}");
        }
    }
    draw_bar(progress, event->files_done, event->files_total);
    if (progress->endless)
        fflush(stderr);
    return !cli_stop_signal;
}

bool cli_progress_told(const cli_progress *progress, const char *message) {
    return *progress->first_cause && strstr(message, progress->first_cause);
}

static void print_document(cli *call, const cli_progress *progress, const profdb_ingest_counts *counts, bool dry_run) {
    cli_printf(call,
               "{\"added\":%" PRId64 ",\"replaced\":%" PRId64 ",\"present\":%" PRId64 ",\"refused\":%" PRId64
               ",\"skipped\":%" PRId64 ",\"profiles\":%" PRId64
               ",\"dry_run\":%s,\"warnings\":[%s],\"refusals\":[%s]}\n",
               counts->added, counts->replaced, counts->present, counts->refused, counts->skipped, counts->profiles,
               dry_run ? "true" : "false", progress->warnings.size ? progress->warnings.text : "",
               progress->refusals.size ? progress->refusals.text : "");
}

static void print_line(cli *call, const profdb_ingest_counts *counts, bool dry_run) {
    cli_printf(call, "%s%" PRId64 " added, ", dry_run ? "dry run: " : "", counts->added);
    if (counts->replaced)
        cli_printf(call, "%" PRId64 " replaced, ", counts->replaced);
    cli_printf(call, "%" PRId64 " already present, %" PRId64 " refused", counts->present, counts->refused);
    if (counts->skipped)
        cli_printf(call, ", %" PRId64 " passed over", counts->skipped);
    if (counts->profiles != counts->added + counts->replaced)
        cli_printf(call, " (%" PRId64 " profile%s)", counts->profiles, counts->profiles == 1 ? "" : "s");
    cli_printf(call, "\n");
}

void cli_progress_finish(cli *call, cli_progress *progress, const profdb_ingest_counts *counts, bool dry_run) {
    clear_bar(progress);
    fflush(stderr);
    for (warning_kind *kind = progress->kinds; kind < progress->kinds + MAX_KINDS; kind++) {
        if (kind->hidden)
            cli_warn("%" PRId64 " more like this (--format json lists all): %s", kind->hidden, kind->first);
        free(kind->first);
    }
    if (counts && progress->json)
        print_document(call, progress, counts, dry_run);
    else if (counts)
        print_line(call, counts, dry_run);
    free(progress->warnings.text);
    free(progress->refusals.text);
    free(progress);
}
