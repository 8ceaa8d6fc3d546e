#include "read/callgraph/marshal.h"

/* pstats nests a tuple in a dict in a tuple in a dict, so the recursion here is shallow. */
enum { MAX_NESTING = 5, REFERABLE = 0x80, MAX_LONG_DIGITS = 5 };

typedef struct loader {
    pdb_reading *reading;
    pdb_slice rest;
    PDB_ARRAY(pdb_marshal_value) references, interned, open;
} loader;

static pdb_slice take(loader *self, uint64_t size) {
    if (size > self->rest.size)
        pdb_fail(PROFDB_BAD_INPUT, "the file is cut short");
    pdb_slice taken = {self->rest.data, size};
    self->rest = pdb_slice_after(self->rest, size);
    self->reading->position += (int64_t)size;
    return taken;
}

static uint64_t take_unsigned(loader *self, size_t size) {
    return pdb_load_unsigned(take(self, size).data, size, false);
}

static pdb_marshal_value number(double value) {
    return (pdb_marshal_value){PDB_MARSHAL_NUMBER, .number = value};
}

static pdb_marshal_value load_long(loader *self) {
    int32_t digits = (int32_t)take_unsigned(self, 4);
    if (digits < -MAX_LONG_DIGITS || digits > MAX_LONG_DIGITS)
        pdb_fail(PROFDB_BAD_INPUT, "an integer is too large");
    double value = 0, place = digits < 0 ? -1 : 1;
    for (int left = digits < 0 ? -digits : digits; left--; place *= 1 << 15)
        value += place * (double)take_unsigned(self, 2);
    return number(value);
}

static pdb_marshal_value load_string(loader *self, size_t size_of_length) {
    pdb_slice text = take(self, take_unsigned(self, size_of_length));
    return (pdb_marshal_value){PDB_MARSHAL_STRING, .text = pdb_recording_string(self->reading->recording, text)};
}

/* pstats shares no dict, and a file that did could make little text stand for much work. */
static pdb_marshal_value look_up(const pdb_marshal_value *known, size_t count, uint64_t index) {
    if (index >= count || !known[index].kind)
        pdb_fail(PROFDB_BAD_INPUT, "it refers to a value that has not been given, or that holds a dict");
    return known[index];
}

static pdb_marshal_value load(loader *self, int nesting);

/* A dict has no count, and ends at a mark. */
static pdb_marshal_value load_items(loader *self, pdb_marshal_kind kind, uint64_t count,
                                    int nesting) { // NOLINT(misc-no-recursion)
    pdb_pool *pool = self->reading->scratch;
    size_t first = self->open.count;
    while (kind == PDB_MARSHAL_DICT ? (self->open.count - first) % 2 || !pdb_slice_starts(self->rest, "0")
                                    : count-- > 0) {
        pdb_marshal_value item = load(self, nesting + 1);
        PDB_PUSH(pool, self->open, item);
    }
    take(self, kind == PDB_MARSHAL_DICT);
    count = self->open.count - first;
    pdb_marshal_value *items = PDB_NEW(pool, pdb_marshal_value, count);
    for (size_t at = 0; at < count; at++)
        items[at] = self->open.items[first + at];
    self->open.count = first;
    return (pdb_marshal_value){kind, (uint32_t)count, .items = items};
}

static pdb_marshal_value load_of_type(loader *self, int type, int nesting) { // NOLINT(misc-no-recursion)
    pdb_marshal_value value;
    uint64_t bits;
    double real;
    switch (type) {
    case '{':
        return load_items(self, PDB_MARSHAL_DICT, 0, nesting);
    case '(':
    case ')':
        return load_items(self, PDB_MARSHAL_TUPLE, take_unsigned(self, type == '(' ? 4 : 1), nesting);
    case 'i':
        return number((int32_t)take_unsigned(self, 4));
    case 'I':
        return number((double)(int64_t)take_unsigned(self, 8));
    case 'l':
        return load_long(self);
    case 'g':
        bits = take_unsigned(self, 8);
        memcpy(&real, &bits, sizeof real);
        return number(real);
    case 'z':
    case 'Z':
        return load_string(self, 1);
    case 'a':
    case 'A':
    case 'u':
    case 's':
        return load_string(self, 4);
    case 't':
        value = load_string(self, 4);
        PDB_PUSH(self->reading->scratch, self->interned, value);
        return value;
    case 'R':
        return look_up(self->interned.items, self->interned.count, take_unsigned(self, 4));
    case 'r':
        return look_up(self->references.items, self->references.count, take_unsigned(self, 4));
    default:
        pdb_fail(PROFDB_BAD_INPUT, "a value has the type 0x%02x, which pstats does not write", type);
    }
}

static pdb_marshal_value load(loader *self, int nesting) { // NOLINT(misc-no-recursion)
    if (nesting > MAX_NESTING)
        pdb_fail(PROFDB_BAD_INPUT, "its values nest more deeply than those of pstats");
    int type = (int)take_unsigned(self, 1);
    size_t reference = self->references.count;
    if (type & REFERABLE)
        PDB_PUSH(self->reading->scratch, self->references, (pdb_marshal_value){0});
    pdb_marshal_value value = load_of_type(self, type & ~REFERABLE, nesting);
    const pdb_marshal_value *last =
        value.kind == PDB_MARSHAL_TUPLE && value.count ? &value.items[value.count - 1] : &value;
    if ((type & REFERABLE) && last->kind != PDB_MARSHAL_DICT)
        self->references.items[reference] = value;
    return value;
}

pdb_marshal_value pdb_marshal_load(pdb_reading *reading) {
    loader self = {.reading = reading, .rest = pdb_input_rest(reading->input)};
    reading->place = "byte";
    pdb_marshal_value value = load(&self, 1);
    if (self.rest.size)
        pdb_fail(PROFDB_BAD_INPUT, "more follows the statistics; ingest each file by itself");
    reading->place = NULL;
    return value;
}
