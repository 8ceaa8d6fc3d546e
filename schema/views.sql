-- The public views, made anew after each migration. They need nothing loaded.

-- Private, unlike the rest: it may change with a migration.
CREATE VIEW vector_sample AS
SELECT
    g.vector_id,
    g.id AS group_id,
    g.label_set_id,
    (sample.id & 4294967295) + (item.value & ((1 << sample.bits) - 1)) AS stack_id,
    sample.value * ((item.value >> sample.bits) + 1) AS value
FROM sample_group AS g
CROSS JOIN sample ON sample.id BETWEEN g.id << 32 AND (g.id << 32) + 4294967295
CROSS JOIN json_each(coalesce(sample.run, 0)) AS item;

CREATE VIEW profiles AS
SELECT
    p.id,                         -- never reused
    service.name AS service,
    datetime((p.time_ns - (p.time_ns % 1000000000 + 1000000000) % 1000000000) / 1000000000,
             'unixepoch') AS time, -- in UTC, to the second
    p.time_ns,                    -- nanoseconds from 1970
    p.duration_ns,                -- NULL if unknown
    p.work,                       -- from ingest --work, else NULL
    label_set.labels,             -- a JSON object
    source.name AS source,        -- the file; NULL for a compacted period
    p.sample_count,               -- distinct pairs of stack and sample labels
    p.merged_count                -- how many profiles compaction merged into it, else 1
FROM profile AS p
JOIN service ON service.id = p.service_id
JOIN label_set ON label_set.id = p.label_set_id
LEFT JOIN source ON source.id = p.source_id;

-- Here and in `samples`, a cumulative profile shows its increase, and a compacted gauge its mean. The first profile of a
-- cumulative series shows all that its process had counted by then.
CREATE VIEW profile_totals AS
SELECT
    m.profile_id,
    metric.type || ':' || metric.sample || ':' || metric.unit AS metric,
    metric.unit,
    series.temporality,           -- delta, cumulative or gauge
    CASE WHEN vector.decimals = 0 AND (series.temporality <> 'gauge' OR m.weight = 1)
        THEN vector.total * iif(m.increase_id, 1, m.scale)
        ELSE vector.total * iif(m.increase_id, 1, m.scale)
            / (iif(series.temporality = 'gauge', m.weight, 1) * CAST('1e' || vector.decimals AS REAL))
    END AS total,
    series.temporality = 'cumulative' AND m.base_time_ns IS NULL AS is_baseline -- it is that first profile
FROM measurement AS m
JOIN metric ON metric.id = m.metric_id
JOIN series ON series.id = m.series_id
JOIN vector ON vector.id = coalesce(m.increase_id, m.vector_id);

CREATE VIEW samples AS
SELECT
    m.profile_id,
    metric.type || ':' || metric.sample || ':' || metric.unit AS metric,
    metric.unit,
    series.temporality,
    sample.stack_id,  -- 0 is the empty stack
    label_set.labels, -- the sample's own, as a JSON object
    CASE WHEN vector.decimals = 0 AND (series.temporality <> 'gauge' OR m.weight = 1)
        THEN sample.value * iif(m.increase_id, 1, m.scale)
        ELSE sample.value * iif(m.increase_id, 1, m.scale)
            / (iif(series.temporality = 'gauge', m.weight, 1) * CAST('1e' || vector.decimals AS REAL))
    END AS value,
    series.temporality = 'cumulative' AND m.base_time_ns IS NULL AS is_baseline
FROM measurement AS m
JOIN metric ON metric.id = m.metric_id
JOIN series ON series.id = m.series_id
JOIN vector ON vector.id = coalesce(m.increase_id, m.vector_id)
CROSS JOIN vector_sample AS sample ON sample.vector_id = vector.id
CROSS JOIN label_set ON label_set.id = sample.label_set_id;

-- The counters of cumulative profiles as the profiler wrote them; for a compacted period, its last ones.
CREATE VIEW snapshots AS
SELECT
    m.profile_id,
    metric.type || ':' || metric.sample || ':' || metric.unit AS metric,
    metric.unit,
    json_extract(counter.value, '$[0]') AS stack_id,
    label_set.labels,
    CASE vector.decimals WHEN 0 THEN json_extract(counter.value, '$[2]') * m.scale
        ELSE json_extract(counter.value, '$[2]') * m.scale / CAST('1e' || vector.decimals AS REAL) END AS value
FROM measurement AS m
JOIN metric ON metric.id = m.metric_id
JOIN series ON series.id = m.series_id AND series.temporality = 'cumulative'
JOIN vector ON vector.id = m.vector_id
-- A subquery in FROM cannot refer to the profile, so its sums come as JSON.
CROSS JOIN json_each((
    WITH RECURSIVE chain(id) AS (
        SELECT m.vector_id UNION SELECT base_id FROM chain JOIN vector_sum ON vector_sum.vector_id = chain.id
    )
    SELECT json_group_array(json_array(stack_id, label_set_id, value)) FROM (
        SELECT stack_id, label_set_id, sum(value) AS value FROM chain
        LEFT JOIN vector_sum ON vector_sum.vector_id = chain.id
        CROSS JOIN vector_sample AS part ON part.vector_id = coalesce(vector_sum.increase_id, chain.id)
        GROUP BY label_set_id, stack_id HAVING sum(value) <> 0
    )
)) AS counter
CROSS JOIN label_set ON label_set.id = json_extract(counter.value, '$[1]');

CREATE VIEW frames AS
SELECT
    frame.id,
    function.name AS function,                       -- the stable name
    coalesce(frame.raw_name, function.symbol) AS raw_name, -- as the profiler wrote it; '' with no symbol
    nullif(function.file, '') AS file,
    nullif(frame.line, 0) AS line,
    frame.module,
    frame.flags & 1 AS inlined,
    nullif(frame.start_line, 0) AS start_line,
    frame.build_id,                                  -- only with no symbol, as is the next
    CASE WHEN frame.address <> 0 THEN printf('0x%x', frame.address) END AS address,
    file.path AS raw_file                            -- as the profiler wrote it
FROM frame
JOIN function ON function.id = frame.function_id
LEFT JOIN file ON file.id = function.file_id;

CREATE VIEW stacks AS
SELECT
    s.id,
    nullif(s.parent_id, 0) AS parent_id, -- NULL for an outermost frame
    nullif(s.frame_id, 0) AS frame_id,
    coalesce(path.depth, 0) AS depth,    -- frames in the stack
    function.name AS function,           -- the leaf's, as are the next two
    nullif(function.file, '') AS file,
    nullif(frame.line, 0) AS line,
    coalesce((
        WITH RECURSIVE up(id, folded) AS (
            SELECT path.parent_id, function.name
            UNION ALL
            SELECT caller.parent_id, named.name || ';' || up.folded
            FROM up
            JOIN path AS caller ON caller.id = up.id AND caller.parent_id < caller.id
            JOIN function AS named ON named.id = caller.function_id
        )
        SELECT folded FROM up WHERE id = 0
    ), '') AS folded                     -- root;...;leaf
FROM stack AS s
LEFT JOIN path ON path.id = s.path_id
LEFT JOIN frame ON frame.id = s.frame_id
LEFT JOIN function ON function.id = frame.function_id;
