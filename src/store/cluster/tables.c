/* Creating and recognising a cluster's tables, and setting their retention. */
#include "store/cluster/cluster.h"

#include "base/clock.h"
#include "base/embedded.h"

enum { FORMAT = 1, FIRST_WITH_TTL = 20, FIRST_WITH_FSYNC = 21 };

/* A profile's stacks and frames are filed under the start of its month, and must outlast it. */
static const struct table {
    const char *name, *expires_from;
    int extra_days;
} tables[] = {{"measurements", "day", 1}, {"stacks", "month", 40}, {"frames", "month", 40}, {"rules"}};

static pdb_cluster_state find_tables(pdb_pool *pool, pdb_cluster *cluster) {
    cluster->release = 0;
    pdb_slice row = pdb_fetch(pool, cluster,
                              "SELECT toInt64(splitByChar('.', version())[1]), toInt64(toUInt32(now())),"
                              " (SELECT toInt64(count()) FROM system.tables WHERE database = '%s' AND name = 'format')",
                              cluster->database);
    int64_t release = pdb_take_int(&row);
    if (release < 1 || release > INT16_MAX)
        pdb_fail_reply();
    cluster->release = (int)release;
    pdb_cluster_state state = {.now_s = pdb_take_int(&row)};
    state.has_tables = pdb_take_int(&row);
    if (!state.has_tables)
        return state;
    row = pdb_fetch(pool, cluster, "SELECT * FROM %s.format", cluster->database);
    int64_t version = pdb_take_int(&row);
    if (version != FORMAT)
        pdb_fail(PROFDB_FOREIGN, "%s has format version %lld, and this profdb knows %d; upgrade profdb", cluster->url,
                 (long long)version, FORMAT);
    state.name = pdb_take_text(pool, &row);
    state.created = pdb_take_int(&row);
    if (*state.name && !pdb_is_plain_name(state.name))
        pdb_fail_reply();
    return state;
}

/* Each server would have tables of its own, and failover would give a part of the profiles for the whole. */
static void refuse_separate_servers(const pdb_cluster *cluster, const char *name) {
    if (!*name && cluster->hosts.count > 1)
        pdb_fail(PROFDB_USAGE, "%s has several hosts, so its tables must be made by `profdb ship --cluster NAME`",
                 cluster->url);
}

pdb_cluster_state pdb_require_tables(pdb_pool *pool, pdb_cluster *cluster) {
    pdb_cluster_state state = find_tables(pool, cluster);
    if (!state.has_tables)
        pdb_fail(PROFDB_NOT_FOUND, "%s has no warehouse in the database %s; `profdb ship` creates one",
                 cluster->hosts.items[cluster->host], cluster->database);
    refuse_separate_servers(cluster, state.name);
    return state;
}

typedef struct layout {
    const char *name; /* as in pdb_cluster_state */
    bool has_keeper, has_replicas;
    int64_t shards, created;
} layout;

static layout layout_of(pdb_pool *pool, pdb_cluster *cluster, const char *name) {
    layout found = {.name = name, .created = pdb_now_ns()};
    if (!*name)
        return found;
    pdb_slice row = pdb_fetch(
        pool, cluster,
        "SELECT toInt64(max(replica_num)), toInt64(max(shard_num)), (SELECT toInt64(count()) FROM system.tables"
        " WHERE database = 'system' AND name = 'zookeeper')"
        " FROM system.clusters WHERE cluster = '%s'",
        name);
    int64_t replicas = row.size ? pdb_take_int(&row) : 0;
    if (!replicas)
        pdb_fail(PROFDB_NOT_FOUND, "%s knows no cluster '%s'; its table system.clusters lists them",
                 cluster->hosts.items[cluster->host], name);
    found.has_replicas = replicas > 1;
    found.shards = pdb_take_int(&row);
    found.has_keeper = pdb_take_int(&row);
    if (found.has_replicas && !found.has_keeper)
        pdb_fail(PROFDB_CONFLICT, "the cluster '%s' has replicas, but no Keeper to keep them alike", name);
    return found;
}

