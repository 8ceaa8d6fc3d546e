/* Opening and decoding one file, and computing the digests that identify it.
 * The digests are stored, so what goes into them is part of the file format. */
#include "ingest/job.h"

#include "base/future.h"
#include "base/json_writer.h"
#include "read/reader.h"
#include "symbols/search_path.h"
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A file up to this size is read once and held, for both its digest and its decoding. */
#define MAX_HELD (8 << 20)

void pdb_check_ingest_options(pdb_pool *pool, profdb_ingest_options *options) {
    pdb_check_reading_options(pool, options);
    pdb_check_search_path(pool, options->symbols, options->debuginfod);
    if (options->service && !*options->service)
        pdb_fail(PROFDB_USAGE, "--service is empty");
    /* A relative time is resolved once, for all files. */
    if (options->time)
        options->time = pdb_time_text(pool, pdb_time_from(options->time, "--time"));
    pdb_interner keys = {.pool = pool};
    for (const char *const *label = options->labels; label && *label; label++) {
        pdb_slice key = {*label, strcspn(*label, "=")};
        if (!key.data[key.size])
            pdb_fail(PROFDB_USAGE, "--label '%.200s' must be key=value", *label);
        pdb_check_label_key(key, "--label");
        if (pdb_slice_is(key, "service"))
            pdb_fail(PROFDB_USAGE, "the service is no label; give it with --service");
        if (pdb_intern(&keys, key.data, key.size) != label - options->labels)
            pdb_fail(PROFDB_USAGE, "--label gives '%.*s' twice", PDB_SHOW(key));
    }
}

static void put_field(pdb_buffer *fields, const char *text) {
    pdb_put(fields, text ? text : "", (text ? strlen(text) : 0) + 1);
}

static void put_number(pdb_buffer *fields, uint64_t number) {
    pdb_putf(fields, "%llx%c", (unsigned long long)number, 0);
}

static void put_digest(pdb_buffer *fields, pdb_digest digest) {
    put_number(fields, digest.high);
    put_number(fields, digest.low);
}

static pdb_digest digest_fields(const pdb_buffer *fields) {
    return pdb_digest_of(fields->data, fields->size);
}

static const char *integer_if_set(pdb_pool *pool, int64_t value) {
    return value ? pdb_format(pool, "%lld", (long long)value) : NULL;
}

static const char *number_if_set(pdb_pool *pool, double value) {
    return value > 0 ? pdb_format_double(value, PDB_NEW(pool, char, PDB_NUMBER_SIZE)) : NULL;
}

/* Only options that are set go in, each under its name, so that adding an option changes no stored digest. */
static uint64_t digest_reading(pdb_pool *pool, const profdb_ingest_options *options) {
    const char *named[][2] = {
        {"format", options->input_format},
        {"encoding", options->encoding},
        {"sample", options->sample_type},
        {"unit", options->unit},
        {"counts", options->counts},
        {"cost", options->cost_attr},
        {"frames", options->frames},
        {"values", options->values},
        {"labels", options->label_fields},
        {"time", options->time_field},
        {"symbols", pdb_wants_symbols(options) ? "" : NULL},
        {"slice", integer_if_set(pool, options->slice_ns)},
        {"duration", integer_if_set(pool, options->duration_ns)},
        {"default duration", integer_if_set(pool, options->default_duration_ns)},
        {"default time", integer_if_set(pool, options->default_time_ns)},
        {"rate", number_if_set(pool, options->rate_hz)},
        {"work", number_if_set(pool, options->work)},
    };
    pdb_buffer fields = pdb_buffer_new(pool);
    for (size_t at = 0; at < PDB_COUNT(named); at++)
        if (named[at][1])
            pdb_putf(&fields, "%s=%s%c", named[at][0], named[at][1], 0);
    for (const char *const *each = options->temporalities; each && *each; each++)
        pdb_putf(&fields, "temporality=%s%c", *each, 0);
    return digest_fields(&fields).low;
}

