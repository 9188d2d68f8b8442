-- The first five columns are the eventsourcing library's own. The last three repeat what `state` says,
-- for the indexes.
CREATE TABLE decisis.events (
    originator_id uuid NOT NULL,
    originator_version bigint NOT NULL,
    topic text NOT NULL,
    state bytea NOT NULL,
    notification_id bigserial UNIQUE,
    space uuid NOT NULL,
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (originator_id, originator_version),
    UNIQUE (space, position)
);
CREATE INDEX ON decisis.events (space, at, position);

CREATE FUNCTION decisis.refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '%.% is append-only', TG_TABLE_SCHEMA, TG_TABLE_NAME;
END $$;

CREATE FUNCTION decisis.structure_of(state bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
RETURN substring(state FOR position('\x0a'::bytea IN state || '\x0a'::bytea) - 1);

-- The one change allowed: dropping the text of an event that a Redacted event names.
CREATE FUNCTION decisis.allow_only_redaction() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (
        SELECT originator_id, originator_version, topic, decisis.structure_of(state), notification_id,
               space, position, at
        FROM earlier
        EXCEPT
        SELECT originator_id, originator_version, topic, state, notification_id, space, position, at FROM later
    ) OR EXISTS (
        SELECT originator_id, position FROM later
        EXCEPT
        SELECT originator_id, named::bigint
        FROM decisis.events,
             json_array_elements_text(convert_from(decisis.structure_of(state), 'UTF8')::json -> 'positions') named
        WHERE topic = 'Redacted' AND originator_id IN (SELECT originator_id FROM later)
    ) THEN
        RAISE EXCEPTION 'decisis.events is append-only';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER no_removal BEFORE DELETE OR TRUNCATE ON decisis.events
    FOR EACH STATEMENT EXECUTE FUNCTION decisis.refuse_change();
CREATE TRIGGER no_update AFTER UPDATE ON decisis.events REFERENCING OLD TABLE AS earlier NEW TABLE AS later
    FOR EACH STATEMENT EXECUTE FUNCTION decisis.allow_only_redaction();

-- Each namespace's last event.
CREATE TABLE decisis.heads (
    space uuid PRIMARY KEY,
    org text NOT NULL,
    namespace text NOT NULL,
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    notification_id bigint NOT NULL
) WITH (fillfactor = 30);

-- Answers kept for retries: one row for each command of a request.
CREATE TABLE decisis.replies (
    slot uuid NOT NULL,
    step integer NOT NULL,
    digest uuid NOT NULL,
    reply jsonb NOT NULL,
    quotes text, -- the record whose free text the reply holds
    at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (slot, step)
);
CREATE INDEX ON decisis.replies (at);
CREATE INDEX ON decisis.replies (quotes) WHERE quotes IS NOT NULL;

CREATE TABLE decisis.receipts (
    slot uuid PRIMARY KEY,
    digest uuid NOT NULL
);

CREATE TABLE decisis.tokens (
    token_id text PRIMARY KEY,
    digest bytea NOT NULL UNIQUE,
    name text NOT NULL,
    org text NOT NULL,
    role text NOT NULL,
    namespace text,
    agent text,
    user_id text,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    revoked_at timestamptz
);

CREATE TABLE decisis.settings (
    name text PRIMARY KEY,
    value text NOT NULL
);

-- Each copy of a view has a schema of its own.
CREATE TABLE decisis.view_copies (
    id serial PRIMARY KEY,
    name text NOT NULL,
    schema text GENERATED ALWAYS AS ('decisis_' || name || '_' || id::text) STORED,
    version integer NOT NULL,
    shape text NOT NULL, -- a digest of its tables' definitions
    setting text NOT NULL,
    state text NOT NULL CHECK (state IN ('live', 'building', 'retired')),
    error text,
    error_space uuid
);
CREATE UNIQUE INDEX ON decisis.view_copies (name, state) WHERE state <> 'retired';

-- The library's tracking table: how far each copy has read.
CREATE TABLE decisis.tracking (
    application_name text PRIMARY KEY,
    notification_id bigint NOT NULL
) WITH (fillfactor = 30);
