/* The rows of `sample`. Each holds a run of a group's samples; schema/002_format_2.sql explains how. */
#include "store/sample_labels.h"

/* Longer runs would share a row's overhead among more samples, but need more digits for their stacks. */
enum { RUN_LENGTH = 32, MAX_BITS = 31, MAX_ITEM_SIZE = 21 };

static uint64_t magnitude(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static char *put_item(char *at, int64_t item) {
    char digits[MAX_ITEM_SIZE], *first = digits + sizeof digits;
    uint64_t rest = magnitude(item);
    do
        *--first = (char)('0' + rest % 10);
    while (rest /= 10);
    if (item < 0)
        *--first = '-';
    while (first < digits + sizeof digits)
        *at++ = *first++;
    return at;
}

/* False if an item would not fit 64 bits. */
static bool put_run(char *text, const profdb *db, const pdb_row *rows, size_t count, int64_t factor, int bits) {
    bool is_tagged = rows->labels_id >= PDB_FIRST_TAGGED_ID;
    for (size_t at = 0; at < count; at++) {
        int64_t value = (int64_t)rows[at].value, item;
        if (__builtin_sub_overflow(factor == 1 ? value : value / factor, 1, &item) ||
            __builtin_mul_overflow(item, INT64_C(1) << bits, &item) || item == INT64_MIN)
            return false;
        *text++ = (char)(at ? ',' : is_tagged ? '{' : '[');
        if (is_tagged) {
            pdb_slice key = pdb_tagged_text(db, rows[at].labels_id);
            *text++ = '"';
            text = stpcpy(mempcpy(text, key.data, key.size), "\":");
        }
        text = put_item(text, item + (rows[at].stack - rows->stack));
    }
    memcpy(text, is_tagged ? "}" : "]", 2);
    return true;
}

/* Writes one row, and returns how many samples it holds. */
static size_t write_run(profdb *db, int64_t group_id, const pdb_row *rows, size_t count) {
    char text[RUN_LENGTH * (MAX_ITEM_SIZE + PDB_MAX_TAGGED_SIZE + 3) + 2];
    size_t length = count < RUN_LENGTH ? count : RUN_LENGTH;
    pdb_int128 factor = 0;
    for (size_t at = 0; at < length && factor != 1; at++)
        factor = pdb_gcd(rows[at].value, factor);
    uint32_t span = rows[length - 1].stack - rows->stack;
    int bits = span ? 32 - __builtin_clz(span) : 0;
    bool is_run = length > 1 && pdb_fits_int64(factor) && put_run(text, db, rows, length, (int64_t)factor, bits);
    if (!is_run) {
        length = 1, factor = rows->value, bits = 0;
        is_run = rows->labels_id >= PDB_FIRST_TAGGED_ID && put_run(text, db, rows, 1, (int64_t)factor, 0);
    }
    pdb_step(pdb_sql(db, "INSERT OR FAIL INTO sample VALUES (?, ?, ?, ?)", "iiis", group_id << 32 | rows->stack,
                     (int64_t)factor, (int64_t)bits, is_run ? text : NULL));
    return length;
}

void pdb_write_samples(profdb *db, int64_t group_id, const pdb_row *rows, size_t count) {
    for (size_t done = 0; done < count;)
        done += write_run(db, group_id, rows + done, count - done);
}

size_t pdb_write_tagged_samples(profdb *db, int64_t group_id, const pdb_row *rows, size_t count) {
    return write_run(db, group_id, rows, count);
}

static _Noreturn void fail_run(int64_t id) {
    pdb_fail_damaged("sample %lld cannot be read", (long long)id);
}

/* It takes only what JSON takes too, so that SQL and queries cannot disagree. The text ends with a zero byte. */
static int64_t take_item(const unsigned char **text, int64_t id) {
    bool negative = **text == '-';
    const unsigned char *first = *text + negative, *at = first;
    uint64_t number = 0;
    for (; (unsigned)(*at - '0') < 10; at++)
        number = number * 10 + (*at - '0');
    if (at == first || at - first > 19 || number > INT64_MAX || (*first == '0' && at - first > 1))
        fail_run(id);
    *text = at;
    return negative ? -(int64_t)number : (int64_t)number;
}

static pdb_slice take_key(const unsigned char **text, int64_t id) {
    const char *start = (const char *)*text + 1, *end = **text == '"' ? start + strcspn(start, "\"\\") : NULL;
    if (!end || end[0] != '"' || end[1] != ':' || end - start > PDB_MAX_TAGGED_SIZE)
        fail_run(id);
    *text = (const unsigned char *)end + 2;
    return pdb_slice_between(start, end);
}

/* Returns how many entries it set. Unless `keys` is NULL, the run must be tagged. */
static size_t read_run(sqlite3_stmt *row, pdb_int128 multiplier, pdb_entry entries[RUN_LENGTH], pdb_slice *keys) {
    int64_t id = pdb_column_int(row, 0), bits = pdb_column_int(row, 2);
    pdb_int128 unit = pdb_multiply(pdb_column_int(row, 1), multiplier);
    if (pdb_column_is_null(row, 3)) {
        if (keys)
            fail_run(id);
        *entries = (pdb_entry){.node = (uint32_t)id, .value = unit};
        return 1;
    }
    const unsigned char *text = sqlite3_column_text(row, 3);
    if (!text)
        pdb_fail_memory();
    if (bits < 0 || bits > MAX_BITS || (uint32_t)id >= PDB_NODE_LIMIT)
        fail_run(id);
    size_t count = 0;
    bool is_tagged = keys || *text == '{';
    for (; count < RUN_LENGTH && *text == (count ? ',' : is_tagged ? '{' : '['); count++) {
        text++;
        pdb_slice key = is_tagged ? take_key(&text, id) : (pdb_slice){0};
        if (keys)
            keys[count] = key;
        int64_t item = take_item(&text, id);
        entries[count] = (pdb_entry){.node = (uint32_t)id + (uint32_t)(item & ((INT64_C(1) << bits) - 1)),
                                     .value = item >> bits ? pdb_multiply((pdb_int128)(item >> bits) + 1, unit) : unit};
    }
    if (!count || text[0] != (is_tagged ? '}' : ']') || text[1])
        fail_run(id);
    return count;
}

static sqlite3_stmt *runs_of(profdb *db, int64_t group_id) {
    if (group_id < 0 || group_id > INT32_MAX)
        pdb_fail_damaged("the sample group id %lld is out of range", (long long)group_id);
    return pdb_sql(db, "SELECT id, value, bits, run FROM sample WHERE id BETWEEN ? AND ?", "ii", group_id << 32,
                   group_id << 32 | UINT32_MAX);
}

void pdb_read_samples(profdb *db, int64_t group_id, pdb_int128 multiplier, pdb_sample_sink *sink, void *context) {
    pdb_entry entries[PDB_MAX_RUN];
    size_t count = 0;
    for (sqlite3_stmt *row = runs_of(db, group_id); pdb_step(row);)
        if ((count += read_run(row, multiplier, entries + count, NULL)) > PDB_MAX_RUN - RUN_LENGTH) {
            sink(context, entries, count);
            count = 0;
        }
    if (count)
        sink(context, entries, count);
}

void pdb_read_tagged_samples(profdb *db, int64_t group_id, pdb_int128 multiplier, pdb_tagged_sink *sink,
                             void *context) {
    pdb_entry entries[RUN_LENGTH];
    pdb_slice keys[RUN_LENGTH];
    for (sqlite3_stmt *row = runs_of(db, group_id); pdb_step(row);)
        for (size_t count = read_run(row, multiplier, entries, keys), at = 0; at < count; at++)
            sink(context, entries[at], keys[at]);
}

void pdb_migrate_samples(pdb_pool *parent, profdb *db) {
    pdb_pool *pool = pdb_pool_new(parent);
    pdb_rows rows = {0};
    int64_t last = pdb_run(pdb_sql(db, "SELECT max(id) FROM sample_group", ""));
    sqlite3_stmt *group = pdb_sql(db, "SELECT id FROM sample_group WHERE id BETWEEN 0 AND 2147483647", "");
    while (pdb_step(group)) {
        int64_t id = pdb_column_int(group, 0), first = id << 32;
        rows.count = 0;
        sqlite3_stmt *row =
            pdb_sql(db, "SELECT id, value FROM sample WHERE id BETWEEN ? AND ?", "ii", first, first | UINT32_MAX);
        while (pdb_step(row)) {
            if (sqlite3_column_type(row, 1) != SQLITE_INTEGER || !pdb_column_int(row, 1) ||
                (uint32_t)pdb_column_int(row, 0) >= PDB_NODE_LIMIT)
                fail_run(pdb_column_int(row, 0));
            PDB_PUSH(pool, rows, (pdb_row){.stack = (uint32_t)pdb_column_int(row, 0), .value = pdb_column_int(row, 1)});
        }
        if (rows.count < 2)
            continue;
        pdb_run(pdb_sql(db, "DELETE FROM sample WHERE id BETWEEN ? AND ?", "ii", first, first | UINT32_MAX));
        pdb_write_samples(db, id, rows.items, rows.count);
        pdb_report_migration(db, id, last);
    }
    pdb_pool_free(pool);
}
