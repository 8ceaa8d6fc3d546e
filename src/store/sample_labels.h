/* The labels of samples: tags, which keep nearly unique values out of `label_set`, and the summaries by label. */
#ifndef PDB_STORE_SAMPLE_LABELS_H
#define PDB_STORE_SAMPLE_LABELS_H

#include "store/writer.h"

/* ---- tags.c, which explains the words ---- */

/* The `label_set_id` of a sample group whose samples each name their own set. */
#define PDB_TAGGED_GROUP (-1)
/* A row's `labels_id` from this on stands for a tagged set, until pdb_forget_tags. Stored ids are lower. */
#define PDB_FIRST_TAGGED_ID (UINT32_C(1) << 31)
enum { PDB_MAX_TAGS = 2, PDB_MAX_TAG_SIZE = 64, PDB_MAX_TAGGED_SIZE = 12 + PDB_MAX_TAGS * (PDB_MAX_TAG_SIZE + 1) };

/* A condition on a row of `label_set`. */
#define PDB_MAY_BE_TEMPLATE "labels GLOB '*\\u000[12]\"*'"

/* `text` is a tagged set as it is stored. */
uint32_t pdb_tagged_id(profdb *db, pdb_slice text);
pdb_slice pdb_tagged_text(const profdb *db, uint32_t id);
void pdb_forget_tags(profdb *db);
/* The stored set of a row's labels: for a tagged set, its template. */
uint32_t pdb_template_of(const profdb *db, uint32_t labels_id);
bool pdb_is_placeholder(const pdb_stored_label *label);

/* A tagged set, taken apart. */
typedef struct pdb_tagged_set {
    uint32_t template_id;
    char tags[PDB_MAX_TAGS][PDB_MAX_TAG_SIZE + 1];
} pdb_tagged_set;

void pdb_parse_tagged_set(pdb_slice text, pdb_tagged_set *set);
/* Makes `whole` the template with the tags in place. It borrows from both, and grows in `pool`. */
void pdb_fill_template(pdb_pool *pool, const pdb_label_set *template, const pdb_tagged_set *set, pdb_label_set *whole);

/* The keys that are worth making tags in a recording, the best first; NULL where there are fewer. */
typedef struct pdb_tag_keys {
    const char *keys[PDB_MAX_TAGS];
} pdb_tag_keys;

pdb_tag_keys pdb_choose_tag_keys(const pdb_recording *recording);
/* pdb_write_labels for a row of a vector that is not cumulative. It may change the labels. */
uint32_t pdb_write_tagged_labels(pdb_writer *writer, pdb_tag_keys chosen, pdb_stored_label *labels, size_t count);
/* The id of `set` with another template, which may lack some of its labels. */
uint32_t pdb_retag(pdb_writer *writer, const pdb_tagged_set *set, uint32_t template_id);

/* ---- label_summaries.c ---- */

/* Fills the reader's cache of paths. `by_path` has an entry for each row, in the same order. */
void pdb_cache_paths(pdb_value_reader *reader, const pdb_rows *rows, const pdb_entries *by_path);

typedef struct pdb_label_summary {
    const char *key;
    pdb_buffer record;
} pdb_label_summary;

typedef PDB_ARRAY(pdb_label_summary) pdb_label_summaries;

/* Those that a vector with these rows should have, in the reader's pool. */
pdb_label_summaries pdb_summarise_labels(pdb_value_reader *reader, pdb_label_cache *sets, const pdb_rows *rows);
/* Equal for two records that hold the same values. */
uint64_t pdb_label_summary_digest(pdb_slice record);
/* Format 1 had none (vectors.c). */
void pdb_migrate_label_summaries(pdb_pool *pool, profdb *db);
/* Delivers a step whose term is `by_labels`. */
void pdb_read_by_labels(pdb_value_reader *reader, pdb_label_cache *sets, const pdb_plan_step *step,
                        pdb_sum_visitor visitor);

#endif
