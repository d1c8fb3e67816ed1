//! The filters that every search, list, count and report of tickets shares.

mod custom_values;

use mcp_gate::db::Tx;
use mcp_gate::values::error::quoted;
use sqlx::{Postgres, QueryBuilder};

use super::prelude::*;
use super::words;
use crate::people;
use crate::types::{Channel, Severity, TicketType};

// A filter that is newer than a saved report is not stored as null, or saving that report again would change it.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub struct TicketFilters {
    /// Words, all of which must occur in the subject, description, comments or id. Upper-case OR separates
    /// alternatives, and cert* is a prefix.
    pub query: Option<Text<500>>,
    /// Only this status.
    pub status: Option<Status>,
    /// Any of these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub statuses: Option<List<Status, 10>>,
    /// Only this priority.
    pub priority: Option<Priority>,
    /// Any of these.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priorities: Option<List<Priority, 10>>,
    /// true: only open, in_progress and waiting. false: only resolved and closed.
    pub unresolved: Option<bool>,
    /// The assignee's name, e-mail or user id.
    pub assigned_to: Option<Text<254>>,
    /// true: only tickets with no assignee. false: only those with one.
    pub unassigned: Option<bool>,
    /// The team's name.
    pub team: Option<Text<200>>,
    /// The customer's name, e-mail or user id.
    pub customer: Option<Text<254>>,
    /// The name or id of the customer's company.
    pub organization: Option<Text<200>>,
    /// One tag's name.
    pub tag: Option<Text<100>>,
    /// Only this project's tickets.
    pub project_id: Option<Id<kind::Project>>,
    /// Only this sprint's tickets.
    pub sprint_id: Option<Id<kind::Sprint>>,
    /// true: only tickets that missed an SLA due time. false: only the others.
    pub sla_breached: Option<bool>,
    /// Created at or after this time. In every time filter, a date alone means midnight UTC.
    pub created_after: Option<Timestamp>,
    /// Created before this time.
    pub created_before: Option<Timestamp>,
    /// Last touched at or after this time.
    pub updated_after: Option<Timestamp>,
    /// Not touched since this time.
    pub updated_before: Option<Timestamp>,
    /// Resolved at or after this time.
    pub resolved_after: Option<Timestamp>,
    /// Resolved before this time.
    pub resolved_before: Option<Timestamp>,
    /// Due at or after this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_after: Option<Timestamp>,
    /// Due before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_before: Option<Timestamp>,
    /// A running SLA clock ends before this time. With sla_breached false: about to breach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sla_due_before: Option<Timestamp>,
    /// Each key must have this value, or one of a list: {"plan": "gold"}.
    #[schemars(extend("maxProperties" = 10))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub custom_fields: Option<FreeForm>,
    /// A custom field's key that must have a value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub has_custom_field: Option<Text<100>>,
    /// An import's or connected helpdesk's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Text<100>>,
    /// Only this kind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<TicketType>,
    /// How it came in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub channel: Option<Channel>,
    /// Only this severity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    /// Only this ticket's parts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<TicketId>,
}

/// What `query` finds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Matching {
    Words,
    WordsOrPartOfSubject,
}

/// SQL for when the first of a ticket's running SLA clocks ends. A clock that was met, or is paused, does not run.
macro_rules! sla_due_at {
    ($row:literal) => {
        concat!(
            "CASE WHEN ",
            $row,
            ".status NOT IN ('resolved', 'closed') THEN least(",
            $row,
            ".resolution_due_at, ",
            "CASE WHEN ",
            $row,
            ".first_responded_at IS NULL THEN ",
            $row,
            ".first_response_due_at END) END"
        )
    };
}
pub(crate) use sla_due_at;

pub(crate) const FIND_ORGANIZATION: &str = "SELECT id FROM organizations
    WHERE name_key IN (lower($1), lower(trim($1)))
       OR id = substring(upper(trim($1)) FROM '^ORG-([0-9]{1,18})$')::bigint";
