#include "symbols/elf_file.h"

#include "base/clock.h"
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <linux/fs.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

static void start_libelf(void) {
    elf_version(EV_CURRENT);
}

static void end_elf(void *elf) {
    elf_end(elf);
}

static void end_dwarf(void *dwarf) {
    dwarf_end(dwarf);
}

const char *pdb_hex_of(pdb_pool *pool, const void *bytes, size_t size) {
    char *text = pdb_alloc(pool, 2 * size + 1, 1);
    for (size_t at = 0; at < 2 * size; at++)
        text[at] = "0123456789abcdef"[((const unsigned char *)bytes)[at / 2] >> (at % 2 ? 0 : 4) & 15];
    return text;
}

static void read_sections(pdb_elf_file *file) {
    size_t names = 0;
    elf_getshdrstrndx(file->elf, &names);
    /* A binary can do without sections, but a debug file cannot. */
    file->has_code = true;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        const char *name = elf_strptr(file->elf, names, header.sh_name);
        if (header.sh_type == SHT_NOBITS)
            file->has_code &= !(header.sh_flags & SHF_EXECINSTR);
        else if (name)
            file->has_dwarf |= pdb_same(name, ".debug_info") || pdb_same(name, ".zdebug_info");
        file->has_symtab |= header.sh_type == SHT_SYMTAB;
    }
}

/* objcopy's debug files have lost their segments' offsets. Linkers put each segment at the first offset after the one
 * before that agrees with its address, which can be redone while the sizes in the file are known. */
static void read_segments(pdb_pool *pool, pdb_elf_file *file) {
    size_t count = 0, size = 0, loads = 0;
    const unsigned char *bytes = (const unsigned char *)elf_rawfile(file->elf, &size);
    uint64_t end = 0;
    bool end_is_known = true;
    elf_getphdrnum(file->elf, &count);
    GElf_Phdr header;
    for (int at = 0; (size_t)at < count && gelf_getphdr(file->elf, at, &header); at++) {
        if (header.p_type != PT_LOAD)
            continue;
        if (!loads++)
            file->first_address = header.p_vaddr;
        bool intact = file->has_code || header.p_filesz == header.p_memsz;
        uint64_t offset = intact ? header.p_offset : end + (header.p_vaddr - end) % (header.p_align ?: 1);
        pdb_segment segment = {offset, header.p_vaddr, file->has_code ? header.p_filesz : header.p_memsz};
        if (file->has_code && bytes && offset <= size && segment.size <= size - offset)
            segment.code = bytes + offset;
        file->cut_short |= file->has_code && !segment.code;
        if ((header.p_flags & PF_X) && (intact || end_is_known))
            PDB_PUSH(pool, file->segments, segment);
        end = offset + header.p_memsz;
        end_is_known &= !(header.p_flags & PF_W);
    }
}

pdb_elf_file *pdb_elf_open(pdb_pool *pool, const char *path, bool with_dwarf) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_libelf);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return NULL;
    pdb_pool *opening = pdb_pool_new(pool);
    int descriptor = pdb_defer_close(opening, open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    char magic[SELFMAG];
    Elf *elf = pread(descriptor, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) == 0
                   ? elf_begin(descriptor, ELF_C_READ_MMAP, NULL)
                   : NULL;
    if (elf)
        pdb_defer(pool, end_elf, elf);
    GElf_Ehdr header;
    pdb_elf_file *file = NULL;
    if (elf && gelf_getehdr(elf, &header) && header.e_type != ET_CORE) {
        const void *id = NULL;
        ssize_t id_size = dwelf_elf_gnu_build_id(elf, &id);
        file = PDB_NEW(pool, pdb_elf_file, 1);
        *file = (pdb_elf_file){.path = pdb_strdup(pool, path),
                               .elf = elf,
                               .build_id = pdb_hex_of(pool, id, id_size > 0 ? (size_t)id_size : 0),
                               .machine = header.e_machine,
                               .fixed_addresses = header.e_type == ET_EXEC,
                               .cut_short = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize >
                                            (uint64_t)status.st_size};
        read_sections(file);
        read_segments(pool, file);
    }
    /* libdw looks at the descriptor, to find the files that the DWARF names. */
    if (file && with_dwarf && (file->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL)))
        pdb_defer(pool, end_dwarf, file->dwarf);
    pdb_pool_free(opening);
    return file;
}

const pdb_segment *pdb_segment_at(const pdb_elf_file *file, uint64_t address) {
    PDB_EACH (segment, file->segments)
        if (address - segment->address < segment->size)
            return segment;
    return NULL;
}

uint64_t pdb_address_of_offset(const pdb_elf_file *file, uint64_t offset) {
    PDB_EACH (segment, file->segments)
        if (offset - segment->offset < segment->size)
            return offset - segment->offset + segment->address;
    return 0;
}

/* A linker deletes its output and creates it anew, and the new file often gets the old one's inode. */
pdb_file_state pdb_state_of_mapped_file(const char *path, uint64_t inode, uint64_t generation, int64_t time_ns) {
    struct stat status;
    if (*path != '/' || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return PDB_FILE_UNKNOWN;
    if (pdb_timespec_ns(status.st_mtim) > time_ns)
        return PDB_FILE_NEWER;
    /* Installers put an old time on a new file, which only its ctime shows. A link, as in perf's cache, sets that too.
     */
    if (pdb_timespec_ns(status.st_ctim) > time_ns && status.st_nlink == 1)
        return PDB_FILE_UNKNOWN;
    /* An overlay file system may use the inode's high bits for the layer. */
    if (!inode || (uint32_t)status.st_ino != (uint32_t)inode)
        return PDB_FILE_UNKNOWN;
    long own_generation = 0;
    int descriptor = generation ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    bool reused = descriptor >= 0 && ioctl(descriptor, FS_IOC_GETVERSION, &own_generation) == 0 &&
                  (uint32_t)own_generation != (uint32_t)generation;
    if (descriptor >= 0)
        close(descriptor);
    return reused ? PDB_FILE_NEWER : PDB_FILE_AS_MAPPED;
}
