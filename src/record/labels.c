/* Where a run was made: the machine, and the commit that is checked out. */
#include "base/text.h"
#include "record/record.h"
#include <fcntl.h>
#include <stdlib.h>
#include <sys/utsname.h>

enum { VERSION_DIGITS = 12, MAX_STATUS_BYTES = 64 << 20, CPUINFO_BYTES = 4096 };

static void add_label(pdb_pool *pool, pdb_strings *labels, const char *key, pdb_slice value) {
    if (value.size)
        PDB_PUSH(pool, *labels, pdb_format(pool, "%s=%s", key, pdb_valid_copy(pool, value)));
}

/* The rest of the first line that starts so, or nothing. */
static pdb_slice line_after(const char *text, const char *start) {
    pdb_slice rest = pdb_slice_of(text), line;
    while (pdb_slice_cut(&rest, '\n', &line))
        if (pdb_slice_take(&line, start))
            return pdb_slice_trim(line);
    return pdb_slice_of("");
}

void pdb_add_machine_labels(pdb_pool *pool, pdb_strings *labels) {
    struct utsname system;
    if (uname(&system) == 0)
        add_label(pool, labels, "machine", pdb_slice_of(system.nodename));
    /* A CI runner has a new name for each job, so its history is better kept by the kind of processor. */
    pdb_buffer processors = pdb_buffer_new(pool);
    pdb_put_file(&processors, pdb_defer_close(pool, open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC)), CPUINFO_BYTES);
    add_label(pool, labels, "processor", line_after(processors.data, "model name\t:"));
}

/* CI checks a commit out with no branch. Its variables tell the branch, but only of the commit that the job is for. */
static pdb_slice branch_in_ci(pdb_slice commit) {
    static const char *const variables[][2] = {
        {"GITHUB_SHA", "GITHUB_HEAD_REF"},       {"GITHUB_SHA", "GITHUB_REF_NAME"},
        {"CI_COMMIT_SHA", "CI_COMMIT_REF_NAME"}, {"BUILDKITE_COMMIT", "BUILDKITE_BRANCH"},
        {"CIRCLE_SHA1", "CIRCLE_BRANCH"},        {"GIT_COMMIT", "BRANCH_NAME"}};
    for (size_t i = 0; i < PDB_COUNT(variables); i++) {
        const char *job_commit = getenv(variables[i][0]), *branch = getenv(variables[i][1]);
        if (job_commit && pdb_slice_is(commit, job_commit) && branch && *branch)
            return pdb_slice_of(branch);
    }
    return pdb_slice_of("");
}

static int ask_git(pdb_pool *pool, pdb_buffer *status, pdb_process_end *end, profdb_error *error) {
    PDB_TRY(trap, error);
    const char *arguments[] = {"git",
                               "--no-optional-locks",
                               "status",
                               "--porcelain=v2",
                               "--branch",
                               "--no-ahead-behind",
                               "--untracked-files=no",
                               NULL};
    *end =
        pdb_process_run(pool, &(pdb_program){arguments, (const char *[]){"LC_ALL=C", NULL}}, status, MAX_STATUS_BYTES);
    return pdb_trap_leave(&trap);
}

const char *pdb_add_commit_labels(pdb_pool *pool, pdb_strings *labels) {
    pdb_buffer status = pdb_buffer_new(pool);
    pdb_process_end end = {.errors = ""};
    profdb_error error;
    if (ask_git(pool, &status, &end, &error) < 0)
        return pdb_strdup(pool, error.message);
    if (end.status)
        return strstr(end.errors, "not a git repository") ? NULL : end.errors;
    pdb_slice commit = line_after(status.data, "# branch.oid "), branch = line_after(status.data, "# branch.head ");
    add_label(pool, labels, "branch", pdb_slice_is(branch, "(detached)") ? branch_in_ci(commit) : branch);
    if (commit.size < VERSION_DIGITS)
        return NULL; /* there is no commit yet */
    /* Changed code is not that commit, and must not pass for it in a history. */
    bool dirty =
        line_after(status.data, "1 ").size || line_after(status.data, "2 ").size || line_after(status.data, "u ").size;
    const char *suffix = dirty ? "-dirty" : "";
    PDB_PUSH(pool, *labels, pdb_format(pool, "commit=%.*s%s", PDB_SHOW(commit), suffix));
    PDB_PUSH(pool, *labels, pdb_format(pool, "version=%.*s%s", VERSION_DIGITS, commit.data, suffix));
    return NULL;
}
