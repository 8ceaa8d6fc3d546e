/* Function identity in the store. schema/002_format_2.sql explains the tables.
 *
 * A `function` row is one raw spelling of a function. Its `name` and `file` are derived from the rules and from the
 * sightings, and a query merges the rows whose names are equal. A change of identity thus only updates those two
 * columns.
 *
 *   functions.c   finds or adds files and functions, and applies the rules to each new one
 *   recording_frames.c  does that for a recording, and decides which frames its stacks use
 *   sightings.c   records which files and anonymous functions each profile has
 *   renaming.c    works out what the names should be now, and updates them
 *   spellings.c   lets the builds of unchanged code share their stacks
 *   name_rules.c  keeps the user's rules, and explains names
 *   migration.c   gives the profiles of format 1 all of that
 */
#ifndef PDB_STORE_IDENTITY_IDENTITY_H
#define PDB_STORE_IDENTITY_IDENTITY_H

#include "model/succession.h"
#include "store/writer.h"

/* The `flags` of a function, and of a file. */
enum { PDB_FUNCTION_UNQUALIFIED = 1, PDB_FUNCTION_NOISY = 2 };
enum { PDB_FILE_WATCHED = 1, PDB_FILE_HAS_ANONYMOUS = 2, PDB_FILE_KEPT = 4, PDB_FILE_REWRITTEN = 8 };

typedef struct pdb_function_ref {
    uint32_t id, file_id; /* file 0 is none */
    bool anonymous;       /* and has a position */
    bool noisy;           /* the next build may spell its name or its file otherwise */
} pdb_function_ref;

/* What a frame of a recording is to the store. */
typedef struct pdb_known_frame {
    pdb_function_ref function; /* its id is 0 while the frame has only served as labels */
    uint32_t id;               /* 0 until a stack needs it */
    uint32_t line, start_line;
    bool is_symbol; /* its raw name is its function's symbol */
    const pdb_label_frame *labels;
} pdb_known_frame;

/* What a writer remembers, until pdb_writer_forget. */
typedef struct pdb_identity_cache {
    pdb_pool *pool;
    pdb_identity_rules *rules;
    PDB_ARRAY(pdb_known_frame) frames; /* the writer's `frames` holds positions in this, from 1 */
    pdb_map files_in_service, copied_marks, joined_labels, shared_positions;
    PDB_ARRAY(pdb_frame_ref) shared;
    PDB_ARRAY(struct pdb_spelling) spellings;
} pdb_identity_cache;

/* ---- functions.c ---- */

pdb_identity_cache *pdb_identity_cache_of(pdb_writer *writer);
/* The built-in rules and the warehouse's own. */
pdb_identity_rules *pdb_load_identity_rules(pdb_pool *pool, profdb *db);
uint32_t pdb_write_file(pdb_writer *writer, const char *path);
/* A new function takes `free_id`, if that is not 0. */
pdb_function_ref pdb_write_function(pdb_writer *writer, const pdb_raw_function *raw, int64_t free_id);
/* Reads the columns PDB_RAW_FUNCTION, which come first in the row. */
pdb_raw_function pdb_column_raw_function(pdb_pool *pool, sqlite3_stmt *row);
#define PDB_RAW_FUNCTION \
    "function.symbol, frame_file.path, function.start_line, function.start_column, function.flags & 1"
int64_t pdb_name_digest(const char *name, const char *file);
int64_t pdb_path_flags(const pdb_path_identity *path);

/* What the frame stands for if it is no function, else NULL. */
const pdb_label_frame *pdb_labels_of_frame(pdb_writer *writer, const char *name, const char *file, const char *module);
/* The labels `outer_id`, with the frame's in place of those of the same keys. */
uint32_t pdb_add_frame_labels(pdb_writer *writer, uint32_t outer_id, const pdb_label_frame *frame);
/* The same with a sample's own labels. */
uint32_t pdb_add_own_labels(pdb_writer *writer, uint32_t outer_id, uint32_t own_id);
/* The frames of spans and event logs are the user's own words, and never become labels. */
static inline bool pdb_has_code_frames(const char *metric_type) {
    return !pdb_same(metric_type, "span") && !pdb_same(metric_type, "event");
}

/* ---- recording_frames.c ---- */

typedef struct pdb_recording_frames {
    pdb_writer *writer;
    pdb_pool *pool;
    const pdb_recording *recording;
    const pdb_digest *keys;
    uint32_t *positions; /* by frame, in the cache's `frames` */
    pdb_indexes noisy;
    bool shares, has_labels;

    /* For the caller. */
    uint64_t salt; /* for the keys of stacks, which are stored otherwise in some kinds of recording */
    int64_t spelling_id;
    bool *leaves_stack;     /* by stack: its leaf becomes labels. NULL if no frame does, as is the next. */
    uint32_t *stack_labels; /* by stack: the labels that its frames become */
} pdb_recording_frames;

/* The recording's profiles must be the next that the writer stores. */
pdb_recording_frames pdb_prepare_frames(pdb_writer *writer, pdb_pool *pool, const pdb_recording *recording,
                                        const pdb_digest *keys, int64_t time_ns);
