/* A place for a test's warehouse, in a folder of its own. Both return 0 on success, as cmocka's fixtures do. */
#ifndef TEST_SCRATCH_H
#define TEST_SCRATCH_H

enum { SCRATCH_PATH_SIZE = 64 };

int scratch_make(char path[SCRATCH_PATH_SIZE]);
/* Fails if anything but the warehouse is left. */
int scratch_remove(char path[SCRATCH_PATH_SIZE]);

#endif
