//! The person's side of an approval.

use serde_json::{Map, Value};
use sqlx::query;
use sqlx::types::Json;
use tickets_db::{Scope, Tx};

use super::queue::mentioned_in;
use super::{ApprovalId, ApprovalStatus, may_decide};
use crate::access::keys::KeyId;
use crate::access::{Caller, Role, Tools};
use crate::audit;
use crate::changes::{self, Change};
use crate::dispatch::{Request, Server};
use crate::error::{Result, ToolError};
use crate::operation::{Secrets, ShownOnce};
use crate::types::UserId;

pub struct Approver {
    /// As the audit log will show it.
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    Reject,
}

pub enum Decision {
    Applied {
        shown_once: Vec<ShownOnce>,
    },
    Rejected,
    /// Nothing changed, for this reason. The agent may ask again.
    Failed(String),
}

#[derive(sqlx::FromRow)]
struct Waiting {
    id: ApprovalId,
    status: ApprovalStatus,
    expired: bool,
    user_id: UserId,
    role: Role,
    agent: Option<String>,
    api_key_id: Option<KeyId>,
    oauth_client: Option<String>,
    operation: String,
    #[sqlx(flatten)]
    request: Request,
    changes: Json<Vec<Change>>,
    sealed: Option<Json<Map<String, Value>>>,
}

/// The write, its audit entries and the decision commit together, under a row lock, so it runs exactly once.
pub async fn decide(
    server: &Server,
    tenant: i64,
    id: ApprovalId,
    approver: &Approver,
    verdict: Verdict,
) -> Result<Decision> {
    let mut tx = server.database.write(Scope::team(tenant)).await?;
    let waiting = match lock_waiting(&mut tx, id, approver).await {
        Ok(waiting) => waiting,
        Err(error) => return tx.rollback().await.map_or_else(|cause| Err(cause.into()), |()| Err(error)),
    };
    let caller = Caller {
        tenant,
        user: waiting.user_id,
        role: waiting.role,
        tools: waiting.agent.clone().map_or(Tools::All { no_approval: false }, Tools::Agent),
        key: waiting.api_key_id,
        oauth_client: waiting.oauth_client.clone(),
    };
    let approved_by = Some(approver.name.as_str()).filter(|_| verdict == Verdict::Approve);
    let call_id = audit::begin_call(&mut tx, &caller, &waiting.operation, Some((id, approved_by))).await?;
    let decision;
    (decision, tx) = match verdict {
        Verdict::Approve => waiting.apply(server, &caller, call_id, tx).await?,
        Verdict::Reject => (Decision::Rejected, tx),
    };

    let (status, failure) = match &decision {
        Decision::Applied { .. } => (ApprovalStatus::Applied, None),
        Decision::Rejected => (ApprovalStatus::Rejected, None),
        Decision::Failed(reason) => (ApprovalStatus::Failed, Some(reason)),
    };
    if status != ApprovalStatus::Applied {
        audit::add_refusal(&mut tx, None, &format!("approval_{status}")).await?;
    }
    let record =
        query("UPDATE approvals SET status = $2, failure = $3, decided_by = $4, decided_at = now() WHERE id = $1");
    tx.execute(record.bind(id).bind(status).bind(failure).bind(&approver.name)).await?;
    tx.execute(query("DELETE FROM approval_secrets WHERE approval_id = $1").bind(id)).await?;
    tx.commit().await?;
    Ok(decision)
}

async fn lock_waiting(tx: &mut Tx, id: ApprovalId, approver: &Approver) -> Result<Waiting> {
    let lock = query(
        "SELECT a.*, a.expires_at <= now() AS expired, (SELECT sealed FROM approval_secrets WHERE approval_id = a.id)
         FROM approvals a WHERE a.id = $1 FOR NO KEY UPDATE",
    );
    let found: Option<Waiting> = tx.row(lock.bind(id)).await?;
    match found.filter(|waiting| may_decide(approver.role, &waiting.operation, &waiting.request.arguments)) {
        None => Err(ToolError::not_found("approval", id)),
        Some(Waiting { status: ApprovalStatus::Pending, expired: true, .. }) => {
            Err(ToolError::refused(format!("{id} has expired. The agent can ask again.")))
        }
        Some(waiting) if waiting.status == ApprovalStatus::Pending => Ok(waiting),
        Some(Waiting { status, .. }) => Err(ToolError::refused(format!("{id} is already decided: {status}."))),
    }
}

impl Waiting {
    async fn apply(self, server: &Server, caller: &Caller, call_id: i64, mut tx: Tx) -> Result<(Decision, Tx)> {
        let granted = server.gate.find(caller.role, &caller.tools, &self.operation);
        let still_in = is_still_in(caller, &mut tx).await?;
        let Some(granted) = granted.filter(|_| still_in) else {
            return Ok((Decision::Failed("Whoever asked no longer has permission for it.".into()), tx));
        };
        tx.execute(query("SAVEPOINT approved")).await?;
        let secrets = Secrets { sealed: self.sealed.unwrap_or_default().0, replaying: true, shown_once: Vec::new() };
        let (output, mut tx, secrets) =
            server.invoke(caller, granted, self.request.arguments.clone(), tx, secrets).await;
        let failure = match output.and_then(|output| output.to_value()) {
            // Not the request's fault, so it goes on waiting.
            Err(error @ (ToolError::Internal(_) | ToolError::TimedOut | ToolError::Contended)) => {
                tracing::error!(?error, "cannot apply an approval");
                return Err(error);
            }
            Err(error) => error.to_string(),
            Ok(output) => {
                let made = changes::of_call(&mut tx, call_id).await?;
                if changes::match_preview(&self.changes, &made) {
                    self.request.remember(&output, &mut tx).await?;
                    // New records now have their real ids. A purge has emptied its own request, which stays so.
                    let keep = query(
                        "UPDATE approvals SET result = $2, mentions = mentions || $3,
                                changes = CASE WHEN changes = '[]' THEN changes ELSE $4 END WHERE id = $1",
                    );
                    let mentions = Vec::from_iter(mentioned_in(&made));
                    tx.execute(keep.bind(self.id).bind(output).bind(mentions).bind(Json(&made))).await?;
                    return Ok((Decision::Applied { shown_once: secrets.shown_once }, tx));
                }
                "A field that it touches, or who can see it, has changed since it was asked for.".to_owned()
            }
        };
        tx.execute(query("ROLLBACK TO approved")).await?;
        tx.switch_scope(Scope::team(caller.tenant)).await?;
        Ok((Decision::Failed(failure), tx))
    }
}

/// Whether the caller could still authenticate: its key works, and its user has its role.
async fn is_still_in(caller: &Caller, tx: &mut Tx) -> sqlx::Result<bool> {
    let role = query(
        "SELECT role FROM users u WHERE id = $1 AND deleted_at IS NULL AND active
         AND ($2::bigint IS NULL OR EXISTS (SELECT FROM api_keys k, find_key(k.secret_hash) WHERE k.id = $2))",
    );
    let roles: Vec<Role> = tx.values(role.bind(caller.user).bind(caller.key)).await?;
    Ok(roles.iter().any(|role| role.covers(caller.role)))
}
