#include "symbols/matching.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_OPEN_BINARIES = 64 };

/* One in twenty places in a program follows what looks like a call, so a file of another name needs more evidence. */
enum { MIN_RETURNS = 1, MIN_RETURNS_IF_DOUBTFUL = 3 };

struct pdb_symbolizer {
    pthread_mutex_t lock;
    pdb_search_path search_path; /* its pool has no parent, since threads take turns with it */
    pdb_pool *open;
    pdb_interner open_ids;
    PDB_ARRAY(pdb_binary *) binaries; /* by `open_ids`; NULL after a failure */
};

static void free_symbols(void *resource) {
    pdb_symbolizer *symbols = resource;
    pdb_pool_free(symbols->search_path.pool);
    pthread_mutex_destroy(&symbols->lock);
}

pdb_symbolizer *pdb_symbolizer_new(pdb_pool *pool, const char *const *paths, bool debuginfod) {
    pdb_symbolizer *symbols = PDB_NEW(pool, pdb_symbolizer, 1);
    *symbols =
        (pdb_symbolizer){.lock = PTHREAD_MUTEX_INITIALIZER, .search_path = {pdb_pool_new(NULL), paths, debuginfod}};
    pdb_defer(pool, free_symbols, symbols);
    return symbols;
}

static void unlock(void *lock) {
    pthread_mutex_unlock(lock);
}

void pdb_symbolizer_lock(pdb_pool *pool, pdb_symbolizer *symbols) {
    pthread_mutex_lock(&symbols->lock);
    pdb_defer(pool, unlock, &symbols->lock);
    if (symbols->open && symbols->binaries.count <= MAX_OPEN_BINARIES)
        return;
    pdb_pool *fresh = pdb_pool_new(symbols->search_path.pool);
    pdb_pool_free(symbols->open);
    symbols->open = fresh;
    symbols->open_ids = (pdb_interner){.pool = fresh};
    memset(&symbols->binaries, 0, sizeof symbols->binaries);
}

static pdb_binary *binary_for(pdb_symbolizer *symbols, const char *build_id) {
    PDB_RESERVE(symbols->open, symbols->binaries, 1);
    uint32_t index = pdb_intern_text(&symbols->open_ids, build_id);
    if (index == symbols->binaries.count)
        PDB_PUSH(symbols->open, symbols->binaries, NULL);
    if (!symbols->binaries.items[index])
        symbols->binaries.items[index] = pdb_binary_open(symbols->open, &symbols->search_path, build_id, NULL);
    return symbols->binaries.items[index];
}

static size_t count_outside(const pdb_module *module, const pdb_binary *binary, pdb_addressing addressing) {
    size_t count = 0;
    PDB_EACH (number, module->numbers)
        count += !pdb_address_in(binary, addressing, *number);
    return count;
}

/* A profile that knows nothing of the mappings has the binary's own addresses in place of offsets. */
static pdb_addressing addressing_in(const pdb_module *module, const pdb_binary *binary) {
    pdb_addressing offsets = {PDB_FROM_FILE}, addresses = {PDB_FROM_ZERO};
    if (module->from_base)
        return (pdb_addressing){PDB_FROM_BASE};
    size_t max_outside = binary->layout->fixed_addresses ? 0 : module->numbers.count / 4;
    return count_outside(module, binary, offsets) > max_outside && !count_outside(module, binary, addresses) ? addresses
                                                                                                             : offsets;
}

/* Profilers do not say what their addresses count from. If most return addresses follow no call in the usual
 * addressing, and nearly all do in another, the other is used. */
static pdb_addressing likeliest_addressing(pdb_pool *pool, const pdb_module *module, const pdb_binary *binary) {
    pdb_addressing usual = addressing_in(module, binary);
    const pdb_addressing others[] = {{usual.origin, true}, {PDB_FROM_BASE, false}, {PDB_FROM_BASE, true}};
    pdb_evidence found = pdb_check_call_sites(pool, binary, usual, &module->calls, false);
    for (size_t at = 0; found.misplaced * 2 > found.returns && at < PDB_COUNT(others); at++) {
        pdb_evidence other = pdb_check_call_sites(pool, binary, others[at], &module->calls, false);
        if (other.misplaced * 4 <= other.returns &&
            (others[at].origin == usual.origin || other.returns >= MIN_RETURNS_IF_DOUBTFUL))
            return others[at];
    }
    return usual;
}

static bool fits(pdb_pool *pool, const pdb_module *module, const pdb_binary *binary, size_t min_returns,
                 pdb_addressing *addressing) {
    if (!binary->layout || count_outside(module, binary, *addressing = addressing_in(module, binary)))
        return false;
    for (int after_calls = 0; after_calls <= 1; after_calls++) {
        addressing->after_calls = after_calls;
        pdb_evidence found = pdb_check_call_sites(pool, binary, *addressing, &module->calls, true);
        if (found.returns >= min_returns && !found.misplaced && !found.calls_lead_elsewhere)
            return true;
    }
    return false;
}

/* The build id of the file at the module's path, or its path if it has none; NULL unless it is the file that was
 * mapped. A copied profile can be newer than a rebuilt binary, so the call sites must match too. A few may not, because
 * of signal frames and failed unwinding. */
