/* Making and dropping the rows of `function_summary`. Its `lists` are a record with a slice for each list of read.h.
 * An empty slice is an empty list, or routes that are unknown because some values are negative. */
#include "store/tables.h"

typedef struct collector {
    pdb_entry_sum *lists;
    uint32_t list;
} collector;

static void begin_list(void *context, const pdb_term *term, uint32_t list) {
    (void)term;
    ((collector *)context)->list = list;
}

static void collect(void *context, const pdb_entry *entries, size_t count) {
    const collector *into = context;
    if (into->list != PDB_ROUTES) {
        pdb_add_to_sum(&into->lists[into->list], entries, count);
        return;
    }
    for (size_t at = 0; at < count; at++)
        PDB_PUSH(into->lists->pool, into->lists[PDB_ROUTES].entries, entries[at]);
}

/* Routes are bit sets, so they are combined by OR and not by addition. */
static void join_routes(pdb_pool *pool, pdb_entries *words) {
    pdb_map positions = {.pool = pool};
    size_t kept = 0;
    PDB_EACH (word, *words) {
        size_t at = pdb_map_index(&positions, word->node, kept);
        if (at == kept)
            words->items[kept++] = *word;
        words->items[at].value |= word->value;
    }
    words->count = kept;
}

static void put_number(pdb_buffer *json, const char *before, pdb_int128 number) {
    char text[PDB_NUMBER_SIZE];
    pdb_puts(json, before);
    pdb_puts(json, pdb_format_decimal(number, 0, text));
}

/* The lists are combined. The root's total is left out, so that the function with no name has the empty stack's. */
static void put_json(pdb_pool *pool, pdb_buffer *json, const pdb_entry_sum *lists, size_t count) {
    pdb_entries selves = {0};
    for (size_t list = PDB_SELVES; list < count; list++)
        PDB_EACH (entry, lists[list].entries)
            PDB_PUSH(pool, selves, (pdb_entry){.node = entry->node, .value = entry->value});
    pdb_entries_combine(pool, &selves);
    size_t next = 0;
    pdb_putc(json, '{');
    PDB_EACH (function, lists[PDB_TOTALS].entries) {
        pdb_int128 self =
            next < selves.count && selves.items[next].node == function->node ? selves.items[next++].value : 0;
        pdb_int128 total = function->node ? function->value : self;
        if (!self && !total)
            continue;
        put_number(json, json->size > 1 ? ",\"" : "\"", function->node);
        put_number(json, "\":[", self);
        put_number(json, ",", total);
        pdb_putc(json, ']');
    }
    pdb_putc(json, '}');
}

pdb_function_summary pdb_summarise_functions(pdb_pool *pool, pdb_function_reader *reader, const pdb_plan_steps *steps,
                                             bool from_paths) {
    size_t count = PDB_SELVES + pdb_category_count(pdb_function_reader_rules(reader));
    collector into = {PDB_NEW(pool, pdb_entry_sum, count)};
    for (size_t list = 0; list < count; list++)
        into.lists[list].pool = pool;
    pdb_function_visitor visitor = {
        .totals = true, .routes = true, .begin = begin_list, .sink = collect, .context = &into};
    bool has_routes = from_paths ? pdb_sum_functions_from_paths(reader, steps->items, visitor)
                                 : pdb_sum_functions(reader, steps, visitor);
    join_routes(pool, &into.lists[PDB_ROUTES].entries);
    pdb_function_summary made = {pdb_buffer_new(pool), pdb_buffer_new(pool)};
    for (uint32_t list = 0; list < count; list++)
        if (list == PDB_ROUTES ? has_routes : into.lists[list].entries.count > 0)
            pdb_record_put_entries(&made.lists, &into.lists[list].entries, pdb_list_level(list));
        else
            pdb_record_put_slice(&made.lists, pdb_slice_of(""));
    pdb_record_seal(&made.lists);
    put_json(pool, &made.json, into.lists, count);
    return made;
}

static pdb_entries unpacked(pdb_pool *pool, pdb_slice packed, uint32_t list) {
    pdb_entry_sum sum = {.pool = pool};
    if (packed.size)
        pdb_entries_unpack(packed, pdb_list_level(list), 1, pdb_add_to_sum, &sum);
    return sum.entries;
}

/* Negative values that cancel in the sum leave a summary without the routes that it could have. */
bool pdb_same_function_lists(pdb_slice stored, pdb_slice made) {
    pdb_pool *pool = pdb_scratch();
    stored = pdb_record_open(stored);
    made = pdb_record_open(made);
    bool same = true;
    for (uint32_t list = 0; same && (stored.size || made.size); list++) {
        pdb_slice packed = pdb_record_take_slice(&stored);
        pdb_entries a = unpacked(pool, packed, list), b = unpacked(pool, pdb_record_take_slice(&made), list);
        same = (list == PDB_ROUTES && !packed.size) ||
               (a.count == b.count && (!a.items || !b.items || !memcmp(a.items, b.items, a.count * sizeof *a.items)));
    }
    pdb_pool_free(pool);
    return same;
}

void pdb_drop_function_summaries(profdb *db, const pdb_map *functions) {
    pdb_pool *pool = pdb_scratch();
    pdb_ids affected = {0};
    for (sqlite3_stmt *row = pdb_sql(db, "SELECT rollup_id, lists FROM function_summary", ""); pdb_step(row);) {
        pdb_slice rest = pdb_record_open(pdb_column_bytes(row, 1));
        pdb_record_take_slice(&rest);
        pdb_entries totals = unpacked(pool, pdb_record_take_slice(&rest), PDB_TOTALS);
        bool has_any = false;
        PDB_EACH (total, totals)
            has_any |= pdb_map_get(functions, total->node) != 0;
        if (has_any)
            PDB_PUSH(pool, affected, pdb_column_int(row, 0));
        pdb_resize(pool, totals.items, 0, 0);
    }
    PDB_EACH (id, affected)
        pdb_drop_function_summary(db, *id);
    pdb_pool_free(pool);
}
