/* Reading a file of any format into a recording.
 *
 * A format is one file, src/read/FAMILY/NAME_reader.c, which defines `const pdb_reader pdb_reader_NAME`. The build
 * lists those files. */
#ifndef PDB_READ_READER_H
#define PDB_READ_READER_H

#include "profdb/ingest.h"
#include "read/input.h"
#include "read/samples.h"

#define PDB_HEAD_SIZE (64 << 10)
/* The `symbol_advice` for the formats that keep addresses. */
#define PDB_SYMBOLS_ADVICE "add them with `profdb symbolize --symbols PATH`, given the binaries or their debug files"

/* The start of a file, decompressed. Both slices are followed by a NUL. */
typedef struct pdb_head {
    pdb_slice bytes;
    pdb_slice text;                         /* the same, as UTF-8; if CR alone ends its lines, with LF instead */
    bool whole;                             /* nothing follows */
    const struct pdb_json_outline *outline; /* of `text`, for the readers of text */
    const profdb_ingest_options *options;
    pdb_pool *scratch;
} pdb_head;

typedef struct pdb_reading {
    const struct pdb_reader *reader;
    pdb_decoder *decoder; /* NULL for a binary format */
    pdb_recording *recording;
    pdb_input *input;
    const profdb_ingest_options *options;
    pdb_pool *scratch; /* freed once the file has been read */

    /* Any failure while reading is prefixed with the place: `place` and `position` (as in "sample 12") if `place` is
     * set, else the current line if lines are being read. */
    const char *place;
    int64_t position;

    bool guessed;  /* the format was guessed, which a failure says; a reader that has made sure of it clears this */
    bool followed; /* the text is a stream, and comes in batches */
    void *state;   /* a streaming reader's own */

    int64_t bad_lines;
    const char *first_bad_line;
} pdb_reading;

/* The most certain reader gets the file. */
typedef enum pdb_certainty {
    PDB_NO,
    PDB_MAYBE,   /* the fallback for its kind of file: a failure to read it says that it was only a guess */
    PDB_LIKELY,  /* it has the right shape */
    PDB_CERTAIN, /* it has a magic number or signature */
} pdb_certainty;

typedef struct pdb_reader {
    const char *name;    /* for --input-format; NULL for one that only explains why a file cannot be read */
    const char *summary; /* a few words */
    bool text;           /* `input` is decoded to UTF-8 */
    bool streams;        /* its memory does not grow with the file, so the larger size limit applies */
    pdb_certainty (*detect)(const pdb_head *head);
    /* A JSON format has this instead of `detect`: the paths that mark it, for pdb_json_has. */
    const char *json_paths;
    /* Fails with PROFDB_BAD_INPUT and the cause, without the file's name. */
    void (*read)(pdb_reading *reading);

    /* A streaming reader has these instead of `read`, and can be followed. A file is fed as one batch. A followed
     * stream is fed a batch at a time, each with a new `input`, `recording` and `scratch`. */

    /* Learns the dialect from the start of the input, consumes any heading, and sets `state`. Its `scratch` lasts until
     * the end. If it fails with PROFDB_BAD_INPUT on a followed stream, it is tried again with more text. */
    void (*open)(pdb_reading *reading);
    /* Reads all of the input into the recording. */
    void (*feed)(pdb_reading *reading);
    /* Fails if the text as a whole is no profile. */
    void (*finish)(pdb_reading *reading);
    /* How many bytes of the input, which ends with a whole line, the next batch can take without splitting a record.
     * With `closed`, nothing follows. It is NULL if each line is a record. */
    size_t (*whole_records)(pdb_reading *reading, bool closed);
} pdb_reader;

/* Counts the current line as unreadable, for a closing warning that shows the first. With `strict`, it fails. */
void pdb_reading_bad_line(pdb_reading *reading, pdb_slice line, const char *cause);
/* In a followed stream, counts a record from the future as a bad line, so that a wrong clock does not stop it. */
bool pdb_reading_skips_future(pdb_reading *reading, pdb_slice line, int64_t clock_ns);
/* For a file that is readable up to where it was cut short, as `sign` shows. With `strict`, it fails. */
void pdb_warn_of_truncation(pdb_reading *reading, const char *sign);
/* For a file of chunks, whose last, at `place` and `position`, is cut short. Fails if it is the first, or with
 * `strict`. */
void pdb_warn_of_incomplete_chunk(pdb_reading *reading);
void pdb_warn_of_bad_lines(pdb_reading *reading, int64_t count);
/* Runs one of the reader's functions, and puts the place before the message if it fails. */
int pdb_reading_try(pdb_reading *reading, void (*step)(pdb_reading *), profdb_error *error);

static inline bool pdb_wants_symbols(const profdb_ingest_options *options) {
    return pdb_has_items(options->symbols) || options->debuginfod || options->mapped_symbols;
}

static inline pdb_limits pdb_limits_of(const profdb_ingest_options *options) {
    return (pdb_limits){.depth = options->max_depth, .name = options->max_name};
}

/* The reader that `options` names or the content shows. `input` is decompressed already, and is not consumed. */
const pdb_reader *pdb_choose_reader(pdb_input *input, const profdb_ingest_options *options, pdb_certainty *certainty);

/* The first reader of a JSON format whose paths are in the outline, or NULL. */
const pdb_reader *pdb_json_reader_for(const struct pdb_json_outline *outline);

/* The values of --counts. */
extern const char *const pdb_counts_choices[];

/* Fails with PROFDB_USAGE unless `options` make sense, and fills in the default limits on depth and names. */
void pdb_check_reading_options(pdb_pool *pool, profdb_ingest_options *options);

/* Decompresses, detects, reads and finishes a recording in `pool`, with its metrics classified. `name` is the file's.
 */
pdb_recording *pdb_read(pdb_pool *pool, pdb_input *input, const char *name, const profdb_ingest_options *options,
                        pdb_digest *content);

/* Whether two files' names hint at the same type of profile, or both at none. */
bool pdb_names_give_one_type(pdb_pool *pool, const char *path, const char *other);
/* The type of profile that the name of a sample type shows, or NULL. */
const char *pdb_type_named(const char *sample);
/* Gives each metric of a finished recording its type and temporality. */
void pdb_classify_metrics(pdb_recording *recording, const char *name, const profdb_ingest_options *options);

#endif
