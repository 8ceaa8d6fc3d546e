#include "record/runs.h"
#include "base/clock.h"
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* How long the writer of a pipe gets to show whether it has anything for the command. */
enum { FIRST_INPUT_MS = 1000 };

/* How many bytes wait in the pipe, or -1 once it has ended. */
static int bytes_in_pipe(int timeout_ms) {
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    int waiting = 0;
    poll(&input, 1, timeout_ms);
    ioctl(STDIN_FILENO, FIONREAD, &waiting);
    return !waiting && input.revents & POLLHUP ? -1 : waiting;
}

/* A run that found its input used up would seem much faster than the first. */
static void rewind_input(pdb_runner *runner) {
    struct stat input;
    bool first = !runner->runs++;
    if (!runner->repeated || fstat(STDIN_FILENO, &input) != 0)
        return;
    if (S_ISREG(input.st_mode)) {
        runner->input_mark = lseek(STDIN_FILENO, first ? 0 : runner->input_mark, first ? SEEK_CUR : SEEK_SET);
    } else if (S_ISFIFO(input.st_mode)) {
        int waiting = bytes_in_pipe(first ? FIRST_INPUT_MS : 0);
        if (!first && waiting < runner->input_mark)
            pdb_fail(PROFDB_USAGE, "the command's input is a pipe, which the next run cannot read again; save it to a "
                                   "file and give that with <");
        runner->input_mark = waiting;
    }
}

static void restore_mask(void *mask) {
    pthread_sigmask(SIG_SETMASK, mask, NULL);
}

/* Holds back the signals that wait_for takes, until the pool is freed. Those that we ignore stay ignored. */
static sigset_t block_signals(pdb_pool *pool) {
    static const int stops[] = {SIGINT, SIGTERM, SIGHUP};
    sigset_t signals, *before = PDB_NEW(pool, sigset_t, 1);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    for (size_t i = 0; i < PDB_COUNT(stops); i++) {
        struct sigaction action;
        if (sigaction(stops[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&signals, stops[i]);
    }
    pthread_sigmask(SIG_BLOCK, &signals, before);
    pdb_defer(pool, restore_mask, before);
    return signals;
}

/* As in a shell, the command decides what a signal means, and we outlive it. */
static pdb_process_end wait_for(pdb_runner *runner, pdb_process *process, const sigset_t *signals, bool *timed_out) {
    pid_t id = pdb_process_id(process), target = runner->silent ? -id : id;
    siginfo_t ended = {0}, signalled;
    while (waitid(P_PID, (id_t)id, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && !ended.si_pid) {
        int64_t left_ns = runner->deadline_ns ? runner->deadline_ns - pdb_monotonic_ns() : PDB_DAY;
        if (left_ns <= 0) {
            *timed_out = true;
            kill(target, SIGKILL);
            break;
        }
        int number = sigtimedwait(signals, &signalled, &(struct timespec){left_ns / PDB_SECOND, left_ns % PDB_SECOND});
        if (number < 0 || number == SIGCHLD)
            continue;
        *runner->stop_signal = number;
        /* The terminal sends its Ctrl-C to all of our group. */
        if (runner->silent || number != SIGINT || signalled.si_code != SI_KERNEL)
            kill(target, number);
    }
    return pdb_process_wait(process);
}

pdb_run pdb_run_command(pdb_pool *pool, pdb_runner *runner, pdb_program program, int64_t repeats) {
    program.attached = !runner->silent;
    program.discards_output = program.own_group = runner->silent;
    program.shares_input = !isatty(STDIN_FILENO);
    pdb_run run = {.start_ns = pdb_now_ns(), .errors = ""};
    /* Some supervisors leave SIGCHLD ignored, and there would then be no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
    do {
        pdb_pool *running = pdb_scratch();
        rewind_input(runner);
        sigset_t signals = block_signals(running);
        if (*runner->stop_signal)
            pdb_fail(PROFDB_CANCELLED, "interrupted");
        int64_t start_ns = pdb_monotonic_ns();
        pdb_process_end end = wait_for(runner, pdb_process_start(running, &program), &signals, &run.timed_out);
        run.wall_ns += pdb_monotonic_ns() - start_ns;
        run.cpu_ns += end.cpu_ns;
        run.system_ns += end.system_ns;
        run.status = end.status;
        if (end.status)
            run.errors = pdb_strdup(pool, end.errors);
        pdb_pool_free(running);
    } while (++run.repeats < repeats && !run.status && !run.timed_out && !*runner->stop_signal);
    return run;
}
