#include "base/pool.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Small allocations share chunks. Under AddressSanitizer each is a block of its own, so that overruns show. */
#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define PDB_SANITIZED
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(PDB_SANITIZED)
#define MAX_SMALL_ALLOCATION 0
#else
#define MAX_SMALL_ALLOCATION 4096
#endif
#define FIRST_CHUNK_BYTES 8192
#define MAX_CHUNK_BYTES (256 << 10)
#define MIN_HUGE_PAGE_BYTES (2 << 20)
#define MIN_MMAP_BYTES (256 << 10)

typedef struct block {
    alignas(max_align_t) struct block *next;
    struct block **link;
    size_t size;
} block;

typedef struct deferred {
    struct deferred *next;
    void (*release)(void *);
    void *resource;
} deferred;

struct pdb_pool {
    pdb_pool *children, *next, **link;
    block *blocks;
    deferred *deferred;
    char *chunk_free;
    size_t chunk_free_size, chunk_size;
};

pdb_pool *pdb_pool_new(pdb_pool *parent) {
    pdb_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        pdb_fail_memory();
    pool->chunk_size = FIRST_CHUNK_BYTES;
    pdb_pool_move(pool, parent);
    return pool;
}

void pdb_pool_move(pdb_pool *pool, pdb_pool *parent) {
    if (pool->link) {
        *pool->link = pool->next;
        if (pool->next)
            pool->next->link = pool->link;
    }
    pool->link = parent ? &parent->children : NULL;
    pool->next = parent ? parent->children : NULL;
    if (pool->next)
        pool->next->link = &pool->next;
    if (parent)
        parent->children = pool;
}

void pdb_pool_free(pdb_pool *pool) {
    if (!pool)
        return;
    pdb_pool_move(pool, NULL);
    while (pool->children)
        pdb_pool_free(pool->children); // NOLINT(clang-analyzer-unix.Malloc): a freed child unlinks itself
    while (pool->deferred) {
        deferred *entry = pool->deferred;
        pool->deferred = entry->next;
        entry->release(entry->resource);
        free(entry);
    }
    for (block *at = pool->blocks, *next; at; at = next) {
        next = at->next;
        pdb_account(-(int64_t)at->size);
        free(at);
    }
    free(pool);
}

void pdb_defer(pdb_pool *pool, void (*release)(void *), void *resource) {
    deferred *entry = malloc(sizeof *entry);
    if (!entry) {
        release(resource);
        pdb_fail_memory();
    }
    *entry = (deferred){pool->deferred, release, resource};
    pool->deferred = entry;
}

static void close_descriptor(void *descriptor) {
    close((int)(intptr_t)descriptor);
}

int pdb_defer_close(pdb_pool *pool, int descriptor) {
    if (descriptor >= 0)
        pdb_defer(pool, close_descriptor, (void *)(intptr_t)descriptor); // NOLINT(performance-no-int-to-ptr)
    return descriptor;
}

static size_t bytes_for(size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > SIZE_MAX / 8)
        pdb_fail_memory();
    return bytes;
}

/* A query touches each page of its large arrays only a few times, so small pages make it spend a third of its time in
 * page faults. */
static void *prefer_huge_pages(void *memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
    size_t offset = (uintptr_t)memory % (size_t)getpagesize();
    if (memory && bytes >= MIN_HUGE_PAGE_BYTES)
        madvise((char *)memory - offset, bytes + offset, MADV_HUGEPAGE);
#endif
    return memory;
}

static void *link_block(block *fresh, block **link, block *next, size_t bytes) {
    if (!fresh)
        pdb_fail_memory();
    *fresh = (block){next, link, bytes};
    *link = fresh;
    if (next)
        next->link = &fresh->next;
    return fresh + 1;
}

void *pdb_resize(pdb_pool *pool, void *memory, size_t count, size_t size) {
    size_t bytes = bytes_for(count, size);
    block *old = memory ? (block *)memory - 1 : NULL;
    block **link = old ? old->link : &pool->blocks;
    block *next = old ? old->next : pool->blocks;
    pdb_account((int64_t)bytes - (int64_t)(old ? old->size : 0));
    if (bytes)
        return link_block(prefer_huge_pages(realloc(old, sizeof(block) + bytes), bytes), link, next, bytes);
    *link = next;
    if (next)
        next->link = link;
    free(old);
    return NULL;
}

void *pdb_alloc(pdb_pool *pool, size_t count, size_t size) {
    size_t bytes = bytes_for(count, size);
    if (bytes >= MIN_HUGE_PAGE_BYTES)
        return memset(pdb_resize(pool, NULL, bytes, 1), 0, bytes);
    if (!bytes || bytes > MAX_SMALL_ALLOCATION) {
        pdb_account((int64_t)bytes);
        return link_block(calloc(1, sizeof(block) + bytes), &pool->blocks, pool->blocks, bytes);
    }
    bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    if (bytes > pool->chunk_free_size) {
        pool->chunk_free = pdb_resize(pool, NULL, pool->chunk_size, 1);
        pool->chunk_free_size = pool->chunk_size;
        if (pool->chunk_size < MAX_CHUNK_BYTES)
            pool->chunk_size *= 2;
    }
    void *memory = pool->chunk_free;
    pool->chunk_free += bytes;
    pool->chunk_free_size -= bytes;
    return memset(memory, 0, bytes);
}

typedef struct mapped_region {
    void *start;
    size_t size;
} mapped_region;

static void unmap(void *resource) {
    const mapped_region *mapped = resource;
    munmap(mapped->start, mapped->size);
}

void *pdb_alloc_sparse(pdb_pool *pool, size_t count, size_t size) {
    size_t bytes = bytes_for(count, size);
    if (bytes < MIN_MMAP_BYTES)
        return pdb_alloc(pool, count, size);
    mapped_region *mapped = PDB_NEW(pool, mapped_region, 1);
    mapped->size = bytes;
    mapped->start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapped->start == MAP_FAILED)
        pdb_fail_memory();
    pdb_defer(pool, unmap, mapped);
    return mapped->start;
}

void *pdb_grow(pdb_pool *pool, void *items, size_t *capacity, size_t needed, size_t size) {
    size_t grown = *capacity < 8 ? 16 : *capacity * 2;
    if (grown < needed)
        grown = needed;
    items = pdb_resize(pool, items, grown, size);
    if (!items)
        pdb_fail_memory();
    *capacity = grown;
    return items;
}

char *pdb_strndup(pdb_pool *pool, const char *text, size_t length) {
    char *copy = pdb_alloc(pool, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *pdb_strdup(pdb_pool *pool, const char *text) {
    return text ? pdb_strndup(pool, text, strlen(text)) : NULL;
}

char *pdb_format(pdb_pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        pdb_fail_memory();
    char *text = pdb_alloc(pool, (size_t)length + 1, 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

const char *const *pdb_strings_list(pdb_pool *pool, pdb_strings *strings) {
    PDB_RESERVE(pool, *strings, 1);
    strings->items[strings->count] = NULL;
    return strings->items;
}

void pdb_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    if (count > 1)
        qsort(items, count, size, compare);
}

void pdb_sort_with(void *items, size_t count, size_t size, int (*compare)(const void *, const void *, void *),
                   void *context) {
    if (count > 1)
        qsort_r(items, count, size, compare, context);
}

int pdb_compare_strings(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

int pdb_compare_int64(const void *left, const void *right) {
    return PDB_ORDER(*(const int64_t *)left, *(const int64_t *)right);
}
