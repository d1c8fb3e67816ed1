-- Workflows, projects and sprints -----------------------------------------------------------------

CREATE TABLE workflows (
    LIKE entity_columns INCLUDING ALL,
    name text NOT NULL,
    name_key text GENERATED ALWAYS AS (lower(name)) STORED,
    description text,
    category text,
    owner_id bigint,
    active boolean NOT NULL DEFAULT true,
    is_default boolean NOT NULL DEFAULT false,
    statuses jsonb NOT NULL,
    initial_status text,
    transitions jsonb NOT NULL DEFAULT '[]',
    automations jsonb NOT NULL DEFAULT '[]',
    resolve_requires_assignee boolean NOT NULL DEFAULT false,
    resolve_requires_response boolean NOT NULL DEFAULT false,
    reopen_window_days integer,
    max_reopens integer,
    metadata jsonb,
    FOREIGN KEY (tenant_id) REFERENCES tenants,
    CONSTRAINT workflows_name_key UNIQUE (tenant_id, name_key),
    CONSTRAINT workflows_owner_id_fkey FOREIGN KEY (tenant_id, owner_id) REFERENCES users ON DELETE SET NULL (owner_id)
);
CREATE UNIQUE INDEX workflows_is_default_key ON workflows (tenant_id) WHERE is_default AND deleted_at IS NULL;
CALL secure_table('workflows');
CALL audit_table('workflows', 'workflow', 'WFL');

CREATE TABLE projects (
    LIKE entity_columns INCLUDING ALL,
    name text NOT NULL,
    name_key text GENERATED ALWAYS AS (lower(name)) STORED,
    key text,
    description text,
    status text NOT NULL DEFAULT 'active' CHECK (status IN ('planned', 'active', 'on_hold', 'completed')),
    lead_id bigint,
    organization_id bigint,
    workflow_id bigint,
    start_date date,
    target_date date,
    metadata jsonb,
    FOREIGN KEY (tenant_id) REFERENCES tenants,
    CONSTRAINT projects_name_key UNIQUE (tenant_id, name_key),
    CONSTRAINT projects_key_key UNIQUE (tenant_id, key),
    CONSTRAINT projects_target_date_check CHECK (target_date >= start_date),
    CONSTRAINT projects_lead_id_fkey FOREIGN KEY (tenant_id, lead_id) REFERENCES users ON DELETE SET NULL (lead_id),
    CONSTRAINT projects_organization_id_fkey FOREIGN KEY (tenant_id, organization_id)
        REFERENCES organizations ON DELETE SET NULL (organization_id),
    CONSTRAINT projects_workflow_id_fkey FOREIGN KEY (tenant_id, workflow_id)
        REFERENCES workflows ON DELETE SET NULL (workflow_id)
);
CALL secure_table('projects');
CALL audit_table('projects', 'project', 'PRJ');

CREATE TABLE project_members (
    tenant_id bigint NOT NULL DEFAULT current_tenant(),
    project_id bigint NOT NULL,
    user_id bigint NOT NULL,
    role text NOT NULL CHECK (role IN ('manager', 'member', 'observer')),
    PRIMARY KEY (tenant_id, project_id, user_id),
    FOREIGN KEY (tenant_id, project_id) REFERENCES projects ON DELETE CASCADE,
    FOREIGN KEY (tenant_id, user_id) REFERENCES users ON DELETE CASCADE
);
CALL secure_table('project_members');
CALL audit_table('project_members', 'project', 'PRJ', belongs_to => 'project_id');

CREATE TABLE sprints (
    LIKE entity_columns INCLUDING ALL,
    project_id bigint NOT NULL,
    name text NOT NULL,
    goal text,
    start_date date,
    end_date date,
    capacity_points integer,
    retrospective text,
    status text NOT NULL DEFAULT 'planned' CHECK (status IN ('planned', 'active', 'completed')),
    started_at timestamptz,
    completed_at timestamptz,
    CONSTRAINT sprints_end_date_check CHECK (end_date >= start_date),
    CONSTRAINT sprints_project_id_fkey FOREIGN KEY (tenant_id, project_id) REFERENCES projects ON DELETE CASCADE
);
CREATE INDEX sprints_by_project ON sprints (tenant_id, project_id);
CREATE UNIQUE INDEX sprints_status_key ON sprints (tenant_id, project_id) WHERE status = 'active' AND deleted_at IS NULL;
CALL secure_table('sprints');
CALL audit_table('sprints', 'sprint', 'SPR');

