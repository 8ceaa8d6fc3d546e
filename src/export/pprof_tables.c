#include "export/pprof_tables.h"

#include <fnmatch.h>

/* Only offsets are stored, so each module is given a range of addresses of this size. */
#define MAPPING_SPAN (UINT64_C(1) << 40)
#define PAGE_MASK UINT64_C(0xFFF)

typedef struct known_frame {
    uint32_t id; /* of the stored frame; 0 until it is loaded */
    bool inlined;
    uint32_t function_id, mapping_id; /* 0 is none */
    int64_t line;
    uint64_t offset;
} known_frame;

/* The location whose innermost frame is a node's, and the node that calls its outermost. */
typedef struct call {
    uint32_t location_id, caller;
} call;

struct pdb_pprof_tables {
    pdb_pool *pool;
    profdb *db;
    const pdb_tree *tree;
    known_frame *frames; /* by symbol */
    call *calls;         /* by node */
    int64_t spelling_id; /* for which those two hold */
    pdb_map spelling;

    pdb_interner strings, mapping_keys, function_keys, location_keys;
    PDB_ARRAY(Pprof__Mapping *) mappings;
    PDB_ARRAY(Pprof__Function *) functions;
    PDB_ARRAY(Pprof__Location *) locations;
    pdb_indexes symbols, frame_ids;
    pdb_location_ids stack;
};

pdb_pprof_tables *pdb_pprof_tables_new(pdb_pool *pool, profdb *db, const pdb_tree *tree) {
    pdb_pprof_tables *tables = PDB_NEW(pool, pdb_pprof_tables, 1);
    *tables = (pdb_pprof_tables){.pool = pool, .db = db, .tree = tree, .spelling.pool = pool};
    tables->frames = PDB_NEW(pool, known_frame, tree->symbols->count);
    tables->calls = PDB_NEW(pool, call, tree->nodes.count);
    tables->strings.pool = tables->mapping_keys.pool = tables->function_keys.pool = tables->location_keys.pool = pool;
    pdb_pprof_string(tables, "");
    return tables;
}

void pdb_pprof_use_spelling(pdb_pprof_tables *tables, int64_t spelling_id) {
    if (spelling_id == tables->spelling_id)
        return;
    tables->spelling_id = spelling_id;
    pdb_map_clear(&tables->spelling);
    pdb_load_spelling(tables->db, spelling_id, &tables->spelling);
    memset(tables->frames, 0, tables->tree->symbols->count * sizeof *tables->frames);
    memset(tables->calls, 0, tables->tree->nodes.count * sizeof *tables->calls);
}

int64_t pdb_pprof_string(pdb_pprof_tables *tables, const char *text) {
    return pdb_intern_text(&tables->strings, text);
}

static uint32_t mapping_for(pdb_pprof_tables *tables, const pdb_stored_frame *frame, bool named) {
    if (!*frame->module && !*frame->build_id)
        return 0;
    int64_t key[] = {pdb_pprof_string(tables, frame->module), pdb_pprof_string(tables, frame->build_id), named};
    uint32_t index = pdb_intern(&tables->mapping_keys, key, sizeof key);
    if (index == tables->mappings.count) {
        Pprof__Mapping *mapping = PDB_NEW(tables->pool, Pprof__Mapping, 1);
        pprof__mapping__init(mapping);
        mapping->id = index + 1;
        mapping->filename = key[0];
        mapping->build_id = key[1];
        /* pprof looks for the binaries only of mappings that lack these. */
        mapping->has_functions = mapping->has_filenames = mapping->has_line_numbers = named;
        mapping->has_inline_frames = named;
        PDB_PUSH(tables->pool, tables->mappings, mapping);
    }
    Pprof__Mapping *mapping = tables->mappings.items[index];
    if (frame->address > mapping->memory_limit)
        mapping->memory_limit = frame->address;
    return index + 1;
}

static uint32_t function_for(pdb_pprof_tables *tables, pdb_pool *scratch, const pdb_stored_frame *frame) {
    /* pprof merges by name, and an unqualified name alone would merge the functions of different files. */
    const pdb_raw_function *raw = &frame->raw;
    pdb_position position = {.line = raw->start_line, .column = raw->column};
    const char *name = frame->flags & PDB_FRAME_UNQUALIFIED
                           ? pdb_function_name(scratch, raw->symbol, raw->file, position)
                           : frame->raw_name;
    if (!*name && !*raw->file)
        return 0;
    const char *system_name = *frame->system_name ? frame->system_name : frame->raw_name;
    int64_t key[4] = {pdb_pprof_string(tables, name), [3] = frame->start_line};
    key[1] = pdb_pprof_string(tables, system_name);
    key[2] = pdb_pprof_string(tables, raw->file);
    uint32_t index = pdb_intern(&tables->function_keys, key, sizeof key);
    if (index == tables->functions.count) {
        Pprof__Function *function = PDB_NEW(tables->pool, Pprof__Function, 1);
        pprof__function__init(function);
        function->id = index + 1;
        function->name = key[0];
        function->system_name = key[1];
        function->filename = key[2];
        function->start_line = key[3];
        PDB_PUSH(tables->pool, tables->functions, function);
    }
    return index + 1;
}

static const known_frame *frame_of(pdb_pprof_tables *tables, uint32_t symbol) {
    known_frame *known = &tables->frames[symbol];
    if (known->id)
        return known;
    pdb_pool *scratch = pdb_pool_new(tables->pool);
    uint32_t id = (uint32_t)tables->tree->symbols->items[symbol].frame_id, own = pdb_map_get(&tables->spelling, id);
    id = own ? own : id;
    pdb_stored_frame frame = pdb_load_frame(scratch, tables->db, id);
    *known = (known_frame){.id = id,
                           .inlined = frame.flags & PDB_FRAME_INLINED,
                           .function_id = function_for(tables, scratch, &frame),
                           .line = frame.line,
                           .offset = frame.address};
    known->mapping_id = mapping_for(tables, &frame, known->function_id);
    pdb_pool_free(scratch);
    return known;
}

