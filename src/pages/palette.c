#include "pages/palette.h"
#include "base/map.h"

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

uint32_t pdb_name_color(const char *name, unsigned *taken) {
    if (!*name)
        return PDB_NEUTRAL;
    size_t rank = pdb_hash(name, strlen(name)) % PDB_DISTINCT_COLORS;
    for (int tries = 0; tries < PDB_DISTINCT_COLORS && (*taken >> rank & 1); tries++)
        rank = (rank + 1) % PDB_DISTINCT_COLORS;
    *taken |= 1U << rank;
    return pdb_rank_color(rank);
}

uint32_t pdb_category_color(size_t category) {
    /* cpu, lock, io, sleep and gc, then the user's own */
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
