/* The JSON cursor, and the trees that it reads. */
#include "read/json/cursor.h"

enum { END = -1, MAX_TOKEN = PDB_MAX_LINE, TEXT_CHUNK = 2048 };

/* What is known of an array or object that has been entered. */
enum { IN_OBJECT = 1, HAS_ITEMS = 2, WAS_NULL = 4 };

typedef struct arena {
    pdb_pool *pool;
    char *room; /* for texts, which need no alignment */
    size_t room_size, values;
} arena;

struct pdb_json {
    pdb_pool *pool;
    pdb_input *input; /* NULL if all the text is at hand */
    const char *start, *at, *end;
    PDB_ARRAY(uint8_t) levels;
    pdb_buffer key, unescaped, scalar_text;
    pdb_json_value scalar;
    bool member_unread; /* the cursor is at the value of the member that it last gave */
    arena transient, kept;
    PDB_ARRAY(pdb_json_value) pending; /* of the tree being read: its open containers, each followed by its items */
    profdb_error error;
};

pdb_json *pdb_json_over(pdb_pool *pool, pdb_slice text) {
    pdb_json *json = PDB_NEW(pool, pdb_json, 1);
    json->pool = json->kept.pool = pool;
    json->start = json->at = text.data;
    json->end = text.data + text.size;
    json->key = pdb_buffer_new(pool);
    json->unescaped = pdb_buffer_new(pool);
    json->scalar_text = pdb_buffer_new(pool);
    return json;
}

pdb_json *pdb_json_new(pdb_pool *pool, pdb_input *input) {
    pdb_json *json = pdb_json_over(pool, pdb_input_peek(input, 0));
    json->input = input;
    input->line++;
    return json;
}

static long long offset_of(const pdb_json *json) {
    return (json->input ? pdb_input_offset(json->input) : 0) + (json->at - json->start);
}

static bool refill(pdb_json *json, size_t size) {
    if (!json->input)
        return false;
    if (size > MAX_TOKEN)
        pdb_fail(PROFDB_LIMIT, "the JSON value at byte %lld is longer than the limit of %d MiB", offset_of(json),
                 MAX_TOKEN >> 20);
    pdb_input_skip(json->input, (size_t)(json->at - json->start));
    pdb_slice rest = pdb_input_peek(json->input, size);
    json->start = json->at = rest.data;
    json->end = rest.data + rest.size;
    return rest.size >= size;
}

/* The byte that far ahead of the cursor. */
static inline int ahead(pdb_json *json, size_t distance) {
    return distance < (size_t)(json->end - json->at) || refill(json, distance + 1) ? (unsigned char)json->at[distance]
                                                                                   : END;
}

static inline int next_byte(pdb_json *json) {
    int byte;
    while ((byte = ahead(json, 0)) == ' ' || byte == '\n' || byte == '\r' || byte == '\t') {
        if (json->input && (byte == '\n' || (byte == '\r' && ahead(json, 1) != '\n')) && ahead(json, 1) != END)
            json->input->line++;
        json->at++;
    }
    return byte;
}

static _Noreturn void fail_syntax(pdb_json *json, const char *wanted) {
    size_t size = 0;
    if (ahead(json, 0) == END)
        pdb_fail(PROFDB_BAD_INPUT, "the JSON is cut short: it ends at byte %lld, before %s", offset_of(json), wanted);
    while (size < 24 && ahead(json, size) >= ' ')
        size++;
    if (!size)
        pdb_fail(PROFDB_BAD_INPUT, "bad JSON at byte %lld: expected %s, found the control character 0x%02x",
                 offset_of(json), wanted, ahead(json, 0));
    pdb_fail(PROFDB_BAD_INPUT, "bad JSON at byte %lld: expected %s, found '%.*s'", offset_of(json), wanted, (int)size,
             json->at);
}

pdb_json_kind pdb_json_peek(pdb_json *json) {
    int byte = next_byte(json);
    switch (byte) {
    case '"':
        return PDB_JSON_STRING;
    case '{':
        return PDB_JSON_OBJECT;
    case '[':
        return PDB_JSON_ARRAY;
    case 'n':
        return PDB_JSON_NULL;
    case 't':
    case 'f':
        return PDB_JSON_BOOLEAN;
    default:
        if (byte == '-' || pdb_is_digit((char)byte) || byte == 'N' || byte == 'I')
            return PDB_JSON_NUMBER;
        if (byte != END || json->levels.count)
            fail_syntax(json, "a value");
        return PDB_JSON_NONE;
    }
}