static const char *on_cluster(pdb_pool *pool, const layout *shape) {
    return shape->has_keeper ? pdb_format(pool, "ON CLUSTER %s", shape->name) : "";
}

static const char *local_suffix(const layout *shape) {
    return *shape->name ? "_local" : "";
}

/* `table` is the one that the statement creates. */
static void put_word(pdb_buffer *sql, const pdb_cluster *cluster, const layout *shape, pdb_slice word, size_t *table) {
    if (pdb_slice_is(word, "database")) {
        pdb_puts(sql, cluster->database);
    } else if (pdb_slice_is(word, "cluster")) {
        pdb_puts(sql, shape->name);
    } else if (pdb_slice_is(word, "created")) {
        pdb_putf(sql, "%lld", (long long)shape->created);
    } else if (pdb_slice_is(word, "local")) {
        pdb_puts(sql, local_suffix(shape));
    } else if (pdb_slice_is(word, "on_cluster")) {
        pdb_puts(sql, on_cluster(sql->pool, shape));
    } else if (pdb_slice_is(word, "durable") && cluster->release >= FIRST_WITH_FSYNC) {
        pdb_puts(sql, ", fsync_after_insert = 1, fsync_part_directory = 1");
    } else if (pdb_slice_take(&word, "replacing:") && *table < PDB_COUNT(tables)) {
        if (shape->has_replicas)
            pdb_putf(sql, "ReplicatedReplacingMergeTree('/clickhouse/tables/{shard}/%s/%s', '{replica}'%s",
                     cluster->database, tables[*table].name, word.size ? ", " : "");
        else
            pdb_puts(sql, "ReplacingMergeTree(");
        pdb_putf(sql, "%.*s)", PDB_SHOW(word));
        ++*table;
    } else if (pdb_slice_is(word, "distributed") && *shape->name) {
        const char *database = cluster->database;
        for (const struct table *each = tables; each < tables + PDB_COUNT(tables); each++)
            pdb_putf(sql,
                     "CREATE TABLE IF NOT EXISTS %s.%s %s AS %s.%s_local ENGINE = Distributed(%s, %s, %s_local, id);",
                     database, each->name, on_cluster(sql->pool, shape), database, each->name, shape->name, database,
                     each->name);
    }
}

static pdb_strings creating_statements(pdb_pool *pool, const pdb_cluster *cluster, const layout *shape) {
    pdb_buffer sql = pdb_buffer_new(pool);
    pdb_putf(&sql, "CREATE DATABASE IF NOT EXISTS %s %s;", cluster->database, on_cluster(pool, shape));
    size_t table = 0;
    for (const char *at = pdb_embedded("schema/cluster.sql")->data; *at; at++)
        if (pdb_starts(at, "--")) {
            at = strchr(at, '\n');
        } else if (*at == '{') {
            put_word(&sql, cluster, shape, pdb_slice_between(at + 1, strchr(at, '}')), &table);
            at = strchr(at, '}');
        } else {
            pdb_putc(&sql, *at);
        }
    *strrchr(sql.data, ';') = 0;
    return pdb_split(pool, sql.data, ';');
}

static void allow_failover(void *cluster) {
    ((pdb_cluster *)cluster)->stays_with_host = false;
}

/* A Keeper passes the statement on to all hosts. Without one, each host in the URL gets it. */
static void run_everywhere(pdb_cluster *cluster, const layout *shape, const char *statement) {
    pdb_pool *pool = pdb_scratch();
    pdb_defer(pool, allow_failover, cluster);
    cluster->stays_with_host = !shape->has_keeper;
    for (size_t at = 0; at < (shape->has_keeper ? 1 : cluster->hosts.count); at++) {
        cluster->host = shape->has_keeper ? cluster->host : at;
        pdb_fetch(pool, cluster, "%s", statement);
    }
    pdb_pool_free(pool);
}

