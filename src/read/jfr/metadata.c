/* A chunk's metadata: a table of strings, then a tree of elements with attributes, like XML.
 * The types are its `class` elements, which hold `field` elements, which hold `annotation` elements. */
#include "base/units.h"
#include "read/jfr/chunk.h"

/* The JDK's takes about 100 KiB. */
enum { MAX_METADATA = 16 << 20, MAX_ELEMENT_DEPTH = 16 };

typedef enum role { OTHER, CLASS, FIELD, ANNOTATION } role;

typedef struct element {
    role role;
    const char *name, *id, *type, *pooled, *dimension, *value; /* attributes; "" if absent */
    size_t children_left;
} element;

typedef struct metadata {
    pdb_jfr_cursor *cursor;
    pdb_jfr_chunk *chunk;
    pdb_strings strings;
} metadata;

static const struct {
    const char *name;
    pdb_jfr_encoding encoding;
    unsigned width;
} primitives[] = {
    {"boolean", PDB_JFR_INTEGER, 1}, {"byte", PDB_JFR_INTEGER, 1}, {"char", PDB_JFR_INTEGER, 2},
    {"short", PDB_JFR_INTEGER, 2},   {"int", PDB_JFR_INTEGER, 4},  {"long", PDB_JFR_INTEGER, 8},
    {"float", PDB_JFR_FIXED, 4},     {"double", PDB_JFR_FIXED, 8}, {"java.lang.String", PDB_JFR_STRING},
};

static void read_strings(metadata *all) {
    pdb_pool *pool = all->chunk->pool;
    pdb_buffer text = pdb_buffer_new(pool);
    for (size_t count = pdb_jfr_read_count(all->cursor); count--;) {
        pdb_buffer_set_size(&text, 0);
        if (!pdb_jfr_read_string(all->cursor, &text))
            pdb_jfr_fail(all->cursor, "a string of the metadata refers to a pool");
        /* Only names and numbers matter here, and cutting the rest short bounds the cost of comparing them. */
        const size_t max_size = 200;
        PDB_PUSH(pool, all->strings,
                 text.size ? pdb_strndup(pool, text.data, text.size < max_size ? text.size : max_size) : "");
    }
}

static const char *read_word(metadata *all) {
    uint64_t index = (uint64_t)pdb_jfr_read_integer(all->cursor, 4);
    if (index >= all->strings.count)
        pdb_jfr_fail(all->cursor, "the metadata refers to a string that it lacks");
    return all->strings.items[index];
}

static element read_element(metadata *all, role parent) {
    static const char *const keys[] = {"name", "id", "class", "constantPool", "dimension", "value", NULL};
    element read = {OTHER, "", "", "", "", "", ""};
    const char **attributes[] = {&read.name, &read.id, &read.type, &read.pooled, &read.dimension, &read.value};
    const char *tag = read_word(all);
    if (parent == OTHER && pdb_same(tag, "class"))
        read.role = CLASS;
    else if (parent == CLASS && pdb_same(tag, "field"))
        read.role = FIELD;
    else if (parent == FIELD && pdb_same(tag, "annotation"))
        read.role = ANNOTATION;
    for (size_t count = pdb_jfr_read_count(all->cursor); count--;) {
        int key = pdb_index_of(read_word(all), keys);
        const char *value = read_word(all);
        if (key >= 0)
            *attributes[key] = value;
    }
    read.children_left = pdb_jfr_read_count(all->cursor);
    return read;
}

static int64_t type_id(const metadata *all, const char *text) {
    int64_t id;
    if (!pdb_parse_int(pdb_slice_of(text), &id))
        pdb_jfr_fail(all->cursor, "a type in the metadata has no id");
    return id;
}

static void add_type(metadata *all, const element *class) {
    pdb_jfr_chunk *chunk = all->chunk;
    pdb_jfr_type type = {class->name, type_id(all, class->id), .constants = {.pool = chunk->pool}};
    for (size_t index = 0; index < PDB_COUNT(primitives); index++)
        if (pdb_same(primitives[index].name, type.name))
            type.encoding = primitives[index].encoding, type.width = primitives[index].width;
    PDB_PUSH(chunk->pool, chunk->types, type);
    pdb_map_add(&chunk->type_positions, (uint64_t)type.id, (uint32_t)chunk->types.count);
}

static void describe_last_type(metadata *all, const element *part) {
    pdb_jfr_type *type = &all->chunk->types.items[all->chunk->types.count - 1];
    if (part->role == FIELD) {
        pdb_jfr_field field = {part->name, type_id(all, part->type), .pooled = pdb_same(part->pooled, "true"),
                               .array = pdb_same(part->dimension, "1")};
        PDB_PUSH(all->chunk->pool, type->fields, field);
    } else if (type->fields.count && pdb_slice_ends(pdb_slice_of(part->value), "SECONDS")) {
        pdb_unit unit = pdb_unit_from(part->value);
        if (pdb_same(unit.name, "nanoseconds"))
            type->fields.items[type->fields.count - 1].unit_ns = unit.factor;
    }
}

void pdb_jfr_read_metadata(pdb_jfr_cursor *cursor) {
    metadata all = {cursor, cursor->chunk};
    if (cursor->end - cursor->at > MAX_METADATA)
        pdb_fail(PROFDB_LIMIT, "its metadata is larger than the limit of %d MiB", MAX_METADATA >> 20);
    /* Its start, duration and id. */
    for (int field = 0; field < 3; field++)
        pdb_jfr_read_integer(cursor, 8);
    read_strings(&all);
    element path[MAX_ELEMENT_DEPTH] = {{.children_left = 1}};
    for (size_t depth = 1; depth;) {
        element *parent = &path[depth - 1];
        if (!parent->children_left--) {
            depth--;
            continue;
        }
        if (depth == MAX_ELEMENT_DEPTH)
            pdb_jfr_fail(cursor, "its metadata is nested too deeply");
        element child = read_element(&all, parent->role);
        if (child.role == CLASS)
            add_type(&all, &child);
        else if (child.role != OTHER)
            describe_last_type(&all, &child);
        path[depth++] = child;
    }
    PDB_EACH (type, all.chunk->types)
        PDB_EACH (field, type->fields)
            field->type = pdb_jfr_type_with_id(all.chunk, field->type_id);
}
