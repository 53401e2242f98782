-- Format 3, the oldest that was released. Both databases run this text.
-- Times are Unix milliseconds, and each data
-- column is JSON. Every write is serialized, so the gateway numbers rows itself.

-- One row. Reading it starts every write; log_seq and log_hash end the hash chain.
CREATE TABLE head (
    log_seq  BIGINT NOT NULL,
    log_hash TEXT   NOT NULL,
    row_seq  BIGINT NOT NULL
);
INSERT INTO head VALUES (0, '', 0);

CREATE TABLE events (
    seq  {{key}},
    at   BIGINT NOT NULL,
    data TEXT   NOT NULL,
    hash TEXT   NOT NULL
);

CREATE TABLE approvals (
    seq             {{key}},
    id              {{bytewise}} NOT NULL UNIQUE,
    kind            TEXT   NOT NULL,
    status          TEXT   NOT NULL,
    version         BIGINT NOT NULL,
    agent           TEXT   NOT NULL,
    devices         TEXT,
    origin          TEXT,
    idempotency_key TEXT,
    denied_digest   TEXT,
    created_at      BIGINT NOT NULL,
    expires_at      BIGINT NOT NULL,
    resolved_at     BIGINT,
    data            TEXT   NOT NULL
);
CREATE INDEX approvals_pending ON approvals (seq, agent, status) WHERE status = 'pending';
CREATE INDEX approvals_expiry ON approvals (expires_at) WHERE resolved_at IS NULL;
CREATE INDEX approvals_origin ON approvals (origin, seq) WHERE origin IS NOT NULL;
CREATE INDEX approvals_denied ON approvals (denied_digest, resolved_at) WHERE denied_digest IS NOT NULL;
CREATE UNIQUE INDEX approvals_key ON approvals (idempotency_key) WHERE idempotency_key IS NOT NULL;

-- The outbox. due is set for as long as a chat lacks something that it is owed.
CREATE TABLE deliveries (
    seq          {{key}},
    approval     BIGINT,
    state        TEXT NOT NULL,
    due          BIGINT,
    reaction_ref TEXT,
    place        TEXT NOT NULL,
    data         TEXT NOT NULL
);
CREATE INDEX deliveries_approval ON deliveries (approval) WHERE approval IS NOT NULL;
CREATE INDEX deliveries_due ON deliveries (due) WHERE due IS NOT NULL;
CREATE INDEX deliveries_reaction ON deliveries (reaction_ref) WHERE reaction_ref IS NOT NULL;

CREATE TABLE followups (
    seq     {{key}},
    agent   TEXT   NOT NULL,
    session TEXT   NOT NULL,
    at      BIGINT NOT NULL,
    data    TEXT   NOT NULL
);
CREATE INDEX followups_session ON followups (agent, session, seq);

-- Small values by name: tokens, grants, known chats, the freeze, adapters' state.
CREATE TABLE entries (
    bucket TEXT NOT NULL,
    name   {{bytewise}} NOT NULL,
    data   TEXT NOT NULL,
    PRIMARY KEY (bucket, name)
);

-- The latest term of each chat account's lease. This table and the next go by the database's clock.
CREATE TABLE leases (
    name       TEXT   PRIMARY KEY,
    term       BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);

-- The operator UIs that are attached to each replica.
CREATE TABLE presence (
    replica    TEXT   PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    data       TEXT   NOT NULL
);
