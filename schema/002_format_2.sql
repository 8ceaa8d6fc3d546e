-- From format 1 to format 2. There are no views while this runs; src/store/schema.c makes them anew afterwards.
-- Every new warehouse runs this too, and ALTER TABLE ... RENAME is slow, so tables are copied instead.

-- Work that is owed, so that removed names cannot be read from the file's bytes. 'erase' follows a replaced file.
-- 'vacuum' follows release 1.0, which did not overwrite what it deleted.
CREATE TABLE chore (name TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO chore SELECT 'vacuum' FROM warehouse WHERE revision > 0;

-- For `profdb ship`. The id tells a cluster which warehouse a profile came from.
CREATE TABLE collector (id INTEGER PRIMARY KEY);
INSERT INTO collector VALUES (random());
-- A file whose profiles were replaced or found to be duplicates, and the time that those spanned. A cluster must lose them.
CREATE TABLE replaced_source (
    identity BLOB PRIMARY KEY,
    first_ns INTEGER NOT NULL,
    last_ns INTEGER NOT NULL,
    changes INTEGER NOT NULL -- how often that has happened
) WITHOUT ROWID;

-- A period is a stretch of compacted profiles. The cached sums over a day or more are rollups.
CREATE TABLE rollup (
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
    pending_samples INTEGER NOT NULL DEFAULT 0, -- in tier 0, the samples of the pending vectors
    by_function INTEGER NOT NULL DEFAULT 0,     -- it was given a function_summary
    UNIQUE (service_id, metric_id, tier, start_ns, label_set_id)
);
CREATE TABLE rollup_summary (
    id INTEGER PRIMARY KEY, -- rollup.id * 2, plus 1 if it is by stack rather than by path and leaf line
    entries BLOB NOT NULL
);
INSERT INTO rollup SELECT *, 0, 0 FROM period;
UPDATE rollup SET pending = 8 WHERE vector_count + pending > 1; -- so that each gets its sums by function
INSERT INTO rollup_summary SELECT * FROM period_summary;
DROP TABLE period;
DROP TABLE period_summary;
CREATE INDEX rollup_pending ON rollup (tier) WHERE (pending >= 8 OR pending_samples >= 256);

-- A vector's sums for each value of a sample label, where that has few values and they are text.
CREATE TABLE label_summary (
    vector_id INTEGER NOT NULL REFERENCES vector,
    key TEXT NOT NULL,
    sections BLOB NOT NULL, -- packed: each value, its total, and its sums by path and leaf line
    PRIMARY KEY (vector_id, key)
);

-- A rollup's sums by function, unless it is small. They go by the functions' names, so a renaming drops them.
CREATE TABLE function_summary (
    rollup_id INTEGER PRIMARY KEY,
    rules_digest INTEGER NOT NULL,  -- of the rules for categories that `lists` follows
    vectors_check INTEGER NOT NULL, -- a digest of the rollup's vectors that SQL can work out
    lists BLOB NOT NULL,            -- packed: routes, totals, and each category's self values by line
    totals TEXT                     -- in tier 0, for the view function_totals: JSON, {"function.id": [self, total]}
);

-- A row of `sample` may hold a run of its group's samples, which takes less than half the room. `run` is then a JSON array
-- with an integer for each. Its low `bits` bits are added to the row's stack id, and the others, plus 1, multiply `value`.
-- The view `vector_sample` has a row for each sample.
-- In a group whose label_set_id is -1, `run` is an object, and each key gives its sample's labels: see src/store/tags.c.
ALTER TABLE sample ADD COLUMN bits INTEGER NOT NULL DEFAULT 0;
ALTER TABLE sample ADD COLUMN run TEXT;

-- A cumulative snapshot that has no samples of its own: it is an earlier snapshot, which may be a sum too, plus its increase.
CREATE TABLE vector_sum (
    vector_id INTEGER PRIMARY KEY REFERENCES vector,
    base_id INTEGER NOT NULL REFERENCES vector,
    increase_id INTEGER NOT NULL REFERENCES vector
);
CREATE INDEX vector_sum_by_base ON vector_sum (base_id);
CREATE INDEX vector_sum_by_increase ON vector_sum (increase_id);

-- Also a cache: the count, total, label sets and other figures of all the measurements of a service's metric in a stretch
-- of time, where there are many. Unlike a rollup, it is always current. See src/store/tallies.c.
CREATE TABLE tally (
    id INTEGER PRIMARY KEY,
    service_id INTEGER NOT NULL,
    metric_id INTEGER NOT NULL,
    span INTEGER NOT NULL, -- 0 a minute, 1 an hour, 2 a day, 3 sixteen days
    start_ns INTEGER NOT NULL,
    figures BLOB NOT NULL,
    label_values BLOB NOT NULL, -- of sixteen days with up to 4,096 label sets: their keys and values, packed; else empty
    UNIQUE (service_id, metric_id, span, start_ns)
);

-- Finds the child of a path or stack, unless its id directly follows its parent's. Unlike an index, a table can take new
-- entries in sorted batches, which is four times as fast. See src/store/nodes.c.
DROP INDEX path_branches;
DROP INDEX stack_branches;
CREATE TABLE node_branch (
    key INTEGER PRIMARY KEY, -- the parent's id * 2^32, plus the function's id * 2 or the frame's id * 2 + 1
    id INTEGER NOT NULL
);

-- A label hash is a digest of a profile's service, labels and type.
CREATE TABLE profdb_migrating AS SELECT * FROM former_profile;
DROP TABLE former_profile;
CREATE TABLE former_profile (
    source_id INTEGER NOT NULL REFERENCES source,
    part INTEGER NOT NULL,
    period_id INTEGER REFERENCES profile, -- the compacted period that holds it; NULL if it was removed
    label_hash INTEGER NOT NULL,
    reason INTEGER NOT NULL DEFAULT 0,    -- why it was removed: 1 shipped, 2 shipped in a period, 3 a duplicate
    PRIMARY KEY (source_id, part)
) WITHOUT ROWID;
INSERT INTO former_profile SELECT *, 0 FROM profdb_migrating;
DROP TABLE profdb_migrating;
CREATE INDEX former_profile_by_period ON former_profile (period_id) WHERE period_id IS NOT NULL;
CREATE TABLE profdb_migrating AS SELECT * FROM source_alias;
DROP TABLE source_alias;
CREATE TABLE source_alias (
    source_id INTEGER NOT NULL REFERENCES source,
    label_hash INTEGER NOT NULL,
    PRIMARY KEY (source_id, label_hash)
) WITHOUT ROWID;
INSERT INTO source_alias SELECT * FROM profdb_migrating;
DROP TABLE profdb_migrating;

-- Function identity; src/store/identity/identity.h says how the parts work together. A `function` is now one raw
-- spelling. Its `name` and `file` are derived, and several rows may have the same.
CREATE TABLE function_of_format_1 AS SELECT * FROM function;
DROP TABLE function;
CREATE TABLE function (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,            -- derived: the stable name
    file TEXT NOT NULL,            -- derived: the stable path; '' if unknown
    digest INTEGER NOT NULL,       -- of those two
    symbol TEXT NOT NULL,          -- the raw name, without any file or line in it
    file_id INTEGER NOT NULL,      -- the raw file; 0 if unknown
    start_line INTEGER NOT NULL,   -- 0 unless it is anonymous, as is the next
    start_column INTEGER NOT NULL,
    flags INTEGER NOT NULL,        -- 1 its name is only unique in its file; 2 (derived) its symbol is noisy
    symbol_digest INTEGER NOT NULL,
    stem INTEGER NOT NULL          -- derived: a digest of the symbol after the built-in rules
);
INSERT INTO function SELECT *, '', 0, 0, 0, 0, 0, 0 FROM function_of_format_1; -- see identity/migration.c
DROP TABLE function_of_format_1;
CREATE INDEX function_by_digest ON function (digest);
CREATE INDEX function_by_symbol ON function (file_id, symbol_digest);
CREATE INDEX function_by_stem ON function (stem, file_id);
CREATE INDEX function_anonymous ON function (start_line, start_column) WHERE start_line > 0;

-- A binary or library. Each frame with no symbol is of one build, so there are many frames for each of these.
CREATE TABLE frame_module (
    id INTEGER PRIMARY KEY,
    name TEXT,
    build_id TEXT -- only for frames that have an address
);
CREATE INDEX module_by_name ON frame_module (name, build_id);
INSERT INTO frame_module (name, build_id)
SELECT DISTINCT module, build_id FROM frame WHERE coalesce(module, build_id) NOTNULL;

CREATE TABLE profdb_migrating AS SELECT frame.*, frame_module.id AS module_id
FROM frame LEFT JOIN frame_module ON frame_module.name IS frame.module AND frame_module.build_id IS frame.build_id;
DROP TABLE frame;
CREATE TABLE frame (
    id INTEGER PRIMARY KEY,
    function_id INTEGER NOT NULL REFERENCES function,
    line INTEGER NOT NULL,       -- 0 if unknown
    start_line INTEGER NOT NULL, -- the function's; 0 if unknown
    raw_name TEXT,               -- as the profiler wrote it: NULL if that is its function's symbol, '' if it gave none
    system_name TEXT,            -- the linker's name, where it differs
    module_id INTEGER REFERENCES frame_module,
    address INTEGER NOT NULL,    -- the offset in the module, as a signed number; 0 unless docs/symbols.md says otherwise
    flags INTEGER NOT NULL,      -- 1 inlined, 2 unqualified name, 4 kernel, 8 JIT, 16 interpreted, 32 waker,
                                 -- 64 the address counts from where the module is loaded
    shared_id INTEGER            -- a hint: the frame that stood for it in the latest stacks
);
INSERT INTO frame SELECT id, function_id, line, start_line, raw_name, system_name, module_id, address, flags, NULL
FROM profdb_migrating;
DROP TABLE profdb_migrating;
CREATE INDEX frame_by_place ON frame (function_id, line, address, raw_name);

-- All but `path` is derived. Each of the three further paths is NULL where it is the raw one.
CREATE TABLE frame_file (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE, -- as the profiler wrote it
    sure TEXT,                 -- after the rules that are sure
    guessed TEXT,              -- after all rules
    shown TEXT,                -- after the sightings too
    flags INTEGER NOT NULL,    -- 1 it may be another file, 2 has anonymous functions, 4 kept apart, 8 rewritten
    service_id INTEGER         -- the one service that has had it, or 0 for several
);
CREATE INDEX file_watched ON frame_file (service_id) WHERE flags & 1;

-- The files and anonymous functions of one profile as it was ingested. A compacted period has those of its members.
CREATE TABLE sighting (
    id INTEGER PRIMARY KEY,
    profile_id INTEGER NOT NULL REFERENCES profile,
    service_id INTEGER NOT NULL REFERENCES service,
    time_ns INTEGER NOT NULL,
    version INTEGER NOT NULL, -- a digest of the label, which compaction may have dropped since
    marks BLOB NOT NULL       -- packed: frame_file.id * 2, and function.id * 2 + 1
);
CREATE INDEX sighting_by_profile ON sighting (profile_id);

-- A spelling says which of a build's own frames each frame in its stacks stands for.
CREATE TABLE spelling (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    service_id INTEGER,           -- while more profiles may use it: their service
    label_set_id INTEGER NOT NULL -- a hint: the labels of its first profile
);
CREATE INDEX spelling_open ON spelling (service_id) WHERE service_id IS NOT NULL;

CREATE TABLE spelling_frame (
    spelling_id INTEGER NOT NULL REFERENCES spelling,
    frame_id INTEGER NOT NULL REFERENCES frame,
    own_frame_id INTEGER NOT NULL REFERENCES frame,
    PRIMARY KEY (spelling_id, frame_id)
) WITHOUT ROWID;

-- A profile that is not here has its own frames in its stacks.
CREATE TABLE spelled_profile (
    profile_id INTEGER PRIMARY KEY REFERENCES profile,
    spelling_id INTEGER NOT NULL REFERENCES spelling
);
CREATE INDEX spelled_profile_by_spelling ON spelled_profile (spelling_id);

-- The user's own rules for names and paths, in the order in which they apply.
CREATE TABLE name_rule (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL CHECK (kind IN ('rewrite', 'rewrite-path', 'keep', 'keep-path')),
    pattern TEXT NOT NULL,
    replacement TEXT NOT NULL
);

CREATE TABLE name_state (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    rules_digest INTEGER NOT NULL, -- of the rules that the derived names follow
    pending INTEGER NOT NULL       -- they lag behind the sightings
);
INSERT INTO name_state VALUES (1, 0, 0);

-- The snapshots in which a counter fell, and the labels of the processes that ingest has told apart by their counters.
CREATE INDEX measurement_restarts ON measurement (series_id, time_ns)
    WHERE increase_id IS NULL AND base_time_ns IS NOT NULL;
CREATE INDEX label_set_of_process ON label_set (id) WHERE instr(labels, '"inferred_process":');

-- A stretch of a compacted period in which one instance, or a chain of them that replaced each other, was alive.
CREATE TABLE life (
    period_id INTEGER NOT NULL REFERENCES profile,
    metric_id INTEGER NOT NULL REFERENCES metric,
    first_ns INTEGER NOT NULL,    -- the times of its first and last profile
    last_ns INTEGER NOT NULL,
    interval_ns INTEGER NOT NULL, -- the usual time between its profiles; 0 if unknown
    instances REAL                -- 1, but a period from format 1 has one row for all; NULL if their number is unknown
);
CREATE INDEX life_by_period ON life (period_id, metric_id);

-- Format 1 kept only how many profiles a period holds. Where it may have joined series, the time between one instance's
-- profiles gives the number of instances. The period's increases tell that time, or else the service's other series do.
WITH series_span AS (
    SELECT m.service_id, m.metric_id, max(coalesce(p.last_time_ns, m.time_ns)) - min(m.time_ns) AS span_ns,
           sum(m.weight) - 1 AS gaps
    FROM measurement AS m JOIN profile AS p ON p.id = m.profile_id
    WHERE coalesce(json_array_length(p.dropped, '$.labels'), 0) = 0
        AND EXISTS (SELECT 1 FROM profile WHERE service_id = m.service_id AND last_time_ns IS NOT NULL)
        AND p.label_set_id NOT IN (SELECT label_set_id FROM series WHERE id IN (SELECT series_id FROM absorbed_stretch))
    GROUP BY m.series_id
), usual AS (
    SELECT service_id, metric_id, total(span_ns) / sum(gaps) AS interval_ns FROM series_span GROUP BY 1, 2
), absorbed AS (
    SELECT period_id, total(last_time_ns - base_time_ns) / count(DISTINCT metric_id) AS alive_ns
    FROM absorbed_stretch JOIN series ON series.id = series_id GROUP BY 1
), baselines AS (
    -- An increase also stands for the time of the baseline that it is measured from.
    SELECT period_id, metric_id, count(*) AS count FROM absorbed_stretch AS a
    JOIN measurement AS m ON m.series_id = a.series_id AND m.time_ns = a.base_time_ns AND m.base_time_ns IS NULL
    GROUP BY 1, 2
), measured AS (
    SELECT p.id, m.metric_id, p.last_time_ns, m.weight, p.last_time_ns - p.time_ns AS span_ns,
           m.weight + coalesce(baselines.count, 0) AS snapshots,
           coalesce((SELECT time_ns FROM measurement WHERE series_id = m.series_id AND time_ns = m.base_time_ns
                     AND base_time_ns IS NULL), p.time_ns) AS time_ns,
           m.weight > 1 AND coalesce(json_array_length(p.dropped, '$.labels'), 0) > 0 AS joined,
           nullif(coalesce(absorbed.alive_ns / m.weight, usual.interval_ns), 0) AS usual_ns
    FROM profile AS p JOIN measurement AS m ON m.profile_id = p.id
    LEFT JOIN absorbed ON absorbed.period_id = p.id
    LEFT JOIN baselines ON baselines.period_id = p.id AND baselines.metric_id = m.metric_id
    LEFT JOIN usual ON usual.service_id = m.service_id AND usual.metric_id = m.metric_id
    WHERE p.last_time_ns IS NOT NULL
)
INSERT INTO life
SELECT id, metric_id, time_ns, last_time_ns, CAST(coalesce(iif(joined, usual_ns, span_ns / (weight - 1)), 0) AS INTEGER),
       iif(joined, max(1, snapshots * usual_ns / (span_ns + usual_ns)), 1)
FROM measured;
