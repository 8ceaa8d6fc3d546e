#include "symbols/binary.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>

/* Prelinking moves a binary's addresses, and leaves those of its debug file. */
static uint64_t shift_to(const pdb_binary *self, const pdb_elf_file *file) {
    return file->segments.count ? file->first_address - self->layout->first_address : 0;
}

/* Of several names for one function, people know the global one with the fewest underscores. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name) {
    size_t underscores = strspn(name, "_");
    return (symbol->st_size ? 8 : 0) + (GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? 0 : 4) +
           (uint32_t)(underscores < 3 ? 3 - underscores : 0);
}

static void add_functions(pdb_binary *self, const pdb_elf_file *file, Elf_Scn *table, const GElf_Shdr *header) {
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    GElf_Shdr section;
    for (int at = 0; gelf_getsym(data, at, &symbol); at++) {
        int type = GELF_ST_TYPE(symbol.st_info);
        const char *name = elf_strptr(file->elf, header->sh_link, symbol.st_name);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || symbol.st_shndx == SHN_UNDEF || !name || !*name)
            continue;
        /* On ARM, the lowest bit marks Thumb code. */
        uint64_t start = symbol.st_value - (file->machine == EM_ARM ? symbol.st_value % 2 : 0),
                 end = start + symbol.st_size;
        /* Hand-written code may have no size. It ends at the next function, which only a full table shows. */
        if (!symbol.st_size && header->sh_type == SHT_SYMTAB &&
            gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &section))
            end = section.sh_addr + section.sh_size;
        PDB_PUSH(self->pool, self->functions,
                 (pdb_code_range){start - shift_to(self, file), end - shift_to(self, file),
                                  (uint32_t)self->function_names.count, rank_of(&symbol, name)});
        PDB_PUSH(self->pool, self->function_names,
                 strchr(name, '@') ? pdb_strndup(self->pool, name, strcspn(name, "@")) : name);
    }
}

static void load_functions(pdb_binary *self) {
    const pdb_elf_file *file = self->symbol_file ? self->symbol_file : self->layout;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == (file->has_symtab ? SHT_SYMTAB : SHT_DYNSYM))
            add_functions(self, file, section, &header);
    pdb_code_ranges_sort(&self->functions);
    uint64_t next_start = UINT64_MAX;
    for (size_t at = self->functions.count; at--;) {
        pdb_code_range *function = &self->functions.items[at];
        if (function->rank < 8 && function->end > next_start)
            function->end = next_start;
        if (at && function[-1].start < function->start)
            next_start = function->start;
    }
    pdb_code_ranges_sort(&self->functions);
}

static void add_problem(pdb_binary *self, const char *path, const char *cause) {
    self->problem = pdb_format(self->pool, "%.400s %s", path, cause);
}

/* NULL if the file has been replaced since it was listed. */
static const pdb_elf_file *open_file(pdb_binary *self, const char *path, const char *build_id, bool with_dwarf) {
    const pdb_elf_file *file = pdb_elf_open(self->pool, path, with_dwarf);
    if (file && !file->cut_short && pdb_same(file->build_id, *build_id == '/' ? "" : build_id))
        return file;
    add_problem(self, path, file && file->cut_short ? "is cut short" : "has changed while profdb ran");
    return NULL;
}

static void add_file(pdb_binary *self, const pdb_listed_file *listed) {
    bool better_layout = listed->has_segments && (!self->layout || (listed->has_code && !self->layout->has_code));
    bool better_names = listed->has_symtab && !self->symbol_file;
    if (listed->has_dwarf && !listed->cut_short)
        PDB_PUSH(self->pool, self->debug_paths, listed->path);
    const pdb_elf_file *file = better_layout || better_names || listed->cut_short
                                   ? open_file(self, listed->path, listed->build_id, false)
                                   : NULL;
    if (file && better_layout && file->segments.count)
        self->layout = file;
    if (file && better_names)
        self->symbol_file = file;
}

