/* One ELF file: what it holds, and where its code is loaded. */
#ifndef PDB_SYMBOLS_ELF_FILE_H
#define PDB_SYMBOLS_ELF_FILE_H

#include "base/text.h"

/* An executable segment. */
typedef struct pdb_segment {
    uint64_t offset, address, size; /* the offset is in the binary, also where this is its debug file */
    const unsigned char *code;      /* NULL in a debug file */
} pdb_segment;

typedef struct pdb_elf_file {
    const char *path;
    struct Elf *elf;
    struct Dwarf *dwarf;  /* NULL unless it was asked for and is sound */
    const char *build_id; /* in hexadecimal; "" if it has none */
    int machine;
    bool fixed_addresses; /* it is no PIE or library */
    bool has_code, has_dwarf, has_symtab;
    bool cut_short;
    uint64_t first_address;          /* prelinking moves it away from the debug file's */
    PDB_ARRAY(pdb_segment) segments; /* none if a debug file does not tell their offsets */
} pdb_elf_file;

/* NULL unless it is a regular file in ELF. It stays mapped until the pool is freed. */
pdb_elf_file *pdb_elf_open(pdb_pool *pool, const char *path, bool with_dwarf);
/* NULL if no code is there. */
const pdb_segment *pdb_segment_at(const pdb_elf_file *file, uint64_t address);
/* The address of the code at that offset in the binary, or 0. */
uint64_t pdb_address_of_offset(const pdb_elf_file *file, uint64_t offset);
const char *pdb_hex_of(pdb_pool *pool, const void *bytes, size_t size);

typedef enum pdb_file_state { PDB_FILE_AS_MAPPED, PDB_FILE_NEWER, PDB_FILE_UNKNOWN } pdb_file_state;

/* Whether `path` is still the file that a process had mapped before `time_ns`. A `generation` of 0 is unknown. */
pdb_file_state pdb_state_of_mapped_file(const char *path, uint64_t inode, uint64_t generation, int64_t time_ns);

#endif
