-- The private tables. They may change with a migration; scripts should use the views in views.sql.
-- Times are nanoseconds from 1970 in UTC. A `digest` is a hash by which ingest finds a row again.

CREATE TABLE warehouse (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    revision INTEGER NOT NULL -- rises with each committed change
);
INSERT INTO warehouse VALUES (1, 0);

CREATE TABLE service (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE
);

CREATE TABLE metric (
    id INTEGER PRIMARY KEY,
    type TEXT NOT NULL,
    sample TEXT NOT NULL,
    unit TEXT NOT NULL,
    UNIQUE (type, sample, unit)
);

-- Id 0 is the empty set.
CREATE TABLE label_set (
    id INTEGER PRIMARY KEY,
    labels TEXT NOT NULL, -- a JSON object with sorted keys; a value is a string, an integer or an array of them
    units TEXT,           -- a JSON object with the units of numeric labels, or NULL
    digest INTEGER NOT NULL
);
CREATE INDEX label_set_by_digest ON label_set (digest);
INSERT INTO label_set VALUES (0, '{}', NULL, 0);

CREATE TABLE function (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL, -- the stable name
    file TEXT NOT NULL, -- '' if unknown
    digest INTEGER NOT NULL
);
CREATE INDEX function_by_digest ON function (digest);

CREATE TABLE frame (
    id INTEGER PRIMARY KEY,
    function_id INTEGER NOT NULL REFERENCES function,
    line INTEGER NOT NULL,       -- 0 if unknown
    start_line INTEGER NOT NULL, -- the function's; 0 if unknown
    raw_name TEXT,               -- as the profiler wrote it: NULL if that is the stable name, '' if it gave none
    system_name TEXT,            -- the linker's name, where it differs
    module TEXT,
    build_id TEXT,            -- only without a symbol
    address INTEGER NOT NULL, -- only without a symbol: the offset in the module, as a signed number
    flags INTEGER NOT NULL    -- 1 inlined, 2 unqualified name, 4 kernel, 8 JIT, 16 interpreted, 32 waker
);
CREATE INDEX frame_by_place ON frame (function_id, line, address, raw_name);

-- `path` and `stack` are parent-pointer trees shared by all profiles, of functions and of frames. A parent's id is
-- lower than its children's, and stack 0 is the empty stack. Most nodes directly follow their parent, so only the
-- others need an index entry.
CREATE TABLE path (
    id INTEGER PRIMARY KEY,
    parent_id INTEGER NOT NULL,
    function_id INTEGER NOT NULL REFERENCES function,
    depth INTEGER NOT NULL
);
CREATE INDEX path_branches ON path (parent_id, function_id) WHERE parent_id + 1 <> id;

CREATE TABLE stack (
    id INTEGER PRIMARY KEY,
    parent_id INTEGER NOT NULL,
    frame_id INTEGER NOT NULL REFERENCES frame,
    path_id INTEGER NOT NULL REFERENCES path
);
CREATE INDEX stack_branches ON stack (parent_id, frame_id) WHERE parent_id + 1 <> id;
INSERT INTO stack VALUES (0, 0, 0, 0);

-- An ingested file. The row outlives its profiles, so that a removed or compacted file is not loaded again.
CREATE TABLE source (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    identity BLOB NOT NULL UNIQUE, -- of the content, services, labels, types and time
    content INTEGER NOT NULL,      -- a digest of the decompressed content and the time alone
    reading INTEGER NOT NULL,      -- a digest of the reading options
    name TEXT NOT NULL,            -- the absolute path, or '-'
    place INTEGER NOT NULL,        -- a digest of that path, and the service, labels and time given for it
    size INTEGER NOT NULL,         -- in bytes, as it lay on disk
    bytes_digest INTEGER NOT NULL, -- of those bytes
    fingerprint BLOB,              -- of those bytes and all options: spots a known file without decoding it
    compacted INTEGER NOT NULL DEFAULT 0 -- one of its profiles is part of a compacted period
);
CREATE INDEX source_by_content ON source (content);
CREATE INDEX source_by_place ON source (place);
CREATE INDEX source_by_fingerprint ON source (fingerprint);

