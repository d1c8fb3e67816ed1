-- What the last import said about each ticket. With it, the next one can tell a change made at the
-- source from work done here. It holds digests, never text, and it outlives a purged ticket so that
-- the ticket does not come back.
CREATE TABLE imported_tickets (
    tenant_id bigint NOT NULL DEFAULT current_tenant() REFERENCES tenants,
    source text NOT NULL,
    -- The ticket's id at the source or, in a file without ids, a digest of the row.
    key text NOT NULL,
    -- No foreign key: ticket numbers are never reused, and a dangling one means "purged".
    ticket_id bigint NOT NULL,
    baseline jsonb NOT NULL,
    PRIMARY KEY (tenant_id, key, source)
);
CALL secure_table('imported_tickets');
