-- Indexes that let a page read little more than its own rows, however many tickets there are.

-- Work queues. Few tickets are unresolved or unassigned, so these are small.
CREATE INDEX unresolved_tickets_by_updated ON tickets (tenant_id, updated_at, id) WHERE status NOT IN ('resolved', 'closed');
CREATE INDEX unresolved_tickets_by_team ON tickets (tenant_id, team_id, created_at, id) WHERE status NOT IN ('resolved', 'closed');
CREATE INDEX unresolved_tickets_by_priority ON tickets (tenant_id, priority, created_at, id) WHERE status NOT IN ('resolved', 'closed');
CREATE INDEX unresolved_tickets_by_assignee ON tickets (tenant_id, assignee_id, created_at, id) WHERE status NOT IN ('resolved', 'closed');
-- tickets_by_assignee finds these too, but PostgreSQL takes no order from an index after IS NULL.
CREATE INDEX unassigned_tickets_by_created ON tickets (tenant_id, created_at, id) WHERE assignee_id IS NULL;
CREATE INDEX unassigned_tickets_by_priority ON tickets (tenant_id, priority, created_at, id) WHERE assignee_id IS NULL;

-- The sorts by update time, for the filters that can leave few tickets.
CREATE INDEX tickets_by_status_updated ON tickets (tenant_id, status, updated_at, id);
CREATE INDEX tickets_by_customer_updated ON tickets (tenant_id, customer_id, updated_at, id);
CREATE INDEX tickets_by_assignee_updated ON tickets (tenant_id, assignee_id, updated_at, id);
CREATE INDEX tickets_by_organization_updated ON tickets (tenant_id, organization_id, updated_at, id) WHERE organization_id IS NOT NULL;

-- The other lists that grow with tickets.
CREATE INDEX comments_by_updated ON ticket_events (tenant_id, updated_at, id) WHERE event_type NOT IN ('status_change', 'field_change');
CREATE INDEX comments_by_author ON ticket_events (tenant_id, author_id, created_at, id) WHERE event_type NOT IN ('status_change', 'field_change');
CREATE INDEX users_by_updated ON users (tenant_id, updated_at, id);
CREATE INDEX attachments_by_updated ON attachments (tenant_id, updated_at, id);
CREATE INDEX time_entries_by_updated ON time_entries (tenant_id, updated_at, id);
CREATE INDEX deleted_tickets ON tickets (tenant_id, created_at, id) WHERE deleted_at IS NOT NULL;
CREATE INDEX deleted_comments ON ticket_events (tenant_id, created_at, id) WHERE deleted_at IS NOT NULL;

-- A page of tickets shows two names a row. This answers without visiting the table.
CREATE INDEX user_names ON users (tenant_id, id) INCLUDE (name);

-- Wraps a parameter whose best plan depends on its value, as a rare tag's differs from a common one's.
-- The cost rules out a generic plan, as search_query's does.
CREATE FUNCTION planned_for(id bigint) RETURNS bigint LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 1e12 AS $$
BEGIN
    RETURN id;
END $$;