CREATE TABLE profile (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source_id INTEGER REFERENCES source, -- NULL for a compacted period
    part INTEGER NOT NULL,               -- which of the source's profiles it is, from 0
    service_id INTEGER NOT NULL REFERENCES service,
    label_set_id INTEGER NOT NULL REFERENCES label_set,
    time_ns INTEGER NOT NULL,
    duration_ns INTEGER,
    work REAL,
    sample_count INTEGER NOT NULL, -- distinct pairs of stack and sample labels
    merged_count INTEGER NOT NULL DEFAULT 1,
    last_time_ns INTEGER, -- compacted: the time of the last profile merged into it; time_ns is that of the first
    dropped TEXT          -- compacted: JSON, {"lines": true, "labels": ["pod"]}, or NULL if nothing was dropped
);
CREATE INDEX profile_by_source ON profile (source_id);
CREATE INDEX profile_by_time ON profile (time_ns);
CREATE INDEX profile_periods ON profile (service_id, last_time_ns, time_ns) WHERE last_time_ns IS NOT NULL;

-- A source's profile that has been compacted or removed. A `naming` is a digest of a service, labels and type.
CREATE TABLE former_profile (
    source_id INTEGER NOT NULL REFERENCES source,
    part INTEGER NOT NULL,
    period_id INTEGER REFERENCES profile, -- the compacted period that holds it; NULL if it was removed
    naming INTEGER NOT NULL,
    PRIMARY KEY (source_id, part)
) WITHOUT ROWID;
CREATE INDEX former_profile_by_period ON former_profile (period_id) WHERE period_id IS NOT NULL;

-- Each naming that a relabelled source's profiles have had, so that its file is known under any of them.
CREATE TABLE source_alias (
    source_id INTEGER NOT NULL REFERENCES source,
    naming INTEGER NOT NULL,
    PRIMARY KEY (source_id, naming)
) WITHOUT ROWID;

CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL REFERENCES service,
    metric_id INTEGER NOT NULL REFERENCES metric,
    label_set_id INTEGER NOT NULL REFERENCES label_set,
    temporality TEXT NOT NULL CHECK (temporality IN ('delta', 'cumulative', 'gauge')),
    UNIQUE (service_id, metric_id, label_set_id, temporality)
);

-- A set of sample rows, which never changes. Metrics that are exact multiples of each other share one.
CREATE TABLE vector (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    metric_id INTEGER NOT NULL REFERENCES metric, -- the metric that uses it with a scale of 1
    decimals INTEGER NOT NULL,                    -- values are in units of 10^-decimals
    total INTEGER NOT NULL,
    keys_id INTEGER NOT NULL REFERENCES label_set -- the keys of its sample labels, each with the value ""
);

-- A vector's samples that have the same labels.
CREATE TABLE sample_group (
    id INTEGER PRIMARY KEY,
    vector_id INTEGER NOT NULL REFERENCES vector,
    label_set_id INTEGER NOT NULL REFERENCES label_set
);
CREATE INDEX sample_group_by_vector ON sample_group (vector_id);

-- One integer key makes the smallest and fastest rows. Find a group's by a range of `id`.
CREATE TABLE sample (
    id INTEGER PRIMARY KEY, -- sample_group.id * 2^32 + stack.id
    value INTEGER NOT NULL  -- never 0
);

