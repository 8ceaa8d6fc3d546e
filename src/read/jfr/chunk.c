#include "read/jfr/chunk.h"

#include "base/clock.h"
#include "read/scan.h"

enum { METADATA_EVENT, CONSTANTS_EVENT };
enum { NULL_STRING, EMPTY_STRING, POOLED_STRING, UTF8_STRING, UTF16_STRING, LATIN1_STRING };
enum { MAX_TYPE_DEPTH = 32, WORK_PER_BYTE = 128, MIN_WORK = 1 << 20 };

void pdb_jfr_fail(const pdb_jfr_cursor *cursor, const char *cause) {
    pdb_fail(PROFDB_BAD_INPUT, "byte %zu: it is damaged: %s", cursor->at, cause);
}

static void charge_work(const pdb_jfr_cursor *cursor, size_t work) {
    if ((cursor->chunk->work_left -= (int64_t)work) < 0)
        pdb_jfr_fail(cursor, "its values take far more work than their size explains");
}

static const unsigned char *take_bytes(pdb_jfr_cursor *cursor, size_t size) {
    if (size > cursor->end - cursor->at)
        pdb_jfr_fail(cursor, "a value runs past the end of its event");
    cursor->at += size;
    return cursor->chunk->bytes + cursor->at - size;
}

/* Unlike protobuf's, a varint ends at its ninth byte, which carries eight bits. */
int64_t pdb_jfr_read_integer(pdb_jfr_cursor *cursor, unsigned width) {
    if (width == 1 || !cursor->chunk->header.varints)
        return (int64_t)pdb_load_unsigned(take_bytes(cursor, width), width, true);
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 56; shift += 7) {
        unsigned char byte = *take_bytes(cursor, 1);
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return (int64_t)value;
    }
    return (int64_t)(value | (uint64_t)*take_bytes(cursor, 1) << 56);
}

size_t pdb_jfr_read_count(pdb_jfr_cursor *cursor) {
    uint64_t count = (uint64_t)pdb_jfr_read_integer(cursor, 4);
    if (count > cursor->end - cursor->at)
        pdb_jfr_fail(cursor, "a count is larger than what follows it");
    return (size_t)count;
}

static uint32_t join_surrogates(uint32_t high, uint32_t low) {
    return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
}

/* The JVM writes a character beyond 16 bits as two surrogates of three bytes each. */
static void put_java_utf8(pdb_buffer *buffer, const unsigned char *bytes, size_t size) {
    size_t done = 0;
    for (size_t at = 0; at + 6 <= size; at++) {
        const unsigned char *pair = bytes + at;
        if (pair[0] != 0xED || pair[1] >> 4 != 0xA || pair[3] != 0xED || pair[4] >> 4 != 0xB)
            continue;
        pdb_put(buffer, bytes + done, at - done);
        pdb_put_rune(buffer, join_surrogates((uint32_t)pair[1] << 6 | (pair[2] & 0x3F),
                                             (uint32_t)pair[4] << 6 | (pair[5] & 0x3F)));
        done = at + 6;
        at += 5;
    }
    pdb_put(buffer, bytes + done, size - done);
}

static void read_utf16(pdb_jfr_cursor *cursor, size_t count, pdb_buffer *buffer) {
    uint32_t high = 0;
    while (count--) {
        uint32_t unit = (uint16_t)pdb_jfr_read_integer(cursor, 2);
        bool is_high = unit >> 10 == 0x36, is_low = unit >> 10 == 0x37;
        if (buffer && !(is_high && count))
            pdb_put_rune(buffer, is_low && high ? join_surrogates(high, unit) : is_low || is_high ? 0xFFFD : unit);
        high = is_high ? unit : 0;
    }
}

bool pdb_jfr_read_string(pdb_jfr_cursor *cursor, pdb_buffer *buffer) {
    int tag = *take_bytes(cursor, 1);
    if (tag <= POOLED_STRING)
        return tag != POOLED_STRING;
    if (tag > LATIN1_STRING)
        pdb_jfr_fail(cursor, "a string has an unknown encoding");
    size_t count = pdb_jfr_read_count(cursor);
    charge_work(cursor, buffer || tag == UTF16_STRING ? count : 0);
    if (tag == UTF16_STRING) {
        read_utf16(cursor, count, buffer);
        return true;
    }
    const unsigned char *bytes = take_bytes(cursor, count);
    if (buffer && tag == UTF8_STRING)
        put_java_utf8(buffer, bytes, count);
    for (size_t at = 0; buffer && tag == LATIN1_STRING && at < count; at++)
        pdb_put_rune(buffer, bytes[at]);
    return true;
}

