/* Tags: the values of sample labels that are nearly unique, such as span ids. A label set for each would take far more
 * room than its sample. So up to two of a sample's labels become tags, and its other labels a shared set, the template,
 * which has a placeholder for each tag. Together they are a tagged set, which is stored beside the sample as the text
 * `TEMPLATE_ID TAG|TAG`. The view `samples` puts the tags back with replace(). */
#include "store/sample_labels.h"

/* By tag, for a text and for a number. */
static const char *const placeholders[PDB_MAX_TAGS][2] = {{"\1", "#\1"}, {"\2", "#\2"}};

uint32_t pdb_tagged_id(profdb *db, pdb_slice text) {
    if (!db->tagged_sets.pool)
        db->tagged_sets.pool = pdb_pool_new(db->pool);
    return PDB_FIRST_TAGGED_ID + pdb_intern(&db->tagged_sets, text.data, text.size);
}

pdb_slice pdb_tagged_text(const profdb *db, uint32_t id) {
    return db->tagged_sets.keys.items[id - PDB_FIRST_TAGGED_ID];
}

void pdb_forget_tags(profdb *db) {
    pdb_pool_free(db->tagged_sets.pool);
    db->tagged_sets = (pdb_interner){0};
}

static uint32_t take_template_id(pdb_slice *text) {
    pdb_slice digits = {0};
    int64_t id;
    if (!pdb_slice_cut(text, ' ', &digits) || !pdb_parse_int(digits, &id) || id <= 0 || id >= PDB_FIRST_TAGGED_ID)
        pdb_fail_damaged("a sample's labels cannot be read");
    return (uint32_t)id;
}

uint32_t pdb_template_of(const profdb *db, uint32_t labels_id) {
    if (labels_id < PDB_FIRST_TAGGED_ID)
        return labels_id;
    pdb_slice text = pdb_tagged_text(db, labels_id);
    return take_template_id(&text);
}

void pdb_parse_tagged_set(pdb_slice text, pdb_tagged_set *set) {
    set->template_id = take_template_id(&text);
    for (int tag = 0; tag < PDB_MAX_TAGS; tag++) {
        pdb_slice value;
        if (!pdb_slice_cut(&text, '|', &value))
            value = pdb_slice_of("");
        if (value.size > PDB_MAX_TAG_SIZE)
            pdb_fail_damaged("a sample's labels cannot be read");
        memcpy(set->tags[tag], value.data, value.size);
        set->tags[tag][value.size] = 0;
    }
}

/* The tag that the label stands for, or -1. */
static int tag_of(const pdb_stored_label *label) {
    const char *mark = label->value + (*label->value == '#');
    return *mark >= 1 && *mark <= PDB_MAX_TAGS && !mark[1] ? *mark - 1 : -1;
}

bool pdb_is_placeholder(const pdb_stored_label *label) {
    return tag_of(label) >= 0;
}

void pdb_fill_template(pdb_pool *pool, const pdb_label_set *template, const pdb_tagged_set *set, pdb_label_set *whole) {
    whole->id = PDB_TRANSIENT_ID;
    whole->labels.count = 0;
    PDB_EACH (label, template->labels) {
        int tag = tag_of(label);
        PDB_PUSH(pool, whole->labels,
                 tag < 0
                     ? *label
                     : (pdb_stored_label){
                           .key = label->key, .value = set->tags[tag], .unit = "", .numeric = *label->value == '#'});
    }
}

static uint32_t id_of(profdb *db, uint32_t template_id, const char *first, const char *second) {
    if (!*first && !*second)
        return template_id;
    char text[PDB_NUMBER_SIZE + PDB_MAX_TAGGED_SIZE];
    char *end = text + strlen(pdb_format_decimal(template_id, 0, text));
    end = stpcpy(stpcpy(end, " "), first);
    if (*second)
        end = stpcpy(stpcpy(end, "|"), second);
    return pdb_tagged_id(db, (pdb_slice){text, (size_t)(end - text)});
}

uint32_t pdb_retag(pdb_writer *writer, const pdb_tagged_set *set, uint32_t template_id) {
    const char *kept[PDB_MAX_TAGS] = {"", ""};
    pdb_trim_label_cache(&writer->sample_sets);
    PDB_EACH (label, pdb_cached_labels(&writer->sample_sets, template_id)->labels) {
        int tag = tag_of(label);
        if (tag >= 0)
            kept[tag] = set->tags[tag];
    }
    return id_of(writer->db, template_id, kept[0], kept[1]);
}

