/* ClickHouse's RowBinary, literals for its SQL, and the columns that profdb packs itself. */
#include "store/cluster/cluster.h"

#include "base/clock.h"
#include <sys/param.h>

void pdb_put_number(pdb_buffer *row, uint64_t number, size_t size) {
    number = htole64(number);
    pdb_put(row, &number, size);
}

void pdb_put_int(pdb_buffer *row, int64_t number) {
    pdb_put_number(row, (uint64_t)number, sizeof number);
}

void pdb_put_real(pdb_buffer *row, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    pdb_put_number(row, bits, sizeof bits);
}

void pdb_put_length(pdb_buffer *row, size_t length) {
    for (; length > 0x7F; length >>= 7)
        pdb_putc(row, (char)(length | 0x80));
    pdb_putc(row, (char)length);
}

void pdb_put_string(pdb_buffer *row, pdb_slice bytes) {
    pdb_put_length(row, bytes.size);
    pdb_put(row, bytes.data, bytes.size);
}

void pdb_put_text(pdb_buffer *row, const char *text) {
    pdb_put_string(row, pdb_slice_of(text));
}

void pdb_fail_reply(void) {
    pdb_fail(PROFDB_CORRUPT, "the cluster's reply is not what profdb's tables give; is this ClickHouse's HTTP port?");
}

double pdb_take_real(pdb_slice *rows) {
    double number;
    uint64_t bits = pdb_take_number(rows, sizeof bits);
    memcpy(&number, &bits, sizeof bits);
    return number;
}

size_t pdb_take_length(pdb_slice *rows) {
    uint64_t length = 0, byte = 0x80;
    for (int shift = 0; byte & 0x80 && shift < 64; shift += 7)
        length |= ((byte = pdb_take_number(rows, 1)) & 0x7F) << shift;
    if (length > rows->size)
        pdb_fail_reply();
    return length;
}

pdb_slice pdb_take_string(pdb_slice *rows) {
    size_t size = pdb_take_length(rows);
    *rows = pdb_slice_after(*rows, size);
    return (pdb_slice){rows->data - size, size};
}

const char *pdb_take_text(pdb_pool *pool, pdb_slice *rows) {
    pdb_slice bytes = pdb_take_string(rows);
    return bytes.size ? pdb_valid_copy(pool, bytes) : "";
}

const char *pdb_text_literal(pdb_pool *pool, const char *text) {
    pdb_buffer literal = pdb_buffer_new(pool);
    pdb_putc(&literal, '\'');
    for (; *text; text++)
        pdb_putf(&literal, "\\x%02X", (unsigned char)*text);
    pdb_putc(&literal, '\'');
    return literal.data;
}

const char *pdb_text_literals(pdb_pool *pool, const pdb_interner *texts) {
    pdb_buffer list = pdb_buffer_new(pool);
    PDB_EACH (text, texts->keys)
        pdb_putf(&list, "%s%s", list.size ? "," : "", pdb_text_literal(pool, text->data));
    return list.data;
}

const char *pdb_array_literal(pdb_pool *pool, const pdb_hashes *numbers) {
    pdb_buffer list = pdb_buffer_new(pool);
    char digits[PDB_NUMBER_SIZE];
    pdb_putc(&list, '[');
    PDB_EACH (number, *numbers) {
        if (number > numbers->items)
            pdb_putc(&list, ',');
        pdb_puts(&list, pdb_format_decimal(*number, 0, digits));
    }
    pdb_putc(&list, ']');
    return list.data;
}

/* ClickHouse parses an array as one literal, but a list in brackets as so many expressions, of which it takes few. */
const char *pdb_set_literal(pdb_pool *pool, const pdb_hashes *numbers) {
    return pdb_format(pool, "(SELECT toUInt64(arrayJoin(%s)))", pdb_array_literal(pool, numbers));
}

/* Neither byte occurs in UTF-8. A label is its key, its value and, for a number, its unit. */
#define NEXT_FIELD '\xFF'
#define END_OF_LABEL '\xFE'

