/* A program with a known profile, for the benchmark of `profdb compare`. `tokenize` has a tenth of its cost.
 *
 * Usage: workload ROUNDS. Compile with -DEFFORT=1.3 to make `tokenize` do 30% more. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifndef EFFORT
#define EFFORT 1
#endif
#define APART __attribute__((noinline))

enum { TABLE_SIZE = 1 << 16, KEY_COUNT = 64 };

static uint32_t table[TABLE_SIZE];
static uint64_t state = 1;

static inline uint32_t draw(void) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

APART static uint32_t tokenize(int bytes) {
    uint32_t tokens = 0;
    for (int i = 0; i < bytes; i++)
        tokens = tokens * 31 + draw() % 97;
    return tokens;
}

APART static uint32_t look_up(int count) {
    uint32_t at = draw();
    for (int i = 0; i < count; i++)
        at = table[at % TABLE_SIZE] + (uint32_t)i;
    return at;
}

static int key_order(const void *a, const void *b) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

APART static uint32_t rank(void) {
    uint32_t keys[KEY_COUNT];
    for (int i = 0; i < KEY_COUNT; i++)
        keys[i] = draw();
    qsort(keys, KEY_COUNT, sizeof *keys, key_order);
    return keys[0];
}

APART static uint32_t render(int fields) {
    char text[32];
    uint32_t size = 0;
    for (int i = 0; i < fields; i++)
        size += (uint32_t)snprintf(text, sizeof text, "%u", draw());
    return size;
}

APART static uint32_t handle_request(void) {
    uint32_t sum = tokenize((int)(650 * EFFORT));
    sum += look_up(400);
    sum += rank();
    return sum + render(40);
}

int main(int count, char **arguments) {
    for (int i = 0; i < TABLE_SIZE; i++)
        table[i] = draw();
    uint32_t sum = 0;
    for (long round = count > 1 ? strtol(arguments[1], NULL, 10) : 0; round > 0; round--)
        sum += handle_request();
    printf("%u\n", sum);
    return 0;
}
