//! Writes that wait for a person. No operation can list or decide one.

mod decide;
pub(crate) mod queue;

pub use decide::{Approver, Decision, Verdict, decide};
use serde::Serialize;
use serde_json::{Map, Value};
use sqlx::{AssertSqlSafe, query};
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

impl Approval {
    pub fn may_be_decided_by(&self, role: Role) -> bool {
        may_decide(role, &self.operation, &self.arguments)
    }
}

/// A person may approve only what they could do themselves.
fn may_decide(role: Role, operation: &str, arguments: &Value) -> bool {
    let allowed =
        || catalog::all().iter().any(|entry| entry.spec.name == operation && entry.spec.roles.contains(&role));
    role == Role::Admin || role == Role::Staff && allowed() && arguments["purge"] != true
}

/// The requests that still wait, oldest first.
pub async fn pending(database: &Database, tenant: i64) -> Result<Vec<Approval>> {
    select(database, tenant, "a.status = 'pending' AND a.expires_at > now() ORDER BY a.id", None).await
}

/// The requests decided last, newest first.
pub async fn recent(database: &Database, tenant: i64, limit: i64) -> Result<Vec<Approval>> {
    select(database, tenant, "a.decided_at IS NOT NULL ORDER BY a.decided_at DESC, a.id", Some(limit)).await
}

async fn select(database: &Database, tenant: i64, which: &'static str, limit: Option<i64>) -> Result<Vec<Approval>> {
    let sql = format!(
        "SELECT a.id, a.status, a.operation, a.arguments, a.changes, a.warning, a.agent, a.created_at, a.expires_at,
                a.decided_by, a.failure,
                coalesce((SELECT coalesce(email, name) FROM users WHERE id = a.user_id), 'a purged user') AS requested_by,
                (SELECT coalesce(jsonb_object_agg('TKT-' || id, subject), '{{}}') FROM tickets WHERE id = ANY (ARRAY(
                     SELECT substr(change ->> 'ticket_id', 5)::bigint FROM jsonb_array_elements(a.changes) change))
                     AND created_at <= a.created_at) AS subjects
         FROM approvals a WHERE {which} LIMIT $1"
    );
    Ok(database.read(Scope::team(tenant)).rows(query(AssertSqlSafe(sql)).bind(limit)).await?)
}
