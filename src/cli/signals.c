/* The signals that stop the program. */
#include "cli/internal.h"

#include "base/clock.h"
#include <stdatomic.h>
#include <unistd.h>

volatile sig_atomic_t cli_stop_signal;
static volatile sig_atomic_t stop_is_caught;
const char *volatile cli_unfinished_file;

/* `timeout` and wrappers signal both the process and its group, so a quick repeat counts as the first signal. */
static bool is_first_signal(void) {
    enum { REPEAT_MS = 250 };
    static atomic_llong first_ms;
    long long now_ms = 1 + pdb_monotonic_ns() / 1000000, known_ms = 0;
    return atomic_compare_exchange_strong(&first_ms, &known_ms, now_ms) || now_ms - known_ms < REPEAT_MS;
}

static void on_stop_signal(int number) {
    if (stop_is_caught && is_first_signal()) {
        cli_stop_signal = number;
        return;
    }
    if (cli_unfinished_file)
        unlink(cli_unfinished_file);
    signal(number, SIG_DFL);
    raise(number);
}

static void handle(int number, bool even_if_ignored) {
    struct sigaction action = {.sa_handler = on_stop_signal}, before;
    if (sigaction(number, NULL, &before) == 0 && (even_if_ignored || before.sa_handler != SIG_IGN))
        sigaction(number, &action, NULL);
}

void cli_handle_signals(void) {
    /* Both become errors from write, so that the work in hand is finished or undone. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    handle(SIGINT, false);
    handle(SIGTERM, false);
    handle(SIGHUP, false);
}

void cli_catch_stop_signals(void) {
    stop_is_caught = 1;
    handle(SIGINT, true);
    handle(SIGTERM, true);
}
