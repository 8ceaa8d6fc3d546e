/* The colours of packages, categories and labels' values. */
#include "model/names.h"
#include "pages/flame.h"
#include <math.h>

enum {
    BLUE = 0x4C8DF6,
    ORANGE = 0xF6813A,
    GREEN = 0x3FB56F,
    PURPLE = 0x9B6FF0,
    RED = 0xEE5A5F,
    AMBER = 0xF0BA2B,
    TEAL = 0x22B3B0,
    PINK = 0xE86FB8,
    LIME = 0x9CBF3B,
    SKY = 0x55BDEE,
    BROWN = 0xBE8A5E,
    INDIGO = 0x7378E0,
};

uint32_t pdb_rank_color(size_t rank) {
    static const uint32_t colors[PDB_DISTINCT_COLORS] = {BLUE, ORANGE, GREEN, PURPLE, RED,   AMBER,
                                                         TEAL, PINK,   LIME,  SKY,    BROWN, INDIGO};
    return colors[rank % PDB_DISTINCT_COLORS];
}

/* The colour that the name hashes to, or the next free one if that is taken. `taken` is a bit set that starts as 0. */
static uint32_t name_color(const char *name, unsigned *taken) {
    if (!*name)
        return PDB_NEUTRAL;
    size_t rank = pdb_hash(name, strlen(name)) % PDB_DISTINCT_COLORS;
    for (int tries = 0; tries < PDB_DISTINCT_COLORS && (*taken >> rank & 1); tries++)
        rank = (rank + 1) % PDB_DISTINCT_COLORS;
    *taken |= 1U << rank;
    return pdb_rank_color(rank);
}

uint32_t pdb_category_color(size_t category) {
    /* cpu, lock, io, sleep and gc, then the user's own; src/web/chart.js has the same list */
    static const uint32_t colors[] = {ORANGE, PINK, BLUE, TEAL, PURPLE, GREEN, AMBER, BROWN, SKY, LIME, RED, INDIGO};
    return colors[category % PDB_COUNT(colors)];
}

uint32_t pdb_resource_color(const char *resource, size_t rank) {
    static const char *const known[] = {"mem", "block", "gpu", "gpu_mem", "cpu", "net", "unknown", NULL};
    static const uint32_t colors[] = {BLUE, GREEN, ORANGE, AMBER, PURPLE, RED, PDB_NEUTRAL};
    static const uint32_t others[] = {TEAL, PINK, LIME, BROWN, SKY, INDIGO};
    int at = pdb_index_of(resource, known);
    return at >= 0 ? colors[at] : others[rank % PDB_COUNT(others)];
}

typedef struct package {
    const char *name;
    double self, widest;
} package;

static const char *package_name(const pdb_flame *flame, const pdb_symbol *symbol) {
    if (symbol->is_label) /* a label has no package, and so is grey, unless all levels are labels */
        return !flame->options.by || strstr(flame->options.by, "@stack") ? "" : symbol->name;
    if (flame->width.resolved->selection.granularity == PROFDB_BY_FILE) {
        size_t folder = (size_t)(pdb_base_name(symbol->name) - symbol->name);
        return folder > 1 ? pdb_strndup(flame->pool, symbol->name, folder - 1) : symbol->name;
    }
    pdb_name_parts parts = pdb_split_name(flame->pool, symbol->name);
    return *parts.package ? parts.package : *parts.type ? parts.type : *symbol->file ? symbol->file : symbol->name;
}

static int most_prominent_first(const void *left, const void *right) {
    const package *a = left, *b = right;
    int order = PDB_ORDER(b->self + b->widest / 8, a->self + a->widest / 8);
    return order ? order : strcmp(a->name, b->name);
}

void pdb_flame_find_packages(pdb_flame *flame) {
    const pdb_symbols *symbols = flame->tree->symbols;
    pdb_interner names = {.pool = flame->pool};
    PDB_ARRAY(package) packages = {0};
    flame->package_of = PDB_NEW(flame->pool, const char *, symbols->count);
    for (size_t symbol = 0; symbol < symbols->count; symbol++) {
        const char *name = symbol ? package_name(flame, &symbols->items[symbol]) : "";
        uint32_t number = pdb_intern_text(&names, name);
        if (number >= packages.count)
            PDB_PUSH(flame->pool, packages, (package){.name = name});
        package *own = &packages.items[number];
        size_t at = symbol * flame->tree->columns + flame->width.column;
        own->self += fabs((double)flame->sums.self[at]);
        own->widest = fmax(own->widest, fabs((double)flame->sums.total[at]));
        flame->package_of[symbol] = name;
    }
    PDB_SORT(packages, most_prominent_first);
    flame->packages = (pdb_interner){.pool = flame->pool};
    unsigned taken = 0;
    PDB_EACH (each, packages) {
        pdb_intern_text(&flame->packages, each->name);
        PDB_PUSH(flame->pool, flame->package_colors, name_color(each->name, &taken));
    }
}

uint32_t pdb_package_color(const pdb_flame *flame, const char *name) {
    return flame->package_colors.items[pdb_interned(&flame->packages, name, strlen(name))];
}
