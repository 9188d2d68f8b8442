-- Every checkpoint that was signed. No rebuild touches them, and each new one must extend the last.
CREATE TABLE decisis.checkpoints (
    space uuid NOT NULL,
    size bigint NOT NULL CHECK (size > 0),
    note text NOT NULL,
    signed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (space, size)
);

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON decisis.checkpoints
    FOR EACH STATEMENT EXECUTE FUNCTION decisis.refuse_change();
