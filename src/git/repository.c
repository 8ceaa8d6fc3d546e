#include "git/repository.h"
#include "base/map.h"
#include "base/regex.h"

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define MAX_OUTPUT_BYTES ((size_t)1 << 30)

pdb_process *pdb_git_start(pdb_pool *pool, const pdb_repository *repository, const char *const *arguments,
                           const char *input) {
    /* A hook's variables would name the repository that runs the hook. */
    static const char *const environment[] = {
        "GIT_DIR",        "GIT_WORK_TREE", "GIT_COMMON_DIR",        "GIT_OBJECT_DIRECTORY",
        "GIT_INDEX_FILE", "GIT_DIFF_OPTS", "GIT_TERMINAL_PROMPT=0", NULL};
    pdb_strings all = {0};
    for (const char *const *word = ARGUMENTS("git", "-C", repository->folder, "-c", "core.quotePath=false", "-c",
                                             "diff.suppressBlankEmpty=false");
         *word; word++)
        PDB_PUSH(pool, all, *word);
    for (; *arguments; arguments++)
        PDB_PUSH(pool, all, *arguments);
    return pdb_process_start(pool, &(pdb_program){.arguments = pdb_strings_list(pool, &all),
                                                  .environment = environment,
                                                  .input = input,
                                                  .if_missing = "install it to read a repository"});
}

void pdb_git_finish(const pdb_repository *repository, pdb_process *process) {
    pdb_process_end end = pdb_process_wait(process);
    if (end.status)
        pdb_fail(PROFDB_IO, "git cannot read %s: %s", repository->folder, end.errors);
}

static void capture(const pdb_repository *repository, const char *const *arguments, const char *input,
                    pdb_buffer *output, size_t limit) {
    pdb_pool *scratch = pdb_pool_new(output->pool);
    pdb_process *process = pdb_git_start(scratch, repository, arguments, input);
    if (!pdb_put_file(output, pdb_process_output(process), limit))
        pdb_fail_errno("cannot read from git");
    if (output->size <= limit)
        pdb_git_finish(repository, process);
    pdb_pool_free(scratch);
    pdb_poll();
}

/* The parts of git's output that end in `separator`. */
static pdb_strings records(pdb_pool *pool, const pdb_repository *repository, const char *const *arguments,
                           const char *input, char separator) {
    pdb_buffer output = pdb_buffer_new(pool);
    capture(repository, arguments, input, &output, MAX_OUTPUT_BYTES);
    if (output.size > MAX_OUTPUT_BYTES)
        pdb_fail(PROFDB_LIMIT, "%s is too large: `git %s` gives more than 1 GiB", repository->folder, arguments[0]);
    pdb_strings all = {0};
    for (char *start = output.data, *end; (end = memchr(start, separator, output.size - (size_t)(start - output.data)));
         start = end + 1) {
        *end = 0;
        PDB_PUSH(pool, all, start);
    }
    return all;
}

const pdb_repository *pdb_repository_open(pdb_pool *pool, const char *folder) {
    if (!folder)
        return NULL;
    pdb_repository *repository = PDB_NEW(pool, pdb_repository, 1);
    repository->folder = *folder ? folder : ".";
    pdb_strings answer = records(pool, repository, ARGUMENTS("rev-parse", "--is-shallow-repository"), NULL, '\n');
    repository->shallow = answer.count && pdb_same(answer.items[0], "true");
    return repository;
}

static int try_open(pdb_pool *pool, const char *folder, const pdb_repository **repository) {
    PDB_TRY(trap, NULL);
    *repository = pdb_repository_open(pool, folder);
    return pdb_trap_leave(&trap);
}

const pdb_repository *pdb_repository_if_any(pdb_pool *pool, const char *folder) {
    const pdb_repository *repository = NULL;
    try_open(pool, folder, &repository);
    return repository;
}

const char **pdb_git_resolve(pdb_pool *pool, const pdb_repository *repository, pdb_strings versions) {
    enum { SPELLINGS = 3 };
    /* What git forbids in a tag's name is what it would take for an operator. */
    pdb_regex *tag = pdb_regex_new(pool, "(?!.*(?:\\.\\.|@\\{))[^\\x00-\\x20\\x7f~^:?*\\[\\\\]{1,200}", true,
                                   PROFDB_INTERNAL, "a tag");
    pdb_regex *hash = pdb_regex_new(pool, "(?:.*[^0-9a-zA-Z])?g?([0-9a-fA-F]{7,64})(?:[^0-9a-zA-Z].*)?", true,
                                    PROFDB_INTERNAL, "a hash");
    pdb_buffer input = pdb_buffer_new(pool);
    PDB_EACH (version, versions) {
        pdb_slice text = pdb_slice_of(*version);
        text.size -= pdb_slice_ends(text, "-dirty") ? strlen("-dirty") : 0;
        pdb_slice name = pdb_regex_matches(tag, text) ? text : pdb_slice_of("/");
        pdb_slice digits = pdb_regex_matches(hash, text) ? pdb_regex_group(hash, 1) : pdb_slice_of("/");
        pdb_putf(&input, "refs/tags/%.*s^{commit}\nrefs/tags/v%.*s^{commit}\n%.*s^{commit}\n", (int)name.size,
                 name.data, (int)name.size, name.data, (int)digits.size, digits.data);
    }
    pdb_strings answers =
        records(pool, repository, ARGUMENTS("cat-file", "--batch-check=%(objectname)"), input.data, '\n');
    const char **commits = PDB_NEW(pool, const char *, versions.count);
    for (size_t at = 0; at < answers.count && at < versions.count * SPELLINGS; at++)
        if (!commits[at / SPELLINGS] && !strchr(answers.items[at], ' '))
            commits[at / SPELLINGS] = answers.items[at];
    return commits;
}

