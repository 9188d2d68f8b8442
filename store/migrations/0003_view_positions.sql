-- How far each copy of a view has read in each namespace. decisis.tracking keeps its low-water mark: the copy
-- has taken every event up to that id, and perhaps later ones.
CREATE TABLE decisis.view_positions (
    copy_id integer NOT NULL REFERENCES decisis.view_copies ON DELETE CASCADE,
    space uuid NOT NULL,
    position bigint NOT NULL,
    error text, -- why it cannot take the namespace's next event
    PRIMARY KEY (copy_id, space)
) WITH (fillfactor = 50);

-- A server of format 2 may still be running, and it knows only decisis.tracking. Its batch moves the positions
-- too, or is refused if it holds an event that has been applied already.
CREATE FUNCTION decisis.follow_older_server() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    copy integer := (SELECT id FROM decisis.view_copies WHERE schema = NEW.application_name);
    taken record;
BEGIN
    FOR taken IN
        SELECT space, min(position) AS first, max(position) AS last FROM decisis.events
        WHERE notification_id > coalesce(OLD.notification_id, 0) AND notification_id <= NEW.notification_id
          AND copy IS NOT NULL
        GROUP BY space
    LOOP
        INSERT INTO decisis.view_positions AS p VALUES (copy, taken.space, taken.last)
        ON CONFLICT (copy_id, space) DO UPDATE SET position = taken.last, error = NULL WHERE p.position < taken.first;
        IF NOT FOUND THEN
            RAISE object_in_use USING MESSAGE = 'a newer Decisis has applied these events already';
        END IF;
    END LOOP;
    RETURN NULL;
END $$;

CREATE TRIGGER older_server AFTER INSERT OR UPDATE ON decisis.tracking FOR EACH ROW
    WHEN (current_setting('decisis.keeps_positions', true) IS DISTINCT FROM 'on')
    EXECUTE FUNCTION decisis.follow_older_server();

INSERT INTO decisis.view_positions
SELECT c.id, h.space,
    coalesce((
        SELECT position FROM decisis.events WHERE space = h.space AND notification_id <= t.notification_id
        ORDER BY position DESC LIMIT 1
    ), 0),
    CASE WHEN c.error_space = h.space THEN c.error END
FROM decisis.view_copies c LEFT JOIN decisis.tracking t ON t.application_name = c.schema CROSS JOIN decisis.heads h;