/* `symbols` holds its frames, innermost first. */
static void add_location(pdb_pprof_tables *tables) {
    size_t count = tables->symbols.count;
    Pprof__Location *location = PDB_NEW(tables->pool, Pprof__Location, 1);
    pprof__location__init(location);
    location->id = tables->locations.count + 1;
    location->line = PDB_NEW(tables->pool, Pprof__Line *, count);
    PDB_EACH (symbol, tables->symbols) {
        const known_frame *frame = frame_of(tables, *symbol);
        location->mapping_id = frame->mapping_id;
        location->address = frame->offset;
        if (!frame->function_id)
            continue;
        Pprof__Line *line = location->line[location->n_line++] = PDB_NEW(tables->pool, Pprof__Line, 1);
        pprof__line__init(line);
        line->function_id = frame->function_id;
        line->line = frame->line;
    }
    PDB_PUSH(tables->pool, tables->locations, location);
}

/* A location is a real frame with the calls that were inlined into it. */
static call call_at(pdb_pprof_tables *tables, uint32_t node) {
    const pdb_node *nodes = tables->tree->nodes.items;
    tables->symbols.count = tables->frame_ids.count = 0;
    for (bool joins = true; joins;) {
        const known_frame *frame = frame_of(tables, nodes[node].symbol);
        PDB_PUSH(tables->pool, tables->symbols, nodes[node].symbol);
        PDB_PUSH(tables->pool, tables->frame_ids, frame->id);
        node = nodes[node].parent;
        joins = node && frame->inlined && frame->function_id && frame_of(tables, nodes[node].symbol)->function_id;
    }
    uint32_t index =
        pdb_intern(&tables->location_keys, tables->frame_ids.items, tables->frame_ids.count * sizeof(uint32_t));
    if (index == tables->locations.count)
        add_location(tables);
    return (call){.location_id = index + 1, .caller = node};
}

const pdb_location_ids *pdb_pprof_stack(pdb_pprof_tables *tables, uint32_t node) {
    for (tables->stack.count = 0; node; node = tables->calls[node].caller) {
        if (!tables->calls[node].location_id)
            tables->calls[node] = call_at(tables, node);
        PDB_PUSH(tables->pool, tables->stack, tables->calls[node].location_id);
    }
    return &tables->stack;
}

/* Turns offsets into addresses. An offset too large for that is an address already, as the kernel's are. */
static void place_mappings(pdb_pprof_tables *tables) {
    PDB_EACH (entry, tables->mappings) {
        Pprof__Mapping *mapping = *entry;
        bool absolute = mapping->memory_limit >= MAPPING_SPAN / 2 || mapping->id >= INT64_MAX / MAPPING_SPAN;
        mapping->memory_start = absolute ? 0 : mapping->id * MAPPING_SPAN;
        mapping->memory_limit = absolute ? UINT64_MAX : mapping->memory_start + (mapping->memory_limit | PAGE_MASK) + 1;
    }
    PDB_EACH (location, tables->locations)
        if ((*location)->mapping_id && (*location)->address)
            (*location)->address += tables->mappings.items[(*location)->mapping_id - 1]->memory_start;
}

static bool is_executable(const char *path) {
    static const char *const others[] = {"",        "\\[*",  "vmlinux*", "*.so",  "*.so.*",
                                         "*.dylib", "*.dll", "*.ko",     "*.map", "anon"};
    for (size_t at = 0; at < PDB_COUNT(others); at++)
        if (fnmatch(others[at], pdb_base_name(path), 0) == 0)
            return false;
    return true;
}

/* `pprof BINARY FILE` applies the binary to the first mapping. That is the executable with the most locations, and one
 * that lacks symbols goes before one that has them. */
static void put_main_executable_first(pdb_pprof_tables *tables) {
    Pprof__Mapping **mappings = tables->mappings.items;
    size_t *uses = PDB_NEW(tables->pool, size_t, tables->mappings.count + 1), best = 0, best_rank = 0;
    PDB_EACH (location, tables->locations)
        uses[(*location)->mapping_id]++;
    for (size_t at = 0; at < tables->mappings.count; at++) {
        size_t rank = uses[at + 1] + (mappings[at]->has_functions ? 0 : tables->locations.count);
        if (rank > best_rank && is_executable(pdb_interner_text(&tables->strings, (uint32_t)mappings[at]->filename)))
            best = at, best_rank = rank;
    }
    if (best) {
        Pprof__Mapping *executable = mappings[best];
        mappings[best] = mappings[0];
        mappings[0] = executable;
    }
}

void pdb_pprof_tables_fill(pdb_pprof_tables *tables, Pprof__Profile *profile) {
    place_mappings(tables);
    put_main_executable_first(tables);
    profile->mapping = tables->mappings.items;
    profile->n_mapping = tables->mappings.count;
    profile->location = tables->locations.items;
    profile->n_location = tables->locations.count;
    profile->function = tables->functions.items;
    profile->n_function = tables->functions.count;
    profile->string_table = PDB_NEW(tables->pool, ProtobufCBinaryData, tables->strings.keys.count);
    PDB_EACH (text, tables->strings.keys)
        profile->string_table[profile->n_string_table++] = (ProtobufCBinaryData){text->size, (uint8_t *)text->data};
}