/* Its JSON is its own text, and has no separator of tags. */
static bool can_be_tag(const pdb_stored_label *label) {
    size_t size = 0;
    for (char byte; (byte = label->value[size]); size++)
        if (byte < ' ' || byte > '~' || byte == '"' || byte == '\\' || byte == '|')
            return false;
    return size && size <= PDB_MAX_TAG_SIZE && !*label->unit;
}

/* Nothing in it could be taken for a placeholder. */
static bool can_be_template(const pdb_stored_label *labels, size_t count) {
    for (size_t at = 0; at < count; at++)
        if (strpbrk(labels[at].key, "\1\2\\") || strpbrk(labels[at].value, "\1\2\\"))
            return false;
    return true;
}

uint32_t pdb_write_tagged_labels(pdb_writer *writer, pdb_tag_keys chosen, pdb_stored_label *labels, size_t count) {
    const char *tags[PDB_MAX_TAGS] = {"", ""};
    for (int tag = 0, end = can_be_template(labels, count) ? PDB_MAX_TAGS : 0; tag < end && chosen.keys[tag]; tag++)
        for (pdb_stored_label *label = labels; label < labels + count && !*tags[tag]; label++)
            if (pdb_same(label->key, chosen.keys[tag]) && can_be_tag(label)) {
                tags[tag] = label->value;
                *label = (pdb_stored_label){.key = label->key, .value = placeholders[tag][label->numeric], .unit = ""};
            }
    return id_of(writer->db, pdb_write_labels(writer, labels, count), tags[0], tags[1]);
}

typedef struct key_use {
    pdb_string_index key;
    size_t values, samples;
} key_use;

/* By label set, the most samples that any metric has with it. */
static const uint32_t *count_uses(pdb_pool *pool, const pdb_recording *recording) {
    size_t count = recording->label_sets.keys.count;
    uint32_t *most = PDB_NEW(pool, uint32_t, count), *uses = PDB_NEW(pool, uint32_t, count);
    for (size_t metric = 0; metric < recording->metrics.count; metric++) {
        memset(uses, 0, count * sizeof *uses);
        PDB_EACH (profile, recording->profiles)
            PDB_EACH (sample, (*profile)->columns.items[metric].samples)
                most[sample->labels] += ++uses[sample->labels] > most[sample->labels];
    }
    return most;
}

static int most_values_first(const void *left, const void *right) {
    const key_use *a = left, *b = right;
    return a->values != b->values ? PDB_ORDER(b->values, a->values) : PDB_ORDER(a->key, b->key);
}

pdb_tag_keys pdb_choose_tag_keys(const pdb_recording *recording) {
    /* A label set and its group take about as much room as four tags. */
    enum { MIN_VALUES = 8, MAX_SAMPLES_PER_VALUE = 4 };
    pdb_tag_keys chosen = {0};
    bool may_have_tags = recording->label_sets.keys.count >= MIN_VALUES;
    PDB_EACH (metric, recording->metrics) /* an increase pairs the rows of two snapshots by their ids */
        may_have_tags &= metric->temporality != PDB_CUMULATIVE;
    if (!may_have_tags)
        return chosen;
    pdb_pool *pool = pdb_scratch();
    const uint32_t *uses = count_uses(pool, recording);
    PDB_ARRAY(key_use) keys = {0};
    pdb_map positions = {.pool = pool}, seen = {.pool = pool};
    for (pdb_labels_index index = 1; index < recording->label_sets.keys.count; index++) {
        size_t count;
        for (const pdb_label *label = pdb_recording_labels_at(recording, index, &count); uses[index] && count--;
             label++) {
            if (label->unit)
                continue;
            key_use *use = PDB_FIND_OR_PUSH(pool, keys, &positions, label->key, (key_use){label->key});
            size_t known = seen.used;
            pdb_map_add(&seen, pdb_hash(label, sizeof *label), 1);
            use->values += seen.used - known;
            use->samples += uses[index];
        }
    }
    PDB_SORT(keys, most_values_first);
    size_t found = 0;
    PDB_EACH (use, keys)
        if (found < PDB_MAX_TAGS && use->values >= MIN_VALUES && use->values * MAX_SAMPLES_PER_VALUE >= use->samples)
            chosen.keys[found++] = pdb_recording_string_at(recording, use->key);
    pdb_pool_free(pool);
    return chosen;
}
