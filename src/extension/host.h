/* Put before each file of the loadable extension, so that it calls the SQLite that loaded it. A host may have its own
 * copy, and two copies must never share a connection. */
#ifndef PDB_EXTENSION_HOST_H
#define PDB_EXTENSION_HOST_H

#include <sqlite3ext.h>
SQLITE_EXTENSION_INIT3

#endif
