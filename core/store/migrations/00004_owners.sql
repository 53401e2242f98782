-- Format 4: owners, sessions, questions, the messages that were sent, and search by the database's own indexes.
-- An owner is a person, or '' for nobody.

-- audience tells apart requests that are aimed at different devices or people.
ALTER TABLE approvals RENAME COLUMN devices TO audience;
ALTER TABLE approvals ADD COLUMN owner TEXT NOT NULL DEFAULT '';
ALTER TABLE approvals ADD COLUMN session TEXT;
ALTER TABLE approvals ADD COLUMN cause TEXT;
UPDATE approvals SET session = {{json}} ->> 'sessionKey', cause = {{json}} ->> 'cause';
-- A request that was made with a person's token has that person in requestedBy, and becomes theirs.
UPDATE approvals SET owner = {{json}} ->> 'requestedBy', data = '{"owner":' || CAST({{json}} -> 'requestedBy' AS TEXT) || ',' || substr(data, 2)
    WHERE {{json}} ->> 'requestedBy' IS NOT NULL
    AND {{json}} ->> 'requester' IN (SELECT {{json}} ->> 'id' FROM entries WHERE bucket = 'tokens' AND {{json}} ->> 'person' IS NOT NULL);
DROP INDEX approvals_pending;
CREATE INDEX approvals_pending ON approvals (seq, owner, agent, status) WHERE status = 'pending';
CREATE INDEX approvals_session ON approvals (session, seq) WHERE session IS NOT NULL;
CREATE INDEX approvals_created ON approvals (created_at);

-- These are set only for a call that policy settled unasked. unasked is 'allowed' or 'denied', and session is a sessions.id.
ALTER TABLE events ADD COLUMN unasked TEXT;
ALTER TABLE events ADD COLUMN kind TEXT;
ALTER TABLE events ADD COLUMN owner TEXT;
ALTER TABLE events ADD COLUMN agent TEXT;
ALTER TABLE events ADD COLUMN session TEXT;
UPDATE events SET unasked = substr({{json}} ->> 'type', 8), kind = {{json}} ->> 'kind', owner = '', agent = {{json}} ->> 'agentId'
    WHERE substr(data, 1, 90) LIKE '%Z","type":"policy.allowed"%' OR substr(data, 1, 90) LIKE '%Z","type":"policy.denied"%';
CREATE INDEX events_unasked ON events (seq, at) WHERE unasked IS NOT NULL;
CREATE INDEX events_session ON events (session, seq) WHERE session IS NOT NULL;

ALTER TABLE followups ADD COLUMN owner TEXT NOT NULL DEFAULT '';
UPDATE followups SET owner = owned.person FROM (SELECT id, owner AS person FROM approvals WHERE owner <> '') AS owned
    WHERE owned.id = {{json}} ->> 'approvalId';

CREATE TABLE sessions (
    seq         {{key}},
    id          {{bytewise}} NOT NULL UNIQUE,
    owner       TEXT   NOT NULL,
    agent       TEXT   NOT NULL,
    session_key TEXT   NOT NULL,
    updated_at  BIGINT NOT NULL,
    data        TEXT   NOT NULL,
    UNIQUE (owner, agent, session_key)
);
CREATE INDEX sessions_updated ON sessions (updated_at);

-- session is a sessions.seq. due is set while the question is open or its reply has not been collected.
CREATE TABLE questions (
    seq             {{key}},
    id              {{bytewise}} NOT NULL UNIQUE,
    session         BIGINT,
    owner           TEXT   NOT NULL,
    agent           TEXT   NOT NULL,
    version         BIGINT NOT NULL,
    idempotency_key TEXT,
    due             BIGINT,
    created_at      BIGINT NOT NULL,
    data            TEXT   NOT NULL
);
CREATE INDEX questions_due ON questions (due) WHERE due IS NOT NULL;
CREATE INDEX questions_unresolved ON questions (seq, owner, agent) WHERE due IS NOT NULL;
CREATE INDEX questions_session ON questions (session, seq) WHERE session IS NOT NULL;
CREATE UNIQUE INDEX questions_key ON questions (idempotency_key) WHERE idempotency_key IS NOT NULL;

-- question is a questions.seq, and session a sessions.seq.
ALTER TABLE deliveries ADD COLUMN question BIGINT;
ALTER TABLE deliveries ADD COLUMN session BIGINT;
ALTER TABLE deliveries ADD COLUMN created_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX deliveries_question ON deliveries (question) WHERE question IS NOT NULL;
CREATE INDEX deliveries_session ON deliveries (session, place, seq) WHERE session IS NOT NULL;

-- Every message that was sent, so that a reply or a reaction finds its delivery.
-- ref is the account, a line feed and the adapter's reference.
CREATE TABLE messages (
    ref      TEXT   PRIMARY KEY,
    delivery BIGINT NOT NULL
);
CREATE INDEX messages_delivery ON messages (delivery);
INSERT INTO messages (ref, delivery)
    SELECT coalesce(reaction_ref, ({{json}} -> 'place' -> 'account' ->> 'channel') || ':' ||
        ({{json}} -> 'place' -> 'account' ->> 'accountId') || {{line feed}} || ({{json}} ->> 'ref')), seq
    FROM deliveries WHERE {{json}} ->> 'ref' <> '' ON CONFLICT DO NOTHING;
DROP INDEX deliveries_reaction;
ALTER TABLE deliveries DROP COLUMN reaction_ref;

-- search_approvals and search_events hold the searchable text of each row, under its seq as rowid.
-- They are filled in the background. Either can be emptied at any time, and searches stay right while it refills.
DROP TABLE IF EXISTS search_segments;
DROP TABLE IF EXISTS search_shards;
{{search tables}}
