/* Which release of OTLP wrote a message of profiles. Its fields were renumbered under one name, with no mark of the
 * version, so only their shapes and values can tell. docs/formats/otlp.md has the rules in words. */
#include "read/otlp/otlp.h"

#include "read/protobuf.h"
#include "read/wire.h"

/* The fields that lead from a message to its samples. */
enum { RESOURCE = 1, DICTIONARY = 2, SCOPE = 2, PROFILE = 2, SAMPLE_TYPE = 1, SAMPLE = 2, LAST_TABLE = 7 };

/* Which field numbers a kind of message had, as a bit for each, by wire type. */
typedef struct field_set {
    uint32_t varints, blocks, others;
} field_set;

#define FIELD(number) (1U << (number))

typedef struct wire_summary {
    pdb_wire whole;
    field_set profiles, samples;
    size_t dictionaries;
} wire_summary;

static bool is_value_type(pdb_wire message) {
    pdb_wire_field field;
    do {
        if (pdb_wire_next(&message, &field) != PDB_WIRE_FIELD || field.number > 3 || field.type != PDB_WIRE_VARINT)
            return false;
    } while (message.at < message.end);
    return true;
}

/* Each table starts with an entry that has nothing in it, or only empty parts. */
static bool starts_as_dictionary(pdb_wire message) {
    pdb_wire_field first, second;
    if (pdb_wire_next(&message, &first) != PDB_WIRE_FIELD || pdb_wire_next(&message, &second) != PDB_WIRE_FIELD)
        return false;
    return first.type == PDB_WIRE_BYTES && second.type == PDB_WIRE_BYTES && first.number <= LAST_TABLE &&
           second.number <= LAST_TABLE && first.body.at == first.body.end &&
           (second.number == first.number || second.body.at == second.body.end);
}

pdb_certainty pdb_otlp_detect(pdb_slice start) {
    pdb_wire rest = pdb_wire_of(start), resource, scope, profile, part;
    if (!start.size || (*rest.at != (RESOURCE << 3 | PDB_WIRE_BYTES) && *rest.at != (DICTIONARY << 3 | PDB_WIRE_BYTES)))
        return PDB_NO;
    while (pdb_wire_find(&rest, RESOURCE, &resource))
        if (pdb_wire_find(&resource, SCOPE, &scope) && pdb_wire_find(&scope, PROFILE, &profile) &&
            pdb_wire_find(&profile, SAMPLE_TYPE, &part) && is_value_type(part))
            return PDB_CERTAIN;
    rest = pdb_wire_of(start);
    return pdb_wire_find(&rest, DICTIONARY, &part) && starts_as_dictionary(part) ? PDB_LIKELY : PDB_NO;
}

static bool next_field(const wire_summary *self, pdb_wire *rest, pdb_wire_field *field, field_set *seen) {
    pdb_wire_status status = pdb_wire_next(rest, field);
    if (status > PDB_WIRE_END)
        pdb_fail(PROFDB_BAD_INPUT, "byte %td: the message is %s", rest->at - self->whole.at,
                 status == PDB_WIRE_CUT && rest->end == self->whole.end ? "cut short within this field" : "damaged");
    if (status == PDB_WIRE_FIELD && seen && field->number < 32)
        *(field->type == PDB_WIRE_VARINT  ? &seen->varints
          : field->type == PDB_WIRE_BYTES ? &seen->blocks
                                          : &seen->others) |= FIELD(field->number);
    return status == PDB_WIRE_FIELD;
}

static bool next_block(const wire_summary *self, pdb_wire *rest, uint64_t number, pdb_wire *body, field_set *seen) {
    for (pdb_wire_field field; next_field(self, rest, &field, seen);)
        if (field.number == number && field.type == PDB_WIRE_BYTES) {
            *body = field.body;
            return true;
        }
    return false;
}

static wire_summary summarize_wire(pdb_slice bytes) {
    wire_summary self = {.whole = pdb_wire_of(bytes)};
    pdb_wire resource, scope, profile, sample;
    pdb_wire_field field;
    for (pdb_wire rest = self.whole; next_block(&self, &rest, DICTIONARY, &resource, NULL);)
        self.dictionaries++;
    for (pdb_wire rest = self.whole; next_block(&self, &rest, RESOURCE, &resource, NULL);)
        while (next_block(&self, &resource, SCOPE, &scope, NULL))
            while (next_block(&self, &scope, PROFILE, &profile, NULL))
                while (next_block(&self, &profile, SAMPLE, &sample, &self.profiles))
                    while (next_field(&self, &sample, &field, &self.samples))
                        continue;
    return self;
}