pdb_frame_ref pdb_frame_in_stacks(pdb_recording_frames *self, uint32_t index);

/* ---- sightings.c ---- */

/* A sighting's entries have these for nodes. */
static inline uint32_t pdb_file_mark(uint32_t file_id) {
    return file_id * 2;
}
static inline uint32_t pdb_anonymous_mark(uint32_t function_id) {
    return function_id * 2 + 1;
}

/* The function that a mark stands for. Of a file's mark, only `file` is set. */
pdb_raw_function pdb_load_mark(pdb_pool *pool, profdb *db, uint32_t mark);

/* Collects one profile's marks. Start it as `{.seen.pool = pool}`. */
typedef struct pdb_sighting {
    pdb_map seen;
    pdb_entries marks;
} pdb_sighting;

void pdb_sight_mark(pdb_sighting *sighting, uint32_t mark);
static inline void pdb_sight(pdb_sighting *sighting, pdb_function_ref function) {
    if (function.file_id && !pdb_map_get(&sighting->seen, pdb_file_mark(function.file_id)))
        pdb_sight_mark(sighting, pdb_file_mark(function.file_id));
    if (function.anonymous)
        pdb_sight_mark(sighting, pdb_anonymous_mark(function.id));
}

typedef struct pdb_sighting_place {
    int64_t profile_id, service_id, time_ns, version;
} pdb_sighting_place;

/* A sighting's `version`, given its profile's labels. */
int64_t pdb_version_digest(const pdb_label_set *labels);

void pdb_write_sighting(pdb_writer *writer, pdb_sighting *sighting, pdb_sighting_place place);
pdb_entries pdb_unpack_sighting(pdb_pool *pool, pdb_slice marks);
void pdb_delete_sightings(pdb_writer *writer, int64_t profile_id);
/* After a profile has been given another service or other labels. */
void pdb_move_sightings(pdb_writer *writer, int64_t profile_id, int64_t service_id, int64_t version);
/* Compaction keeps the sightings of a period's members, so that it changes no name. */
void pdb_pass_sightings(profdb *db, int64_t from_profile_id, int64_t to_profile_id);
/* The times and versions are those of the other warehouse's sightings. A writer copies from only one. */
void pdb_copy_sightings(pdb_writer *writer, profdb *from, int64_t from_profile_id, pdb_sighting_place to);

/* ---- renaming.c ---- */

typedef struct pdb_renaming {
    PDB_ARRAY(pdb_seen_file) files; /* those that change */
    pdb_renamed_functions functions;
    size_t cost; /* how many files and sightings it took */
} pdb_renaming;

/* What differs from the stored names. Without `rules_changed`, it takes the stored outcome of the rules on trust. */
pdb_renaming pdb_find_renaming(pdb_pool *pool, profdb *db, pdb_identity_rules *rules, bool rules_changed);

typedef enum pdb_occasion {
    PDB_EARLY, /* before a recording's stacks are written, so that they can be shared */
    PDB_AT_COMMIT,
    PDB_FROM_SCRATCH,
} pdb_occasion;

/* Brings the names up to date with the writer's changes. True if that made the writer forget its caches. */
bool pdb_settle_names(pdb_writer *writer, pdb_occasion occasion);

/* ---- spellings.c ---- */

/* Whether the next build or run may give the frame another module or linker name. */
bool pdb_has_noisy_details(pdb_writer *writer, const char *module, const char *system_name);
/* Chooses, for each of a recording's noisy frames, the frame that stands for it in stacks. Returns the spelling that
 * records the choice, or 0 if each stands for itself. */
int64_t pdb_share_frames(pdb_writer *writer, const pdb_frame_ref *frames, size_t count, int64_t service_id,
                         int64_t labels_id);
/* For one of those frames. */
pdb_frame_ref pdb_shared_frame(pdb_writer *writer, uint32_t frame_id);
/* The entries of spellings in which a frame stands for another function's. There are none between transactions. */
#define PDB_PARTED_FRAMES                                                                                        \
    " FROM spelling_frame CROSS JOIN frame AS a ON a.id = frame_id CROSS JOIN frame AS b ON b.id = own_frame_id" \
    " CROSS JOIN function AS f ON f.id = a.function_id CROSS JOIN function AS g ON g.id = b.function_id"         \
    " WHERE frame_id <> own_frame_id AND (f.name, f.file) <> (g.name, g.file)"
/* Gives their own stacks to the profiles of those spellings, from that id on. False if there are none. */
bool pdb_unshare_renamed(pdb_writer *writer, int64_t first_spelling_id);
/* Gives the profile stacks of its own frames. */
void pdb_unshare_profile(pdb_writer *writer, int64_t profile_id);

/* Gives the id of the vector that takes a vector's place, which may be the same. */
typedef int64_t pdb_vector_rewriter(void *context, int64_t service_id, int64_t vector_id);
void pdb_rewrite_vectors(pdb_writer *writer, int64_t profile_id, pdb_vector_rewriter *rewrite, void *context);

/* ---- migration.c ---- */

void pdb_migrate_identity(pdb_pool *pool, profdb *db);

#endif
