/* What the fuzzers run. */
#ifndef FUZZ_TARGET_H
#define FUZZ_TARGET_H

#include "base/text.h"

/* `target` is an input format, "detect" (any format, by content) or "summary" (the packed forms).
 * Returns the status; bad input may be refused, but nothing may crash, hang or leak. */
int fuzz_target_run(const char *target, pdb_slice bytes, profdb_error *error);

#endif
