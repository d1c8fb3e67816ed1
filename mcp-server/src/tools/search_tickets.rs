use mcp_gate::values::paging::{Pager, Position, Shifted, Sort, by_deadline};
use sqlx::QueryBuilder;

use super::prelude::*;
use super::relevance::{Place, Ranking, Target};
use super::row_fields::{self, Field, Fields};
use super::stretch::Stretch;
use super::ticket_filters::{TicketFilters, updated_at};
use super::words;

/// Find tickets by words in their text, status, priority, people, tag or dates, one page of
/// summaries at a time. Use it to see which tickets match. Not for how many (use count_tickets),
/// a known ticket's text (use get_ticket) or kinds of event such as refunds (use search_ticket_events).
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct SearchTickets {
    #[serde(flatten)]
    filters: TicketFilters,
    /// newest and oldest go by creation time. due: soonest due_at first. relevance: any word of `query`, best first.
    #[serde(default)]
    sort: Order,
    /// More to show on each row, which saves a get_ticket for each.
    fields: Option<List<Field, 30>>,
    #[serde(flatten)]
    paging: Paging,
}

choice! {
    #[derive(Default)]
    enum Order {
        #[default]
        Newest = "newest",
        Oldest = "oldest",
        RecentlyUpdated = "recently_updated",
        LeastRecentlyUpdated = "least_recently_updated",
        Due = "due",
        Relevance = "relevance",
    }
}

const CLOSEST: usize = 5;

#[derive(Serialize, JsonSchema)]
pub struct Tickets {
    #[serde(flatten)]
    page: Page,
    tickets: Vec<Row>,
    /// When no ticket has every word: a few that have some, best first.
    #[serde(skip_serializing_if = "Option::is_none")]
    closest: Option<Vec<Row>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changed_while_paging: Option<Shifted>,
}

#[derive(Serialize, JsonSchema, FromRow)]
struct Row {
    #[serde(flatten)]
    #[sqlx(flatten)]
    ticket: TicketSummary,
    /// How well its words match, up to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[sqlx(default)]
    relevance: Option<f64>,
    #[serde(flatten)]
    #[sqlx(flatten)]
    fields: Fields,
    #[serde(skip)]
    #[sqlx(default)]
    score: Option<f64>,
    #[serde(skip)]
    sorted_by: Timestamp,
    #[serde(skip)]
    read_at: Timestamp,
}

#[derive(Serialize, JsonSchema, FromRow)]
pub struct TicketSummary {
    pub id: TicketId,
    subject: String,
    status: Status,
    priority: Priority,
    customer_name: Option<String>,
    assigned_to: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
    /// An imported ticket's old id.
    #[serde(skip_serializing_if = "Option::is_none")]
    external_id: Option<String>,
    /// For a text search: the text around a match.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[sqlx(default)]
    snippet: Option<String>,
}

impl TicketSummary {
    /// How all but its snippet is read from `tickets t`.
    pub(super) const COLUMNS: &str = "t.id, t.subject, t.status, t.priority, t.created_at, t.external_id,
        shown_updated_at(t.id, t.updated_at) AS updated_at,
        (SELECT name FROM users WHERE id = t.customer_id) AS customer_name,
        (SELECT name FROM users WHERE id = t.assignee_id) AS assigned_to";

    pub(super) fn by_creation(&self) -> Position {
        (self.created_at, self.id.0)
    }
}

impl Operation for SearchTickets {
    type Output = Tickets;

    const SPEC: Spec = Spec {
        name: "search_tickets",
        category: "ticket",
        effect: Effect::Read,
        roles: Role::ANYONE,
        example: r#"{"priority": "urgent", "unresolved": true, "sort": "oldest"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<Tickets> {
        let fields = row_fields::column(self.fields.as_ref().map_or(&[], |fields| &fields.0), call)?;
        let columns = format!("{}{fields}", TicketSummary::COLUMNS);
        let order = match self.sort {
            Order::Relevance => return self.best_first(&columns, call).await,
            Order::Due if call.caller.role == Role::Customer => {
                return Err(ToolError::invalid("sort", "due times are internal. Choose another order."));
            }
            Order::Due => by_deadline("t.due_at"),
            Order::Newest => Sort::Newest.of("t"),
            Order::Oldest => Sort::Oldest.of("t"),
            Order::RecentlyUpdated => Sort::RecentlyUpdated.with_updated_at("t", updated_at(&call.tx)),
            Order::LeastRecentlyUpdated => Sort::LeastRecentlyUpdated.with_updated_at("t", updated_at(&call.tx)),
        };
        self.in_order(order, &columns, call).await
    }
}