CREATE TABLE sla_policies (
    LIKE entity_columns INCLUDING ALL,
    name text NOT NULL,
    name_key text GENERATED ALWAYS AS (lower(name)) STORED,
    description text,
    active boolean NOT NULL DEFAULT true,
    project_id bigint,
    organization_id bigint,
    targets jsonb NOT NULL,
    business_hours jsonb,
    FOREIGN KEY (tenant_id) REFERENCES tenants,
    CONSTRAINT sla_policies_name_key UNIQUE (tenant_id, name_key),
    -- Not SET NULL: a policy that lost its scope would apply to everyone.
    CONSTRAINT sla_policies_project_id_fkey FOREIGN KEY (tenant_id, project_id) REFERENCES projects ON DELETE CASCADE,
    CONSTRAINT sla_policies_organization_id_fkey FOREIGN KEY (tenant_id, organization_id)
        REFERENCES organizations ON DELETE CASCADE
);
CALL secure_table('sla_policies');
CALL audit_table('sla_policies', 'sla_policy', 'SLA');

CREATE TABLE custom_fields (
    LIKE entity_columns INCLUDING ALL,
    key text NOT NULL,
    name text NOT NULL,
    description text,
    field_type text NOT NULL CHECK (field_type IN
        ('text', 'number', 'integer', 'boolean', 'date', 'select', 'multi_select', 'url', 'email')),
    required boolean NOT NULL DEFAULT false,
    options jsonb,
    minimum float8,
    maximum float8,
    max_length integer,
    FOREIGN KEY (tenant_id) REFERENCES tenants,
    CONSTRAINT custom_fields_key_key UNIQUE (tenant_id, key)
);
CALL secure_table('custom_fields');
CALL audit_table('custom_fields', 'custom_field', 'FLD');

ALTER TABLE tickets
    ADD project_id bigint,
    ADD sprint_id bigint,
    ADD COLUMN IF NOT EXISTS story_points integer,
    -- The workflow's own name for the status.
    ADD workflow_status text,
    ADD reopen_count integer NOT NULL DEFAULT 0,
    ADD sla_policy_id bigint,
    ADD first_response_due_at timestamptz,
    ADD resolution_due_at timestamptz,
    ADD first_responded_at timestamptz,
    ADD CONSTRAINT tickets_project_id_fkey FOREIGN KEY (tenant_id, project_id)
        REFERENCES projects ON DELETE SET NULL (project_id),
    ADD CONSTRAINT tickets_sprint_id_fkey FOREIGN KEY (tenant_id, sprint_id)
        REFERENCES sprints ON DELETE SET NULL (sprint_id),
    ADD CONSTRAINT tickets_sla_policy_id_fkey FOREIGN KEY (tenant_id, sla_policy_id)
        REFERENCES sla_policies ON DELETE SET NULL (sla_policy_id);
CREATE INDEX tickets_by_project ON tickets (tenant_id, project_id, created_at, id) WHERE project_id IS NOT NULL;
CREATE INDEX tickets_by_sprint ON tickets (tenant_id, sprint_id, created_at, id) WHERE sprint_id IS NOT NULL;
CREATE INDEX tickets_with_sla ON tickets (tenant_id, created_at, id)
    WHERE first_response_due_at IS NOT NULL OR resolution_due_at IS NOT NULL;

-- Status ------------------------------------------------------------------------------------------

