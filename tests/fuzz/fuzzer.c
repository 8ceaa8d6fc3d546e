/* libFuzzer's entry. PROFDB_FUZZ names the target; without it, the program lists them.
 * PROFDB_FUZZ_SECONDS ends the run after that much processor time. */
#include "profdb.h"
#include "target.h"
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *target;

/* libFuzzer's own limit follows the clock, so a busy machine would cut the work short. SIGUSR1 ends it cleanly. */
static void stop_after(long seconds) {
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    timer_t timer;
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) < 0 ||
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL) < 0)
        abort();
}

int LLVMFuzzerInitialize(const int *count, char ***arguments) {
    (void)count;
    (void)arguments;
    const char *seconds = getenv("PROFDB_FUZZ_SECONDS");
    if (seconds)
        stop_after(atol(seconds));
    if ((target = getenv("PROFDB_FUZZ")))
        return 0;
    puts("summary\ndetect");
    for (size_t at = 0; profdb_input_format(at, NULL); at++)
        puts(profdb_input_format(at, NULL));
    exit(0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    profdb_error error;
    if (fuzz_target_run(target, (pdb_slice){(const char *)data, size}, &error) == PROFDB_USAGE && !size) {
        fprintf(stderr, "%s\n", error.message);
        abort();
    }
    return 0;
}