/* Skips one value of the field, unless that is a struct written in place. */
static bool skip_simple(pdb_jfr_cursor *cursor, const pdb_jfr_field *field) {
    const pdb_jfr_type *type = field->type;
    charge_work(cursor, 1);
    if (field->pooled || (type->encoding == PDB_JFR_STRING && !pdb_jfr_read_string(cursor, NULL)))
        pdb_jfr_read_integer(cursor, 8);
    else if (type->encoding == PDB_JFR_INTEGER)
        pdb_jfr_read_integer(cursor, type->width);
    else if (type->encoding == PDB_JFR_FIXED)
        take_bytes(cursor, type->width);
    else
        return type->encoding == PDB_JFR_STRING;
    return true;
}

static size_t read_length(pdb_jfr_cursor *cursor, const pdb_jfr_field *field) {
    if (!field->type)
        pdb_jfr_fail(cursor, "a field has a type that the metadata does not describe");
    return field->array ? pdb_jfr_read_count(cursor) : 1;
}

static void skip_values(pdb_jfr_cursor *cursor, const pdb_jfr_field *field, size_t count) {
    struct level {
        const pdb_jfr_field *field;
        size_t values_left, next_field;
    } levels[MAX_TYPE_DEPTH];
    size_t depth = 0;
    levels[depth++] = (struct level){field, count};
    while (depth) {
        struct level *top = &levels[depth - 1];
        if (!top->values_left) {
            depth--;
        } else if (skip_simple(cursor, top->field) || top->next_field == top->field->type->fields.count) {
            top->values_left--;
            top->next_field = 0;
        } else if (depth == MAX_TYPE_DEPTH) {
            pdb_jfr_fail(cursor, "its types contain each other without end");
        } else {
            const pdb_jfr_field *nested = &top->field->type->fields.items[top->next_field++];
            levels[depth++] = (struct level){nested, read_length(cursor, nested)};
        }
    }
}

pdb_jfr_type *pdb_jfr_type_with_id(const pdb_jfr_chunk *chunk, int64_t id) {
    uint32_t position = pdb_map_get(&chunk->type_positions, (uint64_t)id);
    return position ? &chunk->types.items[position - 1] : NULL;
}

static pdb_jfr_value read_constant(pdb_jfr_cursor cursor, const pdb_jfr_type *type) {
    uint32_t at = pdb_map_get(&type->constants, (uint64_t)pdb_jfr_read_integer(&cursor, 8));
    return at ? (pdb_jfr_value){.type = type, .cursor = {cursor.chunk, at, cursor.chunk->size}} : (pdb_jfr_value){0};
}

pdb_jfr_value pdb_jfr_get(pdb_jfr_value owner, const char *name) {
    if (!owner.type || (owner.field && owner.field->array))
        return (pdb_jfr_value){0};
    PDB_EACH (field, owner.type->fields) {
        charge_work(&owner.cursor, 1);
        if (field->type && pdb_same(field->name, name))
            return field->pooled && !field->array ? read_constant(owner.cursor, field->type)
                                                  : (pdb_jfr_value){field->type, field, owner.cursor};
        skip_values(&owner.cursor, field, read_length(&owner.cursor, field));
    }
    return (pdb_jfr_value){0};
}

size_t pdb_jfr_take_length(pdb_jfr_value *array) {
    return array->field && array->field->array ? pdb_jfr_read_count(&array->cursor) : 0;
}

pdb_jfr_value pdb_jfr_take(pdb_jfr_value *array) {
    pdb_jfr_cursor cursor = array->cursor;
    skip_values(&array->cursor, array->field, 1);
    return array->field->pooled ? read_constant(cursor, array->type)
                                : (pdb_jfr_value){.type = array->type, .cursor = cursor};
}

int64_t pdb_jfr_integer(pdb_jfr_value value) {
    if (!value.type || value.type->encoding != PDB_JFR_INTEGER)
        return 0;
    int64_t number = pdb_jfr_read_integer(&value.cursor, value.type->width);
    return value.type->width == 4 ? (int32_t)number : number;
}

void pdb_jfr_put_text(pdb_buffer *buffer, pdb_jfr_value value) {
    if (value.type && value.type->fields.count == 1)
        value = pdb_jfr_get(value, value.type->fields.items[0].name);
    if (!value.type || value.type->encoding != PDB_JFR_STRING || pdb_jfr_read_string(&value.cursor, buffer))
        return;
    value = read_constant(value.cursor, value.type);
    if (value.type && !pdb_jfr_read_string(&value.cursor, buffer))
        pdb_jfr_fail(&value.cursor, "a pooled string refers to another");
}

pdb_int128 pdb_jfr_ticks_to_ns(const pdb_jfr_chunk *chunk, pdb_int128 ticks) {
    int64_t rate = chunk->header.ticks_per_second;
    return rate == PDB_SECOND ? ticks : pdb_divide_rounded(ticks * PDB_SECOND, rate);
}

