#include "base/buffer.h"

#include "base/text.h"
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <utf8proc.h>

pdb_buffer pdb_buffer_new(pdb_pool *pool) {
    pdb_buffer buffer = {.pool = pool};
    buffer.data = pdb_grow(pool, NULL, &buffer.capacity, 128, 1);
    buffer.data[0] = 0;
    return buffer;
}

char *pdb_buffer_reserve(pdb_buffer *buffer, size_t more) {
    if (more > SIZE_MAX / 4)
        pdb_fail_memory();
    if (buffer->capacity - buffer->size <= more)
        buffer->data = pdb_grow(buffer->pool, buffer->data, &buffer->capacity, buffer->size + more + 1, 1);
    return buffer->data + buffer->size;
}

void pdb_buffer_set_size(pdb_buffer *buffer, size_t size) {
    buffer->size = size;
    buffer->data[size] = 0;
}

void pdb_put(pdb_buffer *buffer, const void *bytes, size_t size) {
    if (!size)
        return;
    memcpy(pdb_buffer_reserve(buffer, size), bytes, size);
    pdb_buffer_set_size(buffer, buffer->size + size);
}

void pdb_puts(pdb_buffer *buffer, const char *text) {
    pdb_put(buffer, text, strlen(text));
}

void pdb_putf(pdb_buffer *buffer, const char *format, ...) {
    for (;;) {
        size_t room = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(buffer->data + buffer->size, room, format, arguments);
        va_end(arguments);
        if (length < 0)
            pdb_fail_memory();
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        pdb_buffer_reserve(buffer, (size_t)length);
    }
}

bool pdb_put_file(pdb_buffer *buffer, int descriptor, size_t limit) {
    enum { CHUNK = 64 << 10 };
    for (ssize_t size = 1; size && buffer->size <= limit;) {
        size = read(descriptor, pdb_buffer_reserve(buffer, CHUNK), CHUNK);
        if (size < 0 && errno != EINTR)
            return false;
        pdb_buffer_set_size(buffer, buffer->size + (size > 0 ? (size_t)size : 0));
    }
    return true;
}

void pdb_put_rune(pdb_buffer *buffer, uint32_t rune) {
    uint8_t bytes[4];
    pdb_put(buffer, bytes, (size_t)utf8proc_encode_char((int32_t)rune, bytes));
}

void pdb_put_valid(pdb_buffer *buffer, const char *bytes, size_t size) {
    while (size) {
        size_t valid = pdb_utf8_prefix(bytes, size);
        pdb_put(buffer, bytes, valid);
        if (valid < size)
            pdb_putf(buffer, "\\x%02x", (unsigned char)bytes[valid++]);
        bytes += valid;
        size -= valid;
    }
}

void pdb_put_choices(pdb_buffer *buffer, const char *const *choices, size_t limit) {
    size_t count = 0;
    for (; choices[count]; count++)
        if (count < limit)
            pdb_putf(buffer, "%s%s", count ? ", " : "", choices[count]);
    if (count > limit)
        pdb_putf(buffer, " and %zu more", count - limit);
}
