/* Every report, flame graph and export as a GET, with the command line's options as its parameters. */
#include "base/clock.h"
#include "base/map.h"
#include "base/number.h"
#include "profdb/export.h"
#include "profdb/pages.h"
#include "profdb/render.h"
#include "profdb/sql.h"
#include "serve/internal.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
enum { MAX_WARNING_BYTES = 3000 }; /* proxies refuse long headers */

typedef struct query {
    const struct handler *handler;
    const pdb_report *report; /* NULL for a flame graph or an export */
    profdb_request *request;
    int format;                  /* its position among the handler's */
    profdb_selection *selection; /* the request's */
    void *options;               /* the handler's options struct */
    const char *now;
    int64_t last_profile;
} query;

typedef struct handler {
    const char *name, *summary;
    const char *const *formats, *const *content_types;
    const pdb_parameter *parameters[2]; /* which set the query's `options` */
    size_t options_size;
    /* Sets `about` to a result with the warnings. */
    int (*write)(query *self, profdb *db, const profdb_output *output, profdb_result **about, profdb_error *error);
} handler;

static int write_report(query *self, profdb *db, const profdb_output *output, profdb_result **about,
                        profdb_error *error) {
    static const profdb_format formats[] = {PROFDB_AS_JSON, PROFDB_AS_CSV, PROFDB_AS_TABLE, PROFDB_AS_MARKDOWN};
    profdb_render_options options = PROFDB_OPTIONS(profdb_render_options, .format = formats[self->format]);
    if (options.format == PROFDB_AS_TABLE || options.format == PROFDB_AS_MARKDOWN)
        pdb_request_set_table_defaults(self->request);
    int status = profdb_request_run(db, self->request, about, error);
    return status < 0 ? status : profdb_render(*about, &options, output, error);
}

static const pdb_parameter view_parameters[] = {{"routes", PROFDB_KIND_FLAG, offsetof(profdb_flame_options, routes),
                                                 NULL, "give a view what a search needs for an exact share"},
                                                {0}};

static int write_flame(query *self, profdb *db, const profdb_output *output, profdb_result **about,
                       profdb_error *error) {
    static const profdb_flame_format formats[] = {PROFDB_FLAME_DATA, PROFDB_FLAME_VIEW, PROFDB_FLAME_HTML,
                                                  PROFDB_FLAME_SVG, PROFDB_FLAME_FUNCTION};
    return profdb_flame_write(db, self->selection, self->options, formats[self->format], output, about, error);
}

static int write_export(query *self, profdb *db, const profdb_output *output, profdb_result **about,
                        profdb_error *error) {
    profdb_export_options *options = self->options;
    options->format = (profdb_export_format)self->format;
    return profdb_export(db, self->selection, options, output, about, error);
}

static const handler reports = {
    .formats = LIST("json", "csv", "table", "markdown"),
    .content_types = LIST(SERVE_JSON, "text/csv; charset=utf-8", SERVE_TEXT, "text/markdown; charset=utf-8"),
    .write = write_report,
};

static const handler others[] = {
    {.name = "flame",
     .summary = "a flame graph's data, page or picture",
     .formats = LIST("json", "view", "html", "svg", "function"),
     .content_types = LIST(SERVE_JSON, SERVE_JSON, "text/html; charset=utf-8", "image/svg+xml", SERVE_JSON),
     .parameters = {pdb_flame_parameters, view_parameters},
     .options_size = sizeof(profdb_flame_options),
     .write = write_flame},
    {.name = "export",
     .summary = "the selection in another tool's format",
     .formats = LIST("pprof", "collapsed", "speedscope", "jsonl"),
     .content_types = LIST("application/octet-stream", SERVE_TEXT, SERVE_JSON, "application/x-ndjson"),
     .parameters = {pdb_export_parameters},
     .options_size = sizeof(profdb_export_options),
     .write = write_export},
};

static const char *const *query_names(pdb_pool *pool) {
    pdb_strings names = {0};
    for (const pdb_report *report; (report = pdb_report_at(names.count));)
        PDB_PUSH(pool, names, report->about.name);
    for (size_t at = 0; at < PDB_COUNT(others); at++)
        PDB_PUSH(pool, names, others[at].name);
    return pdb_strings_list(pool, &names);
}