pub(crate) const FIND_TEAM: &str = "SELECT id FROM teams
    WHERE deleted_at IS NULL AND (name_key IN (lower($1), lower(trim($1)))
                                  OR id = substring(upper(trim($1)) FROM '^TEAM-([0-9]{1,18})$')::bigint)";
pub(crate) const FIND_TAG: &str = "SELECT id FROM tags
    WHERE deleted_at IS NULL AND (name_key IN (lower($1), lower(trim($1)))
                                  OR id = substring(upper(trim($1)) FROM '^TAG-([0-9]{1,18})$')::bigint)";
pub(crate) const FIND_SOURCE: &str = "SELECT 0::bigint FROM sources WHERE name = lower(trim($1))
    UNION ALL SELECT 0 FROM tickets WHERE source = lower(trim($1)) LIMIT 1";
const FIND_TICKET: &str = "SELECT EXISTS (SELECT FROM tickets WHERE id = $1 AND deleted_at IS NULL)";
const FIND_PROJECT: &str = "SELECT EXISTS (SELECT FROM projects WHERE id = $1 AND deleted_at IS NULL)";
const FIND_SPRINT: &str = "SELECT EXISTS (SELECT FROM sprints WHERE id = $1 AND deleted_at IS NULL)";

impl TicketFilters {
    /// Appends conditions on `tickets t`, beginning with WHERE. Only the filters that were given are
    /// added, because `$1 IS NULL OR column = $1` cannot use an index. Every value is bound.
    pub async fn push_where(&self, sql: &mut QueryBuilder<Postgres>, tx: &mut Tx) -> Result<()> {
        self.push_conditions(sql.push(" WHERE t.deleted_at IS NULL"), Matching::Words, tx).await
    }