/* The code unit of the \uXXXX that far ahead, or -1. */
static int32_t code_unit(pdb_json *json, size_t distance) {
    uint64_t unit;
    if (ahead(json, distance + 5) == END)
        return -1;
    const char *escape = json->at + distance;
    bool valid = escape[0] == '\\' && escape[1] == 'u' && (escape[3] | 0x20) != 'x';
    return valid && pdb_parse_hex((pdb_slice){escape + 2, 4}, &unit) ? (int32_t)unit : -1;
}

/* Appends what the escape that far ahead stands for, and returns its length. */
static size_t unescape(pdb_json *json, size_t distance) {
    static const char letters[] = "\"\\/bfnrt", characters[] = "\"\\/\b\f\n\r\t";
    int letter = ahead(json, distance + 1);
    const char *simple = letter > 0 ? strchr(letters, letter) : NULL;
    if (simple) {
        pdb_putc(&json->unescaped, characters[simple - letters]);
        return 2;
    }
    int32_t unit = code_unit(json, distance), low;
    if (unit < 0) {
        json->at += distance;
        fail_syntax(json, "an escape such as \\\\ or \\u00e9");
    }
    if (unit >> 10 == 0x36 && (low = code_unit(json, distance + 6)) >= 0 && low >> 10 == 0x37) {
        pdb_put_rune(&json->unescaped, 0x10000 + ((uint32_t)(unit & 0x3FF) << 10 | (low & 0x3FF)));
        return 12;
    }
    pdb_put_rune(&json->unescaped, unit >> 11 == 0x1B ? 0xFFFD : (uint32_t)unit);
    return 6;
}

/* Tokens last until the cursor moves again. */
static pdb_slice take_string(pdb_json *json) {
    size_t size = 1, plain = 1;
    json->unescaped.size = 0;
    for (int byte; (byte = ahead(json, size)) != '"';) {
        if (byte == '\\') {
            pdb_put(&json->unescaped, json->at + plain, size - plain);
            plain = size += unescape(json, size);
        } else if (byte >= ' ' || byte == '\t') {
            size++;
        } else {
            json->at += size;
            fail_syntax(json, "the closing quote of a string");
        }
    }
    pdb_slice last = {json->at + plain, size - plain};
    json->at += size + 1;
    if (plain == 1)
        return last;
    pdb_put(&json->unescaped, last.data, last.size);
    return pdb_buffer_slice(&json->unescaped);
}

static bool is_number(pdb_slice word) {
    pdb_slice rest = word;
    pdb_slice_take(&rest, "-");
    if (!pdb_take_digits(&rest).size)
        return pdb_slice_is(word, "NaN") || pdb_slice_is(rest, "Infinity");
    if (pdb_slice_take(&rest, ".") && !pdb_take_digits(&rest).size)
        return false;
    if (pdb_slice_take(&rest, "e") || pdb_slice_take(&rest, "E")) {
        (void)(pdb_slice_take(&rest, "-") || pdb_slice_take(&rest, "+"));
        return pdb_take_digits(&rest).size && !rest.size;
    }
    return !rest.size;
}

