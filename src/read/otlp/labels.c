/* Which of OTLP's attributes name the service, which tell series apart, and which only label samples. */
#include "read/otlp/otlp.h"

enum { MAX_LABELS = 1024, MAX_KEY_BYTES = 1024 };

/* These lists hold prefixes of keys. */

/* The CPU's number is dropped, as it is for perf. A command line may hold secrets. */
static const char *const dropped_keys[] = {"cpu.logical_number", "process.command_line", "process.command_args",
                                           "pprof.", NULL};
/* These change with each process, so they would make a series of each. */
static const char *const process_keys[] = {"process.", "thread.", NULL};
/* A resource with no service is one container or process under a whole-host profiler, and sends nothing while it is
 * idle. Rates are right only for the whole host, so only these keys identify its series. */
static const char *const host_keys[] = {"host.", "os.", "cloud.", "deployment.", "k8s.node.", "k8s.cluster.", NULL};

static const struct {
    const char *attribute, *label;
} renamed_keys[] = {{"service.instance.id", "instance"}, {"service.version", "version"}, {"service", "service_tag"}};

static const char *key_of(const pdb_otlp_dictionary *self, pdb_label label) {
    return pdb_recording_string_at(self->recording, label.key);
}

/* A key in the form that --where and --by can name. */
static pdb_string_index usable_key(pdb_otlp_dictionary *self, pdb_label label) {
    static const char unusable[] = "=!~, \t\n\v\f\r";
    const char *key = key_of(self, label);
    for (size_t at = 0; at < PDB_COUNT(renamed_keys); at++)
        if (pdb_same(key, renamed_keys[at].attribute))
            return pdb_recording_text(self->recording, renamed_keys[at].label);
    char copy[MAX_KEY_BYTES + 1];
    size_t size = strnlen(key, sizeof copy);
    if (size > MAX_KEY_BYTES)
        pdb_fail(PROFDB_LIMIT, "the key '%.40s...' is longer than the limit of %d bytes", key, MAX_KEY_BYTES);
    if (*key != '@' && !strpbrk(key, unusable))
        return label.key;
    for (size_t at = 0; at < size; at++)
        copy[at] = strchr(unusable, key[at]) || (!at && *key == '@') ? '_' : key[at];
    return pdb_recording_string(self->recording, (pdb_slice){copy, size});
}

static void add_label(pdb_otlp_dictionary *self, pdb_label label) {
    if (!label.key || pdb_starts_with_any(key_of(self, label), dropped_keys))
        return;
    if (self->pending_labels.count == MAX_LABELS)
        pdb_fail(PROFDB_LIMIT, "it has more than the limit of %d attributes", MAX_LABELS);
    label.key = usable_key(self, label);
    PDB_PUSH(self->pool, self->pending_labels, label);
}

/* The gathered labels, with those of `outer` that have other keys. Starts the next set. */
static pdb_labels_index finish_set(pdb_otlp_dictionary *self, pdb_labels_index outer) {
    size_t own = self->pending_labels.count, count;
    if (!own)
        return outer;
    for (const pdb_label *label = pdb_recording_labels_at(self->recording, outer, &count); count--; label++) {
        size_t at = 0;
        while (at < own && self->pending_labels.items[at].key != label->key)
            at++;
        if (at == own)
            PDB_PUSH(self->pool, self->pending_labels, *label);
    }
    count = self->pending_labels.count;
    self->pending_labels.count = 0;
    pdb_otlp_charge(self->budget, count);
    return pdb_recording_labels(self->recording, self->pending_labels.items, count);
}

static pdb_labels_index resource_labels(pdb_otlp_dictionary *self, const Otlp__Resource *resource, bool has_service,
                                        bool for_profiles) {
    PDB_OTLP_EACH (attribute, resource, attributes) {
        pdb_label label = pdb_otlp_resource_attribute(self, *attribute);
        const char *key = key_of(self, label);
        bool makes_series = has_service ? !pdb_starts_with_any(key, process_keys) : pdb_starts_with_any(key, host_keys);
        if (makes_series != for_profiles || pdb_same(key, "service.name"))
            continue;
        /* A profile's labels are text, as those that the user gives are. */
        if (for_profiles && label.key && !label.text) {
            const char *digits = pdb_format_decimal(label.number, 0, (char[PDB_NUMBER_SIZE]){0});
            label = (pdb_label){label.key, pdb_recording_text(self->recording, digits)};
        }
        add_label(self, label);
    }
    return finish_set(self, 0);
}

pdb_otlp_resource pdb_otlp_resource_of(pdb_otlp_dictionary *self, const Otlp__Resource *resource) {
    pdb_otlp_resource found = {0};
    if (!resource)
        return found;
    PDB_OTLP_EACH (attribute, resource, attributes) {
        pdb_label label = pdb_otlp_resource_attribute(self, *attribute);
        if (pdb_same(key_of(self, label), "service.name"))
            found.service = label.text;
        else if (pdb_same(key_of(self, label), "host.name"))
            found.host = label.text;
    }
    found.of_profiles = resource_labels(self, resource, found.service, true);
    found.of_samples = resource_labels(self, resource, found.service, false);
    return found;
}

pdb_labels_index pdb_otlp_profile_labels(pdb_otlp_dictionary *self, pdb_labels_index outer,
                                         const Otlp__Profile *profile) {
    PDB_OTLP_EACH (index, profile, attribute_indices)
        add_label(self, pdb_otlp_attribute(self, *index));
    return finish_set(self, outer);
}

pdb_labels_index pdb_otlp_sample_labels(pdb_otlp_dictionary *self, pdb_labels_index outer, const Otlp__Sample *sample) {
    PDB_OTLP_EACH (index, sample, attribute_indices)
        add_label(self, pdb_otlp_attribute(self, *index));
    return finish_set(self, outer);
}
