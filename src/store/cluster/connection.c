/* A cluster's URL, and requests to its HTTP interface. */
#include "store/cluster/cluster.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define URL_FORM "clickhouse://[USER@]HOST[:PORT][,HOST[:PORT]...]/DATABASE"
#define PASSWORD "PROFDB_CLICKHOUSE_PASSWORD"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* A host that takes connections but is frozen is given up after the first of these two. */
enum { CONNECT_S = 5, GREETING_S = 10, SILENCE_S = 600, MAX_PASSWORD = 4096 };

/* A server's own defaults may let a query leave out a shard, a late replica's rows, or all that is over a limit. */
#define SETTINGS                                                                                                    \
    "wait_end_of_query=1&buffer_size=67108864&default_format=RowBinary&skip_unavailable_shards=0"                   \
    "&fallback_to_stale_replicas_for_distributed_queries=0&load_balancing=in_order&read_overflow_mode=throw"        \
    "&result_overflow_mode=throw&timeout_overflow_mode=throw&group_by_overflow_mode=throw&sort_overflow_mode=throw" \
    "&set_overflow_mode=throw&distinct_overflow_mode=throw"
#define INSERT_SETTINGS "&insert_distributed_sync=1&insert_deduplicate=0&max_insert_block_size=1000000000"

/* libcurl is loaded when it is first needed, so that programs which only use files do without it. */
typedef struct pdb_curl {
    CURL *handle;
    __typeof__(curl_easy_init) *init;
    __typeof__(curl_easy_setopt) *set;
    __typeof__(curl_easy_perform) *perform;
    __typeof__(curl_easy_getinfo) *get;
    __typeof__(curl_easy_cleanup) *cleanup;
    __typeof__(curl_easy_strerror) *describe;
    char error[CURL_ERROR_SIZE];
} pdb_curl;

bool profdb_is_cluster_url(const char *path) {
    return path && (pdb_starts(path, "clickhouse://") || pdb_starts(path, "clickhouses://"));
}

bool pdb_is_plain_name(const char *name) {
    return *name && !name[strspn(name, WORD)] && !pdb_is_digit(*name) && strlen(name) <= 100;
}

/* No message repeats the URL before it is known to hold no password. */
static void parse_url(pdb_pool *pool, pdb_cluster *cluster, const char *url) {
    if (!profdb_is_cluster_url(url))
        pdb_fail(PROFDB_USAGE, "a cluster's URL is " URL_FORM ", with clickhouses:// for TLS");
    cluster->uses_tls = pdb_starts(url, "clickhouses:");
    char *hosts = pdb_strdup(pool, strstr(url, "://") + 3), *user_end = strrchr(hosts, '@');
    if (user_end) {
        *user_end = 0;
        if (!*hosts || hosts[strspn(hosts, WORD ".-@")])
            pdb_fail(PROFDB_USAGE, "a cluster's URL may name a user, but the password belongs in $" PASSWORD
                                   ", or in the file that $" PASSWORD "_FILE names");
        cluster->user = hosts;
        hosts = user_end + 1;
    }
    char *slash = strchr(hosts, '/');
    if (!slash || !pdb_is_plain_name(slash + 1))
        pdb_fail(PROFDB_USAGE, "a cluster's URL is " URL_FORM ", and the database's name is of letters, digits and _");
    *slash = 0;
    cluster->database = slash + 1;
    pdb_slice rest = pdb_slice_of(hosts);
    for (pdb_slice part; pdb_slice_cut(&rest, ',', &part);) {
        const char *host = pdb_strndup(pool, part.data, part.size);
        size_t size = *host == '[' ? strspn(host + 1, "0123456789abcdefABCDEF:.") + 1 : strspn(host, WORD ".-");
        bool is_closed = *host != '[' || host[size++] == ']';
        int64_t port = cluster->uses_tls ? 8443 : 8123;
        if (!size || !is_closed ||
            (host[size] && (host[size] != ':' || !pdb_parse_int(pdb_slice_of(host + size + 1), &port))) || port < 1 ||
            port > UINT16_MAX)
            pdb_fail(PROFDB_USAGE, "host %zu of the cluster's URL is not HOST or HOST:PORT", cluster->hosts.count + 1);
        PDB_PUSH(pool, cluster->hosts, pdb_format(pool, "%.*s:%d", (int)size, host, (int)port));
    }
    cluster->url = pdb_strdup(pool, url);
}

