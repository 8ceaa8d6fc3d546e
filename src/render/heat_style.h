/* The colours of heat levels on a terminal. */
#ifndef PDB_RENDER_HEAT_STYLE_H
#define PDB_RENDER_HEAT_STYLE_H

#include <stddef.h>

/* A style for pdb_draw_text, for a level from 0 to 5. */
static inline const char *pdb_heat_style(int level) {
    static const char *const styles[] = {NULL, "38;5;143", "38;5;178", "38;5;208", "38;5;202", "38;5;196"};
    return styles[level];
}

#endif