impl SearchTickets {
    async fn in_order(&self, order: (String, &str, &str), columns: &str, call: &mut Call<'_>) -> Result<Tickets> {
        let mut pager = self.paging.start::<Position>(self)?;
        let mut tickets = Vec::new();
        for stretch in
            Stretch::all(self.filters.created_before.filter(|_| self.sort == Order::RecentlyUpdated), &call.tx)
        {
            tickets.extend(self.fetch(&order, columns, &pager, stretch, call).await?);
            if tickets.len() >= pager.rows_to_fetch() as usize {
                break;
            }
        }
        let closest = if tickets.is_empty() && pager.after.is_none() { self.closest(call).await? } else { None };
        let changed_while_paging = self.shifted(&mut pager, tickets.first(), call).await?;
        let page = pager.finish(&mut tickets, |row| (row.sorted_by, row.ticket.id.0))?;
        Ok(Tickets { page, tickets, closest, changed_while_paging })
    }

    async fn fetch(
        &self,
        (time, beyond, direction): &(String, &str, &str),
        columns: &str,
        pager: &Pager,
        stretch: Stretch,
        call: &mut Call<'_>,
    ) -> Result<Vec<Row>> {
        let mut sql = QueryBuilder::new(format!("SELECT {columns}, {time} AS sorted_by, now() AS read_at"));
        if let Some(words) = &self.filters.query {
            sql.push(", ticket_snippet(t.id, t.subject, t.description, search_stem(");
            sql.push_bind(words.as_str()).push(")) AS snippet");
        }
        sql.push(" FROM tickets t");
        self.filters.push_where(&mut sql, &mut call.tx).await?;
        stretch.push_condition(&mut sql);
        if let Some((after_time, after_id)) = pager.after {
            sql.push(format_args!(" AND ({time}, t.id) {beyond} ("));
            sql.push_bind(after_time).push(", ").push_bind(after_id).push(")");
        }
        // The clamped number is written out: with a bound LIMIT, PostgreSQL plans every call afresh.
        sql.push(format_args!(" ORDER BY {time} {direction}, t.id {direction} LIMIT {}", pager.rows_to_fetch()));
        Ok(call.tx.rows(sql.build()).await?)
    }

    async fn best_first(&self, columns: &str, call: &mut Call<'_>) -> Result<Tickets> {
        let Some(words) = &self.filters.query else {
            return Err(ToolError::invalid("sort", "relevance needs a `query`. Give one, or choose another order."));
        };
        let mut pager = self.paging.start::<Place>(self)?;
        let ranking = Ranking::of(Target::Words(words.as_str()), &self.filters, pager.after, &mut call.tx).await?;
        let mut tickets: Vec<Row> =
            ranking.rows(&ranked(columns), pager.rows_to_fetch() as usize, &mut call.tx).await?;
        let changed_while_paging = self.shifted(&mut pager, tickets.first(), call).await?;
        let page = pager.finish(&mut tickets, |row| ranking.place(row.score, row.ticket.by_creation()))?;
        Ok(Tickets { page, tickets, closest: None, changed_while_paging })
    }

    /// `first` is this page's first row. Only a later page asks the database.
    async fn shifted(
        &self,
        pager: &mut Pager<impl Serialize>,
        first: Option<&Row>,
        call: &mut Call<'_>,
    ) -> Result<Option<Shifted>> {
        if matches!(self.sort, Order::Newest | Order::Oldest) {
            return Ok(None);
        }
        let top = first.filter(|_| self.sort == Order::RecentlyUpdated).map(|row| row.sorted_by);
        let Some(began) = pager.watch(first.map(|row| row.read_at), top) else { return Ok(None) };
        let (mut sql, mut filters) = (QueryBuilder::new("SELECT t.id FROM tickets t"), self.filters.clone());
        let any_of = filters.query.take_if(|_| self.sort == Order::Relevance);
        filters.push_where(&mut sql, &mut call.tx).await?;
        if let Some(any_of) = any_of {
            words::push_matching_any(&mut sql, any_of.as_str(), &call.tx);
        }
        Shifted::push_conditions(&mut sql, updated_at(&call.tx), began);
        Ok(Shifted::of(kind::Ticket::PREFIX, &call.tx.values(sql.build()).await?))
    }

    async fn closest(&self, call: &mut Call<'_>) -> Result<Option<Vec<Row>>> {
        // Of a single word there is no part to find.
        let has_parts = |words: &&str| !words.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let Some(words) = self.filters.query.as_ref().map(Text::as_str).filter(has_parts) else { return Ok(None) };
        let ranking = Ranking::of(Target::Words(words), &self.filters, None, &mut call.tx).await?;
        let rows = ranking.rows(&ranked(TicketSummary::COLUMNS), CLOSEST, &mut call.tx).await?;
        Ok((!rows.is_empty()).then_some(rows))
    }
}

fn ranked(columns: &str) -> String {
    format!(
        "{columns}, t.created_at AS sorted_by, now() AS read_at, score, shown_score(score) AS relevance,
         ticket_snippet(t.id, t.subject, t.description, stem) AS snippet"
    )
}
