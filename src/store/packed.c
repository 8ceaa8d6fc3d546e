#include "store/packed.h"

#include <zstd.h>
#include <zstd_errors.h>

__extension__ typedef unsigned __int128 uint128;

enum { CHECKSUM_SIZE = 4, MAX_VARINT = 19, MIN_COMPRESSED = 8192, MAX_COMPRESSION = 64 };

/* The layout that entries and rows share, so that one sort serves both. */
typedef struct __attribute__((packed, aligned(8), may_alias)) keyed_value {
    uint32_t minor, major;
    pdb_int128 value;
} keyed_value;

_Static_assert(sizeof(pdb_entry) == sizeof(keyed_value) && offsetof(pdb_entry, node) == offsetof(keyed_value, major),
               "");
_Static_assert(sizeof(pdb_row) == sizeof(keyed_value) && offsetof(pdb_row, labels_id) == offsetof(keyed_value, major),
               "");

static uint64_t key_of(const keyed_value *item) {
    return pdb_pair(item->major, item->minor);
}

/* Sorts by the upper 32 bits, least significant digit first, passing over the bits in which all agree. Returns the one
 * of the two arrays that holds the outcome. */
static uint64_t *radix_sort(uint64_t *from, uint64_t *to, size_t count) {
    enum { MIN_WIDTH = 6, MAX_WIDTH = 12 };
    uint64_t differing = 0;
    for (size_t at = 1; at < count; at++)
        differing |= from[at] ^ *from;
    if (!(differing >>= 32))
        return from;
    /* Wide digits save passes, until their counters outnumber the items by far. */
    int bits = 64 - __builtin_clzll(differing), width = 65 - __builtin_clzll(count);
    width = width < MIN_WIDTH ? MIN_WIDTH : width > MAX_WIDTH ? MAX_WIDTH : width;
    int passes = (bits + width - 1) / width;
    width = (bits + passes - 1) / passes;
    uint32_t starts[1 << MAX_WIDTH], mask = (1U << width) - 1;
    for (int shift = 32; passes--; shift += width) {
        memset(starts, 0, (mask + 1) * sizeof *starts);
        for (size_t at = 0; at < count; at++)
            starts[from[at] >> shift & mask]++;
        for (uint32_t digit = 0, start = 0; digit <= mask; digit++) {
            uint32_t size = starts[digit];
            starts[digit] = start;
            start += size;
        }
        for (size_t at = 0; at < count; at++)
            to[starts[from[at] >> shift & mask]++] = from[at];
        uint64_t *filled = to;
        to = from;
        from = filled;
    }
    return from;
}

/* Returns how many are left. It sorts the items' positions, which are a third of their size. */
static size_t combine(pdb_pool *pool, keyed_value *items, size_t count) {
    size_t ascending = 1;
    while (ascending < count && key_of(&items[ascending - 1]) < key_of(&items[ascending]))
        ascending++;
    if (ascending >= count)
        return count;
    if (count > UINT32_MAX)
        pdb_fail(PROFDB_LIMIT, "more than 4 billion values to add up");
    uint64_t *room = pdb_resize(pool, NULL, count, 2 * sizeof *room);
    for (uint32_t at = 0; at < count; at++)
        room[at] = pdb_pair(items[at].minor, at);
    uint64_t *order = radix_sort(room, room + count, count);
    for (size_t at = 0; at < count; at++)
        order[at] = pdb_pair(items[(uint32_t)order[at]].major, (uint32_t)order[at]);
    order = radix_sort(order, order == room ? room + count : room, count);
    keyed_value *sums = pdb_resize(pool, NULL, count, sizeof *sums);
    size_t kept = 0;
    for (size_t at = 0; at < count; at++) {
        const keyed_value *item = &items[(uint32_t)order[at]];
        if (at + PDB_LOOK_AHEAD < count)
            __builtin_prefetch(&items[(uint32_t)order[at + PDB_LOOK_AHEAD]]);
        if (kept && key_of(&sums[kept - 1]) == key_of(item))
            sums[kept - 1].value = pdb_add(sums[kept - 1].value, item->value);
        else
            sums[kept++] = *item;
    }
    memcpy(items, sums, kept * sizeof *sums);
    pdb_resize(pool, sums, 0, 0);
    pdb_resize(pool, room, 0, 0);
    return kept;
}