CREATE FUNCTION is_done(status text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN status IN ('resolved', 'closed');

-- A trigger, so that these hold whichever operation moves the ticket.
CREATE FUNCTION follow_status() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.workflow_status = OLD.workflow_status THEN
        NEW.workflow_status := NULL;
    END IF;
    IF bulk_load() THEN
        RETURN NEW;
    END IF;
    IF is_done(NEW.status) THEN
        NEW.resolved_at := coalesce(CASE WHEN is_done(OLD.status) THEN OLD.resolved_at END, now());
    ELSIF is_done(OLD.status) THEN
        NEW.resolved_at := NULL;
        NEW.reopen_count := OLD.reopen_count + 1;
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER follow_status BEFORE UPDATE OF status ON tickets FOR EACH ROW
WHEN (NEW.status <> OLD.status) EXECUTE FUNCTION follow_status();

-- The moves in a ticket's history, read back from their fixed wording.
CREATE FUNCTION status_moves(ticket bigint) RETURNS TABLE (id bigint, moved_at timestamptz, was text, became text)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT id, created_at, split_part(body, ' ', 4), split_part(body, ' ', 6) FROM ticket_events
    WHERE ticket_id = ticket AND event_type = 'status_change' AND body LIKE 'Status changed from % to %'
$$;

-- The next move says what the status was until then. Without one, the ticket is as it was left.
CREATE FUNCTION was_done(ticket tickets, moment timestamptz) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(
    (SELECT is_done(was) FROM status_moves(ticket.id) WHERE moved_at > moment ORDER BY moved_at, id LIMIT 1),
    is_done(ticket.status) AND coalesce(ticket.resolved_at, ticket.updated_at) <= moment);

-- Sprint history ----------------------------------------------------------------------------------

-- One row for each stretch of time that a ticket spent in a sprint with the same estimate.
CREATE TABLE sprint_stays (
    tenant_id bigint NOT NULL DEFAULT current_tenant(),
    id bigint GENERATED ALWAYS AS IDENTITY,
    sprint_id bigint NOT NULL,
    ticket_id bigint NOT NULL,
    story_points integer,
    joined_at timestamptz NOT NULL,
    left_at timestamptz,
    PRIMARY KEY (tenant_id, sprint_id, id),
    FOREIGN KEY (tenant_id, sprint_id) REFERENCES sprints ON DELETE CASCADE,
    FOREIGN KEY (tenant_id, ticket_id) REFERENCES tickets ON DELETE CASCADE
);
CREATE INDEX sprint_stays_by_ticket ON sprint_stays (tenant_id, ticket_id);
CALL secure_table('sprint_stays');

CREATE FUNCTION record_sprint_stay() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    moment timestamptz := clock_timestamp();
BEGIN
    UPDATE sprint_stays SET left_at = moment WHERE (tenant_id, ticket_id) = (NEW.tenant_id, NEW.id) AND left_at IS NULL;
    INSERT INTO sprint_stays (tenant_id, sprint_id, ticket_id, story_points, joined_at)
    SELECT tenant_id, id, NEW.id, NEW.story_points, moment FROM sprints
    WHERE (tenant_id, id) = (NEW.tenant_id, NEW.sprint_id) AND NEW.deleted_at IS NULL;
    RETURN NULL;
END $$;
CREATE TRIGGER sprint_joined AFTER INSERT ON tickets FOR EACH ROW
WHEN (NEW.sprint_id IS NOT NULL AND NOT bulk_load()) EXECUTE FUNCTION record_sprint_stay();
CREATE TRIGGER sprint_changed AFTER UPDATE ON tickets FOR EACH ROW
WHEN (coalesce(NEW.sprint_id, OLD.sprint_id) IS NOT NULL AND NOT bulk_load()
      AND (NEW.sprint_id, NEW.story_points, NEW.deleted_at) IS DISTINCT FROM (OLD.sprint_id, OLD.story_points, OLD.deleted_at))
EXECUTE FUNCTION record_sprint_stay();

-- What a sprint held at a moment, and how much of that was done.
CREATE FUNCTION sprint_totals(sprint bigint, moment timestamptz)
RETURNS TABLE (tickets bigint, points bigint, done_tickets bigint, done_points bigint) LANGUAGE sql STABLE AS $$
    SELECT count(*), coalesce(sum(points), 0), count(*) FILTER (WHERE done), coalesce(sum(points) FILTER (WHERE done), 0)
    FROM (SELECT s.story_points AS points, was_done(t, moment) AS done
          FROM sprint_stays s JOIN tickets t ON t.id = s.ticket_id
          WHERE s.sprint_id = sprint AND s.joined_at <= moment AND coalesce(s.left_at > moment, true) OFFSET 0) held
$$;

CREATE FUNCTION leave_sprint() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.sprint_id := NULL;
    RETURN NEW;
END $$;
CREATE TRIGGER leave_sprint_with_project BEFORE UPDATE OF project_id ON tickets FOR EACH ROW
WHEN (NEW.project_id IS DISTINCT FROM OLD.project_id AND NEW.sprint_id = OLD.sprint_id) EXECUTE FUNCTION leave_sprint();

-- Service levels ----------------------------------------------------------------------------------

-- The moment at which `minutes` of business time have passed since `start`. No hours means all hours.
CREATE FUNCTION add_business_minutes(start timestamptz, minutes integer, hours jsonb) RETURNS timestamptz
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    opens interval := hours ->> 'opens';
    closes interval := hours ->> 'closes';
    clock timestamp := start AT TIME ZONE (hours ->> 'time_zone');
    weeks integer := (minutes - 1) / (extract(epoch FROM closes - opens) / 60 * jsonb_array_length(hours -> 'days'))::integer;
    remaining interval;
    midnight timestamp;
BEGIN
    IF weeks IS NULL THEN
        RETURN start + make_interval(mins => minutes);
    END IF;
    -- Whole weeks are skipped, so at most one is walked.
    clock := clock + make_interval(weeks => weeks);
    remaining := make_interval(mins => minutes) - (closes - opens) * jsonb_array_length(hours -> 'days') * weeks;
    FOR step IN 0..7 LOOP
        midnight := date_trunc('day', clock);
        IF hours -> 'days' ? to_char(clock, 'FMday') THEN
            clock := greatest(clock, midnight + opens);
            EXIT WHEN clock + remaining <= midnight + closes;
            remaining := remaining - greatest(midnight + closes - clock, '0');
        END IF;
        clock := midnight + interval '1 day';
    END LOOP;
    RETURN (clock + remaining) AT TIME ZONE (hours ->> 'time_zone');
END $$;

CREATE FUNCTION is_team_response(event ticket_events) RETURNS boolean LANGUAGE sql STABLE
RETURN event.public AND event.deleted_at IS NULL AND event.event_type NOT IN ('customer_message', 'status_change', 'field_change');

CREATE FUNCTION first_response(tenant bigint, ticket bigint) RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT min(created_at) FROM ticket_events e WHERE (tenant_id, ticket_id) = (tenant, ticket) AND is_team_response(e));
END $$;