static const pdb_parameter moment_parameters[] = {
    {"now", PROFDB_KIND_TEXT, offsetof(query, now), "TIME",
     "count relative times from this one, as /api/moment gives it"},
    {"last-profile", PROFDB_KIND_COUNT, offsetof(query, last_profile), "ID",
     "leave out the profiles that were stored after this one, as /api/moment gives it"},
    {0}};

static query *query_new(pdb_pool *pool, const char *name) {
    const pdb_report *report = pdb_report_named(name);
    query *made = PDB_NEW(pool, query, 1);
    *made = (query){.handler = report ? &reports : NULL, .report = report, .request = pdb_request_new(pool, report)};
    made->selection = pdb_request_selection(made->request);
    for (size_t at = 0; at < PDB_COUNT(others); at++)
        if (pdb_same(name, others[at].name))
            made->handler = &others[at];
    if (!made->handler)
        pdb_fail_unknown(pool, PROFDB_NOT_FOUND, "query", name, query_names(pool));
    if (!report) {
        made->options = pdb_alloc(pool, 1, made->handler->options_size);
        *(size_t *)made->options = made->handler->options_size;
        pdb_request_add(made->request, pdb_selection_parameters, made->selection);
        for (size_t at = 0; at < PDB_COUNT(made->handler->parameters); at++)
            pdb_request_add(made->request, made->handler->parameters[at], made->options);
    }
    pdb_request_add(made->request, moment_parameters, made);
    pdb_parameter *format = PDB_NEW(pool, pdb_parameter, 2);
    *format = (pdb_parameter){"format", PROFDB_KIND_CHOICE, .help = "the default is the first",
                              .choices = made->handler->formats};
    pdb_request_add(made->request, format, &made->format);
    return made;
}

static void describe_parameter(pdb_json_writer *json, const pdb_parameter *parameter) {
    pdb_json_begin_object(json, parameter->name);
    pdb_json_put_string(json, "help", parameter->help);
    if (parameter->choices) {
        pdb_json_begin_array(json, "choices");
        for (const char *const *choice = parameter->choices; *choice; choice++)
            if (**choice)
                pdb_json_put_string(json, NULL, *choice);
        pdb_json_end_array(json);
    }
    pdb_json_end_object(json);
}

void serve_describe_queries(pdb_pool *pool, pdb_json_writer *json) {
    pdb_json_begin_object(json, "queries");
    for (const char *const *name = query_names(pool); *name; name++) {
        const query *each = query_new(pool, *name);
        const pdb_parameter *parameter;
        pdb_json_begin_object(json, *name);
        pdb_json_put_string(json, "summary", each->report ? each->report->about.summary : each->handler->summary);
        pdb_json_begin_object(json, "parameters");
        for (size_t at = 0; (parameter = pdb_request_parameter(each->request, at)); at++)
            describe_parameter(json, parameter);
        pdb_json_end_object(json);
        pdb_json_end_object(json);
    }
    pdb_json_end_object(json);
}

/* NULL if the answer can change while the warehouse does not, because its window moves with the clock. */
static const char *cache_key(const serve_exchange *exchange, const query *self) {
    pdb_buffer key = pdb_buffer_new(exchange->pool);
    bool reads_clock = self->report && (self->report->reads_clock || exchange->server->settings.repo);
    pdb_putf(&key, "%s %lld", exchange->resource, reads_clock ? (long long)(pdb_now_ns() / PDB_MINUTE) : 0);
    PDB_EACH (argument, exchange->arguments) {
        const pdb_parameter *parameter = pdb_request_find(self->request, argument->name);
        if (parameter && parameter->traits & PDB_IS_TIME && serve_is_relative(argument->value))
            return NULL;
        const char *value = argument->value ? argument->value : "";
        pdb_putf(&key, " %s=%zu:%s", argument->name, strlen(value), value);
    }
    return key.data;
}

/* A JSON array of the warnings that fit in a header, or NULL if there are none. */
static const char *warnings_of(pdb_pool *pool, const profdb_result *about) {
    pdb_buffer text = pdb_buffer_new(pool);
    const char *warning;
    for (size_t at = 0; about && (warning = profdb_result_warning(about, at)); at++) {
        size_t before = text.size;
        pdb_json_put_string(&(pdb_json_writer){.out = &text, .needs_comma = before}, NULL, warning);
        if (text.size > MAX_WARNING_BYTES)
            pdb_buffer_set_size(&text, before);
    }
    return text.size ? pdb_format(pool, "[%s]", text.data) : NULL;
}

