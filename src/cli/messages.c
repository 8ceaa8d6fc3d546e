/* Errors, warnings and notes, on standard error. */
#include "cli/command.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

static bool write_to_file(void *file, const void *bytes, size_t size) {
    return fwrite(bytes, 1, size, file) == size;
}

static void say(const char *prefix, const char *format, va_list arguments) {
    char text[8192];
    vsnprintf(text, sizeof text, format, arguments);
    flockfile(stderr);
    fputs(prefix, stderr);
    /* Escaping needs memory, and the message may be that there is none. */
    if (profdb_render_text(text, PROFDB_AS_TABLE, &(profdb_output){write_to_file, stderr}, NULL) < 0)
        for (const char *at = text; *at; at++)
            fputc(*at >= ' ' && *at <= '~' ? *at : '?', stderr);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void cli_warn(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("profdb: warning: ", format, arguments);
    va_end(arguments);
}

void cli_note(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("", format, arguments);
    va_end(arguments);
}

int cli_fail(cli *call) {
    /* cli_end_output gives the reason for a failed write. */
    if (call->error.status == PROFDB_IO && call->write_errno)
        return call->write_errno == EPIPE ? CLI_DONE : CLI_FAILED;
    cli_note("profdb: %s", call->error.message);
    if (call->error.status != PROFDB_USAGE)
        return CLI_FAILED;
    cli_note("See 'profdb %s%s--help'.", call->command ? call->command->name : "", call->command ? " " : "");
    return CLI_USAGE;
}

int cli_status_width(void) {
    return pdb_slice_is(pdb_slice_of(getenv("TERM")), "dumb") ? 0 : cli_terminal_width(STDERR_FILENO);
}

void cli_print_warnings(const profdb_result *result) {
    const char *warning;
    for (size_t index = 0; (warning = profdb_result_warning(result, index)); index++)
        cli_warn("%s", warning);
}
