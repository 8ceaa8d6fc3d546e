#include "read/perf/mappings.h"

#include "base/regex.h"
#include "read/perf/lines.h"
#include "symbols/elf_file.h"
#include <stdlib.h>
#include <unistd.h>

enum { BATCH = 256 << 10, LOOK_AHEAD = 4 << 20 };

typedef struct mapping {
    uint32_t earlier; /* the process's mapping before this one, from 1; a child shares those of its parent */
    uint32_t path;
    uint64_t start, size, offset, inode, generation;
    const char *build_id; /* NULL until it is needed; "" if unknown */
    bool unverified;      /* perf may have taken its names from another file */
} mapping;

typedef enum chain_style { UNDECIDED, ADDRESSES, OFFSETS } chain_style;

typedef struct rewriter {
    pdb_pool *pool;
    pdb_recording *recording;
    int64_t recorded_ns;
    pdb_regex *mmap_event, *fork_event;
    pdb_interner paths;
    pdb_map used_paths;
    pdb_strings listed_ids; /* by path, for those that perf has listed */
    PDB_ARRAY(mapping) mappings;
    pdb_map processes; /* from a pid to a position in `latest`, from 1 */
    pdb_indexes latest;
    uint64_t lowest_start;
    chain_style style;
    pdb_interner exact_events; /* whose callers perf gives by an address within the call already */

    /* Of the sample. */
    int64_t pid;
    bool has_return_addresses, past_leaf;
} rewriter;

static void list_build_ids(rewriter *self, pdb_slice listing) {
    for (pdb_slice line, id; pdb_slice_cut(&listing, '\n', &line);) {
        if (!pdb_slice_cut(&line, ' ', &id) || !id.size || !line.data)
            continue;
        line = pdb_slice_trim(line);
        uint32_t path = pdb_intern(&self->paths, line.data, line.size);
        if (path == self->listed_ids.count)
            PDB_PUSH(self->pool, self->listed_ids, pdb_strndup(self->pool, id.data, id.size));
        else if (!pdb_slice_is(id, self->listed_ids.items[path]))
            self->listed_ids.items[path] = ""; /* several containers have a binary there */
    }
}

static uint32_t *latest_mapping(rewriter *self, int64_t pid) {
    return PDB_FIND_OR_PUSH(self->pool, self->latest, &self->processes, (uint64_t)pid, 0);
}

/* In the patterns below, no digit follows a group. */
static uint64_t number_in(const pdb_regex *match, unsigned group, int base) {
    pdb_slice digits = pdb_regex_group(match, group);
    return digits.size ? strtoull(digits.data, NULL, base) : 0;
}

enum { PID = 1, START, SIZE, OFFSET, INODE, GENERATION, BUILD_ID, PATH };
#define MMAP_EVENT                                                                               \
    "PERF_RECORD_MMAP2? (\\d+)/-?\\d+: \\[0x([0-9a-f]+)\\(0x([0-9a-f]+)\\) @ (?:0x)?([0-9a-f]+)" \
    "(?: \\w+:\\w+ (\\d+) (\\d+)| <([0-9a-f]*)>)?\\]: (?:..)?x.? (/[^/].*?)(?: \\(deleted\\))?$"
#define FORK_EVENT "PERF_RECORD_FORK\\((\\d+):\\d+\\):\\((\\d+):"

static void read_record(rewriter *self, pdb_slice line) {
    const pdb_regex *match = self->mmap_event;
    if (pdb_regex_matches(self->mmap_event, line)) {
        pdb_slice path = pdb_regex_group(match, PATH), id = pdb_regex_group(match, BUILD_ID);
        uint32_t *latest = latest_mapping(self, (int64_t)number_in(match, PID, 10));
        mapping made = {.earlier = *latest,
                        .path = pdb_intern(&self->paths, path.data, path.size),
                        .start = number_in(match, START, 16),
                        .size = number_in(match, SIZE, 16),
                        .offset = number_in(match, OFFSET, 16),
                        .inode = number_in(match, INODE, 10),
                        .generation = number_in(match, GENERATION, 10),
                        .build_id = id.size ? pdb_strndup(self->pool, id.data, id.size) : NULL};
        PDB_PUSH(self->pool, self->mappings, made);
        *latest = (uint32_t)self->mappings.count;
        self->lowest_start = made.start < self->lowest_start ? made.start : self->lowest_start;
    } else if (pdb_regex_matches(self->fork_event, line)) {
        uint32_t inherited = *latest_mapping(self, (int64_t)number_in(self->fork_event, 2, 10));
        *latest_mapping(self, (int64_t)number_in(self->fork_event, 1, 10)) = inherited;
    }
}

