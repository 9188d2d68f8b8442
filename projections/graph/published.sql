-- The views that users' own tools query. Their names and columns are fixed: add a column only at the end.
-- Bare table names are those of the live instance. A view is replaced, never dropped, so that grants on it
-- and views over it last. With security_barrier, a reader's own function never sees a row of another org.
CREATE SCHEMA IF NOT EXISTS decisis_sql;

CREATE OR REPLACE VIEW decisis_sql.namespaces WITH (security_barrier) AS
SELECT org, namespace, position AS events, at AS last_event_at, space
FROM decisis.heads
WHERE (SELECT has_table_privilege('decisis.events'::regclass, 'SELECT'))
    OR org IN (SELECT org FROM decisis.sql_readers WHERE role = current_user);

CREATE OR REPLACE VIEW decisis_sql.decisions WITH (security_barrier) AS
SELECT n.org, n.namespace, r.memory_key COLLATE "default" AS memory_key, r.record_id, r.version, r.position,
    CASE WHEN r.deleted_at IS NOT NULL THEN 'deleted' WHEN r.retired_at IS NOT NULL THEN 'superseded' ELSE 'active' END
        AS status,
    r.replaced_at IS NULL AS is_latest, r.stage, r.category COLLATE "default" AS category,
    coalesce(r.scenario, r.reasoning) AS scenario, r.outcome, r.reasoning, r.alternatives, r.confidence,
    r.decision_maker COLLATE "default" AS decision_maker, r.agent, r.user_id COLLATE "default" AS user_id,
    nullif(r.subject, '') AS subject, r.one_off IS TRUE AS one_off, r.attributes, r.tags, r.files,
    nullif(r.repo, '') AS repo, nullif(r.grade, '') AS grade, nullif(r.run_id, '') AS run_id,
    r.trace_id COLLATE "default" AS trace_id, r.at AS made_at, r.valid_at, r.review_by,
    o.text AS realized_outcome, o.verdict AS success, o.metrics, r.redacted
FROM decisis_sql.namespaces n JOIN records r USING (space)
    LEFT JOIN LATERAL (
        SELECT text, verdict, metrics FROM remarks
        WHERE r.outcome_at IS NOT NULL AND space = r.space AND record = r.origin AND type = 'OutcomeRealized'
            AND (position > r.restated_at) IS NOT TRUE
        ORDER BY position DESC LIMIT 1
    ) o ON true
WHERE r.kind = 'decision';

-- A record that restores or corrects another takes over its outcomes, so each is counted under the last of them.
CREATE OR REPLACE VIEW decisis_sql.outcomes WITH (security_barrier) AS
SELECT n.org, n.namespace, r.memory_key COLLATE "default" AS memory_key, r.record_id, o.position,
    o.text AS realized_outcome, o.success, o.metrics, o.agent, o.trace_id, o.at AS made_at
FROM decisis_sql.namespaces n JOIN remarks o USING (space)
    JOIN records r ON r.space = o.space AND r.origin = o.record
WHERE o.type = 'OutcomeRealized' AND r.restated_at IS NULL;

CREATE OR REPLACE VIEW decisis_sql.links WITH (security_barrier) AS
SELECT n.org, n.namespace, l.up_key AS from_key, l.relation, l.down_key AS to_key, l.saw AS from_record_id,
    r.record_id, l.position, l.ended_at IS NULL AS active, r.at AS made_at
FROM decisis_sql.namespaces n JOIN links l USING (space)
    JOIN records r ON r.space = l.space AND r.position = l.position
UNION ALL
SELECT n.org, n.namespace, s.by_key, 'supersedes', s.memory_key, new.record_id, old.record_id, s.position, true,
    (SELECT at FROM decisis.events WHERE space = s.space AND position = s.position)
FROM decisis_sql.namespaces n JOIN supersessions s USING (space)
    JOIN records new ON new.space = s.space AND new.position = s.by_record
    JOIN records old ON old.space = s.space AND old.position = s.record;
