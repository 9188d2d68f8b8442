CREATE TABLE decisis.webhooks (
    webhook_id text PRIMARY KEY,
    url text NOT NULL,
    secret text NOT NULL,
    kinds text[] NOT NULL,
    org text, -- null for every org
    namespace text,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- One server at a time delivers. A lease, since a lock would hold a connection while a receiver thinks.
    leased_to text,
    leased_until timestamptz NOT NULL DEFAULT '-infinity'
) WITH (fillfactor = 30);

-- How far each webhook has got in each namespace. No message is stored: each is made from the log as it is sent.
CREATE TABLE decisis.webhook_positions (
    webhook_id text REFERENCES decisis.webhooks ON DELETE CASCADE,
    space uuid,
    position bigint NOT NULL,
    failures integer NOT NULL DEFAULT 0,
    error text,
    due_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (webhook_id, space)
) WITH (fillfactor = 30);

-- The SQL views show a database role only the orgs that are listed for it here.
CREATE TABLE decisis.sql_readers (
    role text,
    org text,
    PRIMARY KEY (role, org)
);