pdb_description pdb_description_of(pdb_pool *pool, const pdb_target *target) {
    const char *const *lists[] = {target->options->labels, target->labels};
    pdb_description given = {
        .service = pdb_strdup(pool, target->options->service ? target->options->service : target->service)};
    pdb_interner keys = {.pool = pool};
    for (size_t list = 0; list < PDB_COUNT(lists); list++)
        for (const char *const *label = lists[list]; label && *label; label++)
            if (pdb_intern(&keys, *label, strcspn(*label, "=")) == given.labels.count)
                PDB_PUSH(pool, given.labels, pdb_strdup(pool, *label));
    PDB_SORT(given.labels, pdb_compare_strings);
    return given;
}

static void put_description(pdb_buffer *fields, const pdb_job *job) {
    put_field(fields, job->description.service);
    put_field(fields, job->target->options->type);
    put_field(fields, job->target->options->time);
    PDB_EACH (label, job->description.labels)
        put_field(fields, *label);
}

static void put_unique_id(pdb_buffer *fields, const pdb_job *job) {
    if (job->target->options->unique_id)
        put_field(fields, job->target->options->unique_id);
}

int64_t pdb_job_place(const pdb_job *job, const char *name) {
    pdb_buffer fields = pdb_buffer_new(job->pool);
    put_description(&fields, job);
    put_field(&fields, name);
    return (int64_t)digest_fields(&fields).low;
}

static pdb_digest digest_prefix(const pdb_job *job, int64_t size) {
    if (job->bytes.data)
        return pdb_digest_of(job->bytes.data, (size_t)size);
    pdb_pool *pool = pdb_pool_new(job->pool);
    pdb_input *input = pdb_input_from_descriptor(pool, job->descriptor, size);
    pdb_input_start_digest(input);
    pdb_digest digest = pdb_input_digest(input);
    pdb_pool_free(pool);
    return digest;
}

bool pdb_job_continues(const pdb_job *job, const pdb_source *older) {
    if (older->place != job->source.place || older->size <= 0 || older->size > job->source.size)
        return false;
    return older->bytes_digest ==
           (older->size == job->source.size ? job->source.bytes_digest : (int64_t)digest_prefix(job, older->size).low);
}

static void open_file(pdb_job *job) {
    const char *path = job->target->name;
    struct stat file;
    if ((errno = job->target->list_error) ||
        (job->descriptor = pdb_defer_close(job->pool, open(path, O_RDONLY | O_CLOEXEC))) < 0 ||
        fstat(job->descriptor, &file) != 0)
        pdb_fail_errno("cannot open it");
    if ((job->is_stream = !S_ISREG(file.st_mode)))
        return;
    job->local = (pdb_local_file){.path = path, .modified_ns = pdb_timespec_ns(file.st_mtim)};
    if (!job->target->options->time)
        job->time_ns = job->local.modified_ns;
    char *absolute = realpath(path, NULL);
    if (absolute)
        pdb_defer(job->pool, free, absolute);
    job->source.name = absolute ? absolute : path;
    /* What is appended from now on belongs to a later ingest. */
    job->source.size = file.st_size;
    if (file.st_size <= MAX_HELD)
        job->bytes = pdb_input_rest(pdb_input_from_descriptor(job->pool, job->descriptor, file.st_size));
}

