/* Cutting a stream of text into pieces of whole records, and reading each as the ordinary reader would read it within
 * the whole. What a reader learns from a file's start reaches later pieces through a preamble and through options. */
#ifndef PDB_INGEST_PIECES_H
#define PDB_INGEST_PIECES_H

#include "read/events/log.h"

typedef enum pdb_syntax { PDB_COLLAPSED, PDB_PERF, PDB_TABLE, PDB_JSON_LINES } pdb_syntax;

typedef struct pdb_form {
    pdb_pool *pool;
    const pdb_reader *reader;
    profdb_ingest_options options;
    pdb_syntax syntax;
    char line_end;
    pdb_buffer preamble; /* goes before each piece */
    size_t heading_size; /* how much of the stream's start it stands for */
    int64_t decoys;      /* its lines that the reader rejects */
    const char *warning; /* about the start, or NULL */

    bool guessed_two_counts; /* collapsed */
    bool several_lines;      /* perf: a sample may take more than one */
    char delimiter;          /* table */
    pdb_event_fields fields; /* events */
} pdb_form;

/* Works out the form from the stream's first bytes, in `pool`. Fails with PROFDB_BAD_INPUT if they do not tell, and
 * with PROFDB_USAGE if they show something that cannot be followed. */
pdb_form *pdb_form_of(pdb_pool *pool, pdb_slice start, bool closed, const profdb_ingest_options *options);
/* The size of the next piece of `text`, which is 0 until a record is complete. With `closed`, nothing follows. */
size_t pdb_form_cut(pdb_form *form, pdb_slice text, bool closed);
int64_t pdb_form_count_lines(const pdb_form *form, pdb_slice text);
/* Reads a piece into an unfinished recording whose slices count from the clock's zero. Unreadable lines are counted in
 * the reading, and may be all there is. */
pdb_reading pdb_form_read(pdb_pool *pool, const pdb_form *form, pdb_slice piece, int64_t lines_before,
                          int64_t slice_ns);

/* event_pieces.c. The first returns false unless the lines show a header or JSON Lines. */
bool pdb_learn_events(pdb_form *form, pdb_slice lines);
size_t pdb_cut_events(pdb_form *form, pdb_slice lines, bool closed);
/* An input over the text, with the stream's line ends. */
pdb_input *pdb_form_input(pdb_pool *pool, const pdb_form *form, pdb_slice text);

#endif
