/* The colours of packages, categories and labels' values, as 0xRRGGBB. Pages and pictures both take them from here. */
#ifndef PDB_PAGES_PALETTE_H
#define PDB_PAGES_PALETTE_H

#include <stddef.h>
#include <stdint.h>

enum { PDB_NEUTRAL = 0x9AA3AF, PDB_DISTINCT_COLORS = 12 };

/* The colour that the name hashes to, or the next free one if that is taken. `taken` is a bit set that starts as 0. */
uint32_t pdb_name_color(const char *name, unsigned *taken);
/* These differ for ranks below PDB_DISTINCT_COLORS. */
uint32_t pdb_rank_color(size_t rank);
uint32_t pdb_category_color(size_t category);
/* Of a value of the `resource` label of spans. */
uint32_t pdb_resource_color(const char *resource, size_t rank);

#endif