pdb_binary *pdb_binary_open(pdb_pool *pool, pdb_search_path *search_path, const char *build_id, const char *other) {
    pdb_binary *self = PDB_NEW(pool, pdb_binary, 1);
    *self = (pdb_binary){.pool = pool, .search_path = search_path, .positions.pool = pool};
    if (other)
        add_file(self, &(pdb_listed_file){.path = other, .build_id = build_id, .has_code = true, .has_segments = true});
    const pdb_listed_file *first = search_path ? pdb_files_of_build(search_path, build_id) : NULL;
    for (const pdb_listed_file *file = first; file; file = pdb_next_of_build(search_path, file))
        add_file(self, file);
    if (!self->layout && first && !self->problem)
        add_problem(self, first->path, "does not tell where its code lies in the binary; give the binary too");
    if (self->layout) {
        self->source = (self->symbol_file ? self->symbol_file : self->layout)->path;
        load_functions(self);
    }
    return self;
}

/* dwz moves what several debug files share into another, which they name by path and build id. libdw goes by the path,
 * and trusts it. */
static bool find_shared_dwarf(pdb_binary *self, const pdb_elf_file *file) {
    const char *name;
    const void *id, *found_id;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(file->dwarf, &name, &id);
    if (size <= 0)
        return true;
    const pdb_listed_file *listed = pdb_files_of_build(self->search_path, pdb_hex_of(self->pool, id, (size_t)size));
    const pdb_elf_file *shared = listed ? open_file(self, listed->path, listed->build_id, true) : NULL;
    if (shared && shared->dwarf)
        dwarf_setalt(file->dwarf, shared->dwarf);
    Dwarf *found = dwarf_getalt(file->dwarf);
    if (found && dwelf_elf_gnu_build_id(dwarf_getelf(found), &found_id) == size && !memcmp(id, found_id, (size_t)size))
        return true;
    add_problem(self, file->path, pdb_format(self->pool, "needs the shared debug file %.400s", name));
    return false;
}

/* Opening DWARF can mean decompressing all of it, so that waits until a line is wanted. */
static void open_dwarf(pdb_binary *self) {
    for (; !self->dwarf && self->debug_paths.count; self->debug_paths.count--) {
        const char *path = self->debug_paths.items[self->debug_paths.count - 1];
        const pdb_elf_file *file = open_file(self, path, self->layout->build_id, true);
        if (!file || (file->dwarf && !find_shared_dwarf(self, file)))
            continue;
        if (!file->dwarf || !(self->dwarf = pdb_dwarf_lines_new(self->pool, file))) {
            add_problem(self, path, "has DWARF that is damaged, or compressed in a way that libdw cannot read");
            continue;
        }
        self->debug_file = file;
        self->source = path;
    }
}

static pdb_source_lines look_up(pdb_binary *self, uint64_t address) {
    pdb_source_lines lines = {0};
    open_dwarf(self);
    if (self->dwarf)
        pdb_dwarf_lines_at(self->dwarf, address + shift_to(self, self->debug_file), &lines);
    const pdb_code_range *function = pdb_binary_function(self, address);
    const char *symbol = function ? self->function_names.items[function->item] : NULL;
    pdb_source_line *outermost = lines.count ? &lines.items[lines.count - 1] : NULL;
    /* GCC's DWARF has only the bare name of a C++ function that is local to its file. */
    if (outermost && symbol &&
        (!outermost->function || (pdb_starts(symbol, "_Z") && !pdb_starts(outermost->function, "_Z"))))
        outermost->function = symbol;
    PDB_EACH (line, lines)
        if (!line->function || !*line->function || !line->file || !*line->file)
            lines.count = 0;
    if (!lines.count && symbol)
        PDB_PUSH(self->pool, lines, (pdb_source_line){.function = symbol});
    return lines;
}

pdb_source_lines pdb_binary_lines(pdb_binary *binary, uint64_t address) {
    uint32_t position = pdb_map_get(&binary->positions, address);
    if (!position) {
        pdb_source_lines lines = look_up(binary, address);
        PDB_PUSH(binary->pool, binary->answers, lines);
        position = pdb_map_add(&binary->positions, address, (uint32_t)binary->answers.count);
    }
    return binary->answers.items[position - 1];
}
