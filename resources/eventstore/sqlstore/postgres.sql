
-- lull_append stores a batch of appends, given as one element of each array for each record, and
-- returns the numbers of those that it refuses.
--
-- Its lock lasts until the commit. So the checks are not overtaken, and positions become visible
-- in order: a reader of the log never has to wait at a gap.
CREATE FUNCTION lull_append(
  appends integer[], firsts boolean[], kinds bytea[], keys bytea[], seqs bigint[], request_ids bytea[], bodies bytea[]
) RETURNS SETOF integer LANGUAGE plpgsql
-- The plans are made once, perhaps on an empty table, and must still suit a large one.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_sort = off SET jit = off
AS $$
DECLARE
  refused integer[];
BEGIN
  IF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;
  PERFORM pg_advisory_xact_lock(x'6c756c6c'::integer, 'lull_records'::regclass::oid::integer);

  refused := ARRAY(
    SELECT o.append
    FROM unnest(appends, firsts, kinds, keys, seqs, request_ids) AS o (append, is_first, kind, key, seq, request_id)
    WHERE o.is_first AND o.seq - 1 <> coalesce((
        SELECT r.seq FROM lull_records r WHERE r.kind = o.kind AND r.key = o.key ORDER BY r.seq DESC LIMIT 1), 0)
      OR (o.request_id, o.kind, o.key) = (
        SELECT r.request_id, r.kind, r.key FROM lull_records r
        WHERE (r.request_id, r.kind, r.key) >= (o.request_id, o.kind, o.key) ORDER BY 1, 2, 3 LIMIT 1));

  INSERT INTO lull_records (kind, key, seq, request_id, body)
  SELECT o.kind, o.key, o.seq, o.request_id, o.body
  FROM unnest(appends, kinds, keys, seqs, request_ids, bodies) WITH ORDINALITY AS o (append, kind, key, seq, request_id, body, n)
  WHERE o.append <> ALL (refused) ORDER BY o.n;

  RETURN QUERY SELECT unnest(refused);
END $$;

-- lull_append_one is lull_append for a lone record, in one statement. It reports whether it stored it.
-- Its look at the stream comes before the lock, so the unique indexes refuse a record that is overtaken.
CREATE FUNCTION lull_append_one(kind bytea, key bytea, seq bigint, request_id bytea, body bytea)
RETURNS boolean LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_sort = off SET jit = off
AS $$
BEGIN
  IF current_setting('synchronous_commit') = 'off' THEN
    PERFORM set_config('synchronous_commit', 'on', true);
  END IF;
  INSERT INTO lull_records (kind, key, seq, request_id, body)
  SELECT $1, $2, $3, $4, $5 FROM pg_advisory_xact_lock(x'6c756c6c'::integer, 'lull_records'::regclass::oid::integer)
  WHERE $3 - 1 = coalesce((SELECT r.seq FROM lull_records r WHERE r.kind = $1 AND r.key = $2 ORDER BY r.seq DESC LIMIT 1), 0)
  ON CONFLICT DO NOTHING;
  RETURN FOUND;
END $$;
