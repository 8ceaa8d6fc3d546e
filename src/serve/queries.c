/* Every report, flame graph and export as a GET, with the command line's options as its parameters. */
#include "base/clock.h"
#include "base/map.h"
#include "profdb/export.h"
#include "profdb/pages.h"
#include "profdb/render.h"
#include "serve/internal.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
enum { MAX_WARNING_BYTES = 3000 }; /* proxies refuse long headers */

typedef struct query {
    const struct family *family;
    const pdb_report *report; /* NULL for a flame graph or an export */
    profdb_request *request;
    int format; /* its position among the family's */
    profdb_selection selection;
    profdb_flame_options flame;
    profdb_export_options export;
} query;

typedef struct family {
    const char *name, *summary;
    const char *const *formats, *const *content_types;
    void (*declare)(query *asked);
    /* Sets `about` to a result with the warnings. */
    int (*write)(query *asked, profdb *db, const profdb_output *output, profdb_result **about, profdb_error *error);
} family;

static int write_report(query *asked, profdb *db, const profdb_output *output, profdb_result **about,
                        profdb_error *error) {
    static const profdb_format formats[] = {PROFDB_AS_JSON, PROFDB_AS_CSV, PROFDB_AS_TABLE, PROFDB_AS_MARKDOWN};
    profdb_render_options options = PROFDB_OPTIONS(profdb_render_options, .format = formats[asked->format]);
    if (options.format == PROFDB_AS_TABLE || options.format == PROFDB_AS_MARKDOWN)
        pdb_request_set_table_defaults(asked->request);
    int status = profdb_request_run(db, asked->request, about, error);
    return status < 0 ? status : profdb_render(*about, &options, output, error);
}

static void declare_flame(query *asked) {
    static const pdb_parameter parameters[] = {{"routes", PROFDB_KIND_FLAG, offsetof(profdb_flame_options, routes),
                                                NULL, "give a view what a search needs for an exact share"},
                                               {0}};
    pdb_request_add(asked->request, pdb_flame_parameters, &asked->flame);
    pdb_request_add(asked->request, parameters, &asked->flame);
}

static int write_flame(query *asked, profdb *db, const profdb_output *output, profdb_result **about,
                       profdb_error *error) {
    static const profdb_flame_format formats[] = {PROFDB_FLAME_DATA, PROFDB_FLAME_VIEW, PROFDB_FLAME_HTML,
                                                  PROFDB_FLAME_SVG};
    return profdb_flame_write(db, &asked->selection, &asked->flame, formats[asked->format], output, about, error);
}

static void declare_export(query *asked) {
    pdb_request_add(asked->request, pdb_export_parameters, &asked->export);
}

static int write_export(query *asked, profdb *db, const profdb_output *output, profdb_result **about,
                        profdb_error *error) {
    asked->export.format = (profdb_export_format)asked->format;
    return profdb_export(db, &asked->selection, &asked->export, output, about, error);
}

static const family reports = {
    .formats = LIST("json", "csv", "table", "markdown"),
    .content_types = LIST(SERVE_JSON, "text/csv; charset=utf-8", SERVE_TEXT, "text/markdown; charset=utf-8"),
    .write = write_report,
};

static const family others[] = {
    {"flame", "a flame graph's data, page or picture", LIST("json", "view", "html", "svg"),
     LIST(SERVE_JSON, SERVE_JSON, "text/html; charset=utf-8", "image/svg+xml"), declare_flame, write_flame},
    {"export", "the selection in another tool's format", LIST("pprof", "collapsed", "speedscope", "jsonl"),
     LIST("application/octet-stream", SERVE_TEXT, SERVE_JSON, "application/x-ndjson"), declare_export, write_export},
};

static const char *const *query_names(pdb_pool *pool) {
    pdb_strings names = {0};
    for (const pdb_report *report; (report = pdb_report_at(names.count));)
        PDB_PUSH(pool, names, report->about.name);
    for (size_t at = 0; at < PDB_COUNT(others); at++)
        PDB_PUSH(pool, names, others[at].name);
    return pdb_strings_list(pool, &names);
}

static query *query_new(pdb_pool *pool, const char *name) {
    const pdb_report *report = pdb_report_named(name);
    query *made = PDB_NEW(pool, query, 1);
    *made = (query){.family = report ? &reports : NULL,
                    .report = report,
                    .request = pdb_request_new(pool, report),
                    .selection.size = sizeof made->selection,
                    .flame.size = sizeof made->flame,
                    .export.size = sizeof made->export};
    for (size_t at = 0; at < PDB_COUNT(others); at++)
        if (pdb_same(name, others[at].name))
            made->family = &others[at];
    if (!made->family)
        pdb_fail_unknown(pool, PROFDB_NOT_FOUND, "query", name, query_names(pool));
    if (made->family->declare) {
        pdb_request_add(made->request, pdb_selection_parameters, &made->selection);
        made->family->declare(made);
    }
    pdb_parameter *format = PDB_NEW(pool, pdb_parameter, 2);
    *format = (pdb_parameter){"format", PROFDB_KIND_CHOICE, .help = "the default is the first",
                              .choices = made->family->formats};
    pdb_request_add(made->request, format, &made->format);
    return made;
}

