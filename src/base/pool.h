/* Pools own all memory and other resources, and form a tree: freeing one frees its children, runs what was deferred
 * (latest first) and releases its memory. Allocation never returns NULL: it fails (see fail.h).
 * A tree of pools serves one thread at a time. */
#ifndef PDB_BASE_POOL_H
#define PDB_BASE_POOL_H

#include "base/fail.h"
#include <string.h>

pdb_pool *pdb_pool_new(pdb_pool *parent);
void pdb_pool_free(pdb_pool *pool);
/* Gives the pool another parent, or none: the way to keep a finished object beyond its trap. Cannot fail. */
void pdb_pool_move(pdb_pool *pool, pdb_pool *parent);

/* Zeroed, and aligned for any type. */
void *pdb_alloc(pdb_pool *pool, size_t count, size_t size);
#define PDB_NEW(pool, type, count) ((type *)pdb_alloc(pool, count, sizeof(type)))
/* Zeroed, for a huge array of which little is touched: untouched pages cost nothing. */
void *pdb_alloc_sparse(pdb_pool *pool, size_t count, size_t size);
/* Like realloc, for NULL or a block from pdb_resize; new bytes are not zeroed, and a count of 0 frees. */
void *pdb_resize(pdb_pool *pool, void *block, size_t count, size_t size);

/* Runs `release(resource)` when the pool is freed, or at once if this call fails. It must not fail itself. */
void pdb_defer(pdb_pool *pool, void (*release)(void *), void *resource);
/* Closes the descriptor when the pool is freed, and returns it. A failed open's -1 passes through, with its errno. */
int pdb_defer_close(pdb_pool *pool, int descriptor);

char *pdb_strndup(pdb_pool *pool, const char *text, size_t length);
/* NULL gives NULL. */
char *pdb_strdup(pdb_pool *pool, const char *text);
char *pdb_format(pdb_pool *pool, const char *format, ...) PDB_PRINTF(2, 3);

/* A growing array; zeroed is empty. Growth moves the items. The macros evaluate `array` more than once. */
#define PDB_ARRAY(type)                                       \
    struct {                                                  \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count, capacity;                               \
    }
#define PDB_RESERVE(pool, array, more)                                                                             \
    ((array).capacity - (array).count >= (size_t)(more)                                                            \
         ? (void)0                                                                                                 \
         : (void)((array).items = pdb_grow(pool, (array).items, &(array).capacity, (array).count + (size_t)(more), \
                                           sizeof *(array).items)))
/* Appends the value given last, which must not refer to the array. */
#define PDB_PUSH(pool, array, ...) \
    (PDB_RESERVE(pool, array, 1), (array).items[(array).count] = (__VA_ARGS__), (void)(array).count++)
#define PDB_EACH(item, array)                                                                                   \
    for (__typeof__((array).items + 0)(item) = (array).items; (item) && (item) < (array).items + (array).count; \
         (item)++)
#define PDB_COUNT(fixed_array) (sizeof(fixed_array) / sizeof *(fixed_array))

void *pdb_grow(pdb_pool *pool, void *items, size_t *capacity, size_t needed, size_t size)
    __attribute__((returns_nonnull));

typedef PDB_ARRAY(const char *) pdb_strings;
typedef PDB_ARRAY(uint32_t) pdb_indexes;
typedef PDB_ARRAY(int64_t) pdb_ids;

/* The strings as a NULL-terminated list, valid until the next push. */
const char *const *pdb_strings_list(pdb_pool *pool, pdb_strings *strings);

/* qsort and qsort_r, which accept an empty NULL array. */
void pdb_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
void pdb_sort_with(void *items, size_t count, size_t size, int (*compare)(const void *, const void *, void *),
                   void *context);
#define PDB_SORT(array, compare) pdb_sort((array).items, (array).count, sizeof *(array).items, compare)
#define PDB_SORT_WITH(array, compare, context) \
    pdb_sort_with((array).items, (array).count, sizeof *(array).items, compare, context)
/* Comparators for arrays of `const char *`, by strcmp, and of int64_t. */
int pdb_compare_strings(const void *left, const void *right);
int pdb_compare_int64(const void *left, const void *right);
#define PDB_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif
