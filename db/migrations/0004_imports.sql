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

-- The ticket that an import made of `old_id`, unless it has been purged.
CREATE FUNCTION imported_ticket(old_source text, old_id text) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
DECLARE
    old_key text := 'id:' || old_id;
BEGIN
    RETURN (SELECT (SELECT id FROM tickets WHERE id = ticket_id) FROM imported_tickets WHERE key = old_key AND source = old_source);
END $$;

-- What an export calls a row that was made here. The time keeps it apart from another database's.
CREATE FUNCTION portable_id(prefix text, id bigint, created_at timestamptz) RETURNS text LANGUAGE sql STABLE
RETURN format('%s-%s-%s', prefix, id, extract(epoch FROM created_at));

-- Every link that an import has stated, by the tickets' ids at the source and from one end only.
-- The row outlives the link, so that a link removed here does not come back.
CREATE TABLE imported_links (
    tenant_id bigint NOT NULL DEFAULT current_tenant() REFERENCES tenants,
    source text NOT NULL,
    from_id text NOT NULL,
    kind text NOT NULL,
    to_id text NOT NULL,
    -- The end that has not been imported yet.
    waits_for text,
    PRIMARY KEY (tenant_id, from_id, to_id, kind, source)
);
CREATE INDEX imported_links_waiting ON imported_links (tenant_id, waits_for) WHERE waits_for IS NOT NULL;
CALL secure_table('imported_links');

-- The parent that an import last gave a ticket. Any other was set here.
CREATE TABLE imported_parents (
    tenant_id bigint NOT NULL DEFAULT current_tenant(),
    ticket_id bigint NOT NULL,
    parent_id bigint NOT NULL,
    PRIMARY KEY (tenant_id, ticket_id),
    FOREIGN KEY (tenant_id, ticket_id) REFERENCES tickets ON DELETE CASCADE
);
CALL secure_table('imported_parents');

-- What an import has done that is not in the audit log yet.
CREATE TABLE running_imports (
    tenant_id bigint NOT NULL DEFAULT current_tenant() REFERENCES tenants,
    call_id bigint NOT NULL,
    source text NOT NULL,
    os_user text NOT NULL,
    created bigint NOT NULL,
    updated bigint NOT NULL,
    PRIMARY KEY (tenant_id, call_id)
);
CALL secure_table('running_imports');
