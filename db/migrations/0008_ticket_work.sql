-- Tickets in full ---------------------------------------------------------------------------------

ALTER TABLE tickets
    ADD type text CHECK (type IN ('question', 'incident', 'problem', 'bug', 'feature_request', 'task')),
    ADD channel text CHECK (channel IN ('email', 'web', 'chat', 'phone', 'social', 'api')),
    ADD severity text CHECK (severity IN ('cosmetic', 'minor', 'major', 'critical')),
    ADD category text,
    ADD language text,
    ADD order_reference text,
    ADD environment jsonb,
    ADD steps_to_reproduce text,
    ADD original_estimate_minutes integer CHECK (original_estimate_minutes >= 0),
    ADD remaining_estimate_minutes integer CHECK (remaining_estimate_minutes >= 0),
    ADD start_date date,
    ADD resolution text CHECK (resolution IN ('fixed', 'answered', 'workaround', 'duplicate', 'wont_fix', 'cannot_reproduce', 'no_reply')),
    ADD resolution_note text,
    ADD satisfaction_rating integer CHECK (satisfaction_rating BETWEEN 1 AND 5),
    ADD parent_id bigint,
    ADD CONSTRAINT tickets_parent_id_fkey FOREIGN KEY (tenant_id, parent_id) REFERENCES tickets ON DELETE SET NULL (parent_id);
CREATE INDEX tickets_by_parent ON tickets (tenant_id, parent_id) WHERE parent_id IS NOT NULL;

CREATE INDEX comments_by_created ON ticket_events (tenant_id, created_at, id)
WHERE event_type NOT IN ('status_change', 'field_change');

-- A link is two rows, one from each end ("blocks" and "blocked_by"), so that both tickets' history
-- and audit trail show it, and one lookup finds all of a ticket's links.
CREATE TABLE ticket_links (
    tenant_id bigint NOT NULL DEFAULT current_tenant(),
    ticket_id bigint NOT NULL,
    linked_ticket_id bigint NOT NULL CHECK (linked_ticket_id <> ticket_id),
    link_type text NOT NULL CHECK (link_type IN
        ('relates_to', 'blocks', 'blocked_by', 'duplicates', 'duplicated_by', 'causes', 'caused_by')),
    PRIMARY KEY (tenant_id, ticket_id, linked_ticket_id, link_type),
    FOREIGN KEY (tenant_id, ticket_id) REFERENCES tickets ON DELETE CASCADE,
    FOREIGN KEY (tenant_id, linked_ticket_id) REFERENCES tickets ON DELETE CASCADE
);
CREATE INDEX ticket_links_by_linked ON ticket_links (tenant_id, linked_ticket_id);
CALL secure_table('ticket_links');
CALL audit_table('ticket_links', 'ticket', 'TKT', belongs_to => 'ticket_id');

CREATE TABLE attachments (
    LIKE entity_columns INCLUDING ALL,
    ticket_id bigint NOT NULL,
    file_name text NOT NULL,
    content_type text,
    description text,
    public boolean NOT NULL DEFAULT false,
    uploader_id bigint DEFAULT acting_user(),
    bytes bytea NOT NULL CHECK (octet_length(bytes) <= 2 * 1024 * 1024),
    size_bytes integer GENERATED ALWAYS AS (octet_length(bytes)) STORED,
    sha256 text GENERATED ALWAYS AS (encode(sha256(bytes), 'hex')) STORED,
    CONSTRAINT attachments_ticket_id_fkey FOREIGN KEY (tenant_id, ticket_id) REFERENCES tickets ON DELETE CASCADE,
    CONSTRAINT attachments_uploader_id_fkey FOREIGN KEY (tenant_id, uploader_id) REFERENCES users ON DELETE SET NULL (uploader_id)
);
CREATE INDEX attachments_by_ticket ON attachments (tenant_id, ticket_id, created_at, id);
CALL secure_table('attachments', 'public AND owns_ticket(ticket_id)');
CALL audit_table('attachments', 'attachment', 'ATT', hidden => '{bytes}');

CREATE TABLE time_entries (
    LIKE entity_columns INCLUDING ALL,
    ticket_id bigint NOT NULL,
    user_id bigint,
    minutes integer NOT NULL CHECK (minutes BETWEEN 1 AND 1440),
    date date NOT NULL,
    billable boolean NOT NULL DEFAULT false,
    note text,
    CONSTRAINT time_entries_ticket_id_fkey FOREIGN KEY (tenant_id, ticket_id) REFERENCES tickets ON DELETE CASCADE,
    CONSTRAINT time_entries_user_id_fkey FOREIGN KEY (tenant_id, user_id) REFERENCES users ON DELETE SET NULL (user_id)
);
CREATE INDEX time_entries_by_ticket ON time_entries (tenant_id, ticket_id, created_at, id);
CREATE INDEX time_entries_by_user ON time_entries (tenant_id, user_id, created_at, id);
CALL secure_table('time_entries');
CALL audit_table('time_entries', 'time_entry', 'TIM');

-- What ticket_get and get_ticket show of a ticket's other tables, or NULL if there is nothing.
-- They run as the caller.