-- The narrowest active policy with a target for the ticket's priority wins; among equals, the oldest.
CREATE FUNCTION apply_sla() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    SELECT id, add_business_minutes(NEW.created_at, (targets -> NEW.priority ->> 'first_response_minutes')::integer, business_hours),
               add_business_minutes(NEW.created_at, (targets -> NEW.priority ->> 'resolution_minutes')::integer, business_hours)
    INTO NEW.sla_policy_id, NEW.first_response_due_at, NEW.resolution_due_at
    FROM sla_policies
    WHERE tenant_id = NEW.tenant_id AND active AND deleted_at IS NULL AND jsonb_typeof(targets -> NEW.priority) = 'object'
      AND (project_id IS NULL OR project_id = NEW.project_id)
      AND (organization_id IS NULL OR organization_id = NEW.organization_id)
    ORDER BY organization_id IS NULL, project_id IS NULL, id LIMIT 1;
    -- An imported ticket may have been answered before it came under a policy.
    IF FOUND AND TG_OP = 'UPDATE' THEN
        NEW.first_responded_at := coalesce(NEW.first_responded_at, first_response(NEW.tenant_id, NEW.id));
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER sla_on_create BEFORE INSERT ON tickets FOR EACH ROW WHEN (NOT bulk_load()) EXECUTE FUNCTION apply_sla();
CREATE TRIGGER sla_on_change BEFORE UPDATE OF priority, project_id, organization_id ON tickets FOR EACH ROW
WHEN ((NEW.priority, NEW.project_id, NEW.organization_id) IS DISTINCT FROM (OLD.priority, OLD.project_id, OLD.organization_id)
      AND NOT bulk_load())
EXECUTE FUNCTION apply_sla();

