-- Every change moves a ticket's updated_at, an internal note too. A customer is shown instead when the last thing
-- happened that they can see. It is read off the history, so it costs writes and imports nothing.

-- The history of fields is internal, even of those that a customer sees. Hence SECURITY DEFINER.
-- COST 1 keeps it from weighing on the plans of the team, who never call it.
CREATE FUNCTION customer_updated_at(ticket bigint) RETURNS timestamptz
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER COST 1 SET search_path = public, pg_temp AS $$
BEGIN
    RETURN (
        SELECT greatest(
            t.created_at,
            t.resolved_at,
            -- An import dates only the creation of the history that it writes.
            (SELECT max(CASE WHEN event_type IN ('status_change', 'field_change') THEN created_at ELSE updated_at END)
             FROM ticket_events
             WHERE (tenant_id, ticket_id) = (t.tenant_id, t.id)
               AND (public OR event_type = 'field_change' AND body ~ '^(Subject|Description|Priority|Customer) (changed|set)')),
            (SELECT max(updated_at) FROM attachments WHERE (tenant_id, ticket_id) = (t.tenant_id, t.id) AND public))
        FROM tickets t WHERE (t.tenant_id, t.id, t.customer_id) = (current_tenant(), ticket, current_customer()));
END $$;

-- A ticket's updated_at for whoever is asking. It is inlined, so the team pays for no call.
CREATE FUNCTION shown_updated_at(ticket bigint, updated_at timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN current_setting('gate.customer', true) <> '' THEN customer_updated_at(ticket) ELSE updated_at END;
