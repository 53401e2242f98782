-- The search index. It is derived from approvals in the background: both tables
-- can be emptied together at any time, and answers stay right while they refill.

-- A segment describes a fixed range of approvals.seq, as far as through.
CREATE TABLE search_segments (
    segment  {{key}},
    through  BIGINT NOT NULL,
    size     BIGINT NOT NULL,
    oldest   BIGINT NOT NULL,
    newest   BIGINT NOT NULL,
    pending  BYTEA  NOT NULL,
    activity TEXT   NOT NULL
);

-- Which of a segment's requests have each term. Terms are spread over shards by hash.
CREATE TABLE search_shards (
    shard    BIGINT NOT NULL,
    segment  BIGINT NOT NULL,
    postings BYTEA  NOT NULL,
    PRIMARY KEY (shard, segment)
);