-- One metric of one profile: a value is sample.value * scale / 10^vector.decimals.
CREATE TABLE measurement (
    service_id INTEGER NOT NULL REFERENCES service, -- these three repeat the series' and the profile's, for clustering
    metric_id INTEGER NOT NULL REFERENCES metric,
    time_ns INTEGER NOT NULL,
    profile_id INTEGER NOT NULL REFERENCES profile,
    series_id INTEGER NOT NULL REFERENCES series,
    is_default INTEGER NOT NULL,
    vector_id INTEGER NOT NULL REFERENCES vector, -- the values as given
    scale INTEGER NOT NULL,
    -- The rest is what queries count.
    increase_id INTEGER REFERENCES vector, -- cumulative: the increase; NULL where the profile counts whole
    base_time_ns INTEGER,                  -- cumulative: the previous profile's time; NULL for a series' first
    weight INTEGER NOT NULL,               -- how many profiles the values add up
    duration_ns INTEGER,                   -- cumulative: since the previous profile
    work REAL,
    compacted INTEGER NOT NULL,            -- a period; cumulative: all since base_time_ns is counted for good
    PRIMARY KEY (service_id, metric_id, time_ns, profile_id)
) WITHOUT ROWID;
CREATE INDEX measurement_by_profile ON measurement (profile_id);
CREATE INDEX measurement_by_series ON measurement (series_id, time_ns);

-- A stretch of a cumulative series whose snapshots are gone, and whose increases are in a period that has dropped one of
-- its labels. No other increase may reach across it.
CREATE TABLE absorbed_stretch (
    series_id INTEGER NOT NULL REFERENCES series,
    last_time_ns INTEGER NOT NULL,
    base_time_ns INTEGER NOT NULL, -- the stretch starts after this
    period_id INTEGER NOT NULL REFERENCES profile,
    PRIMARY KEY (series_id, last_time_ns, base_time_ns, period_id)
) WITHOUT ROWID;
CREATE INDEX absorbed_stretch_by_period ON absorbed_stretch (period_id);

-- The user's own rules for categories.
CREATE TABLE category_rule (
    id INTEGER PRIMARY KEY,
    category TEXT NOT NULL,
    scope TEXT NOT NULL CHECK (scope IN ('below', 'leaf', 'fallback')),
    pattern TEXT NOT NULL,
    UNIQUE (scope, pattern)
);

-- All that follows is a cache: it can be emptied, and queries give the same answers.

-- The ids of a tree are handed out in blocks, each to one service, so that a query reads few blocks.
CREATE TABLE node_block (
    id INTEGER PRIMARY KEY, -- the block's number * 2, plus 1 for `stack`
    service_id INTEGER,     -- while the block has room: the service that fills it
    nodes BLOB NOT NULL     -- packed parents and functions or frames
);
CREATE INDEX node_block_open ON node_block (service_id) WHERE service_id IS NOT NULL;

-- A vector's values, packed by path and leaf line.
CREATE TABLE vector_summary (
    vector_id INTEGER PRIMARY KEY REFERENCES vector,
    entries BLOB NOT NULL
);

-- The sum of the vectors that a service's metric counts in a stretch of time, up to `last_vector_id`. A query uses it
-- only if it has selected just those vectors, so a stale one is never wrong.
CREATE TABLE period (
    id INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL,
    metric_id INTEGER NOT NULL, -- the vectors'
    tier INTEGER NOT NULL,
    start_ns INTEGER NOT NULL,
    label_set_id INTEGER NOT NULL, -- the profile labels, or -1 for all
    pending INTEGER NOT NULL,      -- vectors added since it was summed
    vector_count INTEGER NOT NULL DEFAULT 0,
    last_vector_id INTEGER NOT NULL DEFAULT 0,
    vectors_digest INTEGER NOT NULL DEFAULT 0,
    decimals INTEGER NOT NULL DEFAULT 0,
    UNIQUE (service_id, metric_id, tier, start_ns, label_set_id)
);
CREATE INDEX period_pending ON period (tier) WHERE pending >= 8;

CREATE TABLE period_summary (
    id INTEGER PRIMARY KEY, -- period.id * 2, plus 1 if it is by stack rather than by path and leaf line
    entries BLOB NOT NULL
);
