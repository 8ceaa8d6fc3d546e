/* From an address to its source line and the calls inlined there. libdw's own search needs .debug_aranges, which clang
 * does not write, and reads a unit anew for each address. So this keeps the ranges of all units, and those of the
 * functions in each unit that has been needed. */
#include "symbols/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* A function, or a call that was inlined. */
typedef struct scope {
    Dwarf_Die die;
    uint32_t caller; /* from 1; 0 for a function */
    uint32_t depth;
} scope;

typedef struct unit {
    Dwarf_Die die, contents; /* they differ with -gsplit-dwarf */
    bool loaded;
    pdb_code_ranges ranges; /* of its scopes */
} unit;

struct pdb_dwarf_lines {
    pdb_pool *pool;
    PDB_ARRAY(unit) units;
    pdb_code_ranges ranges; /* of the units */
    PDB_ARRAY(scope) scopes;
    pdb_interner paths;
};

/* Linkers leave the code that they have dropped at address 0 or 1, from where it would cover real code. */
static bool add_ranges(pdb_pool *pool, pdb_code_ranges *ranges, Dwarf_Die *die, size_t item, uint32_t rank) {
    size_t before = ranges->count;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
        if (start > 1 && end > start)
            PDB_PUSH(pool, *ranges, (pdb_code_range){start, end, (uint32_t)item, rank});
    return ranges->count > before;
}

pdb_dwarf_lines *pdb_dwarf_lines_new(pdb_pool *pool, const pdb_elf_file *file) {
    pdb_dwarf_lines *self = PDB_NEW(pool, pdb_dwarf_lines, 1);
    *self = (pdb_dwarf_lines){.pool = pool, .paths.pool = pool};
    Dwarf_Die die;
    int status;
    for (Dwarf_CU *each = NULL; (status = dwarf_get_units(file->dwarf, each, &each, NULL, NULL, &die, NULL)) == 0;)
        if (die.addr && add_ranges(pool, &self->ranges, &die, self->units.count, 0))
            PDB_PUSH(pool, self->units, (unit){.die = die});
    pdb_code_ranges_sort(&self->ranges);
    return status > 0 && self->units.count ? self : NULL;
}

/* Returns the scope that the entry's children are in. Code within a function that was dropped is in none. */
static uint32_t add_scope(pdb_dwarf_lines *self, unit *own, Dwarf_Die *die, uint32_t outer) {
    int tag = dwarf_tag(die);
    if (tag != DW_TAG_subprogram && (tag != DW_TAG_inlined_subroutine || !outer))
        return outer;
    scope made = {.die = *die};
    if (tag == DW_TAG_inlined_subroutine)
        made = (scope){*die, outer, self->scopes.items[outer - 1].depth + 1};
    if (!add_ranges(self->pool, &own->ranges, die, self->scopes.count, made.depth) && tag == DW_TAG_subprogram)
        return 0;
    PDB_PUSH(self->pool, self->scopes, made);
    return (uint32_t)self->scopes.count;
}

static void load_scopes(pdb_dwarf_lines *self, unit *own) {
    typedef struct pending {
        Dwarf_Die die;
        uint32_t outer;
    } pending;
    pdb_pool *pool = pdb_pool_new(self->pool);
    PDB_ARRAY(pending) stack = {0};
    uint8_t type = 0;
    Dwarf_Die next;
    dwarf_cu_info(own->die.cu, NULL, &type, NULL, &own->contents, NULL, NULL, NULL);
    if (type != DW_UT_skeleton || !own->contents.addr)
        own->contents = own->die;
    own->ranges.count = 0;
    if (dwarf_child(&own->contents, &next) == 0)
        PDB_PUSH(pool, stack, (pending){next, 0});
    while (stack.count) {
        pending entry = stack.items[--stack.count];
        uint32_t inner = add_scope(self, own, &entry.die, entry.outer);
        /* In a damaged file, a sibling may lie among the children, which would then be walked again and again. */
        if (dwarf_siblingof(&entry.die, &next) == 0 &&
            (!stack.count || next.addr < stack.items[stack.count - 1].die.addr))
            PDB_PUSH(pool, stack, (pending){next, entry.outer});
        if (dwarf_child(&entry.die, &next) == 0 && (!stack.count || next.addr < stack.items[stack.count - 1].die.addr))
            PDB_PUSH(pool, stack, (pending){next, inner});
    }
    pdb_pool_free(pool);
    pdb_code_ranges_sort(&own->ranges);
    own->loaded = true;
}

static const char *text_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static bool read_number(Dwarf_Die *die, unsigned name, Dwarf_Word *number) {
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

/* Prefixes a relative path with the compilation directory, unless libdw has: that directory may be relative too. */
static const char *whole_path(pdb_dwarf_lines *self, unit *own, const char *path) {
    const char *folder = text_of(&own->die, DW_AT_comp_dir);
    if (!path || *path == '/' || !folder || !*folder || (pdb_starts(path, folder) && path[strlen(folder)] == '/'))
        return path;
    pdb_pool *pool = pdb_pool_new(self->pool);
    uint32_t index = pdb_intern_text(&self->paths, pdb_format(pool, "%s/%s", folder, path));
    pdb_pool_free(pool);
    return pdb_interner_text(&self->paths, index);
}

static pdb_source_line call_site(pdb_dwarf_lines *self, unit *own, Dwarf_Die *inlined) {
    pdb_source_line site = {0};
    Dwarf_Files *files;
    Dwarf_Word number;
    if (read_number(inlined, DW_AT_call_file, &number) && dwarf_getsrcfiles(&own->die, &files, NULL) == 0)
        site.file = whole_path(self, own, dwarf_filesrc(files, number, NULL, NULL));
    if (read_number(inlined, DW_AT_call_line, &number) && number <= INT32_MAX)
        site.line = (int)number;
    return site;
}

void pdb_dwarf_lines_at(pdb_dwarf_lines *self, uint64_t address, pdb_source_lines *lines) {
    const pdb_code_range *found = pdb_code_ranges_find(&self->ranges, address);
    if (!found)
        return;
    unit *own = &self->units.items[found->item];
    if (!own->loaded)
        load_scopes(self, own);
    Dwarf_Line *row = dwarf_getsrc_die(&own->die, address);
    if (!row)
        return;
    pdb_source_line place = {.file = whole_path(self, own, dwarf_linesrc(row, NULL, NULL))};
    dwarf_lineno(row, &place.line);
    found = pdb_code_ranges_find(&own->ranges, address);
    for (scope *inner = found ? &self->scopes.items[found->item] : NULL; inner;) {
        place.function = text_of(&inner->die, DW_AT_linkage_name)
                             ?: text_of(&inner->die, DW_AT_MIPS_linkage_name) ?: text_of(&inner->die, DW_AT_name);
        dwarf_decl_line(&inner->die, &place.start_line);
        if (!inner->caller)
            break;
        PDB_PUSH(self->pool, *lines, place);
        place = call_site(self, own, &inner->die);
        inner = &self->scopes.items[inner->caller - 1];
    }
    PDB_PUSH(self->pool, *lines, place);
}
