-- Decisions, memories and links. A column that ends in _at, and is no time, is the position of the
-- event that made it so.
CREATE TABLE records (
    space uuid NOT NULL,
    key_id uuid NOT NULL,
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    valid_at timestamptz NOT NULL,
    replaced_at bigint, -- the key got a newer record
    retired_at bigint, -- it stopped being active, for any reason
    deleted_at bigint,
    outcome_at bigint, -- its first outcome
    restated_at bigint, -- a later record stands for it, and takes over its remarks
    overridden_at bigint, -- another maker decided differently
    amended_at bigint, -- its last amendment; files, rules, alternatives, tags and review_by hold what that left
    origin bigint NOT NULL, -- its own position, or that of the first record that it stands for
    review_by timestamptz,
    confidence double precision,
    version integer NOT NULL,
    overturned boolean,
    has_other_maker boolean,
    one_off boolean,
    by_proposer boolean NOT NULL,
    redacted boolean NOT NULL,
    subject_id uuid,
    kind text NOT NULL,
    memory_key text COLLATE "C" NOT NULL,
    record_id text NOT NULL,
    agent text NOT NULL,
    token_name text NOT NULL,
    grade text NOT NULL,
    producer text NOT NULL,
    stage text,
    category text COLLATE "C",
    folded_category text COLLATE "C",
    subject text,
    run_id text,
    repo text,
    source_class text,
    valid_at_as_written text,
    memory_type text,
    from_key text,
    to_key text,
    relation text,
    proposal_id text,
    proposed_by text,
    accepted_by text,
    stands_for text,
    signed_identity boolean NOT NULL, -- redaction leaves its user_id
    user_id text COLLATE "C", -- null for nobody
    -- Free text, null when empty or redacted.
    trace_id text COLLATE "C",
    attributes jsonb,
    reason text, -- of a revert
    decision_maker text COLLATE "C",
    folded_maker text COLLATE "C",
    tags text[],
    folded_tags text[],
    files text[],
    file_anchors uuid[], -- of all the files that it ever had
    rules jsonb,
    state text,
    source text,
    why text,
    source_resource_id text,
    outcome text,
    scenario text,
    alternatives text[],
    reasoning text,
    value text,
    PRIMARY KEY (space, position)
);
CREATE INDEX ON records (key_id, position);
CREATE INDEX ON records (space, repo) WHERE repo <> '';
CREATE INDEX ON records (space, origin) WHERE origin <> position AND restated_at IS NULL;
CREATE INDEX ON records (space, folded_category, position) WHERE kind = 'decision';
CREATE INDEX ON records (space, folded_maker, position) WHERE folded_maker IS NOT NULL;
CREATE INDEX ON records (space, category, valid_at, memory_key) WHERE kind = 'decision' AND replaced_at IS NULL;
CREATE INDEX ON records (subject_id, valid_at, memory_key) WHERE subject_id IS NOT NULL;
CREATE INDEX ON records (subject_id, category, valid_at, memory_key) WHERE subject_id IS NOT NULL;
CREATE INDEX ON records (space, position) WHERE retired_at IS NOT NULL;
CREATE INDEX ON records (space, position) WHERE stage = 'proposed';
CREATE INDEX ON records (space, position) WHERE version > 1 OR grade IN ('held', 'refused');
CREATE INDEX ON records (space, review_by) WHERE review_by IS NOT NULL;
CREATE INDEX ON records (from_key, to_key) WHERE kind = 'link';
CREATE INDEX ON records (to_key) WHERE kind = 'link';
CREATE INDEX ON records (space, user_id, position) WHERE user_id IS NOT NULL;
CREATE INDEX ON records (space, trace_id, position) WHERE trace_id IS NOT NULL;
CREATE INDEX ON records (space, outcome_at) WHERE outcome_at IS NOT NULL;
CREATE INDEX ON records (space, position) WHERE rules IS NOT NULL;
CREATE INDEX ON records (space, amended_at) WHERE amended_at IS NOT NULL;
CREATE INDEX ON records USING gin (attributes jsonb_path_ops) WHERE attributes IS NOT NULL;
CREATE INDEX ON records USING gin (folded_tags) WHERE folded_tags IS NOT NULL;
CREATE INDEX ON records USING gin (file_anchors) WITH (fastupdate = off) WHERE file_anchors IS NOT NULL;