static int try_all_shards(pdb_cluster *cluster, profdb_error *error) {
    PDB_TRY(trap, error);
    pdb_fetch(trap.pool, cluster, "SELECT count() FROM %s.rules", cluster->database);
    return pdb_trap_leave(&trap);
}

static void create_tables(pdb_pool *pool, pdb_cluster *cluster, const char *name) {
    layout shape = layout_of(pool, cluster, name);
    pdb_strings statements = creating_statements(pool, cluster, &shape);
    PDB_EACH (statement, statements) {
        profdb_error error = {0};
        if (strstr(*statement, "CREATE VIEW") && try_all_shards(cluster, &error) < 0)
            pdb_fail(error.status, "not every shard has the tables%s: %s",
                     shape.has_keeper ? "" : "; with no Keeper, the URL must name a host of each", error.message);
        run_everywhere(cluster, &shape, *statement);
    }
}

/* Without a Keeper, an earlier attempt may have reached only some of the hosts. */
static bool has_rule(pdb_cluster *cluster, const layout *shape, const char *table, const char *rule) {
    pdb_pool *pool = pdb_scratch();
    bool all_have = true;
    for (size_t left = shape->has_keeper ? 1 : cluster->hosts.count; left--;) {
        pdb_slice row = pdb_fetch(pool, cluster, "SHOW CREATE TABLE %s.%s", cluster->database, table);
        all_have &= strstr(pdb_take_text(pool, &row), rule) != NULL;
        cluster->host = (cluster->host + !shape->has_keeper) % cluster->hosts.count;
    }
    pdb_pool_free(pool);
    return all_have;
}

static void set_retention(pdb_pool *pool, pdb_cluster *cluster, const char *name, int64_t retention_ns) {
    layout shape = layout_of(pool, cluster, name);
    for (const struct table *each = tables; each->expires_from; each++) {
        const char *table = pdb_format(pool, "%s%s", each->name, local_suffix(&shape));
        int days = (int)((retention_ns - 1) / PDB_DAY) + 1 + each->extra_days;
        const char *rule = pdb_format(pool, "TTL %s + toIntervalDay(%d)", each->expires_from, days);
        /* Setting it again would rewrite the table. */
        if (has_rule(cluster, &shape, table, rule))
            continue;
        /* Only some shards would lose their old profiles, and sums would be too small. */
        if (!shape.has_keeper && (int64_t)cluster->hosts.count < shape.shards)
            pdb_fail(PROFDB_USAGE, "with no Keeper, --retention needs a URL that names a host of each shard");
        run_everywhere(cluster, &shape,
                       pdb_format(pool, "ALTER TABLE %s.%s %s MODIFY %s", cluster->database, table,
                                  on_cluster(pool, &shape), rule));
    }
}

pdb_cluster_state pdb_prepare_tables(pdb_pool *pool, pdb_cluster *cluster, const char *name, int64_t retention_ns) {
    if (name && !pdb_is_plain_name(name))
        pdb_fail(PROFDB_USAGE, "--cluster takes a name of letters, digits and _");
    pdb_cluster_state state = find_tables(pool, cluster);
    if (retention_ns && cluster->release < FIRST_WITH_TTL)
        pdb_fail(PROFDB_USAGE, "--retention needs ClickHouse %d or later, and this is %d", FIRST_WITH_TTL,
                 cluster->release);
    if (!state.has_tables) {
        refuse_separate_servers(cluster, name ? name : "");
        create_tables(pool, cluster, name ? name : "");
        state = pdb_require_tables(pool, cluster);
    }
    if (name && !pdb_same(name, state.name))
        pdb_fail(PROFDB_USAGE, "the tables of %s were made %s%s, so --cluster %s needs another database", cluster->url,
                 *state.name ? "for the cluster " : "for one server", state.name, name);
    refuse_separate_servers(cluster, state.name);
    if (retention_ns)
        set_retention(pool, cluster, state.name, retention_ns);
    return state;
}