static inline bool is_in_word(int byte) {
    return pdb_is_digit((char)byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte == '.' || byte == '-' ||
           byte == '+';
}

static pdb_slice take_scalar(pdb_json *json, pdb_json_kind kind) {
    json->member_unread = false;
    if (kind == PDB_JSON_STRING)
        return take_string(json);
    size_t size = 0;
    while (is_in_word(ahead(json, size)))
        size++;
    pdb_slice word = {json->at, size};
    if (kind == PDB_JSON_NUMBER
            ? !is_number(word)
            : !pdb_slice_is(word, "null") && !pdb_slice_is(word, "true") && !pdb_slice_is(word, "false")) {
        if (json->levels.count && ahead(json, size) == END)
            json->at += size;
        fail_syntax(json, "a value");
    }
    json->at += size;
    return word;
}

void pdb_json_enter(pdb_json *json, pdb_json_kind kind, const char *what) {
    pdb_json_value found = {.kind = pdb_json_peek(json)};
    if (found.kind == PDB_JSON_NULL) {
        take_scalar(json, found.kind);
    } else {
        pdb_json_required(&found, kind, what);
        json->member_unread = false;
        json->at++;
    }
    if (json->levels.count == PDB_JSON_MAX_DEPTH)
        pdb_fail(PROFDB_LIMIT, "at byte %lld the JSON nests deeper than the limit of %d levels", offset_of(json),
                 PDB_JSON_MAX_DEPTH);
    PDB_PUSH(json->pool, json->levels,
             found.kind == PDB_JSON_NULL ? WAS_NULL
             : kind == PDB_JSON_OBJECT   ? IN_OBJECT
                                         : 0);
}

static inline bool next_item(pdb_json *json, char closer) {
    uint8_t *level = &json->levels.items[json->levels.count - 1];
    if (*level & WAS_NULL || next_byte(json) == closer) {
        json->at += !(*level & WAS_NULL);
        json->levels.count--;
        return false;
    }
    if (*level & HAS_ITEMS) {
        if (next_byte(json) != ',')
            fail_syntax(json, closer == ']' ? "',' or ']'" : "',' or '}'");
        json->at++;
    }
    *level |= HAS_ITEMS;
    return true;
}

bool pdb_json_element(pdb_json *json) {
    return next_item(json, ']');
}

bool pdb_json_element_or_end(pdb_json *json) {
    if (next_byte(json) != END && !next_item(json, ']'))
        return false;
    int byte = next_byte(json);
    if (byte != END && byte != ']')
        return true;
    json->at += byte == ']';
    json->levels.count--;
    return false;
}

static bool next_member(pdb_json *json, pdb_slice *key) {
    if (!next_item(json, '}'))
        return false;
    if (next_byte(json) != '"')
        fail_syntax(json, "a key in double quotes");
    pdb_slice text = take_string(json);
    pdb_buffer_set_size(&json->key, 0);
    pdb_put(&json->key, text.data, text.size);
    *key = pdb_buffer_slice(&json->key);
    if (next_byte(json) != ':')
        fail_syntax(json, "':'");
    json->at++;
    return json->member_unread = true;
}

static pdb_json_kind peek_value(pdb_json *json) {
    pdb_json_kind kind = pdb_json_peek(json);
    if (kind == PDB_JSON_NONE)
        fail_syntax(json, "a value");
    return kind;
}

static bool in_object(const pdb_json *json) {
    return json->levels.items[json->levels.count - 1] & IN_OBJECT;
}

void pdb_json_skip(pdb_json *json) {
    const size_t depth = json->levels.count;
    do {
        pdb_slice key;
        pdb_json_kind kind = peek_value(json);
        if (kind >= PDB_JSON_ARRAY)
            pdb_json_enter(json, kind, "");
        else
            take_scalar(json, kind);
        while (json->levels.count > depth && !(in_object(json) ? next_member(json, &key) : pdb_json_element(json)))
            continue;
    } while (json->levels.count > depth);
}

bool pdb_json_member(pdb_json *json, pdb_slice *key) {
    if (json->member_unread)
        pdb_json_skip(json);
    return next_member(json, key);
}

bool pdb_json_unwrapped_member(pdb_json *json, const char *const *wrappers, size_t *depth, pdb_slice *key) {
    for (bool entering = !*depth;;) {
        if (entering) {
            pdb_json_enter(json, PDB_JSON_OBJECT, "the document");
            ++*depth;
        }
        while (!pdb_json_member(json, key))
            if (!--*depth)
                return false;
        if (!(entering = pdb_index_of(key->data, wrappers) >= 0 && pdb_json_peek(json) == PDB_JSON_OBJECT))
            return true;
    }
}

bool pdb_json_next_document(pdb_json *json, bool *in_array) {
    while (!(*in_array && pdb_json_element(json))) {
        pdb_json_kind kind = pdb_json_peek(json);
        if (!(*in_array = kind == PDB_JSON_ARRAY))
            return kind != PDB_JSON_NONE;
        pdb_json_enter(json, kind, "");
    }
    return true;
}

void pdb_json_finish(pdb_json *json) {
    if (next_byte(json) != END)
        fail_syntax(json, "nothing after the document");
    if (json->input)
        json->input->line = 0;
}

static void push_value(pdb_json *json, arena *storage, pdb_json_value value) {
    storage->values++;
    if (json->kept.values + json->transient.values > PDB_JSON_MAX_VALUES)
        pdb_fail(PROFDB_LIMIT, "at byte %lld, more JSON values must be held at once than the limit of %d",
                 offset_of(json), PDB_JSON_MAX_VALUES);
    PDB_PUSH(json->pool, json->pending, value);
}

static void push_text(pdb_json *json, arena *storage, pdb_json_kind kind, pdb_slice text) {
    if (storage->room_size <= text.size) {
        storage->room_size = text.size < TEXT_CHUNK / 8 ? TEXT_CHUNK : text.size + 1;
        storage->room = pdb_alloc(storage->pool, storage->room_size, 1);
    }
    push_value(json, storage,
               (pdb_json_value){kind, (uint32_t)text.size, .text = memcpy(storage->room, text.data, text.size)});
    storage->room += text.size + 1;
    storage->room_size -= text.size + 1;
}

/* Moves a container's items out of `pending`, and returns the position of the container around it. */
static size_t close_container(pdb_json *json, arena *storage, size_t position) {
    pdb_json_value *container = &json->pending.items[position];
    size_t count = json->pending.count - position - 1, outer = container->outer;
    container->items =
        count ? memcpy(PDB_NEW(storage->pool, pdb_json_value, count), container + 1, count * sizeof *container) : NULL;
    container->size = (uint32_t)(container->kind == PDB_JSON_OBJECT ? count / 2 : count);
    json->pending.count = position + 1;
    return outer;
}

static bool wanted_member(pdb_json *json, const char *const *skipped_keys, pdb_slice *key) {
    for (pdb_slice found; pdb_json_member(json, &found);)
        if (!skipped_keys || pdb_index_of(found.data, skipped_keys) < 0) {
            *key = found;
            return true;
        }
    return false;
}

static const pdb_json_value *read_tree(pdb_json *json, arena *storage, const char *const *skipped_keys) {
    const size_t depth = json->levels.count;
    size_t innermost = json->pending.count = 0;
    do {
        pdb_json_kind kind = peek_value(json);
        if (kind >= PDB_JSON_ARRAY) {
            pdb_json_enter(json, kind, "");
            push_value(json, storage, (pdb_json_value){.kind = kind, .outer = innermost});
            innermost = json->pending.count - 1;
        } else {
            push_text(json, storage, kind, take_scalar(json, kind));
        }
        pdb_slice key = {0};
        while (json->levels.count > depth &&
               !(in_object(json) ? wanted_member(json, skipped_keys, &key) : pdb_json_element(json)))
            innermost = close_container(json, storage, innermost);
        if (key.data)
            push_text(json, storage, PDB_JSON_STRING, key);
    } while (json->levels.count > depth);
    return memcpy(PDB_NEW(storage->pool, pdb_json_value, 1), json->pending.items, sizeof(pdb_json_value));
}

const pdb_json_value *pdb_json_read(pdb_json *json) {
    pdb_json_kind kind = peek_value(json);
    if (kind < PDB_JSON_ARRAY) {
        /* Long arrays of numbers are common, and need no pool for each element. */
        pdb_slice text = take_scalar(json, kind);
        pdb_buffer_set_size(&json->scalar_text, 0);
        pdb_put(&json->scalar_text, text.data, text.size);
        json->scalar = (pdb_json_value){kind, (uint32_t)text.size, .text = json->scalar_text.data};
        return &json->scalar;
    }
    pdb_pool *former = json->transient.pool;
    json->transient = (arena){pdb_pool_new(json->pool)};
    pdb_pool_free(former);
    return read_tree(json, &json->transient, NULL);
}

const pdb_json_value *pdb_json_keep(pdb_json *json, const char *const *skipped_keys) {
    return read_tree(json, &json->kept, skipped_keys);
}

static int try_parsing(pdb_json *json, const pdb_json_value **value) {
    PDB_TRY(trap, &json->error);
    *value = pdb_json_read(json);
    pdb_json_finish(json);
    return pdb_trap_leave(&trap);
}

const pdb_json_value *pdb_json_parse(pdb_json *json, pdb_slice text, const char **cause) {
    const pdb_json_value *value = NULL;
    json->start = json->at = text.data;
    json->end = text.data + text.size;
    json->levels.count = 0;
    int status = try_parsing(json, &value);
    if (status != PROFDB_BAD_INPUT)
        pdb_check(status, &json->error);
    *cause = status < 0 ? json->error.message : NULL;
    return status < 0 ? NULL : value;
}