CREATE FUNCTION links_of_ticket(ticket bigint) RETURNS jsonb LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT jsonb_agg(jsonb_build_object('link_type', l.link_type, 'ticket_id', 'TKT-' || t.id, 'status', t.status)
                             ORDER BY t.id, l.link_type)
            FROM ticket_links l JOIN tickets t ON t.id = l.linked_ticket_id
            WHERE l.ticket_id = ticket AND t.deleted_at IS NULL);
END $$;

CREATE FUNCTION attachments_of_ticket(ticket bigint) RETURNS jsonb LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN (SELECT jsonb_agg(jsonb_build_object('id', 'ATT-' || id, 'file_name', file_name, 'size_bytes', size_bytes) ORDER BY id)
            FROM attachments WHERE ticket_id = ticket AND deleted_at IS NULL);
END $$;

-- History -----------------------------------------------------------------------------------------
-- Triggers write it, so that no operation can forget to. It holds ids and fixed words and never a
-- record's text, so a purge leaves none behind and the public events give nothing away.

-- One sentence about a changed column. Only the columns named here have their values told.
CREATE FUNCTION describe_change(field text, was text, is_now text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    label text := upper(left(field, 1)) || replace(substr(regexp_replace(field, '_id$', ''), 2), '_', ' ');
    prefix text := CASE
        WHEN field IN ('status', 'priority', 'type', 'channel', 'severity', 'resolution') THEN ''
        WHEN field IN ('customer_id', 'assignee_id') THEN 'USR-'
        WHEN field = 'organization_id' THEN 'ORG-'
        WHEN field = 'parent_id' THEN 'TKT-'
        WHEN field = 'project_id' THEN 'PRJ-'
        WHEN field = 'sprint_id' THEN 'SPR-'
    END;
BEGIN
    RETURN CASE
        WHEN field = 'deleted_at' THEN CASE WHEN is_now IS NULL THEN 'Ticket restored' ELSE 'Ticket deleted' END
        WHEN prefix IS NULL THEN label || CASE WHEN is_now IS NULL THEN ' cleared' WHEN was IS NULL THEN ' set' ELSE ' changed' END
        ELSE format('%s changed from %s to %s', label, coalesce(prefix || was, 'none'), coalesce(prefix || is_now, 'none'))
    END;
END $$;

-- The acting user, unless this very statement is purging them.
CREATE FUNCTION history_author(tenant bigint) RETURNS bigint LANGUAGE sql STABLE
RETURN (SELECT id FROM users WHERE tenant_id = tenant AND id = acting_user());

CREATE FUNCTION narrate_ticket_changes() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    -- These only follow from other changes.
    untold text[] := '{version, updated_at, resolved_at, first_response_due_at, resolution_due_at,
                       first_responded_at, sla_policy_id, reopen_count}';
BEGIN
    -- An update's old and new rows come in the same order, so unnest pairs them.
    INSERT INTO ticket_events (tenant_id, ticket_id, event_type, public, author_id, body)
    SELECT (is_now ->> 'tenant_id')::bigint, (is_now ->> 'id')::bigint,
           CASE WHEN key = 'status' THEN 'status_change' ELSE 'field_change' END, key = 'status',
           history_author((is_now ->> 'tenant_id')::bigint), describe_change(key, was ->> key, is_now ->> key)
    FROM unnest(ARRAY(SELECT to_jsonb(r) FROM previous r), ARRAY(SELECT to_jsonb(r) FROM changed r)) pair (was, is_now),
         jsonb_each(is_now - untold)
    WHERE value <> was -> key;
    RETURN NULL;
END $$;
CREATE TRIGGER history_updated AFTER UPDATE ON tickets REFERENCING OLD TABLE AS previous NEW TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION narrate_ticket_changes();

CREATE FUNCTION narrate_ticket_parts() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    INSERT INTO ticket_events (tenant_id, ticket_id, event_type, author_id, body)
    SELECT r.tenant_id, r.ticket_id, 'field_change', history_author(r.tenant_id),
           CASE WHEN TG_TABLE_NAME = 'ticket_tags' THEN format('Tag TAG-%s %s', part ->> 'tag_id', TG_ARGV[0])
                ELSE format('Link %s: %s TKT-%s', TG_ARGV[0], part ->> 'link_type', part ->> 'linked_ticket_id') END
    FROM changed r, to_jsonb(r) part
    -- Nothing for a ticket that is being purged, or for what a new one starts with.
    WHERE (SELECT t.created_at <> now() FROM tickets t WHERE (t.tenant_id, t.id) = (r.tenant_id, r.ticket_id));
    RETURN NULL;
END $$;
CREATE TRIGGER history_inserted AFTER INSERT ON ticket_tags REFERENCING NEW TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION narrate_ticket_parts('added');
CREATE TRIGGER history_deleted AFTER DELETE ON ticket_tags REFERENCING OLD TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION narrate_ticket_parts('removed');
CREATE TRIGGER history_inserted AFTER INSERT ON ticket_links REFERENCING NEW TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION narrate_ticket_parts('added');
CREATE TRIGGER history_deleted AFTER DELETE ON ticket_links REFERENCING OLD TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION narrate_ticket_parts('removed');