/* perf lists only the binaries that have a sample's leaf, and none with -B or in a pipe. It takes the others' names
 * from whatever is at their paths now. */
static void identify(rewriter *self, mapping *mapped) {
    const char *path = pdb_interner_text(&self->paths, mapped->path);
    bool listed = mapped->path < self->listed_ids.count;
    mapped->build_id = listed ? self->listed_ids.items[mapped->path] : "";
    if (listed)
        return;
    pdb_file_state state = pdb_state_of_mapped_file(path, mapped->inode, mapped->generation, self->recorded_ns);
    pdb_pool *pool = pdb_pool_new(self->pool);
    const pdb_elf_file *file = state == PDB_FILE_AS_MAPPED ? pdb_elf_open(pool, path, false) : NULL;
    mapped->build_id = file ? pdb_strdup(self->pool, file->build_id) : "";
    pdb_pool_free(pool);
    mapped->unverified = state != PDB_FILE_AS_MAPPED;
    if (mapped->unverified && access(path, F_OK) == 0)
        pdb_recording_warn(self->recording, "binary_changed",
                           "%.400s has changed since it was recorded, or is another machine's, so its names are not "
                           "used; `perf record --buildid-all` keeps every build id",
                           path);
}

/* A file that has no build id is known by its inode. Named frames keep only its base name, so that must be its own. */
static void add_mapped_file(rewriter *self, const mapping *mapped) {
    const char *path = pdb_interner_text(&self->paths, mapped->path);
    bool by_inode = !*mapped->build_id && !mapped->unverified && mapped->path >= self->listed_ids.count;
    pdb_mapped_file made = {pdb_recording_text(self->recording, path), by_inode ? mapped->inode : 0};
    PDB_EACH (file, self->recording->mapped_files)
        if (pdb_same(pdb_base_name(pdb_recording_string_at(self->recording, file->path)), pdb_base_name(path)))
            file->inode = made.inode = 0;
    PDB_PUSH(self->recording->pool, self->recording->mapped_files, made);
}

/* In call chains, some versions of perf print offsets and others addresses. In a large program that is no PIE, one
 * number can be both, but no address lies below all mappings. */
static chain_style style_in(const rewriter *self, pdb_slice text) {
    pdb_perf_frame frame;
    for (pdb_slice line; pdb_slice_cut(&text, '\n', &line);)
        if (pdb_slice_starts(line, "\t") && pdb_perf_parse_frame(line, &frame) && frame.address < self->lowest_start &&
            pdb_interned(&self->paths, frame.module.data, frame.module.size) != PDB_NONE)
            return OFFSETS;
    return ADDRESSES;
}

/* Sets the frame's address to its offset, and returns NULL if it is in no binary. */
static mapping *find_mapping(rewriter *self, pdb_perf_frame *frame, bool is_offset) {
    uint32_t path = pdb_interned(&self->paths, frame->module.data, frame->module.size);
    for (uint32_t at = path == PDB_NONE ? 0 : *latest_mapping(self, self->pid); at;) {
        mapping *mapped = &self->mappings.items[at - 1];
        uint64_t within = frame->address - (is_offset ? mapped->offset : mapped->start);
        if (mapped->path == path && within < mapped->size) {
            frame->address = within + mapped->offset;
            return mapped;
        }
        at = mapped->earlier;
    }
    return NULL;
}

