-- A team's store. Nothing in it is ever updated, so senders need only SELECT and INSERT.
CREATE SCHEMA IF NOT EXISTS modegate;
SET LOCAL search_path = modegate;

CREATE TABLE format (version integer NOT NULL);

CREATE TABLE origins (
    id text COLLATE "C" PRIMARY KEY,
    root text NOT NULL,
    workflow text,
    task text NOT NULL,
    started text COLLATE "C" NOT NULL,
    machine text NOT NULL,
    sender name NOT NULL DEFAULT session_user
);
CREATE INDEX newest_first ON origins (started DESC, id);

-- `actor` and `data` are spelled as in the hashed JSON, which is all ASCII. So the server can
-- check each hash, and can store text that PostgreSQL would otherwise refuse, such as a NUL.
CREATE TABLE events (
    run text COLLATE "C" NOT NULL REFERENCES origins,
    seq bigint NOT NULL,
    type text NOT NULL,
    time text NOT NULL,
    actor text NOT NULL,
    data text NOT NULL,
    prev text NOT NULL,
    hash text NOT NULL,
    PRIMARY KEY (run, seq)
);
CREATE INDEX by_type ON events (type, run, actor) WHERE type <> 'call.allowed';

-- Where a run stood after each sync.
CREATE TABLE heads (
    run text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    head text NOT NULL,
    state text NOT NULL,
    step text,
    updated text NOT NULL,
    closed text,
    received timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run, seq),
    FOREIGN KEY (run, seq) REFERENCES events
);

CREATE VIEW runs AS
SELECT origins.*, latest.seq, head, state, step, updated, closed, received
FROM origins, LATERAL (SELECT * FROM heads WHERE run = id ORDER BY seq DESC LIMIT 1) latest;

-- The search path is fixed, so that a sender's temporary table cannot stand in for ours.
CREATE FUNCTION admit() RETURNS trigger LANGUAGE plpgsql
SET search_path = pg_catalog, modegate, pg_temp AS $$
DECLARE
    last record;
    content text := format(
        '{"actor":"%s","data":%s,"prev":"%s","seq":%s,"time":"%s","type":"%s"}',
        NEW.actor, NEW.data, NEW.prev, NEW.seq, NEW.time, NEW.type);
BEGIN
    SELECT seq, type, hash INTO last FROM events WHERE run = NEW.run ORDER BY seq DESC LIMIT 1;
    IF NEW.hash <> encode(sha256(convert_to(content, 'UTF8')), 'hex') THEN
        RAISE 'event % does not fit its hash', NEW.seq;
    ELSIF NEW.seq <> coalesce(last.seq, 0) + 1 OR NEW.prev <> coalesce(last.hash, repeat('0', 64)) THEN
        RAISE 'event % does not follow the events that are here', NEW.seq;
    ELSIF last.type = 'run.closed' THEN
        RAISE 'event % comes after the run closed', NEW.seq;
    ELSIF (SELECT sender FROM origins WHERE id = NEW.run) <> session_user THEN
        RAISE 'another role sent this run, and only that role can add to it';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER admit BEFORE INSERT ON events FOR EACH ROW EXECUTE FUNCTION admit();

CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'the store is append-only';
END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON origins EXECUTE FUNCTION refuse();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON events EXECUTE FUNCTION refuse();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON heads EXECUTE FUNCTION refuse();
