//! The agent's side of an approval: asking, and learning the answer.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use sqlx::query;
use sqlx::types::Json;
use tickets_db::Tx;

use super::{ApprovalId, ApprovalStatus};
use crate::access::{Caller, Granted};
use crate::arguments::formatted_values;
use crate::changes::Change;
use crate::dispatch::Request;
use crate::error::{Result, ToolError};
use crate::options::Options;

/// What a write did before it was rolled back.
pub struct Preview {
    pub changes: Vec<Change>,
    pub way_out: Option<&'static str>,
    pub sealed: Map<String, Value>,
}

pub async fn add(
    tx: &mut Tx,
    options: &Options,
    caller: &Caller,
    granted: Granted<'_>,
    request: &Request,
    preview: Preview,
) -> Result<ApprovalId> {
    let identity = caller.identity();
    tx.execute(query("SELECT pg_advisory_xact_lock(hashtextextended($1, 1))").bind(&identity)).await?;
    let count = query("SELECT count(*) FROM approvals WHERE caller = $1 AND status = 'pending' AND expires_at > now()");
    if tx.value::<i64>(count.bind(&identity)).await? >= options.max_pending.into() {
        let limit = options.max_pending;
        return Err(ToolError::refused(format!(
            "{limit} of your writes are pending already. Wait until a person decides some."
        )));
    }

    let mut mentions = mentioned_in(&preview.changes);
    for (format, value) in formatted_values(&granted.entry().definition().rules, &mut request.arguments.clone()) {
        mentions.extend(value.as_str().filter(|_| format.starts_with("id:")).map(str::to_owned));
    }
    let insert = query(
        "INSERT INTO approvals (caller, user_id, role, agent, api_key_id, operation, arguments, changes, mentions,
                                fingerprint, idempotency_key, warning, expires_at, oauth_client)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, 'It ' || $12 || '.', now() + $13 * interval '1 second', $14)
         RETURNING id",
    )
    .bind(&identity)
    .bind(caller.user)
    .bind(caller.role)
    .bind(caller.tools.agent())
    .bind(caller.key)
    .bind(granted.entry().spec.name)
    .bind(&request.arguments)
    .bind(Json(&preview.changes))
    .bind(Vec::from_iter(mentions))
    .bind(&request.fingerprint)
    .bind(&request.idempotency_key)
    .bind(preview.way_out)
    .bind(i64::from(options.approval_seconds))
    .bind(&caller.oauth_client);
    let id: ApprovalId = tx.value(insert).await?;

    let forget =
        "DELETE FROM approval_secrets WHERE (SELECT expires_at FROM approvals WHERE id = approval_id) <= now()";
    tx.execute(query(forget)).await?;
    if !preview.sealed.is_empty() {
        let keep = query("INSERT INTO approval_secrets (approval_id, sealed) VALUES ($1, $2)");
        tx.execute(keep.bind(id).bind(Json(&preview.sealed))).await?;
    }
    Ok(id)
}

/// The records whose purge must empty this approval.
pub(super) fn mentioned_in(changes: &[Change]) -> BTreeSet<String> {
    let ids_in = |change: &Change| {
        let references = change.before.iter().chain(&change.after).filter(|(column, _)| column.ends_with("_id"));
        let references = references.filter_map(|(_, id)| Some(id.as_str()?.to_owned()));
        references.chain(change.record_id.clone()).chain(change.ticket_id.clone()).collect::<Vec<_>>()
    };
    changes.iter().flat_map(ids_in).collect()
}

/// For a repeated call: its result if it was applied, and an error if it waits, was rejected or has failed.
/// `None` if it may be asked anew, because the last request expired or its failure has been reported.
pub async fn status_of(request: &Request, tx: &mut Tx) -> Result<Option<Value>> {
    let find = query(
        "SELECT id, status, fingerprint, result FROM approvals
         WHERE (fingerprint = $1 OR idempotency_key = $2)
           AND CASE WHEN status = 'failed' THEN fingerprint = $1 AND NOT failure_reported ELSE expires_at > now() END
         ORDER BY id DESC LIMIT 1",
    );
    let found: Option<(ApprovalId, ApprovalStatus, Vec<u8>, Option<Value>)> =
        tx.row(find.bind(&request.fingerprint).bind(&request.idempotency_key)).await?;
    let Some((id, status, fingerprint, result)) = found else { return Ok(None) };
    request.require_same(&fingerprint)?;
    match (status, result) {
        (ApprovalStatus::Pending, _) => Err(ToolError::Waiting(id)),
        (ApprovalStatus::Applied, Some(mut result)) => {
            let note = "This call was approved and applied earlier. To do it once more, give a new idempotency_key.";
            result["approval"] = json!({ "id": id, "status": status, "note": note });
            Ok(Some(result))
        }
        (ApprovalStatus::Applied, None) => {
            Err(ToolError::refused(format!("Approval {id} was applied. A purge has since erased the stored result.")))
        }
        (ApprovalStatus::Failed, _) => {
            let report = query("UPDATE approvals SET failure_reported = true WHERE id = $1 RETURNING failure");
            let reason: String = tx.value(report.bind(id)).await?;
            Err(ToolError::refused(format!(
                "Approval {id} failed, so nothing changed. {reason} The same call again asks for approval anew."
            )))
        }
        (ApprovalStatus::Rejected, _) => Err(ToolError::refused(format!(
            "Approval {id} was rejected by a person, so nothing changed. Do not ask again."
        ))),
    }
}