static _Noreturn void fail_old(const char *releases) {
    pdb_fail(PROFDB_BAD_INPUT,
             "it holds OTLP profiles in the layout of %s, whose fields have other meanings; profdb reads 1.9 and "
             "later, so upgrade the profiler or the Collector",
             releases);
}

/* 1.8 differs from 1.9 only from a profile's field 7 on, and of those only the attributes are read. So a message of 1.8
 * is refused only if it has attributes, or a payload where 1.9 has those. */
static void refuse_older(const wire_summary *self) {
    field_set profiles = self->profiles, samples = self->samples;
    if (!self->dictionaries && (profiles.blocks | profiles.varints | profiles.others))
        pdb_fail(PROFDB_BAD_INPUT, "it has no dictionary, so it is cut short, or holds another signal, or profiles of "
                                   "OTLP 1.6 or earlier; profdb reads the profiles of 1.9 and later");
    if (((profiles.blocks | profiles.varints) & FIELD(3)) || (profiles.varints & FIELD(5)) ||
        (profiles.blocks & FIELD(6)) || (samples.varints & FIELD(5)))
        fail_old("1.7 or earlier");
    bool has_old_payload =
        (profiles.blocks & FIELD(11)) && (profiles.blocks & FIELD(10)) && !(profiles.blocks & FIELD(9));
    if (has_old_payload || ((profiles.blocks | profiles.varints) & FIELD(12)))
        fail_old("1.8");
    if (self->dictionaries > 1)
        pdb_fail(PROFDB_BAD_INPUT,
                 "it is %zu messages joined together, with nothing to mark their ends; ingest each "
                 "by itself",
                 self->dictionaries);
}

typedef PDB_ARRAY(Otlp__Sample *) sample_list;

static Otlp__Sample as_of_1_9(Otlp__Sample given) {
    Otlp__Sample sample = given;
    sample.values = given.attribute_indices, sample.n_values = given.n_attribute_indices;
    sample.attribute_indices = given.link_index, sample.n_attribute_indices = given.n_link_index;
    sample.link_index = given.values, sample.n_link_index = given.n_values;
    return sample;
}

/* Whether the specification allows the sample. */
static bool is_valid(const Otlp__Dictionary *dictionary, Otlp__Sample sample) {
    PDB_OTLP_EACH (index, &sample, attribute_indices)
        if ((uint64_t)*index >= dictionary->n_attribute_table)
            return false;
    size_t values = sample.n_values, times = sample.n_timestamps_unix_nano;
    bool has_link = sample.n_link_index && *sample.link_index;
    return (values || times) && (!values || !times || values == times) && sample.n_link_index <= 1 &&
           (!has_link || (uint64_t)*sample.link_index < dictionary->n_link_table);
}

typedef enum layout { UNKNOWN, OTLP_1_9, OTLP_1_10 } layout;

static layout only_one(bool may_be_1_9, bool may_be_1_10) {
    return may_be_1_9 == may_be_1_10 ? UNKNOWN : may_be_1_9 ? OTLP_1_9 : OTLP_1_10;
}

static layout by_validity(const Otlp__Dictionary *dictionary, const sample_list *samples) {
    bool may_be_1_9 = true, may_be_1_10 = true;
    PDB_EACH (sample, *samples) {
        may_be_1_9 &= is_valid(dictionary, as_of_1_9(**sample));
        may_be_1_10 &= is_valid(dictionary, **sample);
    }
    return only_one(may_be_1_9, may_be_1_10);
}

enum { USED_ELSEWHERE = 1, IN_FIELD_2 = 2 };

static void mark(uint8_t *uses, size_t size, const int32_t *indices, size_t count) {
    for (size_t at = 0; at < count; at++)
        if ((uint32_t)indices[at] < size)
            uses[indices[at]] |= USED_ELSEWHERE;
}

/* For samples with only field 2 and times. A dictionary has no unused entries, so in 1.10 field 2 names just the
 * attributes that nothing else uses, and in 1.9 there are none such. */
