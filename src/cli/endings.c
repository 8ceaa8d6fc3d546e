/* What a file's ending says of its format. */
#include "cli/command.h"

#include <strings.h>

/* Endings such as .txt and .out promise no format, and are not here. */
static const struct {
    const char *const *formats; /* of those that profdb writes, by their names in --format */
    const char *const *endings;
} kinds[] = {
    {CLI_LIST("json", "speedscope", "view"), CLI_LIST(".json")},
    {CLI_LIST("csv"), CLI_LIST(".csv")},
    {CLI_LIST("markdown"), CLI_LIST(".md", ".markdown")},
    {CLI_LIST("html"), CLI_LIST(".html", ".htm")},
    {CLI_LIST("svg"), CLI_LIST(".svg")},
    {CLI_LIST("pprof"), CLI_LIST(".pb", ".pprof", ".prof", ".pgo", ".gz")},
    {CLI_LIST("collapsed"), CLI_LIST(".folded", ".collapsed")},
    {CLI_LIST("speedscope"), CLI_LIST(".speedscope")},
    {CLI_LIST("jsonl"), CLI_LIST(".jsonl", ".ndjson")},
    {CLI_LIST("sqlite"), CLI_LIST(".db", ".sqlite", ".sqlite3")},
    {CLI_LIST(NULL),
     CLI_LIST(".parquet", ".arrow", ".feather", ".avro", ".orc", ".duckdb", ".tsv", ".xls", ".xlsx", ".ods", ".sql",
              ".xml", ".yaml", ".yml", ".toml", ".png", ".jpg", ".jpeg", ".gif", ".svgz", ".webp", ".pdf", ".ps",
              ".dot", ".docx", ".zip", ".tar", ".tgz", ".zst", ".xz", ".bz2", ".lz4", ".7z", ".jfr", ".cpuprofile",
              ".heapprofile", ".callgrind", ".pstats", ".pftrace", ".nettrace", ".otlp")},
};

/* NULL if the ending names no format. */
static const char *const *formats_of(const char *ending) {
    for (size_t at = 0; ending && at < PDB_COUNT(kinds); at++)
        for (const char *const *known = kinds[at].endings; *known; known++)
            if (strcasecmp(ending, *known) == 0)
                return kinds[at].formats;
    return NULL;
}

static bool is_among(const char *format, const char *const *formats) {
    return formats && pdb_index_of(format, formats) >= 0;
}

void cli_check_ending(cli *call, const char *path, const char *format, const char *advice) {
    const char *ending = path ? strrchr(path, '.') : NULL;
    if (ending && strcasecmp(ending, ".gz") == 0 && pdb_same(format, "pprof")) {
        /* pprof is gzipped, so the ending before .gz decides. */
        ending = strrchr(pdb_strndup(call->pool, path, (size_t)(ending - path)), '.');
    }
    if (formats_of(ending) && !is_among(format, formats_of(ending)))
        pdb_fail(PROFDB_USAGE, "'%s' is named as a %s file, but %s would write %s; %s", path, ending,
                 call->command->name, format, advice);
}

int cli_choose_format(cli *call, const char *const *formats, int chosen, const char *advice) {
    const char *const *named = formats_of(call->output_path ? strrchr(call->output_path, '.') : NULL);
    for (int at = 0; !pdb_request_has(call->request, "format") && formats[at]; at++)
        if (is_among(formats[at], named)) {
            chosen = at;
            break;
        }
    cli_check_ending(call, call->output_path, formats[chosen], advice);
    return chosen;
}
