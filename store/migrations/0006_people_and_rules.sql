-- Earlier releases know neither today's events nor whose record is whose, so one that still runs may not append.
-- They answer this error code with 503, so their clients try again and reach an upgraded server.
CREATE OR REPLACE FUNCTION decisis.admit_append() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF coalesce(nullif(current_setting('decisis.writes_format', true), ''), '0')::integer < 6 THEN
        RAISE EXCEPTION 'this database was upgraded; upgrade this Decisis to write to it'
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    -- Appends go in single file from here to their commit, so a follower never passes an id that commits later.
    -- This is WRITE_LOCK of locks.py. The library's table lock would do the same, but it waits for autovacuum.
    PERFORM pg_advisory_xact_lock(x'44454353'::integer, 0);
    NOTIFY events;
    RETURN NULL;
END $$;

DROP FUNCTION decisis.follow_older_server CASCADE;

ALTER TABLE decisis.webhooks ADD COLUMN is_gone boolean NOT NULL DEFAULT false; -- its receiver answered 410

-- Messages that a receiver kept refusing. Each is made from the log again when it is resent.
CREATE TABLE decisis.webhook_set_aside (
    webhook_id text REFERENCES decisis.webhooks ON DELETE CASCADE,
    space uuid,
    position bigint,
    kind text,
    error text NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (webhook_id, space, position, kind)
);