static layout by_unused_attributes(pdb_pool *pool, const Otlp__Profiles *message, const sample_list *samples) {
    const Otlp__Dictionary *dictionary = message->dictionary;
    size_t size = dictionary->n_attribute_table;
    uint8_t *uses = PDB_NEW(pool, uint8_t, size + 1);
    PDB_OTLP_EACH (mapping, dictionary, mapping_table)
        mark(uses, size, (*mapping)->attribute_indices, (*mapping)->n_attribute_indices);
    PDB_OTLP_EACH (location, dictionary, location_table)
        mark(uses, size, (*location)->attribute_indices, (*location)->n_attribute_indices);
    PDB_OTLP_EACH (resource, message, resource_profiles)
        PDB_OTLP_EACH (scope, *resource, scope_profiles)
            PDB_OTLP_EACH (profile, *scope, profiles)
                mark(uses, size, (*profile)->attribute_indices, (*profile)->n_attribute_indices);
    PDB_EACH (sample, *samples)
        PDB_OTLP_EACH (index, *sample, attribute_indices)
            uses[(uint64_t)*index < size ? (size_t)*index : size] |= IN_FIELD_2;
    bool may_be_1_9 = true, may_be_1_10 = !uses[size] && !(uses[0] & IN_FIELD_2);
    for (size_t at = 1; at < size; at++) {
        may_be_1_9 &= (uses[at] & USED_ELSEWHERE) != 0;
        may_be_1_10 &= uses[at] == USED_ELSEWHERE || uses[at] == IN_FIELD_2;
    }
    return only_one(may_be_1_9, may_be_1_10);
}

/* A link is one number, and a list is packed into a block. 1.9 has its link in field 4, and 1.10 in field 3. */
static layout layout_of(pdb_pool *pool, const Otlp__Profiles *message, field_set fields, const sample_list *samples) {
    if (fields.blocks & (FIELD(3) | FIELD(4)))
        return only_one(fields.blocks & FIELD(3), fields.blocks & FIELD(4));
    if (!((fields.blocks | fields.varints) & (FIELD(2) | FIELD(3) | FIELD(4))))
        return OTLP_1_10; /* both mean the same */
    layout found = by_validity(message->dictionary, samples);
    if (found)
        return found;
    if (fields.varints & (FIELD(3) | FIELD(4)))
        return fields.blocks & (FIELD(2) | FIELD(5)) ? only_one(fields.varints & FIELD(4), fields.varints & FIELD(3))
                                                     : UNKNOWN;
    return by_unused_attributes(pool, message, samples);
}

static Otlp__Profiles *unpack(pdb_pool *pool, pdb_slice bytes) {
    return pdb_protobuf_unpack(pool, &otlp__profiles__descriptor, bytes, &(int64_t){PDB_MAX_UNPACKED});
}

const Otlp__Profiles *pdb_otlp_unpack(pdb_pool *pool, pdb_slice bytes) {
    wire_summary found = summarize_wire(bytes);
    refuse_older(&found);
    Otlp__Profiles *message = unpack(pool, bytes);
    sample_list samples = {0};
    PDB_OTLP_EACH (resource, message, resource_profiles)
        PDB_OTLP_EACH (scope, *resource, scope_profiles)
            PDB_OTLP_EACH (profile, *scope, profiles)
                PDB_OTLP_EACH (sample, *profile, samples)
                    PDB_PUSH(pool, samples, *sample);
    layout release = layout_of(pool, message, found.samples, &samples);
    if (!release)
        pdb_fail(PROFDB_BAD_INPUT, "its samples do not show whether they have the layout of OTLP 1.9 or of 1.10, which "
                                   "give other numbers; have the sender use the JSON encoding");
    if (release == OTLP_1_9)
        PDB_EACH (sample, samples)
            **sample = as_of_1_9(**sample);
    return message;
}

const Otlp__Profiles *pdb_otlp_unpack_json(pdb_pool *pool, pdb_slice bytes) {
    const Otlp__Profiles *message = unpack(pool, bytes);
    PDB_OTLP_EACH (resource, message, resource_profiles)
        PDB_OTLP_EACH (scope, *resource, scope_profiles)
            PDB_OTLP_EACH (profile, *scope, profiles)
                if ((*profile)->n_sample || (*profile)->profile)
                    fail_old("1.8 or earlier");
    return message;
}
