/* --where: conditions on the labels of profiles and samples. */
#ifndef PDB_QUERY_CONDITIONS_H
#define PDB_QUERY_CONDITIONS_H

#include "query/resolved_selection.h"

pdb_conditions *pdb_conditions_new(pdb_pool *pool, const char *const *where);
/* The condition k=v, written so that any value is read back as it is. */
const char *pdb_equality(pdb_pool *pool, const char *key, const char *value);
/* The index-th condition's key, or NULL after the last. */
const char *pdb_condition_key(const pdb_conditions *conditions, size_t index);

/* Takes out the measurements whose profile labels rule them out. Where a key is a sample label, a profile that has no
 * such sample stays: it was recorded, and counts in means and rates. */
void pdb_conditions_select(pdb_conditions *conditions, pdb_measurements *measurements);
/* Whether the last such selection would have kept this measurement too. */
bool pdb_conditions_keep(pdb_conditions *conditions, const pdb_measurement *measurement);

/* If a condition k=v names a value that none of these profiles has, says which values they have. Else NULL. */
const char *pdb_explain_unmet(const pdb_resolved_selection *resolved, const pdb_measurements *measurements);

typedef enum pdb_sample_match { PDB_MATCH_NONE, PDB_MATCH_SOME, PDB_MATCH_ALL } pdb_sample_match;
/* How many of the measurement's samples can meet the conditions, going by its labels and its samples' keys. */
pdb_sample_match pdb_conditions_match(pdb_conditions *conditions, const pdb_measurement *measurement);
bool pdb_conditions_hold(pdb_conditions *conditions, const pdb_series *series, const pdb_label_set *sample_labels);
/* Whether each condition holds for the series just if it would with those profile labels instead of its own. */
bool pdb_conditions_agree(const pdb_conditions *conditions, const pdb_series *series, const pdb_label_set *labels);

bool pdb_has_label(const pdb_label_set *set, const char *key);
/* Whether any of the selection's samples has the label. */
bool pdb_samples_have_label(const pdb_resolved_selection *resolved, const char *key);
/* Those of the keys that no sample has, and that so divide whole profiles. Both lists are NULL-terminated. */
const char *const *pdb_profile_keys(const pdb_resolved_selection *resolved, const char *const *keys);
/* Adds "service" and the keys of the measurements' profile and sample labels. */
void pdb_collect_keys(const pdb_measurements *measurements, pdb_interner *keys);
/* The interner's texts as a sorted, NULL-terminated list. */
const char *const *pdb_sorted_texts(pdb_pool *pool, const pdb_interner *texts);

#endif
