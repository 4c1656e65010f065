-- The search index, which journal/terms.py explains. It is derived, and no part of the format:
-- an earlier version reads and writes around it.
CREATE TABLE terms (
    kind text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    run text COLLATE "C" NOT NULL,
    PRIMARY KEY (kind, key, run)
);
CREATE TABLE unindexed (run text COLLATE "C" PRIMARY KEY);

-- Both functions act as the owner, so that senders need no right to write these tables.
CREATE FUNCTION await_indexing() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, modegate, pg_temp AS $$
BEGIN
    INSERT INTO unindexed VALUES (NEW.id) ON CONFLICT DO NOTHING;
    RETURN NEW;
END $$;
-- This waits for senders and keeps them waiting, so no run falls between it and the copy below.
CREATE TRIGGER await_indexing AFTER INSERT ON origins FOR EACH ROW EXECUTE FUNCTION await_indexing();
REVOKE ALL ON FUNCTION await_indexing FROM PUBLIC;
INSERT INTO unindexed SELECT id FROM origins;

-- The closed runs that this role may index: its own, or for the owner, all.
CREATE VIEW indexable AS
SELECT id FROM unindexed JOIN origins ON id = run
WHERE EXISTS (SELECT FROM events WHERE type = 'run.closed' AND events.run = id)
AND (sender = session_user OR pg_has_role(
    session_user, (SELECT relowner FROM pg_class WHERE oid = 'terms'::regclass), 'MEMBER'));

CREATE FUNCTION add_terms(kinds text[], keys text[], runs text[]) RETURNS void LANGUAGE sql
SECURITY DEFINER SET search_path = pg_catalog, modegate, pg_temp AS $$
    WITH taken AS (
        DELETE FROM unindexed WHERE run IN (SELECT id FROM indexable WHERE id = ANY(runs))
        RETURNING run)
    INSERT INTO terms SELECT * FROM unnest(kinds, keys, runs) given (kind, key, run)
    WHERE run IN (SELECT run FROM taken) ON CONFLICT DO NOTHING
$$;

-- Whoever may read the events may read their index.
DO $$
DECLARE reader text;
BEGIN
    FOR reader IN
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) WHERE oid = 'events'::regclass AND privilege_type = 'SELECT'
    LOOP
        EXECUTE 'GRANT SELECT ON terms, unindexed, indexable TO ' || reader;
    END LOOP;
END $$;
