-- Every append passes here first.
CREATE FUNCTION decisis.admit_append() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- A server of the first release takes no namespace's lock, and knows neither today's events nor today's rules.
    -- It answers this error code with 503, so its clients try again and reach an upgraded server.
    IF coalesce(nullif(current_setting('decisis.writes_format', true), ''), '0')::integer < 4 THEN
        RAISE EXCEPTION 'this database was upgraded; upgrade this Decisis to write to it'
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    -- Appends go in single file from here to their commit, so a follower never passes an id that commits later.
    -- This is WRITE_LOCK of locks.py. The library's table lock would do the same, but it waits for autovacuum.
    PERFORM pg_advisory_xact_lock(x'44454353'::integer, 0);
    NOTIFY events; -- the channel on which the library's subscriptions listen
    RETURN NULL;
END $$;

CREATE TRIGGER admit_append BEFORE INSERT ON decisis.events
    FOR EACH STATEMENT EXECUTE FUNCTION decisis.admit_append();

-- The fields that replace a reply's own once the record that it quotes is redacted.
ALTER TABLE decisis.replies ADD COLUMN redacted_fields jsonb;
UPDATE decisis.replies SET redacted_fields = jsonb_build_object('replaced', jsonb_build_object('record_id', quotes))
WHERE quotes IS NOT NULL;