static const char *load_password(pdb_pool *pool) {
    const char *path = getenv(PASSWORD "_FILE");
    if (!path || !*path)
        return pdb_strdup(pool, getenv(PASSWORD));
    pdb_buffer text = pdb_buffer_new(pool);
    pdb_pool *scratch = pdb_scratch();
    int file = pdb_defer_close(scratch, open(path, O_RDONLY | O_CLOEXEC));
    if (file < 0 || !pdb_put_file(&text, file, MAX_PASSWORD))
        pdb_fail_errno("cannot read the file that $" PASSWORD "_FILE names");
    pdb_pool_free(scratch);
    if (text.size > MAX_PASSWORD || strlen(text.data) != text.size)
        pdb_fail(PROFDB_USAGE, "the file that $" PASSWORD "_FILE names must hold one line of UTF-8");
    text.data[strcspn(text.data, "\r\n")] = 0;
    return text.data + (pdb_starts(text.data, "\xEF\xBB\xBF") ? 3 : 0);
}

static void close_curl(void *curl) {
    ((pdb_curl *)curl)->cleanup(((pdb_curl *)curl)->handle);
}

static void find_function(void *library, const char *name, void *pointer) {
    void *found = library ? dlsym(library, name) : NULL;
    if (!found)
        pdb_fail(PROFDB_IO, "a cluster is reached through libcurl, which cannot be loaded: %s", dlerror());
    memcpy(pointer, &found, sizeof found);
}

typedef struct reply {
    pdb_buffer bytes;
    profdb_error error; /* of taking them in */
} reply;

static int keep_bytes(reply *into, const char *bytes, size_t size) {
    PDB_TRY(trap, &into->error);
    pdb_put(&into->bytes, bytes, size);
    return pdb_trap_leave(&trap);
}

static size_t receive(char *bytes, size_t size, size_t count, void *into) {
    return keep_bytes(into, bytes, size * count) == PROFDB_OK ? size * count : 0;
}