void pdb_entries_combine(pdb_pool *pool, pdb_entries *entries) {
    entries->count = combine(pool, (keyed_value *)entries->items, entries->count);
}

void pdb_add_to_sum(void *context, const pdb_entry *entries, size_t count) {
    pdb_entry_sum *into = context;
    into->positions.pool = into->pool;
    for (const pdb_entry *entry = entries; entry < entries + count; entry++) {
        if (entries + count - entry > PDB_LOOK_AHEAD)
            pdb_map_prefetch(&into->positions, pdb_pair(entry[PDB_LOOK_AHEAD].node, entry[PDB_LOOK_AHEAD].line));
        size_t at = pdb_map_index(&into->positions, pdb_pair(entry->node, entry->line), into->entries.count);
        if (at == into->entries.count)
            PDB_PUSH(into->pool, into->entries, *entry);
        else
            into->entries.items[at].value = pdb_add(into->entries.items[at].value, entry->value);
    }
}

void pdb_rows_combine(pdb_pool *pool, pdb_rows *rows) {
    size_t count = combine(pool, (keyed_value *)rows->items, rows->count);
    rows->count = 0;
    for (size_t at = 0; at < count; at++)
        if (rows->items[at].value)
            rows->items[rows->count++] = rows->items[at];
}

static char *put_varint(char *at, uint128 value) {
    for (; value > 0x7F; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    return at;
}

static uint32_t checksum(const char *bytes, size_t size) {
    return (uint32_t)pdb_hash(bytes, size);
}

void pdb_record_seal(pdb_buffer *record) {
    uint32_t sum = checksum(record->data, record->size);
    for (int at = 0; at < CHECKSUM_SIZE; at++)
        pdb_putc(record, (char)(sum >> 8 * at));
}

typedef struct cursor {
    const unsigned char *at, *end;
} cursor;

static _Noreturn void fail_packed(void) {
    pdb_fail_damaged("a summary cannot be read");
}

static cursor unseal(pdb_slice packed) {
    if (packed.size < CHECKSUM_SIZE)
        fail_packed();
    const unsigned char *start = (const unsigned char *)packed.data, *end = start + packed.size - CHECKSUM_SIZE;
    uint32_t stored = end[0] | end[1] << 8 | end[2] << 16 | (uint32_t)end[3] << 24;
    if (stored != checksum(packed.data, packed.size - CHECKSUM_SIZE))
        fail_packed();
    return (cursor){start, end};
}

__attribute__((noinline)) static uint128 take_long(cursor *from) {
    uint128 value = 0;
    for (int shift = 0; from->at < from->end && shift < 128; shift += 7) {
        value |= (uint128)(*from->at & 0x7F) << shift;
        if (*from->at++ < 0x80)
            return value;
    }
    fail_packed();
}

/* Most numbers take one or two bytes, in no pattern, so those are told apart without a branch. A byte always
 * follows the end, so the second is safe to read. */
static inline uint64_t take(cursor *from) {
    if (from->at >= from->end)
        fail_packed();
    uint32_t first = from->at[0], second = from->at[1], longer = first >> 7;
    if (__builtin_expect(first & second & 0x80, 0)) {
        if (from->end - from->at > 2 && from->at[2] < 0x80) {
            from->at += 3;
            return (first & 0x7F) | (second & 0x7F) << 7 | (uint32_t)from->at[-1] << 14;
        }
        cursor rest = *from;
        uint128 value = take_long(&rest);
        if (value >> 64)
            fail_packed();
        from->at = rest.at;
        return (uint64_t)value;
    }
    from->at += 1 + longer;
    return (first & 0x7F) | (second << 7 & -longer);
}

/* A zero byte, which no plain list starts with, and a zstd frame. The bound on the ratio spares the decoder from
 * trusting a size. */
static void compress_if_smaller(pdb_buffer *buffer) {
    size_t size = buffer->size;
    if (size < MIN_COMPRESSED)
        return;
    char *room = pdb_buffer_reserve(buffer, size);
    size_t compressed = ZSTD_compress(room, size - 2, buffer->data, size, 1);
    bool worthwhile = !ZSTD_isError(compressed) && compressed * MAX_COMPRESSION >= size;
    if (worthwhile) {
        buffer->data[0] = 0;
        memmove(buffer->data + 1, room, compressed);
    }
    pdb_buffer_set_size(buffer, worthwhile ? compressed + 1 : size);
}

static cursor decompressed(pdb_pool *pool, cursor from) {
    if (from.at == from.end || *from.at)
        return from;
    size_t compressed = (size_t)(from.end - ++from.at);
    unsigned long long size = ZSTD_getFrameContentSize(from.at, compressed);
    if (size > compressed * MAX_COMPRESSION)
        fail_packed();
    unsigned char *plain = pdb_resize(pool, NULL, size + 1, 1);
    size_t outcome = ZSTD_decompress(plain, size, from.at, compressed);
    if (ZSTD_getErrorCode(outcome) == ZSTD_error_memory_allocation)
        pdb_fail_memory();
    if (outcome != size)
        fail_packed();
    plain[size] = 0;
    return (cursor){plain, plain + size};
}

static pdb_int128 common_factor(const pdb_entries *entries) {
    pdb_int128 factor = 0;
    for (size_t at = 0; at < entries->count && factor != 1; at++)
        factor = pdb_gcd(entries->items[at].value, factor);
    return factor ? factor : 1;
}

/* The values' common factor; then for each entry the step to its node, with a bit for a value other than that
 * factor; its line, among paths; and that other value over the factor, zigzag-coded. */
void pdb_entries_pack(pdb_buffer *buffer, const pdb_entries *entries, pdb_level level) {
    pdb_int128 factor = common_factor(entries);
    pdb_buffer_set_size(buffer, 0);
    char *at = put_varint(pdb_buffer_reserve(buffer, MAX_VARINT), (uint128)factor);
    uint32_t previous = 0;
    PDB_EACH (entry, *entries) {
        buffer->size = (size_t)(at - buffer->data);
        at = pdb_buffer_reserve(buffer, 3 * MAX_VARINT);
        at = put_varint(at, (uint64_t)(entry->node - previous) << 1 | (entry->value != factor));
        if (level == PDB_PATHS)
            at = put_varint(at, entry->line);
        if (entry->value != factor) {
            pdb_int128 count = factor == 1 ? entry->value : entry->value / factor;
            at = put_varint(at, (uint128)count << 1 ^ -(uint128)(count < 0));
        }
        previous = entry->node;
    }
    pdb_buffer_set_size(buffer, (size_t)(at - buffer->data));
    compress_if_smaller(buffer);
    pdb_record_seal(buffer);
}

static inline uint128 take_wide(cursor *from) {
    if (from->at < from->end && *from->at < 0x80)
        return *from->at++;
    cursor rest = *from;
    uint128 value = take_long(&rest);
    from->at = rest.at;
    return value;
}

static inline pdb_int128 take_value(cursor *from, pdb_int128 unit) {
    uint128 zigzag = take_wide(from);
    pdb_int128 times = (pdb_int128)(zigzag >> 1 ^ -(zigzag & 1));
    return pdb_fits_int64(unit) && !(zigzag >> 64) ? (pdb_int128)(int64_t)times * (int64_t)unit
                                                   : pdb_multiply(times, unit);
}

void pdb_entries_unpack(pdb_slice packed, pdb_level level, pdb_int128 multiplier, pdb_entry_sink *sink, void *context) {
    pdb_pool *pool = pdb_scratch();
    cursor from = decompressed(pool, unseal(packed));
    pdb_int128 unit = pdb_multiply((pdb_int128)take_wide(&from), multiplier);
    pdb_entry run[PDB_MAX_RUN];
    uint64_t node = 0;
    while (from.at < from.end) {
        pdb_entry *entry = run;
        for (; entry < run + PDB_MAX_RUN && from.at < from.end; entry++) {
            uint64_t step = take(&from);
            if ((node += step >> 1) >= PDB_NODE_LIMIT)
                fail_packed();
            entry->node = (uint32_t)node;
            entry->line = level == PDB_PATHS ? (uint32_t)take(&from) : 0;
            entry->value = step & 1 ? take_value(&from, unit) : unit;
        }
        if (from.at > from.end)
            fail_packed();
        sink(context, run, (size_t)(entry - run));
    }
    pdb_pool_free(pool);
}

void pdb_record_put_number(pdb_buffer *record, pdb_int128 number) {
    char *end = put_varint(pdb_buffer_reserve(record, MAX_VARINT), (uint128)number << 1 ^ -(uint128)(number < 0));
    pdb_buffer_set_size(record, (size_t)(end - record->data));
}

void pdb_record_put_slice(pdb_buffer *record, pdb_slice bytes) {
    pdb_record_put_number(record, bytes.size);
    pdb_put(record, bytes.data, bytes.size);
}

void pdb_record_put_entries(pdb_buffer *record, pdb_entries *entries, pdb_level level) {
    pdb_pool *pool = pdb_scratch();
    pdb_buffer packed = pdb_buffer_new(pool);
    pdb_entries_combine(pool, entries);
    pdb_entries_pack(&packed, entries, level);
    pdb_record_put_slice(record, pdb_buffer_slice(&packed));
    pdb_pool_free(pool);
}

pdb_slice pdb_record_open(pdb_slice record) {
    cursor content = unseal(record);
    return (pdb_slice){record.data, (size_t)(content.end - content.at)};
}

pdb_int128 pdb_record_take_number(pdb_slice *rest) {
    cursor from = {(const unsigned char *)rest->data, (const unsigned char *)rest->data + rest->size};
    pdb_int128 number = take_value(&from, 1);
    *rest = (pdb_slice){(const char *)from.at, (size_t)(from.end - from.at)};
    return number;
}

pdb_slice pdb_record_take_slice(pdb_slice *rest) {
    pdb_int128 size = pdb_record_take_number(rest);
    if (size < 0 || size > (pdb_int128)rest->size)
        fail_packed();
    pdb_slice taken = {rest->data, (size_t)size};
    *rest = pdb_slice_after(*rest, taken.size);
    return taken;
}

/* The block's number; then for each node its symbol, with a bit for a parent other than the node before; and the
 * distance back to that parent. */
void pdb_block_pack(pdb_buffer *buffer, uint32_t block, const pdb_node *nodes, size_t count) {
    pdb_buffer_set_size(buffer, 0);
    char *at = put_varint(pdb_buffer_reserve(buffer, (2 * count + 1) * MAX_VARINT), block);
    for (uint32_t index = 0; index < count; index++) {
        uint32_t distance = nodes[index].symbol ? (block << PDB_BLOCK_BITS) + index - nodes[index].parent : 1;
        at = put_varint(at, (uint64_t)nodes[index].symbol << 1 | (distance != 1));
        if (distance != 1)
            at = put_varint(at, distance);
    }
    pdb_buffer_set_size(buffer, (size_t)(at - buffer->data));
    pdb_record_seal(buffer);
}

size_t pdb_block_unpack(pdb_slice packed, uint32_t block, pdb_node nodes[PDB_BLOCK_SIZE]) {
    cursor from = unseal(packed);
    if (take(&from) != block)
        fail_packed();
    uint32_t count = 0;
    for (; from.at < from.end && count < PDB_BLOCK_SIZE; count++) {
        uint32_t id = (block << PDB_BLOCK_BITS) + count;
        uint64_t symbol = take(&from), distance = symbol & 1 ? take(&from) : 1;
        symbol >>= 1;
        if (symbol >= PDB_NODE_LIMIT || (symbol && (!distance || distance > id)))
            fail_packed();
        nodes[count] = (pdb_node){symbol ? id - (uint32_t)distance : 0, (uint32_t)symbol};
    }
    if (from.at != from.end)
        fail_packed();
    return count;
}
