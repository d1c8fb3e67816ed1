//! Writes that wait for a person. No operation can list or decide one.

mod decide;
pub(crate) mod queue;

pub use decide::{Approver, Decision, Verdict, decide};
use serde::Serialize;
use serde_json::{Map, Value};
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, Postgres, query};
use tickets_db::{Database, Scope};

use crate::access::Role;
use crate::catalog;
use crate::changes::Change;
use crate::error::Result;
use crate::types::{Id, Timestamp, choice, kind};

pub type ApprovalId = Id<kind::Approval>;

choice! {
    pub enum ApprovalStatus { Pending = "pending", Applied = "applied", Rejected = "rejected", Failed = "failed" }
}

/// A request as its approver sees it.
#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct Approval {
    pub id: ApprovalId,
    pub status: ApprovalStatus,
    pub operation: String,
    /// With secrets masked.
    pub arguments: Value,
    /// What it did when it was run and rolled back. A new record's id is provisional.
    #[sqlx(json)]
    pub changes: Vec<Change>,
    pub warning: Option<String>,
    pub agent: Option<String>,
    pub requested_by: String,
    /// The subject of each ticket that it touches, by id.
    #[sqlx(json)]
    pub subjects: Map<String, Value>,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub decided_by: Option<String>,
    pub failure: Option<String>,
}

/// The most requests that are loaded at once.
pub const PAGE_SIZE: usize = 1000;

pub struct Pending {
    /// At most [`PAGE_SIZE`], oldest first.
    pub oldest: Vec<Approval>,
    /// How many wait in all.
    pub total: usize,
}

/// A person may approve only what they could do themselves.
fn may_decide(role: Role, operation: &str, arguments: &Value) -> bool {
    let allowed =
        || catalog::all().iter().any(|entry| entry.spec.name == operation && entry.spec.roles.contains(&role));
    role == Role::Admin || role == Role::Staff && allowed() && arguments["purge"] != true
}

/// [`may_decide`] in SQL, so that requests which are for someone else cannot fill a page.
const DECIDABLE: &str = "($1 OR a.operation = ANY ($2) AND a.arguments -> 'purge' IS DISTINCT FROM 'true')";

fn decidable_by(role: Role, sql: String) -> Query<'static, Postgres, PgArguments> {
    let names = catalog::all().iter().map(|entry| entry.spec.name);
    let operations: Vec<&str> = names.filter(|name| may_decide(role, name, &Value::Null)).collect();
    query(AssertSqlSafe(sql)).bind(role == Role::Admin).bind(operations)
}

/// The requests that wait for someone of this role.
pub async fn pending(database: &Database, tenant: i64, role: Role) -> Result<Pending> {
    let waits = "a.status = 'pending' AND a.expires_at > now()";
    let oldest = select(database, tenant, role, &format!("{waits} ORDER BY a.id"), PAGE_SIZE).await?;
    let mut total = oldest.len();
    if total == PAGE_SIZE {
        let count = decidable_by(role, format!("SELECT count(*) FROM approvals a WHERE {DECIDABLE} AND {waits}"));
        total = total.max(database.read(Scope::team(tenant)).value::<i64>(count).await? as usize);
    }
    Ok(Pending { oldest, total })
}

/// The requests decided last, newest first.
pub async fn recent(database: &Database, tenant: i64, role: Role, limit: usize) -> Result<Vec<Approval>> {
    select(database, tenant, role, "a.decided_at IS NOT NULL ORDER BY a.decided_at DESC, a.id", limit).await
}

async fn select(database: &Database, tenant: i64, role: Role, which: &str, limit: usize) -> Result<Vec<Approval>> {
    let sql = format!(
        "SELECT a.id, a.status, a.operation, a.arguments, a.changes, a.warning, a.agent, a.created_at, a.expires_at,
                a.decided_by, a.failure,
                coalesce((SELECT coalesce(email, name) FROM users WHERE id = a.user_id), 'a purged user') AS requested_by,
                (SELECT coalesce(jsonb_object_agg('TKT-' || id, subject), '{{}}') FROM tickets WHERE id = ANY (ARRAY(
                     SELECT substr(change ->> 'ticket_id', 5)::bigint FROM jsonb_array_elements(a.changes) change))
                     AND created_at <= a.created_at) AS subjects
         FROM approvals a WHERE {DECIDABLE} AND {which} LIMIT {limit}"
    );
    Ok(database.read(Scope::team(tenant)).rows(decidable_by(role, sql)).await?)
}
