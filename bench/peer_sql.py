"""The SQL that the peers run: one tuned statement for each combination of filters, in one round trip."""

from dataclasses import dataclass

Arguments = dict[str, str | int | bool]


@dataclass(frozen=True)
class Statement:
    name: str
    sql: str
    # The values of $1, $2 and so on, by name.
    arguments: Arguments

    def parameters(self) -> list[dict[str, str]]:
        """As Toolbox and DBHub declare them."""
        return [
            {"name": name, "type": "integer" if isinstance(value, int) else "string", "description": name}
            for name, value in self.arguments.items()
        ]


def _name(table: str, column: str) -> str:
    return f"(SELECT name FROM {table} WHERE tenant_id = t.tenant_id AND id = {column})"


_SUMMARY = f"""'TKT-' || t.id AS id, t.subject, t.status, t.priority, t.created_at, t.updated_at, t.external_id,
    {_name("users", "t.customer_id")} AS customer_name, {_name("users", "t.assignee_id")} AS assigned_to"""

_OWN = "tenant_id = t.tenant_id AND ticket_id = t.id"

_TICKET = f"""SELECT {_SUMMARY},
    t.description, t.resolved_at, t.due_at, t.source, nullif(t.custom_fields, '{{}}') AS custom_fields,
    {_name("teams", "t.team_id")} AS team, o.name AS organization, o.tier AS organization_tier,
    nullif(o.metadata, '{{}}') AS organization_fields,
    t.type, t.channel, t.severity, t.category, t.language, t.order_reference, t.environment, t.steps_to_reproduce,
    t.original_estimate_minutes, t.remaining_estimate_minutes, t.story_points, t.start_date, t.resolution,
    t.resolution_note, t.satisfaction_rating, t.parent_id, t.project_id, t.sprint_id, t.workflow_status,
    nullif(t.reopen_count, 0) AS reopen_count, t.sla_policy_id, t.first_response_due_at, t.resolution_due_at,
    t.first_responded_at, nullif(sla_breached(t), false) AS sla_breached,
    (SELECT links_of_ticket(t.id) FROM ticket_links WHERE {_OWN} LIMIT 1) AS links,
    (SELECT attachments_of_ticket(t.id) FROM attachments WHERE {_OWN} LIMIT 1) AS attachments,
    (SELECT sum(minutes) FROM time_entries WHERE {_OWN} AND deleted_at IS NULL) AS time_spent_minutes,
    array_remove(ARRAY(SELECT (SELECT name FROM tags WHERE tenant_id = t.tenant_id AND id = tag_id
                                                       AND deleted_at IS NULL)
                       FROM ticket_tags WHERE {_OWN} ORDER BY 1), NULL) AS tags,
    (SELECT coalesce(json_agg(event), '[]') FROM (
        SELECT 'EVT-' || e.id AS id, 'TKT-' || e.ticket_id AS ticket_id, e.created_at AS occurred_at, e.event_type,
               {_name("users", "e.author_id")} AS author, e.body AS summary, e.public, a.approved_by,
               shown_delivery(e.public, e.event_type, e.delivery) AS delivery
        FROM ticket_events e LEFT JOIN (SELECT DISTINCT created_at, approved_by FROM audit_logs
                                        WHERE {_OWN} AND approved_by IS NOT NULL) a USING (created_at)
        WHERE e.tenant_id = t.tenant_id AND e.ticket_id = t.id AND e.deleted_at IS NULL
        ORDER BY e.created_at, e.id LIMIT 100) event) AS history
FROM tickets t LEFT JOIN LATERAL (
    SELECT name, tier, metadata FROM organizations
    WHERE tenant_id = t.tenant_id AND id = (SELECT coalesce(t.organization_id, organization_of(t))) LIMIT 1) o ON true
WHERE t.id = $1 AND t.deleted_at IS NULL"""


def _find(table: str, column: str) -> str:
    return f"(SELECT id FROM {table} WHERE tenant_id = {{tenant}} AND {column} = lower({{value}}))"


_CONDITIONS = {
    "query": "t.id IN (SELECT ticket_id FROM ticket_words"
    " WHERE tenant_id = {tenant} AND (all_words @@ likely_together(search_query({value}))"
    " OR ticket_id = ANY ((SELECT matching_with_overflow(search_query({value})))::bigint[])))",
    "status": "t.status = {value}",
    "priority": "t.priority = {value}",
    "unresolved": "t.status NOT IN ('resolved', 'closed')",
    "unassigned": "t.assignee_id IS NULL",
    "updated_before": "t.updated_at < {value}::timestamptz",
    "assigned_to": "t.assignee_id = " + _find("users", "email"),
    "customer": "t.customer_id = " + _find("users", "email"),
    "organization": "t.organization_id = " + _find("organizations", "name_key"),
    "team": "t.team_id = " + _find("teams", "name_key"),
    "tag": "t.id IN (SELECT ticket_id FROM ticket_tags WHERE tenant_id = {tenant} AND tag_id = "
    + _find("tags", "name_key")
    + ")",
}


def get_ticket(tenant: int, number: int) -> Statement:
    return Statement("get_ticket", f"{_TICKET} AND t.tenant_id = {tenant}", {"ticket_id": number})


def search_tickets(tenant: int, filters: Arguments) -> Statement:
    columns, conditions = _SUMMARY, [f"t.tenant_id = {tenant}", "t.deleted_at IS NULL"]
    bound: Arguments = {}
    for name, value in filters.items():
        if name == "sort":
            continue
        if value is not True:
            bound[name] = value
        conditions.append(_CONDITIONS[name].format(tenant=tenant, value=f"${len(bound)}"))
        if name == "query":
            columns += f", peer_snippet(t.id, t.subject, t.description, search_stem(${len(bound)})) AS snippet"
    direction = "ASC" if filters.get("sort") == "oldest" else "DESC"
    order = f"t.created_at {direction}, t.id {direction}"
    sql = f"SELECT {columns} FROM tickets t WHERE {' AND '.join(conditions)} ORDER BY {order} LIMIT 20"
    return Statement("_".join(["search", *filters, direction.lower()]), sql, bound)


def counts(tenant: int) -> list[tuple[Arguments, str]]:
    """Arguments of count_tickets, each with SQL whose first column adds up to the total."""
    live = f"FROM tickets t WHERE tenant_id = {tenant} AND deleted_at IS NULL"
    words = _CONDITIONS["query"].format(tenant=tenant, value="'refund'")
    team = f"(SELECT name FROM teams WHERE tenant_id = {tenant} AND id = team_id)"
    return [
        ({}, f"SELECT count(*) {live}"),
        ({"priority": "urgent"}, f"SELECT count(*) {live} AND priority = 'urgent'"),
        ({"query": "refund"}, f"SELECT count(*) {live} AND {words}"),
        ({"group_by": "status"}, f"SELECT count(*), status {live} GROUP BY status"),
        (
            {"unresolved": True, "group_by": "team"},
            f"SELECT count(*), {team} {live} AND {_CONDITIONS['unresolved']} GROUP BY team_id",
        ),
    ]