-- These set updated_at so that a reply makes no new version of its ticket.
CREATE FUNCTION note_first_response() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    IF TG_OP = 'UPDATE' THEN
        -- A note answers the customer when it is made public, not when it was written.
        UPDATE tickets SET first_responded_at = now(), updated_at = clock_timestamp()
        WHERE (tenant_id, id) = (NEW.tenant_id, NEW.ticket_id) AND first_responded_at IS NULL AND is_team_response(NEW);
    ELSIF EXISTS (SELECT FROM changed e WHERE is_team_response(e)) THEN
        UPDATE tickets SET first_responded_at = first_response(tenant_id, id), updated_at = clock_timestamp()
        WHERE (tenant_id, id) IN (SELECT tenant_id, ticket_id FROM changed e WHERE is_team_response(e))
          AND first_responded_at IS NULL;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER response_written AFTER INSERT ON ticket_events REFERENCING NEW TABLE AS changed
WHEN (NOT bulk_load()) EXECUTE FUNCTION note_first_response();
CREATE TRIGGER response_published AFTER UPDATE OF public ON ticket_events FOR EACH ROW
WHEN (NEW.public AND NOT OLD.public AND NOT bulk_load()) EXECUTE FUNCTION note_first_response();

-- Never NULL. Resolving a ticket stops both clocks. The first test lets a search use tickets_with_sla.
CREATE FUNCTION sla_breached(ticket tickets) RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE
RETURN (ticket.first_response_due_at IS NOT NULL OR ticket.resolution_due_at IS NOT NULL) AND coalesce(
    ticket.first_response_due_at < coalesce(least(ticket.first_responded_at, ticket.resolved_at), now())
    OR ticket.resolution_due_at < coalesce(ticket.resolved_at, now()), false);

-- Purging -----------------------------------------------------------------------------------------
-- Tickets hold a custom field's key and a workflow's status names, so a purge follows them there.

-- Removes the value at `path` from the tickets' audit entries that `matching` finds, and empties the
-- approvals that show one.
CREATE PROCEDURE erase_from_tickets(tenant bigint, record text, path text[], matching text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('tickets.erasing', 'on', true);
    UPDATE audit_logs
    SET before = CASE WHEN before @? ('$' || matching)::jsonpath THEN before #- path ELSE before END,
        after = CASE WHEN after @? ('$' || matching)::jsonpath THEN after #- path ELSE after END
    WHERE tenant_id = tenant AND entity = 'ticket' AND (before @? ('$' || matching)::jsonpath OR after @? ('$' || matching)::jsonpath);
    UPDATE approvals SET mentions = mentions || record WHERE tenant_id = tenant AND changes @? ('$[*].*' || matching)::jsonpath;
    CALL erase_traces(tenant, ARRAY[record], '{}');
END $$;

CREATE FUNCTION forget_custom_field() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    UPDATE tickets SET custom_fields = custom_fields - OLD.key WHERE tenant_id = OLD.tenant_id AND custom_fields ? OLD.key;
    CALL erase_from_tickets(OLD.tenant_id, 'FLD-' || OLD.id, ARRAY['custom_fields', OLD.key], format('.custom_fields.%s', to_jsonb(OLD.key)));
    RETURN NULL;
END $$;
CREATE TRIGGER forget AFTER DELETE ON custom_fields FOR EACH ROW EXECUTE FUNCTION forget_custom_field();

CREATE FUNCTION forget_workflow() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
DECLARE
    gone text;
BEGIN
    -- Its audit entries, which are erased after this, still have the statuses that were renamed or removed.
    FOR gone IN SELECT jsonb_array_elements(OLD.statuses) ->> 'name'
                UNION SELECT jsonb_array_elements(before -> 'statuses') ->> 'name' FROM audit_logs
                      WHERE tenant_id = OLD.tenant_id AND record_id = 'WFL-' || OLD.id
                EXCEPT SELECT jsonb_array_elements(statuses) ->> 'name' FROM workflows WHERE tenant_id = OLD.tenant_id LOOP
        UPDATE tickets SET workflow_status = NULL WHERE tenant_id = OLD.tenant_id AND workflow_status = gone;
        CALL erase_from_tickets(OLD.tenant_id, 'WFL-' || OLD.id, '{workflow_status}', format('.workflow_status ? (@ == %s)', to_jsonb(gone)));
    END LOOP;
    RETURN NULL;
END $$;
CREATE TRIGGER forget AFTER DELETE ON workflows FOR EACH ROW EXECUTE FUNCTION forget_workflow();
