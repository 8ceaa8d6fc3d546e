-- From format 1 to format 2. There are no views while this runs; src/store/schema.c makes them anew afterwards.

-- A period is a stretch of compacted profiles. The cached sums over a day or more are rollups.
ALTER TABLE period RENAME TO rollup;
ALTER TABLE period_summary RENAME TO rollup_summary;
DROP INDEX period_pending;
CREATE INDEX rollup_pending ON rollup (tier) WHERE pending >= 8;

-- A label hash is a digest of a profile's service, labels and type.
ALTER TABLE former_profile RENAME COLUMN naming TO label_hash;
ALTER TABLE source_alias RENAME COLUMN naming TO label_hash;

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

-- A frame's raw_name is now NULL if it is its function's symbol.
ALTER TABLE frame ADD COLUMN shared_id INTEGER; -- a hint: the frame that stood for it in the latest stacks

-- All but `path` is derived. Each of the three further paths is NULL where it is the raw one.
CREATE TABLE file (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE, -- as the profiler wrote it
    sure TEXT,                 -- after the rules that are sure
    guessed TEXT,              -- after all rules
    shown TEXT,                -- after the sightings too
    flags INTEGER NOT NULL,    -- 1 it may be another file, 2 has anonymous functions, 4 kept apart, 8 rewritten
    service_id INTEGER         -- the one service that has had it, or 0 for several
);
CREATE INDEX file_watched ON file (service_id) WHERE flags & 1;

-- The files and anonymous functions of one profile as it was ingested. A compacted period has those of its members.
CREATE TABLE sighting (
    id INTEGER PRIMARY KEY,
    profile_id INTEGER NOT NULL REFERENCES profile,
    service_id INTEGER NOT NULL REFERENCES service,
    time_ns INTEGER NOT NULL,
    version TEXT NOT NULL, -- the label, or ''
    marks BLOB NOT NULL    -- packed: file.id * 2, and function.id * 2 + 1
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
