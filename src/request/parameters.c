/* The names, kinds and help of the options that several fronts take. */
#include "profdb.h"
#include "request/request.h"

#define SELECTION(field) offsetof(profdb_selection, field)
#define INGEST(field) offsetof(profdb_ingest_options, field)
#define FLAME(field) offsetof(profdb_flame_options, field)

static const char *const granularities[] = {"function", "line", "file", NULL};
static const char *const aggregates[] = {"", "sum", "mean", "last", NULL};

const pdb_parameter pdb_selection_parameters[] = {
    {"service", PROFDB_KIND_LIST, SELECTION(services), "NAME", "only this service; the default is all", .letter = 's',
     .traits = PDB_PICKS_PROFILES | PDB_ONLY_NARROWS | PDB_ALTERNATIVES},
    {"metric", PROFDB_KIND_TEXT, SELECTION(metric), "METRIC",
     "type:sample:unit, or any unambiguous part such as cpu or alloc_space", .letter = 'm', .traits = PDB_ONLY_NARROWS},
    {"from", PROFDB_KIND_TEXT, SELECTION(from), "TIME",
     "start of the window: 2026-01-05, '2026-01-05 14:00', RFC 3339, now-7d, 7d or epoch seconds",
     .traits = PDB_PICKS_PROFILES | PDB_IS_TIME},
    {"to", PROFDB_KIND_TEXT, SELECTION(to), "TIME", "end of the window, which is not included",
     .traits = PDB_PICKS_PROFILES | PDB_IS_TIME},
    {"where", PROFDB_KIND_LIST, SELECTION(where), "CONDITION", "a label condition: k=v, k!=v, k=~RE or k!~RE",
     .letter = 'w', .traits = PDB_PICKS_PROFILES},
    {"profile", PROFDB_KIND_IDS, SELECTION(profiles), "ID", "only these profiles, as ls --profiles numbers them",
     .traits = PDB_PICKS_PROFILES},
    {"focus", PROFDB_KIND_TEXT, SELECTION(focus), "RE", "keep only samples with a function that matches"},
    {"ignore", PROFDB_KIND_TEXT, SELECTION(ignore), "RE", "drop samples with a function that matches"},
    {"hide", PROFDB_KIND_TEXT, SELECTION(hide), "RE", "take matching functions out of the stacks"},
    {"granularity", PROFDB_KIND_CHOICE, SELECTION(granularity), NULL, "what frames merge by", .choices = granularities},
    {"aggregate", PROFDB_KIND_CHOICE, SELECTION(aggregate), NULL,
     "how profiles combine; the default is the mean for gauges, else the sum", .choices = aggregates},
    {"rate", PROFDB_KIND_FLAG, SELECTION(rate), NULL, "divide by the recorded duration, giving cores for CPU"},
    {"per-work", PROFDB_KIND_FLAG, SELECTION(per_work), NULL, "divide by the work given to ingest --work"},
    {"all-instances", PROFDB_KIND_FLAG, SELECTION(all_instances), NULL,
     "add up the instances' means or rates instead of averaging them"},
    {"leaf-only", PROFDB_KIND_FLAG, SELECTION(leaf_only), NULL, "choose a sample's category by its leaf alone"},
    {"step", PROFDB_KIND_DURATION, SELECTION(step_ns), "DURATION", "the time step of a timeline"},
    {0}};

