/* The names, kinds and help of the selection's options and of ingest's. */
#include "profdb/ingest.h"
#include "profdb/request.h"

#define SELECTION(field) offsetof(profdb_selection, field)
#define INGEST(field) offsetof(profdb_ingest_options, field)

const profdb_parameter *profdb_selection_parameters(void) {
    static const char *const granularities[] = {"function", "line", "file", NULL};
    static const char *const aggregates[] = {"", "sum", "mean", "last", NULL};
    static const profdb_parameter parameters[] = {
        {"service", PROFDB_KIND_LIST, SELECTION(services), "NAME", "only this service; the default is all",
         .letter = 's'},
        {"metric", PROFDB_KIND_TEXT, SELECTION(metric), "METRIC",
         "type:sample:unit, or any unambiguous part such as cpu or alloc_space", .letter = 'm'},
        {"from", PROFDB_KIND_TEXT, SELECTION(from), "TIME",
         "start of the window: 2026-01-05, '2026-01-05 14:00', RFC 3339, now-7d, 7d or epoch seconds"},
        {"to", PROFDB_KIND_TEXT, SELECTION(to), "TIME", "end of the window, which is not included"},
        {"where", PROFDB_KIND_LIST, SELECTION(where), "CONDITION", "a label condition: k=v, k!=v, k=~RE or k!~RE",
         .letter = 'w'},
        {"profile", PROFDB_KIND_IDS, SELECTION(profiles), "ID", "only these profiles, as ls --profiles numbers them"},
        {"focus", PROFDB_KIND_TEXT, SELECTION(focus), "RE", "keep only samples with a function that matches"},
        {"ignore", PROFDB_KIND_TEXT, SELECTION(ignore), "RE", "drop samples with a function that matches"},
        {"hide", PROFDB_KIND_TEXT, SELECTION(hide), "RE", "take matching functions out of the stacks"},
        {"granularity", PROFDB_KIND_CHOICE, SELECTION(granularity), NULL, "what frames merge by", granularities},
        {"aggregate", PROFDB_KIND_CHOICE, SELECTION(aggregate), NULL,
         "how profiles combine; the default is the mean for gauges, else the sum", aggregates},
        {"rate", PROFDB_KIND_FLAG, SELECTION(rate), NULL, "divide by the recorded duration, giving cores for CPU"},
        {"per-work", PROFDB_KIND_FLAG, SELECTION(per_work), NULL, "divide by the work given to ingest --work"},
        {"all-instances", PROFDB_KIND_FLAG, SELECTION(all_instances), NULL,
         "add up the instances' means or rates instead of averaging them"},
        {"leaf-only", PROFDB_KIND_FLAG, SELECTION(leaf_only), NULL, "choose a sample's category by its leaf alone"},
        {"step", PROFDB_KIND_DURATION, SELECTION(step_ns), "DURATION",
         "the time step of a timeline, and of --all-instances"},
        {0}};
    return parameters;
}

const profdb_parameter *profdb_ingest_parameters(void) {
    static const profdb_parameter parameters[] = {
        {"service", PROFDB_KIND_TEXT, INGEST(service), "NAME",
         "the service; the default is the profile's own, else 'default'", .letter = 's'},
        {"label", PROFDB_KIND_LIST, INGEST(labels), "KEY=VALUE", "a label, such as version=1.4 or instance=web-3",
         .letter = 'l'},
        {"path-labels", PROFDB_KIND_TEXT, INGEST(path_labels), "PATTERN",
         "take the service and labels from the path below the folder, and pass over files that don't match"},
        {"time", PROFDB_KIND_TEXT, INGEST(time), "TIME",
         "when it was recorded; the default is its own time, else its file name's, else the file's"},
        {"duration", PROFDB_KIND_DURATION, INGEST(duration_ns), "DURATION", "how long it was recorded for"},
        {"work", PROFDB_KIND_POSITIVE, INGEST(work), "N", "requests or iterations done during each profile"},
        {"type", PROFDB_KIND_TEXT, INGEST(type), "TYPE", "the first part of the metric's name: cpu, heap, mutex, ..."},
        {"temporality", PROFDB_KIND_LIST, INGEST(temporalities), "SAMPLE_TYPE=KIND",
         "say that values are delta, cumulative or gauge"},
        {"input-format", PROFDB_KIND_TEXT, INGEST(input_format), "FORMAT", "the format; the default is by content"},
        {"encoding", PROFDB_KIND_TEXT, INGEST(encoding), "NAME",
         "the encoding of text with no byte order mark, such as shift_jis (default UTF-8)"},
        {"strict", PROFDB_KIND_FLAG, INGEST(strict), NULL, "refuse a file with lines that cannot be read"},
        {"slice", PROFDB_KIND_DURATION, INGEST(slice_ns), "DURATION",
         "cut a recording that has sample times into profiles of this length"},
        {"sample-type", PROFDB_KIND_TEXT, INGEST(sample_type), "NAME",
         "collapsed stacks: what the numbers are (default samples)"},
        {"unit", PROFDB_KIND_TEXT, INGEST(unit), "UNIT", "collapsed stacks: their unit (default count)"},
        {"rate", PROFDB_KIND_POSITIVE, INGEST(rate_hz), "HZ",
         "collapsed stacks: samples a second, which adds a metric in nanoseconds"},
        {"counts", PROFDB_KIND_TEXT, INGEST(counts), "WHICH",
         "collapsed stacks: the counts to read: one, before, after, diff or none"},
        {"cost-attr", PROFDB_KIND_TEXT, INGEST(cost_attr), "NAME", "spans: the attribute that holds a span's own cost"},
        {"frames", PROFDB_KIND_TEXT, INGEST(frames), "FIELD,...",
         "event logs: the fields that make the stack, root first"},
        {"values", PROFDB_KIND_TEXT, INGEST(values), "FIELD:UNIT,...", "event logs: the fields that are added up"},
        {"label-fields", PROFDB_KIND_TEXT, INGEST(label_fields), "FIELD,...",
         "event logs: the fields kept as sample labels"},
        {"time-field", PROFDB_KIND_TEXT, INGEST(time_field), "FIELD[:UNIT]", "event logs: the event's time"},
        {"max-size", PROFDB_KIND_SIZE, INGEST(max_bytes), "SIZE",
         "limit on a file once decompressed (default 1G, or 64G for a format that streams)"},
        {"max-depth", PROFDB_KIND_COUNT, INGEST(max_depth), "N", "limit on the frames in a stack (default 65536)"},
        {"max-name", PROFDB_KIND_SIZE, INGEST(max_name), "SIZE", "limit on a name or label (default 1M)"},
        {"replace", PROFDB_KIND_FLAG, INGEST(replace), NULL, "swap a known file's profiles for the new ones"},
        {"dry-run", PROFDB_KIND_FLAG, INGEST(dry_run), NULL, "say what would happen, and store nothing"},
        {"threads", PROFDB_KIND_COUNT, INGEST(threads), "N", "threads that read files; the default suits the machine"},
        {0}};
    return parameters;
}
