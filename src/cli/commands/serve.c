#include "serve/serve.h"

#include "base/thread.h"
#include "cli/command.h"
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_TOKEN = 1024 };

static struct serve_options {
    serve_settings settings;
    const char *token_file, *ship_url;
} options = {{.address = "127.0.0.1",
              .port = 4040,
              .max_body = 32 << 20,
              .max_connections = 10000,
              .max_queries = 4,
              .query_time_ns = INT64_C(30000000000),
              .query_memory = 1 << 30,
              .cache_bytes = 64 << 20,
              .log = cli_warn}};

#define AT(field) offsetof(struct serve_options, settings.field)
static const pdb_parameter parameters[] = {
    {"address", PROFDB_KIND_TEXT, AT(address), "HOST", "where to listen (default 127.0.0.1); others need a token"},
    {"port", PROFDB_KIND_COUNT, AT(port), "N", "the port (default 4040); 0 picks a free one", .letter = 'p'},
    {"accept-pushes", PROFDB_KIND_FLAG, AT(accept_pushes), NULL, "take profiles at /ingest, and create the warehouse"},
    {"token-file", PROFDB_KIND_TEXT, offsetof(struct serve_options, token_file), "FILE",
     "require the token in this file; the default is $PROFDB_TOKEN, if that is set"},
    {"allow-host", PROFDB_KIND_LIST, AT(allowed_hosts), "NAME", "also answer to this name, such as a proxy's"},
    {"max-body", PROFDB_KIND_SIZE, AT(max_body), "SIZE", "limit on a push (default 32M)"},
    {"max-connections", PROFDB_KIND_COUNT, AT(max_connections), "N", "limit on open connections (default 10000)"},
    {"max-queries", PROFDB_KIND_COUNT, AT(max_queries), "N", "queries that run at once (default 4)"},
    {"query-time", PROFDB_KIND_DURATION, AT(query_time_ns), "DURATION", "limit on a query's time (default 30s)"},
    {"query-memory", PROFDB_KIND_SIZE, AT(query_memory), "SIZE", "limit on a query's memory (default 1G)"},
    {"cache-size", PROFDB_KIND_SIZE, AT(cache_bytes), "SIZE", "memory for finished answers (default 64M)"},
    {"ship", PROFDB_KIND_TEXT, offsetof(struct serve_options, ship_url), "URL",
     "also send the profiles to this cluster, as `ship --follow` does"},
    {0}};

/* NULL if none is given. */
static const char *read_token(cli *call) {
    const char *file = options.token_file;
    const char *text =
        file ? cli_read_text(call, file, pdb_format(call->pool, "the token in %s", file), 1) : getenv("PROFDB_TOKEN");
    if (!text)
        return NULL;
    pdb_slice token = pdb_slice_trim(pdb_slice_of(text + (pdb_starts(text, "\xEF\xBB\xBF") ? 3 : 0)));
    bool valid = token.size && token.size <= MAX_TOKEN;
    for (size_t at = 0; at < token.size; at++)
        valid &= token.data[at] > ' ' && token.data[at] <= '~';
    if (!valid)
        pdb_fail(PROFDB_USAGE, "the token in %s must be one word of 1 to %d ASCII characters",
                 file ? file : "PROFDB_TOKEN", MAX_TOKEN);
    return pdb_strndup(call->pool, token.data, token.size);
}

static void prepare_for_many_connections(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
#ifdef __GLIBC__
    /* Each arena keeps what its last query freed, and glibc would make eight for each core. */
    mallopt(M_ARENA_MAX, 2);
#endif
}

static profdb_ship_options ship_options = {.size = sizeof ship_options, .follow = true};

typedef struct shipper {
    pdb_workers workers;
    profdb *db;
    profdb_error error;
} shipper;

static bool observe_shipper(void *context, const char *message) {
    shipper *self = context;
    if (message)
        cli_warn("%s", message);
    pthread_mutex_lock(&self->workers.lock);
    bool goes_on = !self->workers.stopping;
    pthread_mutex_unlock(&self->workers.lock);
    return goes_on;
}

/* Shipping ends early only on a mistake in the options. The server then stops too, or it would seem to be shipping. */
static void *ship(void *context) {
    shipper *self = context;
    profdb_result *result = NULL;
    ship_options.observer = observe_shipper;
    ship_options.context = self;
    profdb_ship(self->db, options.ship_url, &ship_options, &result, &self->error);
    profdb_result_free(result);
    if (observe_shipper(self, NULL))
        kill(getpid(), SIGTERM);
    return NULL;
}

static shipper *prepare_shipper(cli *call) {
    if (!options.ship_url) {
        for (const pdb_parameter *flag = cli_ship_parameters; flag->name; flag++)
            if (pdb_request_has(call->request, flag->name))
                pdb_fail(PROFDB_USAGE, "--%s goes with --ship", flag->name);
        return NULL;
    }
    shipper *self = PDB_NEW(call->pool, shipper, 1);
    cli_open(call, options.settings.accept_pushes ? PROFDB_CREATE : PROFDB_WRITE);
    self->db = call->db;
    pdb_workers_init(call->pool, &self->workers);
    return self;
}

static int run(cli *call) {
    options.settings.token = read_token(call);
    shipper *shipping = prepare_shipper(call);
    /* The server would migrate an older file too, but in silence. */
    if (!call->db && access(call->db_path, W_OK) == 0)
        cli_open(call, options.settings.accept_pushes ? PROFDB_CREATE : PROFDB_READ);
    prepare_for_many_connections();
    sigset_t stops;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, NULL);
    serve_server *server;
    options.settings.db_path = call->db_path;
    options.settings.repo = call->selection->repo;
    cli_check(call, serve_start(&options.settings, &server, &call->error));
    cli_note("Serving %s, %s%s. Ctrl-C stops.", call->db_path,
             options.settings.accept_pushes ? "with pushes" : "read-only", options.settings.token ? ", by token" : "");
    cli_printf(call, "%s\n", serve_url(server));
    fflush(stdout);
    if (shipping && !pdb_workers_try_start(&shipping->workers, ship, shipping)) {
        serve_stop(server);
        pdb_fail(PROFDB_NO_MEMORY, "cannot start a thread");
    }
    int caught;
    sigwait(&stops, &caught);
    /* A second signal ends the program at once. */
    pthread_sigmask(SIG_UNBLOCK, &stops, NULL);
    serve_stop(server);
    if (shipping) {
        pdb_workers_stop(&shipping->workers);
        pdb_check(shipping->error.status, &shipping->error);
    }
    return CLI_DONE;
}

const cli_command cli_command_serve = {
    .name = "serve",
    .summary = "run the live explorer, the JSON API and the push endpoint",
    .description = "Serves the explorer at /, every query at /api/QUERY with its flags as parameters, and pprof files "
                   "at /profile. It prints its address on standard output.\n"
                   "With --accept-pushes, POST /ingest takes any supported file, and the server takes what Pyroscope's "
                   "agents, Grafana Alloy and the OpenTelemetry Collector send. A "
                   "push is answered once it is durable, and a retry changes nothing.",
    .examples = CLI_LIST("profdb serve", "# Take pushes from other machines",
                         "profdb serve --accept-pushes --address 0.0.0.0 --token-file token.txt"),
    .group = CLI_SHARING,
    .access = CLI_OPENS_ITSELF,
    .reads_clusters = true,
    .takes = CLI_REPOSITORY,
    .flags = {{parameters, &options}, {cli_ship_parameters, &ship_options}},
    .run = run,
};