void pdb_pack_labels(pdb_buffer *text, const pdb_label_set *set) {
    PDB_EACH (label, set->labels) {
        pdb_puts(text, label->key);
        pdb_putc(text, NEXT_FIELD);
        pdb_puts(text, label->value);
        if (label->numeric) {
            pdb_putc(text, NEXT_FIELD);
            pdb_puts(text, label->unit);
        }
        pdb_putc(text, END_OF_LABEL);
    }
}

pdb_label_set pdb_unpack_labels(pdb_pool *pool, pdb_slice text) {
    pdb_label_set set = {0};
    for (pdb_slice label, key, value, unit; text.size && pdb_slice_cut(&text, END_OF_LABEL, &label);) {
        if (!pdb_slice_cut(&label, NEXT_FIELD, &key) || !pdb_slice_cut(&label, NEXT_FIELD, &value))
            pdb_fail_reply();
        bool numeric = pdb_slice_cut(&label, NEXT_FIELD, &unit);
        PDB_PUSH(pool, set.labels,
                 (pdb_stored_label){.key = pdb_valid_copy(pool, key),
                                    .value = pdb_valid_copy(pool, value),
                                    .unit = numeric ? pdb_valid_copy(pool, unit) : "",
                                    .numeric = numeric});
    }
    return set;
}

void pdb_pack_details(pdb_buffer *text, const pdb_details *details) {
    const pdb_stored_profile *profile = &details->profile;
    pdb_put_int(text, profile->duration_ns);
    pdb_put_int(text, profile->sample_count);
    pdb_put_int(text, profile->merged_count);
    pdb_put_real(text, profile->work);
    pdb_put_text(text, profile->source);
    pdb_put_number(text, profile->lines_dropped, 1);
    pdb_put_length(text, profile->labels_dropped.count);
    PDB_EACH (key, profile->labels_dropped)
        pdb_put_text(text, *key);
    pdb_put_length(text, details->lives.count);
    PDB_EACH (life, details->lives) {
        pdb_put_int(text, life->first_ns);
        pdb_put_int(text, life->last_ns);
        pdb_put_int(text, life->interval_ns);
        pdb_put_real(text, life->instances);
    }
    pdb_put_length(text, details->absorbed.count);
    PDB_EACH (stretch, details->absorbed) {
        pdb_put_number(text, stretch->labels_id, 8);
        pdb_put_int(text, stretch->base_ns);
        pdb_put_int(text, stretch->last_ns);
    }
}

pdb_details pdb_unpack_details(pdb_pool *pool, pdb_slice text) {
    pdb_details details = {0};
    pdb_stored_profile *profile = &details.profile;
    profile->duration_ns = pdb_take_int(&text);
    profile->sample_count = pdb_take_int(&text);
    profile->merged_count = pdb_take_int(&text);
    profile->work = pdb_take_real(&text);
    profile->source = pdb_take_text(pool, &text);
    profile->lines_dropped = pdb_take_number(&text, 1);
    for (size_t left = pdb_take_length(&text); left--;)
        PDB_PUSH(pool, profile->labels_dropped, pdb_take_text(pool, &text));
    for (size_t left = pdb_take_length(&text); left--;) {
        pdb_life life = {.first_ns = pdb_take_int(&text)};
        life.last_ns = pdb_take_int(&text);
        life.interval_ns = pdb_take_int(&text);
        life.instances = pdb_take_real(&text);
        PDB_PUSH(pool, details.lives, life);
    }
    for (size_t left = pdb_take_length(&text); left--;) {
        pdb_absorbed stretch = {.labels_id = pdb_take_number(&text, 8)};
        stretch.base_ns = pdb_take_int(&text);
        stretch.last_ns = pdb_take_int(&text);
        PDB_PUSH(pool, details.absorbed, stretch);
    }
    return details;
}

uint16_t pdb_day_of(int64_t time_ns) {
    enum { FIRST_FULL_MONTH = 31, END_OF_2099 = 47481 };
    return (uint16_t)MIN(MAX(time_ns / PDB_DAY, FIRST_FULL_MONTH), END_OF_2099);
}

uint16_t pdb_month_of(int64_t time_ns) {
    time_t seconds = (time_t)pdb_day_of(time_ns) * (PDB_DAY / PDB_SECOND);
    struct tm date;
    gmtime_r(&seconds, &date);
    return (uint16_t)(pdb_day_of(time_ns) - date.tm_mday + 1);
}
