-- The tables of a ClickHouse cluster, in its format 1. They are private; scripts should use the views at the end.
-- src/store/cluster/tables.c fills in the words in braces. The statements must suit every release from 18.16 on.
-- Each id is a hash of what it stands for, so collectors need not agree on anything.

-- One metric of one profile, with all its samples. A profile's rows go to one shard and partition in one block, so they
-- appear together. Rows with the same key are one row: queries read FINAL, which takes the highest version.
CREATE TABLE IF NOT EXISTS {database}.measurements{local} {on_cluster} (
    service String,
    metric String,
    time_ns Int64,
    id UInt64,               -- the profile's
    version UInt64,
    gone UInt8,              -- it only hides its earlier versions
    is_period UInt8,
    day Date,                -- of last_ns
    last_ns Int64,           -- the time of a period's last profile; else time_ns
    arrival Int64,           -- the shipper's clock, which orders the profiles of one moment
    collector UInt64,
    source UInt64,           -- the file that it came from; 0 for a period
    content UInt64,          -- tells the shipper whether its copy differs
    members Array(UInt64),   -- the profiles that it holds: itself, or those that were compacted into it
    labels String,           -- see src/store/cluster/rows.c, also for the next and for sample_labels
    sample_keys String,
    labels_id UInt64,
    temporality_id UInt8,    -- 1 delta, 2 cumulative, 3 gauge
    flags UInt8,             -- see src/store/cluster/cluster.h
    kind UInt64,             -- profiles of one kind differ only in their times and samples
    tally_use UInt8,         -- the strictest pdb_tally_use that may take it in, or 0
    base_ns Int64,           -- cumulative: the time of the snapshot before it
    duration_ns Int64,
    work Float64,
    weight Int64,
    total Int64,             -- a value is its stored number * scale / 10^decimals
    scale Int64,
    decimals UInt8,
    holder String,           -- the metric whose row has the samples, which multiples of each other share
    sample_count UInt64,     -- in that row
    details String,          -- packed: what only `ls --profiles` and periods need
    sightings String,        -- packed, in one row of the profile: its files and anonymous functions
    sharers Array(String),   -- the metrics that use this row's samples, and their scales
    scales Array(Int64),
    stacks Array(UInt64),    -- the samples: each has a stack of frames, a path of functions, and its leaf's line
    paths Array(UInt64),
    lines Array(UInt32),
    amounts Array(Int64),
    sample_labels Array(String),
    arrived DateTime DEFAULT now()
) ENGINE = {replacing:version} PARTITION BY (toMonday(day), is_period) ORDER BY (service, metric, time_ns, id)
SETTINGS index_granularity = 64{durable};

-- A stack or path is its base, which is a shorter one or 0, followed by `symbols`. Those are as many frames or functions
-- as the lowest set bit of its depth says, so a few look-ups resolve any depth. Each service and month has its own rows,
-- here and in `frames`, so that they can expire.
CREATE TABLE IF NOT EXISTS {database}.stacks{local} {on_cluster} (
    service String,
    month Date,
    level UInt8, -- 0 a path, 1 a stack
    id UInt64,
    base UInt64,
    symbols Array(UInt64)
) ENGINE = {replacing:} PARTITION BY month ORDER BY (service, level, id)
SETTINGS index_granularity = 1024{durable};

-- Names are raw. A query derives the stable ones, as a file does.
CREATE TABLE IF NOT EXISTS {database}.frames{local} {on_cluster} (
    service String,
    month Date,
    id UInt64,
    stem Int64,
    function_id UInt64,
    symbol String,
    file String,
    anonymous_line Int64,
    anonymous_column Int64,
    unqualified UInt8,
    start_line Int64,
    raw_name String,
    line Int64,
    system_name String,
    module String,
    build_id String,
    address UInt64,
    flags UInt32
) ENGINE = {replacing:} PARTITION BY month ORDER BY (service, function_id, id)
SETTINGS index_granularity = 1024{durable};

-- Each collector's own rules for categories and names, packed.
CREATE TABLE IF NOT EXISTS {database}.rules{local} {on_cluster} (
    id UInt64,
    version UInt64,
    rules String
) ENGINE = {replacing:version} ORDER BY id
SETTINGS index_granularity = 1024{durable};

{distributed}

CREATE VIEW IF NOT EXISTS {database}.profile_totals {on_cluster} AS
SELECT id AS profile_id, service, metric, toDateTime(intDiv(time_ns, 1000000000), 'UTC') AS time, duration_ns,
    weight AS profiles, ['delta', 'cumulative', 'gauge'][temporality_id] AS temporality, bitAnd(flags, 4) != 0 AS is_baseline,
    arrayMap(pair -> splitByChar('\xFF', pair)[1], arrayPopBack(splitByChar('\xFE', labels))) AS label_keys,
    arrayMap(pair -> splitByChar('\xFF', pair)[2], arrayPopBack(splitByChar('\xFE', labels))) AS label_values,
    toFloat64(total) * scale / exp10(decimals) AS value
FROM {database}.measurements FINAL WHERE NOT gone;

CREATE VIEW IF NOT EXISTS {database}.samples {on_cluster} AS
SELECT id AS profile_id, service, arrayJoin(sharers) AS metric, toDateTime(intDiv(time_ns, 1000000000), 'UTC') AS time,
    bitAnd(flags, 4) != 0 AS is_baseline, path AS path_id, line,
    arrayMap(pair -> splitByChar('\xFF', pair)[1], arrayPopBack(splitByChar('\xFE', concat(own_labels, labels)))) AS label_keys,
    arrayMap(pair -> splitByChar('\xFF', pair)[2], arrayPopBack(splitByChar('\xFE', concat(own_labels, labels)))) AS label_values,
    toFloat64(amount) * scales[indexOf(sharers, metric)] / exp10(decimals) AS value
FROM {database}.measurements FINAL
ARRAY JOIN paths AS path, lines AS line, amounts AS amount, sample_labels AS own_labels WHERE NOT gone;

CREATE VIEW IF NOT EXISTS {database}.leaves {on_cluster} AS
SELECT path_id, symbol AS function, file
FROM (SELECT DISTINCT id AS path_id, symbols[-1] AS function_id FROM {database}.stacks WHERE level = 0) AS paths
ALL INNER JOIN (SELECT DISTINCT function_id, symbol, file FROM {database}.frames) AS functions USING function_id;

-- Made last, so that it also says that the rest is there.
CREATE VIEW IF NOT EXISTS {database}.format {on_cluster} AS SELECT toUInt64(1) AS version, '{cluster}' AS cluster,
    toInt64({created}) AS created;
