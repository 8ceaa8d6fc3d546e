/* Errors, warnings and notes, on standard error. */
#include "cli/internal.h"

#include <errno.h>
#include <stdarg.h>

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

int cli_error(const cli *call, int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    say("profdb: ", format, arguments);
    va_end(arguments);
    if (status == CLI_USAGE)
        cli_note("See 'profdb %s%s--help'.", call->command ? call->command->name : "", call->command ? " " : "");
    return status;
}

int cli_fail(cli *call) {
    /* cli_end_output gives the reason for a failed write. */
    if (call->error.status == PROFDB_IO && call->state->write_errno)
        return call->state->write_errno == EPIPE ? CLI_DONE : CLI_FAILED;
    return cli_error(call, call->error.status == PROFDB_USAGE ? CLI_USAGE : CLI_FAILED, "%s", call->error.message);
}

void cli_print_warnings(const profdb_result *result) {
    const char *warning;
    for (size_t index = 0; (warning = profdb_result_warning(result, index)); index++)
        cli_warn("%s", warning);
}