const pdb_parameter pdb_ingest_parameters[] = {
    {"service", PROFDB_KIND_TEXT, INGEST(service), "NAME",
     "the service; the default is the profile's own, else 'default'", .letter = 's'},
    {"label", PROFDB_KIND_LIST, INGEST(labels), "KEY=VALUE", "a label, such as version=1.4 or instance=web-3",
     .letter = 'l'},
    {"path-labels", PROFDB_KIND_TEXT, INGEST(path_labels), "PATTERN",
     "take the service and labels from the path below the folder, and pass over files that don't match",
     .traits = PDB_NOT_IN_PUSH},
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
     "collapsed stacks, or JFR with no settings: samples a second, which adds a metric in nanoseconds"},
    {"counts", PROFDB_KIND_TEXT, INGEST(counts), "WHICH",
     "collapsed stacks: the counts to read: one, before, after, diff or none"},
    {"cost-attr", PROFDB_KIND_TEXT, INGEST(cost_attr), "NAME", "spans: the attribute that holds a span's own cost"},
    {"frames", PROFDB_KIND_TEXT, INGEST(frames), "FIELD,...", "event logs: the fields that make the stack, root first"},
    {"values", PROFDB_KIND_TEXT, INGEST(values), "FIELD:UNIT,...", "event logs: the fields that are added up"},
    {"label-fields", PROFDB_KIND_TEXT, INGEST(label_fields), "FIELD,...",
     "event logs: the fields kept as sample labels"},
    {"time-field", PROFDB_KIND_TEXT, INGEST(time_field), "FIELD[:UNIT]", "event logs: the event's time"},
    {"symbols", PROFDB_KIND_LIST, INGEST(symbols), "PATH",
     "a binary, a debug file or a folder of them, for frames that have only an address", .traits = PDB_NOT_IN_PUSH},
    {"mapped-symbols", PROFDB_KIND_FLAG, INGEST(mapped_symbols), NULL,
     "also use the binaries at the paths that the profile names", .traits = PDB_NOT_IN_PUSH},
    {"debuginfod", PROFDB_KIND_FLAG, INGEST(debuginfod), NULL,
     "also ask the servers in $DEBUGINFOD_URLS for such files", .traits = PDB_NOT_IN_PUSH},
    {"max-size", PROFDB_KIND_SIZE, INGEST(max_bytes), "SIZE",
     "limit on a file once decompressed (default 1G, or 64G for a format that streams)", .traits = PDB_NOT_IN_PUSH},
    {"max-depth", PROFDB_KIND_COUNT, INGEST(max_depth), "N", "limit on the frames in a stack (default 65536)",
     .traits = PDB_NOT_IN_PUSH},
    {"max-name", PROFDB_KIND_SIZE, INGEST(max_name), "SIZE", "limit on a name or label (default 1M)",
     .traits = PDB_NOT_IN_PUSH},
    {"replace", PROFDB_KIND_FLAG, INGEST(replace), NULL, "swap a known file's profiles for the new ones",
     .traits = PDB_NOT_IN_PUSH},
    {"dry-run", PROFDB_KIND_FLAG, INGEST(dry_run), NULL, "say what would happen, and store nothing",
     .traits = PDB_NOT_IN_PUSH},
    {"threads", PROFDB_KIND_COUNT, INGEST(threads), "N", "threads that read files; the default suits the machine",
     .traits = PDB_NOT_IN_PUSH},
    {0}};

static const char *const layouts[] = {"icicle", "flame", NULL};

const pdb_parameter pdb_flame_parameters[] = {
    {"invert", PROFDB_KIND_FLAG, FLAME(invert), NULL, "start from the leaves, with their callers below"},
    {"function", PROFDB_KIND_TEXT, FLAME(function), "NAME", "show this function's callees, or its callers"},
    {"by", PROFDB_KIND_TEXT, FLAME(by), "LEVELS", "the levels: service, label keys and @stack, with commas between"},
    {"height", PROFDB_KIND_TEXT, FLAME(height), "METRIC", "make leaves as tall as this second metric"},
    {"color", PROFDB_KIND_TEXT, FLAME(color), "BY", "colour by package, category, diff or label:KEY"},
    {"layout", PROFDB_KIND_CHOICE, FLAME(layout), NULL, "put the root at the top or the bottom", .choices = layouts},
    {"title", PROFDB_KIND_TEXT, FLAME(title), "TEXT", "the heading; default: the services"},
    {"min-fraction", PROFDB_KIND_NUMBER, FLAME(min_fraction), "F",
     "prune branches below this part of the root; default: as little as keeps the page small"},
    {"path", PROFDB_KIND_LIST, FLAME(path), "NAME",
     "root a picture or view at this child of its root; repeat it to go deeper"},
    PDB_BASE_PARAMETERS(profdb_flame_options),
    {"absolute", PROFDB_KIND_FLAG, FLAME(absolute), NULL, "compare values with the base instead of shares"},
    {"shares", PROFDB_KIND_FLAG, FLAME(shares), NULL, "compare shares even if every profile has its work"},
    {0}};

const pdb_parameter pdb_export_parameters[] = {
    {"absolute", PROFDB_KIND_FLAG, offsetof(profdb_export_options, absolute), NULL,
     "keep the base's values, instead of scaling it to the selection's total"},
    {"shares", PROFDB_KIND_FLAG, offsetof(profdb_export_options, shares), NULL,
     "scale the base to the selection's total even if every profile has its work"},
    PDB_BASE_PARAMETERS(profdb_export_options),
    {0}};
