/* Access control. The checks of Host and Origin keep other sites' pages from using a browser to reach the server. */
#include "serve/internal.h"
#include <arpa/inet.h>
#include <strings.h>
#include <unistd.h>

/* The host in "host", "host:port" or "[host]:port", without a final dot. */
static const char *host_in(pdb_pool *pool, const char *authority) {
    if (*authority == '[')
        return pdb_strndup(pool, authority + 1, strcspn(authority + 1, "]"));
    size_t size = strcspn(authority, ":");
    return pdb_strndup(pool, authority, size - (size && authority[size - 1] == '.'));
}

static bool is_listed(pdb_pool *pool, const serve_settings *settings, const char *host) {
    for (const char *const *allowed = settings->allowed_hosts; allowed && *allowed; allowed++)
        if (strcasecmp(host, host_in(pool, *allowed)) == 0)
            return true;
    return false;
}

/* Whether the host is an address or this machine's own name, which DNS rebinding cannot forge. */
static bool is_own(const serve_settings *settings, const char *host) {
    struct in6_addr address;
    char machine[256] = {0};
    return inet_pton(AF_INET, host, &address) == 1 || inet_pton(AF_INET6, host, &address) == 1 ||
           strcasecmp(host, "localhost") == 0 || strcasecmp(host, settings->address) == 0 ||
           (gethostname(machine, sizeof machine - 1) == 0 && strcasecmp(host, machine) == 0);
}

static void check_origin(serve_exchange *exchange, const char *authority) {
    const char *origin = serve_header(exchange, "Origin"), *scheme_end = origin ? strstr(origin, "://") : NULL;
    bool is_ours =
        scheme_end && (strcasecmp(scheme_end + 3, authority) == 0 ||
                       is_listed(exchange->pool, &exchange->server->settings, host_in(exchange->pool, scheme_end + 3)));
    if (origin && !is_ours)
        SERVE_REFUSE(exchange, 403, "a page from %.200s may not use this server", origin);
    /* Images and scripts send no Origin. A link from another site is welcome. */
    const char *site = serve_header(exchange, "Sec-Fetch-Site"), *mode = serve_header(exchange, "Sec-Fetch-Mode");
    if (!origin && site && strstr(site, "-site") && !(mode && pdb_same(mode, "navigate")))
        SERVE_REFUSE(exchange, 403, "a page from another site may not use this server");
}

/* A constant-time comparison. */
static bool is_token(const char *token, const char *given) {
    size_t size = strlen(token), given_size = strlen(given), difference = size ^ given_size;
    for (size_t at = 0; at < given_size; at++)
        difference |= (unsigned char)(given[at] ^ token[at % size]);
    return !difference;
}

static bool has_token(const serve_exchange *exchange, const char *token) {
    static const char bearer[] = "Bearer ";
    const char *given = serve_header(exchange, "Authorization");
    if (given && strncasecmp(given, bearer, strlen(bearer)) == 0)
        return is_token(token, given + strlen(bearer) + strspn(given + strlen(bearer), " "));
    char *password = NULL, *user = MHD_basic_auth_get_username_password(exchange->connection, &password);
    bool matches = user && password && is_token(token, password);
    MHD_free(user);
    MHD_free(password);
    return matches;
}

void serve_guard(serve_exchange *exchange) {
    const serve_settings *settings = &exchange->server->settings;
    const char *authority = serve_header(exchange, "Host");
    if (!authority)
        SERVE_REFUSE(exchange, 400, "the request has no Host header");
    const char *host = host_in(exchange->pool, authority);
    if (!is_own(settings, host) && !is_listed(exchange->pool, settings, host))
        SERVE_REFUSE(exchange, 403, "the server does not go by the name '%.200s'; --allow-host adds a name", host);
    check_origin(exchange, authority);
    if (settings->token && !has_token(exchange, settings->token)) {
        serve_add_header(exchange, "WWW-Authenticate", "Basic realm=\"profdb\", charset=\"UTF-8\"");
        SERVE_REFUSE(exchange, 401, "the token is missing or wrong; send it as a bearer token, or as the password");
    }
}