static int try_open(pdb_job *job) {
    PDB_TRY(trap, &job->error);
    const pdb_target *target = job->target;
    job->description = pdb_description_of(job->pool, target);
    job->time_ns = target->options->time ? pdb_time_from(target->options->time, "--time") : pdb_now_ns();
    uint64_t options_digest = digest_reading(job->pool, target->options);
    job->source.reading = (int64_t)(options_digest + PDB_READERS_VERSION);
    job->source.name = target->name;
    job->bytes = target->bytes;
    job->local.modified_ns = pdb_now_ns();
    job->is_stream = target->is_stream || pdb_same(target->name, "-");
    if (!job->is_stream && !target->bytes.data)
        open_file(job);
    job->source.name = pdb_valid_copy(job->pool, pdb_slice_of(job->source.name));
    job->source.place = pdb_job_place(job, job->source.name);
    if (job->bytes.data)
        job->source.size = (int64_t)job->bytes.size;
    if (!job->is_stream) {
        pdb_digest bytes = digest_prefix(job, job->source.size);
        job->source.bytes_digest = (int64_t)bytes.low;
        pdb_buffer fields = pdb_buffer_new(trap.pool);
        put_description(&fields, job);
        put_field(&fields, pdb_base_name(target->name));
        put_digest(&fields, bytes);
        put_number(&fields, options_digest);
        put_number(&fields, target->options->strict);
        put_unique_id(&fields, job);
        job->source.fingerprint = digest_fields(&fields);
    }
    return pdb_trap_leave(&trap);
}

pdb_job *pdb_job_open(pdb_pool *parent, const pdb_target *target) {
    pdb_pool *pool = pdb_pool_new(parent);
    pdb_job *job = PDB_NEW(pool, pdb_job, 1);
    *job = (pdb_job){.pool = pool, .target = target};
    if (target->skipped)
        pdb_job_set_outcome(job, PROFDB_SKIPPED);
    else if (try_open(job) < 0)
        pdb_job_set_outcome(job, PROFDB_REFUSED);
    return job;
}

static pdb_labels_index with_given_labels(pdb_pool *pool, const pdb_description *description, pdb_recording *recording,
                                          pdb_labels_index own) {
    PDB_ARRAY(pdb_label) labels = {0};
    pdb_map given = {.pool = pool};
    PDB_EACH (label, description->labels) {
        const char *value = strchr(*label, '=') + 1;
        pdb_string_index key = pdb_recording_string(recording, pdb_slice_between(*label, value - 1));
        pdb_map_add(&given, key, 1);
        if (*value)
            PDB_PUSH(pool, labels, (pdb_label){key, pdb_recording_text(recording, value)});
    }
    size_t count;
    for (const pdb_label *label = pdb_recording_labels_at(recording, own, &count); count--; label++)
        if (!pdb_map_get(&given, label->key))
            PDB_PUSH(pool, labels, *label);
    return pdb_recording_labels(recording, labels.items, labels.count);
}

void pdb_describe_profiles(pdb_pool *scratch, const pdb_description *given, pdb_recording *recording) {
    PDB_EACH (profile, recording->profiles) {
        if (given->service || !(*profile)->service)
            (*profile)->service = pdb_recording_text(recording, given->service ? given->service : "default");
        (*profile)->labels = with_given_labels(scratch, given, recording, (*profile)->labels);
    }
}

static void choose_durations(pdb_job *job) {
    pdb_recording *recording = job->recording;
    PDB_EACH (each, recording->profiles) {
        pdb_profile *profile = *each;
        int64_t time_ns;
        if (job->target->options->duration_ns && !recording->slice_ns)
            profile->duration_ns = job->target->options->duration_ns;
        if (!profile->duration_ns && job->target->options->default_duration_ns > 0)
            profile->duration_ns = job->target->options->default_duration_ns;
        if (__builtin_add_overflow(job->time_ns, profile->offset_ns, &time_ns))
            pdb_fail(PROFDB_BAD_INPUT, "its samples' times are out of range");
        if (!job->target->options->time)
            pdb_refuse_future(time_ns, PDB_REWORD("correct the clock that it came from, or give the time with --time"));
    }
}

/* Returns whether the time came only from the file's modification. */
static bool choose_time(pdb_job *job) {
    if (job->target->options->time)
        return false;
    if (pdb_time_is_plausible(job->recording->time_ns)) {
        job->time_ns = job->recording->time_ns;
        return false;
    }
    if (job->target->options->default_time_ns) {
        job->time_ns = job->target->options->default_time_ns;
        return false;
    }
    return !job->is_stream && !pdb_time_in_name(pdb_base_name(job->target->name), &job->time_ns);
}

