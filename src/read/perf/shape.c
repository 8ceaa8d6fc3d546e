#include "read/perf/shape.h"

#include "base/simd.h"

enum { WORD = 8 };

static inline pdb_simd differences_at(const pdb_perf_shape *shape, const char *text, size_t at) {
    pdb_simd bytes = pdb_simd_at(text + at), values = bytes - '0';
    return (bytes - (values & (pdb_simd)(values <= 9))) ^ pdb_simd_at(shape->text + at);
}

static bool fits(const pdb_perf_shape *shape, pdb_slice line, const char *colon) {
    size_t position = (size_t)(colon - line.data), end = position - shape->before + shape->size;
    if (!shape->size || position < shape->reach || position >= PDB_PERF_MAX_TASK || end > line.size ||
        (end < line.size && line.data[end] != ' '))
        return false;
    pdb_simd differences = differences_at(shape, colon - shape->before, shape->size - sizeof(pdb_simd));
    for (size_t at = 0; at + sizeof(pdb_simd) < shape->size; at += sizeof(pdb_simd))
        differences |= differences_at(shape, colon - shape->before, at);
    return !pdb_simd_bits((pdb_simd)(differences != 0));
}

/* One to eight digits, all at once: pairs, then fours, then the whole. It reads the eight bytes before `end`. */
static inline uint64_t word_of_digits(const char *end, size_t count) {
    uint64_t word;
    memcpy(&word, end - WORD, WORD);
    word = le64toh(word) & UINT64_C(0x0F0F0F0F0F0F0F0F) << 8 * (WORD - count);
    word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
    word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
    return (word * 10000 + (word >> 32)) & 0xFFFFFFFF;
}

static inline uint64_t number_before(const char *end, size_t digits) {
    if (digits <= WORD)
        return word_of_digits(end, digits);
    return word_of_digits(end - WORD, digits - WORD) * 100000000 + word_of_digits(end, WORD);
}

static void learn_shape(pdb_perf_shape *shape, const pdb_perf_header *header, const char *colon) {
    const char *time = header->task.data + header->task.size, *end = header->event.data + header->event.size + 1;
    size_t size = (size_t)(end - time) + 1;
    if (!header->task.size || time > colon || size < sizeof(pdb_simd) || size > sizeof shape->text)
        return;
    const char *point = memchr(time, '.', (size_t)(colon - time)), *period_end = header->event.data;
    while (period_end > colon && !pdb_is_digit(period_end[-1]))
        period_end--;
    size_t period_digits = 0;
    while (period_end > colon && pdb_is_digit(*(period_end - 1 - period_digits)))
        period_digits++;
    if (period_digits > 2 * (size_t)WORD)
        return;
    *shape = (pdb_perf_shape){.size = size,
                              .before = (size_t)(colon - time) + 1,
                              .reach = (size_t)(colon - point) + (point - time < WORD ? WORD : 2 * WORD),
                              .seconds_digits = (size_t)(point - time),
                              .fraction_digits = (size_t)(colon - point) - 1,
                              .period_digits = period_digits,
                              .period_end = (size_t)(period_end - colon),
                              .event_start = (size_t)(header->event.data - colon)};
    for (size_t at = 0; at < size; at++)
        shape->text[at] = pdb_is_digit((time - 1)[at]) ? '0' : (unsigned char)(time - 1)[at];
}

void pdb_perf_read_header(pdb_perf_shape *shape, pdb_slice line, pdb_perf_header *header) {
    const char *colon = memchr(line.data, ':', line.size);
    if (!colon || !fits(shape, line, colon)) {
        *header = pdb_perf_parse_header(line);
        if (colon && header->anchor == PDB_PERF_TIME && header->event.size)
            learn_shape(shape, header, colon);
        return;
    }
    const char *start = colon - shape->before, *end = start + shape->size;
    pdb_slice rest = pdb_tail(line, end);
    header->anchor = PDB_PERF_TIME;
    header->task = pdb_slice_between(line.data, start + 1);
    header->time_ns = pdb_perf_time_of(number_before(colon - shape->fraction_digits - 1, shape->seconds_digits),
                                       number_before(colon, shape->fraction_digits), shape->fraction_digits);
    header->period =
        shape->period_digits ? (int64_t)number_before(colon + shape->period_end, shape->period_digits) : -1;
    header->event = pdb_slice_between(colon + shape->event_start, end - 1);
    header->frame = rest.size > 1 ? pdb_perf_find_frame(rest) : (pdb_slice){end, 0};
    header->record = (pdb_slice){0};
}
