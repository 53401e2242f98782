-- Only pending requests are indexed by status, so an ending writes to one page of this
-- index and not two. The search index finds the ended ones.
DROP INDEX approvals_status;
CREATE INDEX approvals_pending ON approvals (seq, agent, status) WHERE status = 'pending';
