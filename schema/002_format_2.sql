-- From format 1 to format 2. There are no views while this runs; src/store/schema.c makes them anew afterwards.

-- A period is a stretch of compacted profiles. The cached sums over a day or more are rollups.
ALTER TABLE period RENAME TO rollup;
ALTER TABLE period_summary RENAME TO rollup_summary;
DROP INDEX period_pending;
CREATE INDEX rollup_pending ON rollup (tier) WHERE pending >= 8;

-- A label hash is a digest of a profile's service, labels and type.
ALTER TABLE former_profile RENAME COLUMN naming TO label_hash;
ALTER TABLE source_alias RENAME COLUMN naming TO label_hash;