static void describe_parameter(pdb_buffer *json, const pdb_parameter *parameter) {
    pdb_putf(json, "\"%s\":{\"help\":", parameter->name);
    pdb_put_json(json, parameter->help);
    bool any = false;
    for (const char *const *choice = parameter->choices; choice && *choice; choice++)
        if (**choice) {
            pdb_putf(json, "%s\"%s\"", any ? "," : ",\"choices\":[", *choice);
            any = true;
        }
    pdb_puts(json, any ? "]}" : "}");
}

void serve_describe_queries(pdb_buffer *json) {
    const char *const *names = query_names(json->pool);
    for (const char *const *name = names; *name; name++) {
        const query *each = query_new(json->pool, *name);
        const pdb_parameter *parameter;
        pdb_putf(json, "%c\"%s\":{\"summary\":", name == names ? '{' : ',', *name);
        pdb_put_json(json, each->report ? each->report->about.summary : each->family->summary);
        for (size_t at = 0; (parameter = pdb_request_parameter(each->request, at)); at++) {
            pdb_puts(json, at ? "," : ",\"parameters\":{");
            describe_parameter(json, parameter);
        }
        pdb_puts(json, "}}");
    }
    pdb_putc(json, '}');
}

/* NULL if the answer can change while the warehouse does not, because its window moves with the clock. */
static const char *cache_key(const serve_exchange *exchange, const query *asked, const char *name) {
    pdb_buffer key = pdb_buffer_new(exchange->pool);
    bool reads_clock = asked->report && asked->report->reads_clock;
    pdb_putf(&key, "%s %lld", name, reads_clock ? (long long)(pdb_now_ns() / PDB_MINUTE) : 0);
    PDB_EACH (argument, exchange->arguments) {
        const pdb_parameter *parameter = pdb_request_find(asked->request, argument->name);
        if (parameter && parameter->traits & PDB_IS_TIME && serve_is_relative(argument->value))
            return NULL;
        pdb_put_json(&key, argument->name);
        pdb_put_json(&key, argument->value ? argument->value : "");
    }
    return key.data;
}

static const char *warnings_of(pdb_pool *pool, const profdb_result *about) {
    pdb_buffer json = pdb_buffer_new(pool);
    const char *warning;
    for (size_t at = 0; about && (warning = profdb_result_warning(about, at)); at++) {
        size_t before = json.size;
        pdb_putc(&json, before ? ',' : '[');
        pdb_put_json(&json, warning);
        if (json.size > MAX_WARNING_BYTES)
            pdb_buffer_set_size(&json, before);
    }
    return json.size ? pdb_format(pool, "%s]", json.data) : NULL;
}

static bool append(void *buffer, const void *bytes, size_t size) {
    pdb_put(buffer, bytes, size);
    return true;
}

static void free_result(void *result) {
    profdb_result_free(*(profdb_result **)result);
}

/* A trap of its own, so that the limits cover the answer's text too, and the reader is back before the sending. */
static int compute(serve_exchange *exchange, query *asked, serve_answer *answer, profdb_error *error) {
    PDB_TRY(trap, error);
    const serve_settings *settings = &exchange->server->settings;
    profdb *db = serve_borrow_reader(trap.pool, exchange);
    pdb_check(profdb_revision(db, &answer->revision, error), error);
    profdb_result **about = PDB_NEW(trap.pool, profdb_result *, 1);
    pdb_defer(trap.pool, free_result, about);
    pdb_trap_limit((settings->query_time_ns + 999999) / 1000000, settings->query_memory);
    int status = asked->family->write(asked, db, &(profdb_output){append, &answer->content}, about, error);
    pdb_check(status, error);
    pdb_digest digest = pdb_digest_of(answer->content.data, answer->content.size);
    answer->etag =
        pdb_format(answer->pool, "\"%016llx%016llx\"", (unsigned long long)digest.high, (unsigned long long)digest.low);
    answer->content_type = asked->family->content_types[asked->format];
    answer->warnings = warnings_of(answer->pool, *about);
    return pdb_trap_leave(&trap);
}

void serve_query(serve_exchange *exchange, const char *name) {
    serve_server *server = exchange->server;
    query *asked = query_new(exchange->pool, name);
    pdb_set_wording(serve_wording(exchange->pool, asked->request));
    serve_request_fill(asked->request, exchange);
    const char *key = cache_key(exchange, asked, name);
    serve_answer *answer =
        key ? serve_cache_find(exchange->pool, server->cache, key, serve_revision(server->readers)) : NULL;
    serve_add_header(exchange, "Profdb-Cache", answer ? "hit" : "miss");
    if (!answer) {
        profdb_error error;
        answer = serve_answer_new(exchange->pool, key);
        pdb_check(compute(exchange, asked, answer, &error), &error);
        if (key)
            serve_cache_keep(server->cache, answer);
    }
    serve_add_header(exchange, "ETag", answer->etag);
    serve_add_header(exchange, "Profdb-Revision", pdb_format(exchange->pool, "%lld", (long long)answer->revision));
    if (answer->warnings)
        serve_add_header(exchange, "Profdb-Warnings", answer->warnings);
    const char *held = serve_header(exchange, "If-None-Match");
    if (held && (strstr(held, answer->etag) || pdb_same(held, "*")))
        exchange->status = 304;
    /* With a 304 the content is not sent, but gives the length that the standard asks for. */
    serve_reply(exchange, answer->content_type, (pdb_slice){answer->content.data, answer->content.size});
}