    /// The same, beginning with AND, and for deleted tickets too.
    pub(crate) async fn push_conditions(
        &self,
        sql: &mut QueryBuilder<Postgres>,
        matching: Matching,
        tx: &mut Tx,
    ) -> Result<()> {
        let customer = tx.scope().customer;
        if let Some(customer) = customer {
            self.refuse_internal()?;
            // Row security already ensures this. Saying it lets the planner use the customer's index.
            sql.push(" AND t.customer_id = ").push_bind(customer);
        }
        push_scope(sql, "t", tx);
        // A customer sees no tags.
        if let Some(tags) = ids_in_scope("tag", tx).filter(|_| customer.is_none()) {
            self.push_tagged(sql, tags, tx.scope().tenant);
        }
        match &self.query {
            Some(words) if matching == Matching::Words => words::push_matching(sql, words.as_str(), tx)?,
            Some(words) => words::push_matching_or_in_subject(sql, words.as_str(), tx).await?,
            None => {}
        }
        push_choices(sql, "status", self.status);
        push_choices(sql, "status", self.statuses.iter().flat_map(|all| &all.0));
        push_choices(sql, "priority", self.priority);
        push_choices(sql, "priority", self.priorities.iter().flat_map(|all| &all.0));
        push_choices(sql, "type", self.r#type);
        push_choices(sql, "channel", self.channel);
        push_choices(sql, "severity", self.severity);
        if let Some(unresolved) = self.unresolved {
            sql.push(if unresolved { " AND t.status NOT" } else { " AND t.status" }).push(" IN ('resolved', 'closed')");
        }
        if let Some(unassigned) = self.unassigned {
            sql.push(if unassigned { " AND t.assignee_id IS NULL" } else { " AND t.assignee_id IS NOT NULL" });
        }
        if let Some(breached) = self.sla_breached {
            sql.push(if breached { " AND sla_breached(t)" } else { " AND NOT sla_breached(t)" });
        }
        if let Some(project) = self.project_id {
            require(FIND_PROJECT, "project", project, tx).await?;
            sql.push(" AND t.project_id = ").push_bind(project);
        }
        if let Some(sprint) = self.sprint_id {
            require(FIND_SPRINT, "sprint", sprint, tx).await?;
            sql.push(" AND t.sprint_id = ").push_bind(sprint);
        }
        if let Some(parent) = self.parent_id {
            require(FIND_TICKET, "ticket", parent, tx).await?;
            sql.push(" AND t.parent_id = ").push_bind(parent);
        }
        // Unresolved tickets are few, so one plan suits every time. A subquery hides the time from
        // the planner, which then keeps its plan instead of making one for each call.
        let (open, close) = if self.unresolved == Some(true) { ("(SELECT ", ")") } else { ("", "") };
        for (condition, time) in [
            (" AND t.created_at >= ", self.created_after),
            (" AND t.created_at < ", self.created_before),
            (&format!(" AND {} >= ", updated_at(tx)), self.updated_after),
            (&format!(" AND {} < ", updated_at(tx)), self.updated_before),
            (" AND t.resolved_at >= ", self.resolved_after),
            (" AND t.resolved_at < ", self.resolved_before),
            (" AND t.due_at >= ", self.due_after),
            (" AND t.due_at < ", self.due_before),
            // The status is said again for the index of unresolved tickets.
            (concat!(" AND t.status NOT IN ('resolved', 'closed') AND ", sla_due_at!("t"), " < "), self.sla_due_before),
        ] {
            if let Some(time) = time {
                sql.push(condition).push(open).push_bind(time).push(close);
            }
        }
        if let Some(key) = &self.has_custom_field {
            custom_values::push_has(sql, key.as_str(), tx).await?;
        }
        if let Some(wanted) = &self.custom_fields {
            custom_values::push_equal(sql, wanted, tx).await?;
        }
        self.push_named(sql, tx).await
    }

    /// A customer could learn a field that they cannot see by filtering on it.
    fn refuse_internal(&self) -> Result<()> {
        let internal = [
            ("unassigned", self.unassigned.is_some()),
            ("project_id", self.project_id.is_some()),
            ("sprint_id", self.sprint_id.is_some()),
            ("sla_breached", self.sla_breached.is_some()),
            ("due_after", self.due_after.is_some()),
            ("due_before", self.due_before.is_some()),
            ("sla_due_before", self.sla_due_before.is_some()),
            ("custom_fields", self.custom_fields.is_some()),
            ("has_custom_field", self.has_custom_field.is_some()),
            ("source", self.source.is_some()),
            ("type", self.r#type.is_some()),
            ("channel", self.channel.is_some()),
            ("severity", self.severity.is_some()),
            ("parent_id", self.parent_id.is_some()),
        ];
        match internal.into_iter().find(|(_, given)| *given) {
            Some((field, _)) => Err(ToolError::invalid(field, "this filter is internal. Leave it out.")),
            None => Ok(()),
        }
    }

    /// The filters that name a record.
    async fn push_named(&self, sql: &mut QueryBuilder<Postgres>, tx: &mut Tx) -> Result<()> {
        if let Some(name) = &self.assigned_to {
            let users = people::all(name.as_str(), "assigned_to", tx).await?;
            push_one_of(sql.push(" AND t.assignee_id"), users);
        }
        if let Some(name) = &self.customer {
            let users = people::all(name.as_str(), "customer", tx).await?;
            push_one_of(sql.push(" AND t.customer_id"), users);
        }
        if let Some(name) = &self.organization {
            let organizations = ids_named(FIND_ORGANIZATION, "organization", name.as_str(), tx).await?;
            push_one_of(sql.push(" AND t.organization_id"), organizations);
        }
        if let Some(name) = &self.team {
            let teams = ids_named(FIND_TEAM, "team", name.as_str(), tx).await?;
            push_one_of(sql.push(" AND t.team_id"), teams);
        }
        if let Some(name) = &self.tag {
            let tags = ids_named(FIND_TAG, "tag", name.as_str(), tx).await?;
            self.push_tagged(sql, tags, tx.scope().tenant);
        }
        if let Some(name) = &self.source {
            ids_named(FIND_SOURCE, "source", name.as_str(), tx).await?;
            sql.push(" AND t.source = lower(trim(").push_bind(name.as_str()).push("))");
        }
        Ok(())
    }

    fn push_tagged(&self, sql: &mut QueryBuilder<Postgres>, tags: Vec<i64>, tenant: i64) {
        sql.push(" AND t.id IN (SELECT ticket_id FROM ticket_tags WHERE tag_id");
        if let [tag] = tags[..] {
            // A rare tag needs another plan than a common one. With its number written out, each keeps its own.
            sql.push(format_args!(" = {tag}"));
            // The tenant is named as for words, though only once: twice ties this table's row policy to the
            // words, which keeps them off their index.
            if self.query.is_none() {
                sql.push(format_args!(" AND tenant_id = {tenant}"));
            }
        } else {
            push_one_of(sql, tags);
        }
        sql.push(")");
    }
}

/// SQL to sort and filter by `updated_at` of `tickets t`. A customer's leaves out internal changes, and has no index.
pub(super) fn updated_at(tx: &Tx) -> &'static str {
    if tx.scope().customer.is_some() { "customer_updated_at(t.id)" } else { "t.updated_at" }
}

/// Row security already keeps an agent to its scope. Saying it lets the planner use the indexes.
pub(super) fn push_scope(sql: &mut QueryBuilder<Postgres>, table: &str, tx: &Tx) {
    for (filter, column) in [("team", "team_id"), ("organization", "organization_id"), ("project_id", "project_id")] {
        if let Some(ids) = ids_in_scope(filter, tx) {
            push_one_of(sql.push(format_args!(" AND {table}.{column}")), ids);
        }
    }
    if tx.within().is_some_and(|within| within.get("source").is_some()) {
        sql.push(format_args!(" AND {table}.source IS NOT NULL"));
    }
}

fn ids_in_scope(filter: &str, tx: &Tx) -> Option<Vec<i64>> {
    Some(tx.within()?.get(filter)?.as_array()?.iter().filter_map(|id| id.as_i64()).collect())
}

/// A name that matches nothing is an error, never an empty list.
async fn ids_named(find: &'static str, field: &'static str, name: &str, tx: &mut Tx) -> Result<Vec<i64>> {
    let ids: Vec<i64> = tx.values(query(find).bind(name)).await?;
    if ids.is_empty() {
        let way_out = format!("count_tickets with group_by \"{field}\" shows the names in use.");
        return Err(ToolError::invalid(field, format!("{} is not known. {way_out}", quoted(name))));
    }
    Ok(ids)
}

/// No choice is no filter: models send an empty list to mean "not given".
fn push_choices(sql: &mut QueryBuilder<Postgres>, column: &str, choices: impl IntoIterator<Item = impl ToString>) {
    let words: Vec<String> = choices.into_iter().map(|choice| choice.to_string()).collect();
    match &words[..] {
        [] => sql,
        [word] => sql.push(format_args!(" AND t.{column} = ")).push_bind(word),
        _ => sql.push(format_args!(" AND t.{column} = ANY (")).push_bind(words).push(")"),
    };
}

fn push_one_of(sql: &mut QueryBuilder<Postgres>, ids: Vec<i64>) {
    match ids[..] {
        // Unlike ANY, equality reads the index in page order.
        [id] => sql.push(" = ").push_bind(id),
        _ => sql.push(" = ANY (").push_bind(ids).push(")"),
    };
}

async fn require<K: Kind>(exists: &'static str, kind: &str, id: Id<K>, tx: &mut Tx) -> Result<()> {
    if tx.value(query(exists).bind(id)).await? { Ok(()) } else { Err(ToolError::not_found(kind, id)) }
}