/* The event at `position`, from after its size. */
static pdb_jfr_cursor event_at(pdb_jfr_chunk *chunk, size_t position) {
    pdb_jfr_cursor cursor = {chunk, position, chunk->size};
    uint64_t size = (uint64_t)pdb_jfr_read_integer(&cursor, 4);
    if (size <= cursor.at - position || size > chunk->size - position)
        pdb_jfr_fail(&cursor, "an event has an impossible size");
    cursor.end = position + (size_t)size;
    return cursor;
}

bool pdb_jfr_next_event(pdb_jfr_chunk *chunk, size_t *position, pdb_jfr_value *event) {
    for (*position = *position ? *position : PDB_JFR_HEADER_SIZE; *position < chunk->size;) {
        pdb_jfr_cursor cursor = event_at(chunk, *position);
        int64_t id = pdb_jfr_read_integer(&cursor, 8);
        *position = cursor.end;
        *event =
            (pdb_jfr_value){.type = id > CONSTANTS_EVENT ? pdb_jfr_type_with_id(chunk, id) : NULL, .cursor = cursor};
        if (event->type)
            return true;
    }
    return false;
}

static void index_constants(pdb_jfr_cursor *cursor) {
    /* Its start, duration, distance to the previous such event, and flags. */
    for (int field = 0; field < 3; field++)
        pdb_jfr_read_integer(cursor, 8);
    take_bytes(cursor, 1);
    for (size_t pools = pdb_jfr_read_count(cursor); pools--;) {
        pdb_jfr_type *type = pdb_jfr_type_with_id(cursor->chunk, pdb_jfr_read_integer(cursor, 8));
        if (!type)
            pdb_jfr_fail(cursor, "a constant pool has a type that the metadata does not describe");
        for (size_t count = pdb_jfr_read_count(cursor); count--;) {
            uint64_t key = (uint64_t)pdb_jfr_read_integer(cursor, 8);
            pdb_map_add(&type->constants, key, (uint32_t)cursor->at);
            skip_values(cursor, &(pdb_jfr_field){.type = type}, 1);
        }
    }
}

pdb_jfr_header pdb_jfr_read_header(const char bytes[PDB_JFR_HEADER_SIZE]) {
    unsigned major = (unsigned)pdb_load_unsigned(bytes + 4, 2, true),
             minor = (unsigned)pdb_load_unsigned(bytes + 6, 2, true);
    if (major != 1 && major != 2)
        pdb_fail(PROFDB_BAD_INPUT, "it is in version %u.%u of the JFR format, and profdb reads versions 1 and 2%s",
                 major, minor, major ? "" : "; record with OpenJDK 8u272 or later");
    return (pdb_jfr_header){
        .size = (int64_t)pdb_load_unsigned(bytes + 8, 8, true),
        .metadata_at = (int64_t)pdb_load_unsigned(bytes + 24, 8, true),
        .start_ns = (int64_t)pdb_load_unsigned(bytes + 32, 8, true),
        .duration_ns = (int64_t)pdb_load_unsigned(bytes + 40, 8, true),
        .start_ticks = (int64_t)pdb_load_unsigned(bytes + 48, 8, true),
        .ticks_per_second = (int64_t)pdb_load_unsigned(bytes + 56, 8, true),
        .varints = bytes[67] & 1,
    };
}

pdb_jfr_chunk *pdb_jfr_open(pdb_pool *pool, const char *bytes, pdb_jfr_header header) {
    pdb_jfr_chunk *chunk = PDB_NEW(pool, pdb_jfr_chunk, 1);
    *chunk = (pdb_jfr_chunk){.pool = pool,
                             .header = header,
                             .bytes = (const unsigned char *)bytes,
                             .size = (size_t)header.size,
                             .work_left = MIN_WORK + WORK_PER_BYTE * header.size,
                             .type_positions = {.pool = pool}};
    pdb_jfr_cursor cursor = {chunk};
    if (header.metadata_at < PDB_JFR_HEADER_SIZE || header.metadata_at >= header.size)
        pdb_jfr_fail(&cursor, "its header places the metadata outside the chunk");
    if (header.ticks_per_second <= 0 || header.start_ns < 0 || header.duration_ns < 0 ||
        (pdb_int128)header.start_ns + header.duration_ns >= INT64_MAX / 2)
        pdb_jfr_fail(&cursor, "its header gives an impossible time or clock rate");
    cursor = event_at(chunk, (size_t)header.metadata_at);
    if (pdb_jfr_read_integer(&cursor, 8) != METADATA_EVENT)
        pdb_jfr_fail(&cursor, "the metadata is not where its header says");
    pdb_jfr_read_metadata(&cursor);
    /* Walking all events finds the pools without trusting the links between them, which could form a loop. */
    for (size_t position = PDB_JFR_HEADER_SIZE; position < chunk->size; position = cursor.end) {
        cursor = event_at(chunk, position);
        if (pdb_jfr_read_integer(&cursor, 8) == CONSTANTS_EVENT)
            index_constants(&cursor);
    }
    return chunk;
}