static void put_quoted(pdb_buffer *out, const pdb_recording *recording, pdb_string_index text) {
    pdb_json_put_string(&(pdb_json_writer){.out = out, .minimal_escapes = true}, NULL,
                        pdb_recording_string_at(recording, text));
}

/* The distinct services with their labels, and the distinct types, in an order that slicing does not change. */
static void put_services_and_types(pdb_buffer *fields, const pdb_recording *recording) {
    pdb_interner kinds = {.pool = fields->pool};
    pdb_buffer kind = pdb_buffer_new(fields->pool);
    PDB_EACH (profile, recording->profiles) {
        size_t count;
        pdb_buffer_set_size(&kind, 0);
        put_quoted(&kind, recording, (*profile)->service);
        for (const pdb_label *label = pdb_recording_labels_at(recording, (*profile)->labels, &count); count--;
             label++) {
            put_quoted(&kind, recording, label->key);
            put_quoted(&kind, recording, label->text);
            pdb_putf(&kind, "%lld", (long long)label->number);
        }
        pdb_intern_text(&kinds, kind.data);
    }
    PDB_EACH (metric, recording->metrics)
        pdb_intern_text(&kinds, metric->type);
    pdb_strings sorted = {0};
    PDB_EACH (key, kinds.keys)
        PDB_PUSH(fields->pool, sorted, key->data);
    PDB_SORT(sorted, pdb_compare_strings);
    PDB_EACH (text, sorted)
        put_field(fields, *text);
}

static void symbolize(pdb_job *job) {
    pdb_symbolizing how = {.symbols = job->symbols,
                           .recorded_ns = job->local.modified_ns,
                           .time_is_known = job->local.path,
                           .is_local = !job->target->bytes.data,
                           .uses_mapped_files = job->target->options->mapped_symbols};
    PDB_EACH (metric, job->recording->metrics)
        how.is_cumulative |= metric->temporality == PDB_CUMULATIVE;
    pdb_symbolize(job->recording, &how);
}

static int try_decode(pdb_job *job) {
    PDB_TRY(trap, &job->error);
    pdb_input *input =
        job->bytes.data ? pdb_input_from_memory(trap.pool, job->bytes, INT64_MAX)
                        : pdb_input_from_descriptor(trap.pool, job->descriptor, job->is_stream ? -1 : job->source.size);
    input->local = job->target->bytes.data ? NULL : &job->local;
    pdb_digest content;
    profdb_ingest_options options = *job->target->options;
    options.service = job->description.service;
    job->recording = pdb_read(job->pool, input, job->target->name, &options, &content);
    symbolize(job);
    pdb_warn_of_missing_symbols(job->recording);
    if (job->target->amend)
        job->target->amend(job->target->amend_context, job->recording);
    bool by_modification = choose_time(job);
    choose_durations(job);
    pdb_describe_profiles(trap.pool, &job->description, job->recording);

    pdb_buffer fields = pdb_buffer_new(trap.pool);
    put_digest(&fields, content);
    put_field(&fields, by_modification ? pdb_base_name(job->target->name) : "");
    put_number(&fields, by_modification ? 0 : (uint64_t)job->time_ns);
    put_unique_id(&fields, job);
    job->source.content = (int64_t)digest_fields(&fields).low;
    put_services_and_types(&fields, job->recording);
    job->source.identity = digest_fields(&fields);
    job->keys = pdb_content_keys_of(job->pool, job->recording);
    return pdb_trap_leave(&trap);
}

void pdb_job_decode(pdb_job *job) {
    if (!job->has_outcome && try_decode(job) < 0)
        pdb_job_set_outcome(job, PROFDB_REFUSED);
}