const char *pdb_git_commit_of(pdb_pool *pool, const pdb_repository *repository, const char *version) {
    return repository && version ? *pdb_git_resolve(pool, repository, (pdb_strings){&version, 1}) : NULL;
}

bool pdb_version_is_dirty(const char *version) {
    return pdb_name_ends_in(version, "dirty", "-+.");
}

const char *pdb_git_advice(const pdb_repository *repository) {
    return repository->shallow ? "it is a shallow clone, so run `git fetch --unshallow --tags`"
                               : "fetch it, or label profiles with commit=HASH";
}

/* `input` has revisions for git to walk. Those of `wanted` that it reaches are listed, descendants first. */
static pdb_strings walk(pdb_pool *pool, const pdb_repository *repository, const pdb_interner *wanted, const char *input,
                        pdb_strings *tips) {
    pdb_pool *scratch = pdb_pool_new(pool);
    pdb_strings lines =
        records(scratch, repository, ARGUMENTS("rev-list", "--topo-order", "--parents", "--stdin"), input, '\n');
    pdb_strings found = {0};
    pdb_interner parents = {.pool = scratch};
    tips->count = 0;
    PDB_EACH (line, lines) {
        pdb_slice rest = pdb_slice_of(*line), hash;
        pdb_slice_cut(&rest, ' ', &hash);
        uint32_t number = pdb_interned(wanted, hash.data, hash.size);
        if (number != PDB_NONE)
            PDB_PUSH(pool, found, pdb_interner_text(wanted, number));
        if (number != PDB_NONE && pdb_interned(&parents, hash.data, hash.size) == PDB_NONE)
            PDB_PUSH(pool, *tips, pdb_interner_text(wanted, number));
        while (pdb_slice_cut(&rest, ' ', &hash))
            pdb_intern(&parents, hash.data, hash.size);
    }
    pdb_pool_free(scratch);
    return found;
}

pdb_strings pdb_git_order(pdb_pool *pool, const pdb_repository *repository, pdb_strings commits, pdb_strings *tips) {
    pdb_interner wanted = {.pool = pool};
    pdb_buffer input = pdb_buffer_new(pool);
    PDB_EACH (commit, commits)
        pdb_intern_text(&wanted, *commit);
    /* Git keeps this order where neither ancestry nor dates give one, and its list is reversed in the end. */
    for (uint32_t at = (uint32_t)wanted.keys.count; at--;)
        pdb_putf(&input, "%s\n", pdb_interner_text(&wanted, at));
    if (!wanted.keys.count)
        return commits;
    /* The walk of a long history can stop below the oldest commit, unless the dates mislead. */
    pdb_strings by_date = records(pool, repository, ARGUMENTS("rev-list", "--no-walk", "--stdin"), input.data, '\n');
    pdb_strings found = {0};
    if (by_date.count)
        found = walk(pool, repository, &wanted,
                     pdb_format(pool, "%s^%s^@\n", input.data, by_date.items[by_date.count - 1]), tips);
    if (found.count < wanted.keys.count)
        found = walk(pool, repository, &wanted, input.data, tips);
    pdb_strings ordered = {0};
    while (found.count)
        PDB_PUSH(pool, ordered, found.items[--found.count]);
    return ordered;
}

pdb_commits pdb_git_range(pdb_pool *pool, const pdb_repository *repository, const char *base, const char *last) {
    pdb_strings lines = records(
        pool, repository, ARGUMENTS("rev-list", "--topo-order", "--pretty=oneline", "--encoding=UTF-8", "--stdin"),
        pdb_format(pool, "%s\n^%s\n", last, base), '\n');
    pdb_commits commits = {0};
    PDB_EACH (line, lines) {
        pdb_slice subject = pdb_slice_of(*line), hash;
        pdb_slice_cut(&subject, ' ', &hash);
        PDB_PUSH(pool, commits,
                 (pdb_commit){pdb_valid_copy(pool, hash), subject.size ? pdb_valid_copy(pool, subject) : ""});
    }
    return commits;
}

bool pdb_git_range_is_cut(pdb_pool *pool, const pdb_repository *repository, const char *base, const char *last) {
    return repository->shallow && records(pool, repository, ARGUMENTS("rev-list", "--max-parents=0", "--stdin"),
                                          pdb_format(pool, "%s\n^%s\n", last, base), '\n')
                                      .count;
}

pdb_strings pdb_git_files(pdb_pool *pool, const pdb_repository *repository, const char *commit, bool all) {
    pdb_strings entries = records(
        pool, repository, ARGUMENTS("ls-tree", "-r", "-z", all ? "--full-tree" : "--full-name", commit), NULL, 0);
    pdb_strings files = {0};
    PDB_EACH (entry, entries)
        if (pdb_starts(*entry, "100") && strchr(*entry, '\t'))
            PDB_PUSH(pool, files, strchr(*entry, '\t') + 1);
    return files;
}

void pdb_git_read(const pdb_repository *repository, const char *commit, const char *path, pdb_buffer *text,
                  size_t limit) {
    capture(repository, ARGUMENTS("cat-file", "blob", pdb_format(text->pool, "%s:%s", commit, path)), NULL, text,
            limit);
}