static const char *id_of_mapped_file(pdb_pool *pool, const pdb_module *module, const pdb_symbolizing *how) {
    if (!how->is_local || !how->time_is_known || !module->inode ||
        pdb_state_of_mapped_file(module->path, module->inode, 0, how->recorded_ns) != PDB_FILE_AS_MAPPED)
        return NULL;
    const pdb_elf_file *file = pdb_elf_open(pool, module->path, false);
    if (!file)
        return NULL;
    const char *id = *file->build_id ? file->build_id : file->path;
    const pdb_binary *binary = pdb_binary_open(pool, NULL, id, file->path);
    if (!binary->layout)
        return NULL;
    pdb_evidence found = pdb_check_call_sites(pool, binary, (pdb_addressing){0}, &module->calls, true);
    return found.misplaced * 8 <= found.returns && !found.calls_lead_elsewhere ? id : NULL;
}

static bool was_rebuilt_in_place(pdb_pool *pool, const pdb_module *module, const char *path, int64_t recorded_ns) {
    char *real = realpath(path, NULL);
    if (!real)
        return false;
    pdb_defer(pool, free, real);
    return pdb_same(real, module->path) && pdb_state_of_mapped_file(real, 0, 0, recorded_ns) == PDB_FILE_NEWER;
}

/* Two builds can have the same code and other lines or names, so code that fits proves nothing. It only checks a file
 * that the user has named. */
static void match_named_files(pdb_pool *pool, pdb_module *module, const pdb_symbolizing *how,
                              pdb_recording *recording) {
    pdb_search_path *offered = &how->symbols->search_path;
    const char *unnamed = NULL, *mismatch = NULL, *second_match = NULL;
    /* Trying a file may download more, which moves the list. */
    for (size_t at = 0; at < offered->files.count; at++) {
        pdb_listed_file file = offered->files.items[at];
        bool same_name = file.has_code && pdb_same(pdb_base_name(file.path), pdb_base_name(module->path));
        if (!file.named || !file.has_code) {
            unnamed = same_name ? file.path : unnamed;
            continue;
        }
        pdb_binary *binary = binary_for(how->symbols, file.build_id);
        pdb_addressing addressing;
        if (was_rebuilt_in_place(pool, module, file.path, how->recorded_ns) ||
            !fits(pool, module, binary, same_name ? MIN_RETURNS : MIN_RETURNS_IF_DOUBTFUL, &addressing)) {
            mismatch = same_name ? file.path : mismatch;
        } else if (!module->binary) {
            module->binary = binary;
            module->addressing = addressing;
        } else if (module->binary != binary) {
            second_match = file.path;
        }
    }
    if (second_match)
        pdb_recording_warn(
            recording, "symbols_ambiguous",
            "%.400s has no build id in the profile, and both %.400s and %.400s fit its code, so neither is "
            "used; give just the one that ran",
            module->path, module->binary->layout->path, second_match);
    else if (module->binary)
        pdb_recording_warn(recording, "symbols_unproven",
                           "%.400s has no build id in the profile; %.400s is used because you named it and its code "
                           "fits the stacks",
                           module->path, module->binary->layout->path);
    else if (mismatch)
        pdb_recording_warn(
            recording, "symbols_mismatch",
            "%.400s is not used: the profile has no build id for %.400s, and its stacks do not show that "
            "this build ran",
            mismatch, module->path);
    else if (unnamed)
        pdb_recording_warn(recording, "symbols_unnamed",
                           "%.400s is not used: the profile has no build id for %.400s; if you know that this very "
                           "build ran, name the file itself with --symbols",
                           unnamed, module->path);
    module->binary = second_match ? NULL : module->binary;
    module->status = second_match || mismatch || unnamed ? PDB_MODULE_REFUSED : PDB_MODULE_NO_FILE;
}

static bool use_build(pdb_pool *pool, pdb_module *module, const char *build_id, pdb_symbolizer *symbols) {
    if (!pdb_files_of_build(&symbols->search_path, build_id))
        return false;
    module->binary = binary_for(symbols, build_id);
    if (module->binary->layout)
        module->addressing = likeliest_addressing(pool, module, module->binary);
    return true;
}

static void match_by_id(pdb_pool *pool, pdb_module *module, const char *build_id, pdb_symbolizer *symbols,
                        pdb_recording *recording) {
    if (*build_id != '/' && use_build(pool, module, build_id, symbols))
        return;
    PDB_EACH (file, symbols->search_path.files)
        if (pdb_same(pdb_base_name(file->path), pdb_base_name(module->path))) {
            pdb_recording_warn(recording, "symbols_mismatch",
                               "%.400s is not used: by its build id, it is another build than the one that ran",
                               file->path);
            module->status = PDB_MODULE_REFUSED;
            return;
        }
}

void pdb_match_module(pdb_pool *pool, pdb_module *module, const pdb_symbolizing *how, pdb_recording *recording) {
    const char *mapped = *module->build_id ? NULL : id_of_mapped_file(pool, module, how);
    module->found_id = mapped && *mapped != '/' ? mapped : NULL;
    const char *build_id = module->found_id ? module->found_id : module->build_id;
    if (!how->symbols)
        return;
    pdb_list_search_path(&how->symbols->search_path);
    if (how->is_local && how->uses_mapped_files) {
        pdb_search_path_add(&how->symbols->search_path, module->path);
        PDB_EACH (file, recording->mapped_files)
            pdb_search_path_add(&how->symbols->search_path, pdb_recording_string_at(recording, file->path));
    }
    if (*build_id)
        match_by_id(pool, module, build_id, how->symbols, recording);
    else if (!mapped || !use_build(pool, module, mapped, how->symbols))
        match_named_files(pool, module, how, recording);
    if (!module->binary && how->symbols->search_path.server_failure)
        pdb_recording_warn(recording, "debuginfod_failed", "the debuginfod servers could not be asked: %s",
                           how->symbols->search_path.server_failure);
}