pdb_cluster *pdb_cluster_new(pdb_pool *pool, const char *url) {
    static struct curl_slist no_pause = {.data = "Expect:"};
    pdb_cluster *cluster = PDB_NEW(pool, pdb_cluster, 1);
    parse_url(pool, cluster, url);
    const char *password = load_password(pool), *authorities = getenv("SSL_CERT_FILE");
    pdb_curl *curl = cluster->curl = PDB_NEW(pool, pdb_curl, 1);
    void *library = dlopen("libcurl.so.4", RTLD_LAZY);
    find_function(library, "curl_easy_init", &curl->init);
    find_function(library, "curl_easy_setopt", &curl->set);
    find_function(library, "curl_easy_perform", &curl->perform);
    find_function(library, "curl_easy_getinfo", &curl->get);
    find_function(library, "curl_easy_cleanup", &curl->cleanup);
    find_function(library, "curl_easy_strerror", &curl->describe);
    CURL *handle = curl->handle = curl->init();
    if (!handle)
        pdb_fail_memory();
    pdb_defer(pool, close_curl, curl);
    curl->set(handle, CURLOPT_USERNAME, cluster->user ? cluster->user : "default");
    curl->set(handle, CURLOPT_PASSWORD, password ? password : "");
    curl->set(handle, CURLOPT_PROXY, ""); /* the password is for the named hosts alone */
    curl->set(handle, CURLOPT_NOSIGNAL, 1L);
    curl->set(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_S);
    curl->set(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl->set(handle, CURLOPT_LOW_SPEED_TIME, (long)SILENCE_S);
    curl->set(handle, CURLOPT_BUFFERSIZE, (long)CURL_MAX_READ_SIZE);
    curl->set(handle, CURLOPT_HTTPHEADER, &no_pause);
    curl->set(handle, CURLOPT_WRITEFUNCTION, receive);
    curl->set(handle, CURLOPT_ERRORBUFFER, curl->error);
    if (authorities && *authorities)
        curl->set(handle, CURLOPT_CAINFO, authorities);
    return cluster;
}

static _Noreturn void fail_refused(pdb_pool *pool, const pdb_cluster *cluster, long status, const char *text) {
    enum { MAX_SHOWN = 500 };
    const char *host = cluster->hosts.items[cluster->host];
    if (status == 401 || pdb_starts(text, "Code: 516") || pdb_starts(text, "Code: 194"))
        pdb_fail(PROFDB_IO,
                 "%s refused the user '%s' or the password, which comes from $" PASSWORD " or $" PASSWORD "_FILE", host,
                 cluster->user ? cluster->user : "default");
    const char *reason = pdb_valid_copy(pool, pdb_slice_trim((pdb_slice){text, strnlen(text, MAX_SHOWN)}));
    pdb_fail(PROFDB_IO, "ClickHouse at %s failed (HTTP %ld): %s", host, status,
             pdb_replace_bytes(pool, reason, "\r\n", ' '));
}

/* Every statement can be repeated, so one whose reply is lost simply goes to the next host. */
static pdb_slice post(pdb_pool *pool, pdb_cluster *cluster, const char *parameters, pdb_slice body) {
    pdb_curl *curl = cluster->curl;
    pdb_buffer failures = pdb_buffer_new(pool);
    reply *answer = PDB_NEW(pool, reply, 1);
    answer->bytes = pdb_buffer_new(pool);
    curl->set(curl->handle, CURLOPT_WRITEDATA, answer);
    curl->set(curl->handle, CURLOPT_POSTFIELDS, body.data);
    curl->set(curl->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body.size);
    curl->set(curl->handle, CURLOPT_TIMEOUT_MS, cluster->release ? (long)cluster->time_limit_ms : GREETING_S * 1000L);
    for (size_t tries = cluster->stays_with_host ? 1 : cluster->hosts.count; tries--;) {
        const char *host = cluster->hosts.items[cluster->host];
        curl->set(curl->handle, CURLOPT_URL,
                  pdb_format(pool, "http%s://%s/?" SETTINGS "%s", cluster->uses_tls ? "s" : "", host, parameters));
        pdb_buffer_set_size(&answer->bytes, 0);
        *curl->error = 0;
        CURLcode outcome = curl->perform(curl->handle);
        pdb_check(answer->error.status, &answer->error);
        pdb_poll();
        long status = 0;
        curl->get(curl->handle, CURLINFO_RESPONSE_CODE, &status);
        if (outcome == CURLE_OK && status == 200)
            return pdb_buffer_slice(&answer->bytes);
        bool is_proxy_alone = status >= 502 && status <= 504 && !pdb_starts(answer->bytes.data, "Code: ");
        if (outcome == CURLE_OK && !is_proxy_alone)
            fail_refused(pool, cluster, status, answer->bytes.data);
        pdb_putf(&failures, "%s%s: %s", failures.size ? "; " : "", host,
                 outcome == CURLE_OK ? pdb_format(pool, "HTTP %ld", status)
                 : *curl->error      ? curl->error
                                     : curl->describe(outcome));
        cluster->host = (cluster->host + 1) % cluster->hosts.count;
    }
    pdb_fail(PROFDB_IO, "cannot reach ClickHouse: %s", failures.data);
}

pdb_slice pdb_fetch(pdb_pool *pool, pdb_cluster *cluster, const char *format, ...) {
    enum { USUAL_QUERY_SIZE = 1 << 18 };
    pdb_buffer sql = pdb_buffer_new(pool);
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = pdb_buffer_reserve(&sql, size + 1);
    va_start(arguments, format);
    vsnprintf(room, size + 1, format, arguments);
    va_end(arguments);
    /* Shards get the statement written out anew, which makes it longer. */
    const char *parameters = pdb_format(pool, "&max_query_size=%zu", USUAL_QUERY_SIZE + 3 * size);
    return post(pool, cluster, parameters, (pdb_slice){room, size});
}

void pdb_send_rows(pdb_cluster *cluster, const char *into, pdb_buffer *rows) {
    enum { FIRST_WITH_ASYNC_INSERTS = 22 };
    if (!rows->size)
        return;
    pdb_pool *pool = pdb_scratch();
    const char *parameters =
        pdb_format(pool, INSERT_SETTINGS "%s&query=INSERT INTO %s.%s FORMAT RowBinary",
                   cluster->release >= FIRST_WITH_ASYNC_INSERTS ? "&async_insert=0" : "", cluster->database, into);
    post(pool, cluster, pdb_replace_bytes(pool, parameters, " ", '+'), pdb_buffer_slice(rows));
    pdb_buffer_set_size(rows, 0);
    pdb_pool_free(pool);
}