static bool append(void *buffer, const void *bytes, size_t size) {
    pdb_put(buffer, bytes, size);
    return true;
}

int64_t serve_last_profile(serve_exchange *exchange) {
    if (profdb_is_cluster_url(exchange->server->settings.db_path))
        return 0;
    pdb_pool *pool = pdb_pool_new(exchange->pool);
    profdb_render_options csv = PROFDB_OPTIONS(profdb_render_options, .format = PROFDB_AS_CSV);
    profdb_sql_options options = PROFDB_OPTIONS(profdb_sql_options, .render = &csv);
    pdb_buffer text = pdb_buffer_new(pool);
    profdb_error error;
    pdb_check(profdb_sql(serve_borrow_reader(pool, exchange), "SELECT id FROM profiles ORDER BY id DESC LIMIT 1",
                         &options, &(profdb_output){append, &text}, NULL, &error),
              &error);
    int64_t id = 0;
    pdb_parse_int(pdb_slice_trim(pdb_slice_of(strchr(text.data, '\n'))), &id);
    pdb_pool_free(pool);
    return id;
}

/* This has its own trap, so that the limits also cover the answer's text, and the reader is returned before the reply
 * is sent. */
static int compute(serve_exchange *exchange, query *self, serve_answer *answer, profdb_error *error) {
    PDB_TRY(trap, error);
    const serve_settings *settings = &exchange->server->settings;
    profdb *db = serve_borrow_reader(trap.pool, exchange);
    pdb_check(profdb_revision(db, &answer->revision, error), error);
    profdb_result **about = pdb_result_slot(trap.pool);
    pdb_trap_limit((settings->query_time_ns + 999999) / 1000000, settings->query_memory);
    int status = self->handler->write(self, db, &(profdb_output){append, &answer->content}, about, error);
    pdb_check(status, error);
    pdb_digest digest = pdb_digest_of(answer->content.data, answer->content.size);
    answer->etag =
        pdb_format(answer->pool, "\"%016llx%016llx\"", (unsigned long long)digest.high, (unsigned long long)digest.low);
    answer->content_type = self->handler->content_types[self->format];
    answer->warnings = warnings_of(answer->pool, *about);
    return pdb_trap_leave(&trap);
}

/* Makes the relative times absolute, if the request says when `now` is. */
static void resolve_relative_times(serve_exchange *exchange, const query *self) {
    const char *now = serve_argument_named(exchange, "now");
    if (!now)
        return;
    int64_t now_ns = pdb_time_from(now, "--now");
    PDB_EACH (argument, exchange->arguments) {
        const pdb_parameter *parameter = pdb_request_find(self->request, argument->name);
        if (!parameter || !(parameter->traits & PDB_IS_TIME) || !argument->value || !serve_is_relative(argument->value))
            continue;
        const char *flag = pdb_format(exchange->pool, "--%s", parameter->name);
        argument->value = pdb_time_text(exchange->pool, pdb_time_at(argument->value, flag, now_ns));
    }
}

void serve_query(serve_exchange *exchange) {
    serve_server *server = exchange->server;
    query *self = query_new(exchange->pool, exchange->resource);
    pdb_set_wording(serve_wording(exchange->pool, self->request));
    resolve_relative_times(exchange, self);
    serve_request_fill(self->request, exchange);
    self->selection->repo = server->settings.repo;
    self->selection->last_profile = self->last_profile;
    const char *key = cache_key(exchange, self);
    serve_answer *answer =
        key ? serve_cache_find(exchange->pool, server->cache, key, serve_revision(server->readers)) : NULL;
    serve_add_header(exchange, "Profdb-Cache", answer ? "hit" : "miss");
    if (!answer) {
        profdb_error error;
        answer = serve_answer_new(exchange->pool, key);
        pdb_check(compute(exchange, self, answer, &error), &error);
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
    serve_reply(exchange, answer->content_type, pdb_buffer_slice(&answer->content));
}
