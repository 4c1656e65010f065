-- Signed answers on their way to a waiting run. A row grants nothing, as the run checks each one.
-- So no row is unique: none can take the place of a good answer. An earlier version ignores them.
CREATE TABLE answers (
    run text COLLATE "C" NOT NULL,
    request text COLLATE "C" NOT NULL,
    claim text NOT NULL CHECK (octet_length(claim) <= 100000),
    signature text NOT NULL CHECK (octet_length(signature) <= 100000),
    sender name NOT NULL,
    received timestamptz NOT NULL
);
CREATE INDEX by_request ON answers (request);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON answers EXECUTE FUNCTION refuse();

CREATE FUNCTION stamp_answer() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog AS $$
BEGIN
    NEW.sender := session_user;
    NEW.received := now();
    RETURN NEW;
END $$;
CREATE TRIGGER stamp BEFORE INSERT ON answers FOR EACH ROW EXECUTE FUNCTION stamp_answer();

-- Each role may do here what it may do to the events.
DO $$
DECLARE given record;
BEGIN
    FOR given IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(relacl)
        WHERE oid = 'events'::regclass AND privilege_type IN ('SELECT', 'INSERT')
    LOOP
        EXECUTE format('GRANT %s ON answers TO %s', given.privilege_type, given.role);
    END LOOP;
END $$;
