/* The listening socket. */
#include "serve/internal.h"
#include <netdb.h>
#include <netinet/in.h>

static void free_addresses(void *addresses) {
    freeaddrinfo(addresses);
}

/* For a name with both kinds of address, the IPv4 one: every client tries that. */
static const struct addrinfo *resolve(pdb_pool *pool, const serve_settings *settings) {
    const char *host = settings->address;
    if (*host == '[')
        host = pdb_strndup(pool, host + 1, strcspn(host + 1, "]"));
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int cause = getaddrinfo(host, pdb_format(pool, "%d", (int)settings->port), &hints, &found);
    if (cause)
        pdb_fail(PROFDB_USAGE, "--address '%.200s': %s%s", settings->address, gai_strerror(cause),
                 strchr(host, ':') ? "; give the port with --port" : "");
    pdb_defer(pool, free_addresses, found);
    for (const struct addrinfo *each = found; each; each = each->ai_next)
        if (each->ai_family == AF_INET)
            return each;
    return found; /* NOLINT(clang-analyzer-core.uninitialized.UndefReturn) */
}

static bool is_loopback(const struct sockaddr *address) {
    if (address->sa_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

int serve_listen(serve_server *server) {
    const serve_settings *settings = &server->settings;
    if (settings->port > UINT16_MAX)
        pdb_fail(PROFDB_USAGE, "--port must be from 0 to 65535");
    const struct addrinfo *address = resolve(server->pool, settings);
    if (!settings->token && !is_loopback(address->ai_addr))
        pdb_fail(PROFDB_USAGE,
                 "%.200s is open to other machines, so it needs a token: give --token-file, or set "
                 "PROFDB_TOKEN",
                 settings->address);
    int on = 1, type = SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK;
    int listener = pdb_defer_close(server->pool, socket(address->ai_family, type, 0));
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        pdb_fail_errno("cannot listen on %.200s, port %d", settings->address, (int)settings->port);
    server->url =
        pdb_format(server->pool, address->ai_family == AF_INET ? "http://%s:%s/" : "http://[%s]:%s/", host, port);
    return listener;
}
