/* Protobuf's JSON encoding, rewritten as the binary one by a message's descriptor, so that one decoder serves both. */
#include "read/json/cursor.h"
#include "read/protobuf.h"
#include "read/wire.h"
#include <math.h>

enum { LENGTH_BYTES = 5 };

static void put_varint(pdb_buffer *out, uint64_t value) {
    for (; value > 0x7F; value >>= 7)
        pdb_putc(out, (char)(value | 0x80));
    pdb_putc(out, (char)value);
}

static void put_fixed64(pdb_buffer *out, uint64_t value) {
    for (int shift = 0; shift < 64; shift += 8)
        pdb_putc(out, (char)(value >> shift));
}

/* A block's length is known only at its end, so it is written as a varint that is padded to a fixed size. */
static size_t begin_block(pdb_buffer *out, const ProtobufCFieldDescriptor *field) {
    put_varint(out, field->id << 3 | PDB_WIRE_BYTES);
    pdb_put(out, (char[LENGTH_BYTES]){0}, LENGTH_BYTES);
    return out->size;
}

static void end_block(pdb_buffer *out, size_t start) {
    if (out->size > PDB_MAX_UNPACKED)
        pdb_fail(PROFDB_LIMIT, "the message is larger than the limit of %lld bytes", (long long)PDB_MAX_UNPACKED);
    size_t size = out->size - start;
    for (size_t at = start - LENGTH_BYTES; at < start; at++, size >>= 7)
        out->data[at] = (char)((size & 0x7F) | (at + 1 < start ? 0x80 : 0));
}

/* Either alphabet, with or without padding. */
static void put_base64(pdb_buffer *out, pdb_slice text, const char *what) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/-_";
    unsigned bits = 0, held = 0;
    while (pdb_slice_ends(text, "="))
        text.size--;
    for (size_t at = 0; at < text.size; at++) {
        const char *digit = memchr(digits, text.data[at], sizeof digits - 1);
        if (!digit && pdb_is_space(text.data[at]))
            continue;
        if (!digit)
            pdb_fail(PROFDB_BAD_INPUT, "%s is not base64, from its character %zu", what, at + 1);
        unsigned value = (unsigned)(digit - digits);
        bits = bits << 6 | (value < 64 ? value : value - 2);
        if ((held += 6) >= 8)
            pdb_putc(out, (char)(bits >> (held -= 8)));
    }
}

static uint64_t integer_in(const pdb_json_value *value, const ProtobufCFieldDescriptor *field) {
    if (field->type == PROTOBUF_C_TYPE_BOOL)
        return pdb_slice_is(pdb_json_text(pdb_json_required(value, PDB_JSON_BOOLEAN, field->name)), "true");
    if (field->type == PROTOBUF_C_TYPE_INT64)
        return (uint64_t)pdb_json_int(value, field->name);
    pdb_decimal number = pdb_json_decimal(value, 0, field->name);
    bool fits = field->type == PROTOBUF_C_TYPE_INT32 ? number.units >= INT32_MIN && number.units <= INT32_MAX
                                                     : number.units >= 0 && number.units <= UINT64_MAX;
    if (!fits || number.decimals || number.rounded)
        pdb_fail(PROFDB_BAD_INPUT, "%s is '%.*s'; it must be a whole number within its type's range", field->name,
                 PDB_SHOW(pdb_json_text(value)));
    return (uint64_t)number.units;
}

static bool is_fixed(const ProtobufCFieldDescriptor *field) {
    return field->type == PROTOBUF_C_TYPE_FIXED64 || field->type == PROTOBUF_C_TYPE_DOUBLE;
}

static bool is_number(const ProtobufCFieldDescriptor *field) {
    return field->type != PROTOBUF_C_TYPE_MESSAGE && field->type != PROTOBUF_C_TYPE_STRING &&
           field->type != PROTOBUF_C_TYPE_BYTES;
}

static void put_number(pdb_buffer *out, const ProtobufCFieldDescriptor *field, const pdb_json_value *value) {
    union {
        double real;
        uint64_t bits;
    } number;
    if (field->type != PROTOBUF_C_TYPE_DOUBLE)
        number.bits = integer_in(value, field);
    else if (!pdb_parse_double(pdb_json_text(value), &number.real))
        number.real = NAN;
    (is_fixed(field) ? put_fixed64 : put_varint)(out, number.bits);
}

/* NOLINTBEGIN(misc-no-recursion): the depth is the schema's, and no message there contains itself. */
static void put_message(pdb_buffer *out, const ProtobufCMessageDescriptor *type, pdb_json *json);

static void put_value(pdb_buffer *out, const ProtobufCFieldDescriptor *field, pdb_json *json) {
    if (is_number(field)) {
        put_varint(out, field->id << 3 | (is_fixed(field) ? PDB_WIRE_FIXED64 : PDB_WIRE_VARINT));
        put_number(out, field, pdb_json_read(json));
        return;
    }
    size_t start = begin_block(out, field);
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
        put_message(out, field->descriptor, json);
    } else {
        pdb_slice text = pdb_json_text(pdb_json_required(pdb_json_read(json), PDB_JSON_STRING, field->name));
        if (field->type == PROTOBUF_C_TYPE_BYTES)
            put_base64(out, text, field->name);
        else
            pdb_put(out, text.data, text.size);
    }
    end_block(out, start);
}

/* A message that has since become single may come as a list, and a number that the schema has as a list may come
 * alone. */
static void put_field(pdb_buffer *out, const ProtobufCFieldDescriptor *field, pdb_json *json) {
    bool may_repeat = field->label == PROTOBUF_C_LABEL_REPEATED || field->type == PROTOBUF_C_TYPE_MESSAGE;
    if (!may_repeat || pdb_json_peek(json) != PDB_JSON_ARRAY) {
        put_value(out, field, json);
        return;
    }
    size_t packed = is_number(field) ? begin_block(out, field) : 0;
    for (pdb_json_enter(json, PDB_JSON_ARRAY, field->name); pdb_json_element(json);)
        if (packed)
            put_number(out, field, pdb_json_read(json));
        else
            put_value(out, field, json);
    if (packed)
        end_block(out, packed);
}

static void put_message(pdb_buffer *out, const ProtobufCMessageDescriptor *type, pdb_json *json) {
    pdb_json_enter(json, PDB_JSON_OBJECT, type->short_name);
    for (pdb_slice key; pdb_json_member(json, &key);) {
        size_t at = 0;
        while (at < type->n_fields && !pdb_json_key_like(key, type->fields[at].name))
            at++;
        if (at < type->n_fields && pdb_json_peek(json) != PDB_JSON_NULL)
            put_field(out, &type->fields[at], json);
    }
}
/* NOLINTEND(misc-no-recursion) */

pdb_slice pdb_protobuf_from_json(pdb_pool *pool, const ProtobufCMessageDescriptor *type, pdb_json *json) {
    pdb_buffer out = pdb_buffer_new(pool);
    put_message(&out, type, json);
    return pdb_buffer_slice(&out);
}
