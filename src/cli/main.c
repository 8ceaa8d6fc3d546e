/* Finds the command, opens the warehouse and runs the handler. */
#include "cli/internal.h"

#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#define COMMAND(name) extern const cli_command cli_command_##name;
#include "commands.inc"
#undef COMMAND

#define COMMAND(name) &cli_command_##name,
const cli_command *const cli_commands[] = {
#include "commands.inc"
    NULL};

const cli_command *cli_command_named(const char *name) {
    const cli_command *const *command = cli_commands;
    while (*command && !pdb_same((*command)->name, name))
        command++;
    return *command;
}

void cli_open(cli *call, profdb_access access) {
    bool keep_format = call->keep_format || pdb_request_has(call->request, "dry-run");
    profdb_open_options options = PROFDB_OPTIONS(profdb_open_options, .access = access, .keep_format = keep_format);
    cli_show_migration(call, &options);
    call->db = pdb_open_in_pool(call->pool, call->db_path, &options);
}

int cli_print(cli *call, int library_status) {
    cli_check(call, library_status);
    bool failed = profdb_render(call->result, &call->render, &call->output, &call->error) < 0;
    int status = failed ? cli_fail(call) : CLI_DONE;
    /* Warnings come last, where a long table cannot scroll them away. */
    if (fflush(stdout) != 0 && !call->write_errno)
        call->write_errno = errno;
    cli_print_warnings(call->result);
    return status;
}

int cli_run_report(cli *call) {
    int status = cli_print(call, profdb_request_run(call->db, call->request, &call->result, &call->error));
    return status == CLI_DONE && cli_verdict.check ? cli_verdict_status(call->result) : status;
}

static int run(cli *call) {
    if (call->version) {
        cli_printf(call, "profdb %s\n", profdb_version());
        return CLI_DONE;
    }
    if (!call->command || call->help) {
        if (call->command)
            cli_print_help(call, call);
        else
            cli_print_overview(call);
        return call->help ? CLI_DONE : CLI_USAGE;
    }
    cli_apply_defaults(call);
    /* The library refuses to write to a cluster, and says why. */
    if (profdb_is_cluster_url(call->db_path) && call->command->access != CLI_READS && !call->command->reads_clusters)
        cli_open(call, PROFDB_WRITE);
    cli_begin_output(call);
    if (call->command->access != CLI_OPENS_ITSELF)
        cli_open(call, call->command->access == CLI_WRITES ? PROFDB_WRITE : PROFDB_READ);
    return call->command->run ? call->command->run(call) : cli_run_report(call);
}

/* Only a command knows which of the flags before it take values, so each word that names one is tried in turn. */
static cli *find_command(pdb_pool *pool, char **arguments, int count, int *position) {
    for (*position = 0; *position < count; ++*position) {
        const cli_command *command = cli_command_named(arguments[*position]);
        if (!command)
            continue;
        cli *call = cli_new(pool, command);
        if (cli_first_operand(call, arguments, count) == *position)
            return call;
    }
    cli *call = cli_new(pool, NULL);
    *position = cli_first_operand(call, arguments, count);
    return call;
}

void cli_fail_unknown_command(const char *word) {
    const char *names[PDB_COUNT(cli_commands)] = {0};
    for (size_t index = 0; cli_commands[index]; index++)
        names[index] = cli_commands[index]->name;
    const char *likely = pdb_suggest(word, names);
    pdb_fail(PROFDB_USAGE, "unknown command '%s'%s%s%s", word, likely ? " (did you mean '" : "", likely ? likely : "",
             likely ? "'?)" : "");
}

/* Otherwise glibc gives each file's buffers back to the kernel, and faults them in again for the next. */
static void keep_freed_memory(void) {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 96 << 20);
    /* Page faults are a fifth of a query's time, so the heap starts with room that is faulted in huge pages. */
    enum { ROOM = 64 << 20, PAGE = 4096 };
    char *start = sbrk(0);
    mallopt(M_TOP_PAD, ROOM);
    void *volatile growth = malloc(1 << 20);
    free(growth);
    mallopt(M_TOP_PAD, 1 << 20);
    start -= (uintptr_t)start % PAGE;
    madvise(start, (size_t)((char *)sbrk(0) - start), MADV_HUGEPAGE);
#endif
}

static int try_command(cli *call, char **arguments, int count, int position, int *exit_status) {
    PDB_TRY(trap, &call->error);
    /* An unknown flag before the command hides whether the next word is its value, so it is reported first. */
    cli_parse(call, arguments, call->command ? count : position, position);
    if (!call->command && position < count)
        cli_fail_unknown_command(arguments[position]);
    *exit_status = run(call);
    return pdb_trap_leave(&trap);
}

/* This fails only for lack of memory, before there is a command. */
static int try_program(char **arguments, int count, int *exit_status, profdb_error *error) {
    PDB_TRY(trap, error);
    int position;
    cli *call = find_command(trap.pool, arguments, count, &position);
    if (try_command(call, arguments, count, position, exit_status) < 0)
        *exit_status = cli_fail(call);
    profdb_result_free(call->result);
    *exit_status = cli_end_output(call, *exit_status);
    return pdb_trap_leave(&trap);
}

int main(int count, char **arguments) {
    setvbuf(stderr, NULL, _IOLBF, 0);
    keep_freed_memory();
    cli_handle_signals();
    int exit_status = CLI_FAILED;
    profdb_error error;
    if (try_program(arguments + 1, count - 1, &exit_status, &error) < 0)
        cli_note("profdb: %s", error.message);
    return exit_status;
}
