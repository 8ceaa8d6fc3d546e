/* Correcting perf.data before perf unwinds its stacks.
 *
 * perf keeps a process's mappings across exec, and takes a library to start at the lowest of them. So in about half of
 * all runs a program that a shell started has no callers above libc. The first mapping after exec is the new stack, and
 * making that reach down to address 0 has perf drop the old ones. */
#include "base/text.h"
#include "record/profiler.h"
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* As perf.data-file-format.txt in perf's documentation has it. */
typedef struct file_header {
    uint64_t magic, size, attribute_size;
    struct {
        uint64_t offset, size;
    } attributes, data;
} file_header;

/* PERF_RECORD_MMAP2. PERF_RECORD_COMM is the same up to `tid`. */
typedef struct mapping_record {
    struct perf_event_header header;
    uint32_t pid, tid;
    uint64_t start, size, offset, identity[3];
    uint32_t protection, flags;
    char name[];
} mapping_record;

typedef struct lost_record {
    struct perf_event_header header;
    uint64_t id, lost;
} lost_record;

typedef struct timed_record {
    mapping_record *record;
    uint64_t time;
} timed_record;

static int process_order(const void *a, const void *b) {
    const timed_record *x = a, *y = b;
    return x->record->pid != y->record->pid ? PDB_ORDER(x->record->pid, y->record->pid) : PDB_ORDER(x->time, y->time);
}

static void unmap(void *file) {
    munmap((void *)((pdb_slice *)file)->data, ((pdb_slice *)file)->size);
}

static pdb_slice map_file(pdb_pool *pool, const char *path) {
    int descriptor = pdb_defer_close(pool, open(path, O_RDWR | O_CLOEXEC));
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        pdb_fail_errno("cannot read %s", path);
    pdb_slice *file = PDB_NEW(pool, pdb_slice, 1);
    file->size = (size_t)status.st_size;
    file->data = mmap(NULL, file->size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (file->data == MAP_FAILED)
        pdb_fail_errno("cannot read %s", path);
    pdb_defer(pool, unmap, file);
    return *file;
}

int64_t pdb_correct_perf_file(const char *path, int64_t *lost_samples) {
    pdb_pool *pool = pdb_scratch();
    pdb_slice file = map_file(pool, path);
    const file_header *header = (const file_header *)file.data;
    if (file.size < sizeof *header || header->data.offset + header->data.size > file.size ||
        header->attributes.offset + PERF_ATTR_SIZE_VER0 > file.size)
        pdb_fail(PROFDB_IO, "perf left %s unfinished", path);
    /* Each record ends with its time, and then these. */
    uint64_t later = ((const struct perf_event_attr *)(file.data + header->attributes.offset))->sample_type &
                     (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER);
    int words_from_end = 1 + __builtin_popcountll(later);

    PDB_ARRAY(timed_record) records = {0};
    int64_t samples = 0;
    const char *at = file.data + header->data.offset, *end = at + header->data.size;
    for (struct perf_event_header next; at + sizeof next <= end; at += next.size) {
        memcpy(&next, at, sizeof next);
        if (!next.size || at + next.size > end)
            pdb_fail(PROFDB_IO, "perf left %s unfinished", path);
        samples += next.type == PERF_RECORD_SAMPLE;
        if (next.type == PERF_RECORD_LOST)
            *lost_samples += (int64_t)((const lost_record *)at)->lost;
        if (next.type == PERF_RECORD_MMAP2 || (next.type == PERF_RECORD_COMM && next.misc & PERF_RECORD_MISC_COMM_EXEC))
            PDB_PUSH(pool, records,
                     (timed_record){(mapping_record *)at, ((const uint64_t *)(at + next.size))[-words_from_end]});
    }
    PDB_SORT(records, process_order);
    for (size_t i = 1; i < records.count; i++) {
        mapping_record *exec = records.items[i - 1].record, *stack = records.items[i].record;
        if (exec->header.type == PERF_RECORD_COMM && stack->header.type == PERF_RECORD_MMAP2 &&
            stack->pid == exec->pid && pdb_same(stack->name, "[stack]")) {
            stack->size += stack->start;
            stack->start = 0;
        }
    }
    pdb_pool_free(pool);
    return samples;
}
