/* Reading a file of any format into a recording.
 *
 * A format is one file, src/read/FAMILY/NAME_reader.c, which defines `const pdb_reader pdb_reader_NAME`. The build
 * lists those files. */
#ifndef PDB_READ_READER_H
#define PDB_READ_READER_H

#include "model/recording.h"
#include "profdb/ingest.h"
#include "read/input.h"

#define PDB_HEAD_SIZE (64 << 10)
/* The `symbol_advice` for the formats that pprof reads. */
#define PDB_PPROF_ADVICE "add them with `pprof -proto BINARY PROFILE | profdb ingest -`"

/* The start of a file, decompressed. Both spans are followed by a NUL. */
typedef struct pdb_head {
    pdb_slice bytes;
    pdb_slice text; /* the same, decoded by pdb_input_text; if CR alone ends its lines, with LF instead */
    bool whole;     /* nothing follows */
    const profdb_ingest_options *options;
    pdb_pool *scratch;
} pdb_head;

typedef struct pdb_reading {
    pdb_recording *recording;
    pdb_input *input;
    const profdb_ingest_options *options;
    pdb_pool *scratch; /* freed once the file has been read */

    /* Any failure while reading is prefixed with the place: `place` and `position` (as in "sample 12") if `place` is
     * set, else the current line if lines are being read. */
    const char *place;
    int64_t position;

    bool guessed; /* the format is, and a failure says so; a reader that has made sure of it clears this */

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
    bool text;           /* `input` is decoded by pdb_input_text */
    bool streams;        /* its memory does not grow with the file, so the larger size limit applies */
    pdb_certainty (*detect)(const pdb_head *head);
    /* Fails with PROFDB_BAD_INPUT and the cause, without the file's name. */
    void (*read)(pdb_reading *reading);
} pdb_reader;

/* Counts the current line as unreadable, for a closing warning that shows the first. With `strict`, it fails. */
void pdb_reading_bad_line(pdb_reading *reading, pdb_slice line, const char *cause);

/* The reader that `options` names or the content shows. `input` is decompressed already, and is not consumed. */
const pdb_reader *pdb_choose_reader(pdb_input *input, const profdb_ingest_options *options, pdb_certainty *certainty);

/* Fails with PROFDB_USAGE unless `options` make sense, and fills in the default limits on depth and names. */
void pdb_check_reading_options(pdb_pool *pool, profdb_ingest_options *options);

/* Decompresses, detects, reads and finishes a recording in `pool`, with its metrics settled. `name` is the file's. */
pdb_recording *pdb_read(pdb_pool *pool, pdb_input *input, const char *name, const profdb_ingest_options *options,
                        pdb_digest *content);

/* Gives each metric of a finished recording its type and temporality. */
void pdb_settle_metrics(pdb_recording *recording, const char *name, const profdb_ingest_options *options);

#endif
