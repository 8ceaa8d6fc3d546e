/* What `ship` and `serve --ship` share. */
#ifndef CLI_SHIPPING_H
#define CLI_SHIPPING_H

#include "cli/command.h"

/* They set a profdb_ship_options. */
extern const pdb_parameter cli_ship_parameters[];

#endif
