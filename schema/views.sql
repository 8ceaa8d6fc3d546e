-- The public views, made anew after each migration. They need nothing loaded.

-- Private, unlike the rest: it may change with a migration.
CREATE VIEW vector_sample AS
SELECT
    g.vector_id,
    g.id AS group_id,
    g.label_set_id < 0 AS is_tagged,
    iif(g.label_set_id < 0, CAST(item.key AS INTEGER), g.label_set_id) AS label_set_id,
    substr(item.key, instr(item.key, ' ') + 1) || '|' AS tags, -- if it is tagged: each followed by |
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
    CASE WHEN NOT sample.is_tagged THEN label_set.labels -- the sample's own, as a JSON object
        ELSE replace(replace(replace(replace(label_set.labels, '"#\u0001"', '\u0001'), '"#\u0002"', '\u0002'),
            '\u0001', substr(tags, 1, instr(tags, '|') - 1)), '\u0002', rtrim(substr(tags, instr(tags, '|') + 1), '|'))
    END AS labels,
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
    frame_module.name AS module,
    frame.flags & 1 AS inlined,
    nullif(frame.start_line, 0) AS start_line,
    frame_module.build_id,                           -- only for a frame that may yet be symbolised, as is the next
    CASE WHEN frame.address <> 0 THEN printf('0x%x', frame.address) END AS address,
    frame_file.path AS raw_file                      -- as the profiler wrote it
FROM frame
JOIN function ON function.id = frame.function_id
LEFT JOIN frame_module ON frame_module.id = frame.module_id
LEFT JOIN frame_file ON frame_file.id = function.file_id;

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

-- Self and total values by series, day and function. These may have several rows, so add them up.
--
-- A `part` is some of a series' profiles of one day. Its sums are those of a rollup if that holds just these profiles.
-- Otherwise they come from the samples, so the view is right whatever the caches hold. A subquery in FROM cannot refer
-- to the series, so each comes as JSON, and a condition on the series or the day spares the work on the rest.
CREATE VIEW function_totals AS
SELECT
    service.name AS service,
    metric.type || ':' || metric.sample || ':' || metric.unit AS metric,
    metric.unit,
    series.temporality,
    label_set.labels,          -- the profiles', as a JSON object
    part.key AS day,           -- in UTC: 2026-01-30
    function.name AS function, -- NULL for the empty stack
    json_extract(sums.value, '$[0]') * scale.value / divisor.value AS self,
    json_extract(sums.value, '$[1]') * scale.value / divisor.value AS total,
    baseline.value AS is_baseline
FROM series
CROSS JOIN service ON service.id = series.service_id
CROSS JOIN metric ON metric.id = series.metric_id
CROSS JOIN label_set ON label_set.id = series.label_set_id
CROSS JOIN json_each((
    SELECT json_group_object(date(day * 86400, 'unixepoch'), json_array(is_baseline, scale, decimals, rollup_id, vectors))
    FROM (
        SELECT day, is_baseline, scale, max(counted.decimals) AS decimals, json_group_array(counted.id) AS vectors,
               iif(count(*) = rollup.vector_count AND sum(digest) = summary.vectors_check, rollup.id, NULL) AS rollup_id
        FROM (
            SELECT v.id, v.metric_id, v.decimals, iif(m.increase_id, 1, m.scale) AS scale,
                   m.time_ns / 86400000000000 - (m.time_ns % 86400000000000 < 0) AS day,
                   series.temporality = 'cumulative' AND m.base_time_ns IS NULL AS is_baseline,
                   (v.id % 2147483647) * (v.id % 2147483647) % 2147483647 AS digest
            FROM measurement AS m CROSS JOIN vector AS v ON v.id = coalesce(m.increase_id, m.vector_id)
            WHERE m.series_id = series.id
        ) AS counted
        LEFT JOIN rollup ON (rollup.service_id, rollup.metric_id, rollup.tier, rollup.start_ns, rollup.label_set_id)
            = (series.service_id, counted.metric_id, 0, day * 86400000000000, series.label_set_id)
            AND counted.id <= rollup.last_vector_id AND NOT is_baseline
        LEFT JOIN function_summary AS summary ON summary.rollup_id = rollup.id
        GROUP BY day, is_baseline, scale, rollup.id
    )
)) AS part
CROSS JOIN json_each(json_extract(part.value, '$[0]')) AS baseline
CROSS JOIN json_each(json_extract(part.value, '$[1]')) AS scale
CROSS JOIN json_each(iif(json_extract(part.value, '$[2]'), '1e' || json_extract(part.value, '$[2]'), 1)) AS divisor
CROSS JOIN json_each(coalesce((SELECT totals FROM function_summary WHERE rollup_id = json_extract(part.value, '$[3]')), (
    WITH RECURSIVE up(leaf_id, path_id, value) AS (
        SELECT stack.path_id, stack.path_id,
               sum(sample.value * CAST(divisor.value / CAST('1e' || vector.decimals AS REAL) AS INTEGER))
        FROM json_each(json_extract(part.value, '$[4]')) AS member
        CROSS JOIN vector ON vector.id = member.value
        CROSS JOIN vector_sample AS sample ON sample.vector_id = vector.id
        CROSS JOIN stack ON stack.id = sample.stack_id
        GROUP BY stack.path_id
        UNION ALL
        SELECT leaf_id, parent_id, value FROM up CROSS JOIN path ON path.id = path_id AND parent_id BETWEEN 1 AND path.id - 1
    )
    SELECT json_group_object(CAST(id AS TEXT), json_array(self, total)) FROM (
        SELECT min(id) AS id, sum(is_leaf * value) AS self, sum(value) AS total FROM (
            SELECT coalesce(min(named.id), 0) AS id, named.name, max(leaf_id = path_id) AS is_leaf, max(value) AS value
            FROM up LEFT JOIN path ON path.id = path_id LEFT JOIN function AS named ON named.id = path.function_id
            GROUP BY leaf_id, named.name
        ) GROUP BY name
    ) WHERE self <> 0 OR total <> 0
))) AS sums
LEFT JOIN function ON function.id = CAST(sums.key AS INTEGER);
