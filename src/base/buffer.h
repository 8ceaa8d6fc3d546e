/* A growing run of bytes, owned by a pool. `data` is never NULL, and is always followed by a NUL. */
#ifndef PDB_BASE_BUFFER_H
#define PDB_BASE_BUFFER_H

#include "base/text.h"

typedef struct pdb_buffer {
    pdb_pool *pool;
    char *data;
    size_t size, capacity;
} pdb_buffer;

pdb_buffer pdb_buffer_new(pdb_pool *pool);
/* Valid until the buffer changes. */
static inline pdb_slice pdb_buffer_slice(const pdb_buffer *buffer) {
    return (pdb_slice){buffer->data, buffer->size};
}
/* Room for `more` bytes at the end; write there, then call pdb_buffer_set_size. */
char *pdb_buffer_reserve(pdb_buffer *buffer, size_t more);
void pdb_buffer_set_size(pdb_buffer *buffer, size_t size);

void pdb_put(pdb_buffer *buffer, const void *bytes, size_t size);
void pdb_puts(pdb_buffer *buffer, const char *text);
static inline void pdb_putc(pdb_buffer *buffer, char byte) {
    char *end = buffer->capacity - buffer->size > 1 ? buffer->data + buffer->size : pdb_buffer_reserve(buffer, 1);
    buffer->size++;
    end[0] = byte;
    end[1] = 0;
}
void pdb_putf(pdb_buffer *buffer, const char *format, ...) PDB_PRINTF(2, 3);
/* Appends what the descriptor gives, until it ends or the buffer is larger than `limit`. False, with errno, on failure.
 */
bool pdb_put_file(pdb_buffer *buffer, int descriptor, size_t limit);
/* A code point as UTF-8. */
void pdb_put_rune(pdb_buffer *buffer, uint32_t rune);
/* Bytes as valid UTF-8: NUL and each invalid byte become `\xNN`, so different names stay different. */
void pdb_put_valid(pdb_buffer *buffer, const char *bytes, size_t size);
/* Up to `limit` of the strings with commas between them, then how many more there are. */
void pdb_put_choices(pdb_buffer *buffer, const char *const *choices, size_t limit);

#endif