-- An amended record has one row for each amendment, and one at its own position for how it began.
CREATE TABLE revisions (
    space uuid NOT NULL,
    position bigint NOT NULL,
    record bigint NOT NULL,
    at timestamptz NOT NULL,
    review_by timestamptz,
    agent text NOT NULL,
    redacted boolean NOT NULL,
    changed text[] NOT NULL,
    tags text[],
    folded_tags text[],
    files text[],
    file_anchors uuid[],
    rules jsonb,
    alternatives text[],
    PRIMARY KEY (space, position)
);
CREATE INDEX ON revisions (space, record, position);

-- Each is made by the record at `position`: a decision, or a link of its own.
CREATE TABLE links (
    space uuid NOT NULL,
    up_id uuid NOT NULL,
    down_id uuid NOT NULL,
    position bigint NOT NULL,
    ended_at bigint,
    saw_position bigint NOT NULL,
    ordinal integer NOT NULL,
    by_decision boolean NOT NULL,
    relation text NOT NULL,
    up_key text NOT NULL,
    down_key text NOT NULL,
    saw text NOT NULL, -- the upstream record at the time
    PRIMARY KEY (space, position, ordinal)
);
CREATE INDEX ON links (up_id, position, ordinal);
CREATE INDEX ON links (down_id, position, ordinal);
-- Where most links share one end, the true count would have the planner scan them all for each key of a walk.
ALTER TABLE links ALTER up_id SET (n_distinct = -0.5), ALTER down_id SET (n_distinct = -0.5);

-- What was said afterwards of the records whose origin is `record`: outcomes, reaffirmations, verdicts and deletions.
CREATE TABLE remarks (
    space uuid NOT NULL,
    position bigint NOT NULL,
    record bigint NOT NULL,
    at timestamptz NOT NULL,
    success boolean,
    verdict boolean,
    seen bigint, -- a reaffirmation clears nothing that arose after this
    reasons jsonb, -- given, it clears only these: [{code, premise}]
    by_proposer boolean NOT NULL,
    -- A settled conflict: the verdict, and its other side.
    confirmed boolean,
    other_id uuid,
    other_origin bigint,
    other_key text,
    other_record_id text,
    token_name text,
    type text NOT NULL,
    agent text NOT NULL,
    text text,
    trace_id text,
    metrics jsonb,
    PRIMARY KEY (space, position)
);
CREATE INDEX ON remarks (space, record, type, position);
CREATE INDEX ON remarks (space, record) WHERE NOT verdict;
CREATE INDEX ON remarks (space, record) WHERE confirmed IS NOT NULL;

-- Between two keys. A key's own earlier record shows in replaced_at.
CREATE TABLE supersessions (
    space uuid NOT NULL,
    position bigint NOT NULL,
    record bigint NOT NULL,
    by_record bigint NOT NULL,
    memory_key text NOT NULL,
    by_key text NOT NULL,
    PRIMARY KEY (space, record, position)
);
CREATE INDEX ON supersessions (space, by_record, position);

-- The memories that a run used, once, however many outcomes reflect on them.
CREATE TABLE used_memories (
    memory_id uuid NOT NULL,
    space uuid NOT NULL,
    position bigint NOT NULL,
    PRIMARY KEY (memory_id, position)
);

CREATE TABLE credits (
    space uuid NOT NULL,
    decision_id uuid NOT NULL,
    list bigint NOT NULL, -- the position in used_memories
    position bigint NOT NULL,
    success boolean NOT NULL,
    PRIMARY KEY (space, list, position)
);

CREATE TABLE proposals (
    space uuid NOT NULL,
    key_id uuid NOT NULL,
    position bigint NOT NULL,
    at timestamptz NOT NULL,
    closed_at bigint,
    redacted boolean NOT NULL,
    status text NOT NULL,
    memory_key text NOT NULL,
    proposal_id text NOT NULL,
    agent text NOT NULL,
    closed_by text,
    user_id text,
    reason text, -- given when it was closed
    content jsonb NOT NULL, -- a DecisionContent, without the fields that hold their default
    PRIMARY KEY (space, position)
);
CREATE INDEX ON proposals (space, position) WHERE closed_at IS NULL;
CREATE INDEX ON proposals (space, closed_at) WHERE closed_at IS NOT NULL;
CREATE INDEX ON proposals (key_id, position);