/* `text` is the end of `line`, or all of it in a call chain. */
static void put_frame(rewriter *self, pdb_buffer *out, pdb_slice line, pdb_slice text) {
    bool chained = text.data == line.data, is_offset = chained && self->style == OFFSETS;
    pdb_perf_frame frame;
    mapping *mapped = NULL;
    if (pdb_perf_parse_frame(text, &frame)) {
        mapped = find_mapping(self, &frame, is_offset);
        mapped = mapped || !chained ? mapped : find_mapping(self, &frame, !is_offset);
    }
    /* The first frame below the kernel's is where the program was interrupted. */
    bool returns = self->past_leaf && self->has_return_addresses;
    self->past_leaf |= chained && (int64_t)frame.address >= 0;
    if (!mapped) {
        pdb_put(out, line.data, line.size);
        return;
    }
    if (!mapped->build_id)
        identify(self, mapped);
    if (!pdb_map_get(&self->used_paths, mapped->path) && pdb_map_add(&self->used_paths, mapped->path, 1))
        add_mapped_file(self, mapped);
    pdb_slice symbol = frame.symbol.size && !mapped->unverified ? frame.symbol : pdb_slice_of("[unknown]");
    pdb_putf(out, "%.*s%c%16llx %.*s (%.*s)", (int)(text.data - line.data), line.data, chained ? '\t' : ' ',
             (unsigned long long)(frame.address - (returns && frame.address)), (int)symbol.size, symbol.data,
             (int)frame.module.size, frame.module.data);
    if (*mapped->build_id)
        pdb_putf(out, " <%s>", mapped->build_id);
}

/* Unwinding by DWARF subtracts 1 from return addresses itself, and branch records hold the calls' own addresses. */
static void read_comment(rewriter *self, pdb_slice line) {
    if (!pdb_slice_take(&line, "# event : name = "))
        return;
    const char *end = pdb_slice_find(line, ", ");
    if (end && (pdb_slice_find(line, "STACK_USER") || pdb_slice_find(line, "CALL_STACK")))
        pdb_intern(&self->exact_events, line.data, (size_t)(end - line.data));
}

static void rewrite_line(rewriter *self, pdb_buffer *out, pdb_slice line) {
    if (pdb_slice_starts(line, "\t")) {
        put_frame(self, out, line, line);
        return;
    }
    pdb_perf_header header = pdb_perf_parse_header(line);
    if (pdb_slice_starts(line, "# ")) {
        read_comment(self, line);
    } else if (header.record.size) {
        read_record(self, line);
    } else if (line.size) {
        if (!pdb_parse_int(pdb_perf_parse_task(header.task).pid, &self->pid))
            self->pid = -1;
        self->has_return_addresses =
            !header.event.size || pdb_interned(&self->exact_events, header.event.data, header.event.size) == PDB_NONE;
        self->past_leaf = false;
    }
    if (header.frame.size && header.frame.data > line.data && header.anchor == PDB_PERF_TIME)
        put_frame(self, out, line, header.frame);
    else
        pdb_put(out, line.data, line.size);
}

static bool refill(pdb_input *input) {
    rewriter *self = input->state;
    for (size_t before = input->window.size; input->window.size - before < BATCH;) {
        if (self->style == UNDECIDED && self->mappings.count && pdb_slice_starts(pdb_input_peek(input->below, 1), "\t"))
            self->style = style_in(self, pdb_input_peek(input->below, LOOK_AHEAD));
        pdb_slice line;
        if (!pdb_input_line(input->below, &line))
            return false;
        rewrite_line(self, &input->window, line);
        pdb_putc(&input->window, '\n');
    }
    return true;
}

pdb_input *pdb_perf_with_build_ids(pdb_input *text, pdb_slice build_ids, int64_t recorded_ns,
                                   pdb_recording *recording) {
    pdb_pool *pool = text->pool;
    rewriter *self = PDB_NEW(pool, rewriter, 1);
    *self = (rewriter){.pool = pool,
                       .recording = recording,
                       .recorded_ns = recorded_ns,
                       .mmap_event = pdb_regex_new(pool, MMAP_EVENT, false, PROFDB_BAD_INPUT, "perf's output"),
                       .fork_event = pdb_regex_new(pool, FORK_EVENT, false, PROFDB_BAD_INPUT, "perf's output"),
                       .paths.pool = pool,
                       .used_paths.pool = pool,
                       .processes.pool = pool,
                       .lowest_start = UINT64_MAX,
                       .exact_events.pool = pool};
    list_build_ids(self, build_ids);
    return pdb_input_over(text, refill, self);
}
