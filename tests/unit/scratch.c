#include "scratch.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int scratch_make(char path[SCRATCH_PATH_SIZE]) {
    char folder[] = "/tmp/profdb-test-XXXXXX";
    if (!mkdtemp(folder))
        return -1;
    snprintf(path, SCRATCH_PATH_SIZE, "%s/test.db", folder);
    return 0;
}

int scratch_remove(char path[SCRATCH_PATH_SIZE]) {
    unlink(path);
    return rmdir(dirname(path));
}
