/* Gives each symbol a package, and each package a colour. */
#include "model/names.h"
#include "pages/flame.h"
#include "pages/palette.h"
#include <math.h>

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

static int most_prominent_first(const void *left, const void *right, void *context) {
    const package *a = left, *b = right;
    (void)context;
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
    pdb_sort(packages.items, packages.count, sizeof(package), most_prominent_first, NULL);
    flame->packages = (pdb_interner){.pool = flame->pool};
    unsigned taken = 0;
    PDB_EACH (each, packages) {
        pdb_intern_text(&flame->packages, each->name);
        PDB_PUSH(flame->pool, flame->package_colors, pdb_name_color(each->name, &taken));
    }
}

uint32_t pdb_package_color(const pdb_flame *flame, const char *name) {
    return flame->package_colors.items[pdb_interned(&flame->packages, name, strlen(name))];
}
