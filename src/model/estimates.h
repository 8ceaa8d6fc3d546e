/* The mark of stacks that were estimated from pairs of caller and callee. It is a sample label, so it goes wherever the
 * samples go: into compacted periods, other warehouses and pprof files. */
#ifndef PDB_MODEL_ESTIMATES_H
#define PDB_MODEL_ESTIMATES_H

#define PDB_ESTIMATED_KEY "estimated_paths"

#endif
