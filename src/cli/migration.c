/* Shows how the migration of an older warehouse is getting on, once it has taken a second. */
#include "cli/internal.h"

#include "base/clock.h"
#include <inttypes.h>
#include <stdio.h>

enum { QUIET_MS = 1000, REDRAW_MS = 100, LOG_LINE_MS = 5000 };

typedef struct display {
    const char *path, *step;
    int64_t started_ms, shown_ms; /* the second is 0 until something is shown */
} display;

static void show(void *context, const profdb_migration_event *event) {
    display *self = context;
    int64_t now = pdb_monotonic_ns() / 1000000;
    self->started_ms = self->started_ms ? self->started_ms : now;
    int width = cli_status_width();
    if (!event->step) {
        if (self->shown_ms && width)
            fputs("\r\x1b[K", stderr);
        fflush(stderr);
        self->started_ms = self->shown_ms = 0;
        return;
    }
    if (now - self->started_ms < QUIET_MS ||
        (self->shown_ms && event->step == self->step && now - self->shown_ms < (width ? REDRAW_MS : LOG_LINE_MS)))
        return;
    if (!self->shown_ms)
        cli_note(event->in_copy ? "%s has an older format and stays as it is, so a temporary copy is being migrated."
                                : "Migrating %s to this release's format, once. It is safe to stop.",
                 self->path);
    self->step = event->step;
    self->shown_ms = now;
    char text[128];
    int length = snprintf(text, sizeof text, "%4" PRId64 " s  %s", (now - self->started_ms) / 1000, event->step);
    if (event->total)
        snprintf(text + length, sizeof text - (size_t)length, ": %" PRId64 "%%", event->done * 100 / event->total);
    if (width)
        fprintf(stderr, "\r%.*s\x1b[K", width - 1, text);
    else
        fprintf(stderr, "%s\n", text);
    fflush(stderr);
}

void cli_show_migration(cli *call, profdb_open_options *options) {
    display *self = PDB_NEW(call->pool, display, 1);
    self->path = call->db_path;
    options->migration_observer = show;
    options->context = self;
}
