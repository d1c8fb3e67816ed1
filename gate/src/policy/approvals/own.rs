//! What a caller may know of its own requests.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, query};

use super::conversation::{self, Detail};
use super::{ApprovalId, ApprovalStatus, ItemOutcome, STATUS};
use crate::access::{Caller, Role};
use crate::catalog::Context;
use crate::catalog::{Call, Change, Effect, Operation, Spec};
use crate::db::Tx;
use crate::policy::delivery::Delivery;
use crate::values::error::{Result, ToolError};
use crate::values::paging::{Page, Paging};
use crate::values::types::Timestamp;
use crate::values::window::fitting_prefix;

/// The causes of all failed items together, so that they fit in a result beside the records.
const ITEM_CAUSE_BYTES: usize = 8_000;

#[derive(Serialize, JsonSchema, sqlx::FromRow)]
pub struct Standing {
    pub id: ApprovalId,
    pub status: ApprovalStatus,
    pub operation: String,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_at: Option<Timestamp>,
    /// What in your rules, scope or budget made it wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_because: Option<String>,
    /// Why the person rejected it, or some of its items.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Why it could not be applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The person changed its text before approving it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub edited: bool,
    /// Only for a batch that was not applied whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[sqlx(json(nullable))]
    pub items: Option<Vec<ItemOutcome>>,
    /// An earlier request for the same thing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repeats: Option<String>,
    #[serde(flatten)]
    #[sqlx(json)]
    pub delivery: Delivery,
    /// Where a person decides it.
    #[sqlx(skip)]
    pub link: String,
}

/// `a.caller = $1` keeps a caller to its own. The table is the team's, so a customer's call has to look as the team.
async fn select(
    context: &Context,
    caller: &Caller,
    sql: sqlx::query::Query<'_, sqlx::Postgres, sqlx::postgres::PgArguments>,
    tx: &mut Tx,
) -> Result<Vec<Standing>> {
    let scope = tx.scope();
    tx.switch_scope(scope.as_team()).await?;
    let within = tx.narrow(None).await?;
    let mut found: Vec<Standing> = tx.rows(sql).await?;
    tx.narrow(within).await?;
    tx.switch_scope(scope).await?;
    for standing in &mut found {
        standing.link = link(context, standing.id);
        standing.asked_because.take_if(|_| caller.role == Role::Customer);
        standing.delivery = std::mem::take(&mut standing.delivery).told_to(caller.role);
        let items = standing.items.iter_mut().flatten().filter_map(|item| item.reason.as_mut());
        let mut causes: Vec<&mut String> = items.collect();
        let room = ITEM_CAUSE_BYTES / causes.len().max(1);
        causes.iter_mut().for_each(|cause| cause.truncate(fitting_prefix(cause, room).len()));
        // A cause can quote internal fields, and names who changed them.
        for cause in causes.into_iter().chain(&mut standing.failure).filter(|_| caller.role == Role::Customer) {
            *cause = "Something that it depends on has changed.".into();
        }
    }
    Ok(found)
}

fn own_where(context: &Context, rest: &str) -> AssertSqlSafe<String> {
    let delivery = Delivery::of_request(context.gate.catalog(), "NULL");
    AssertSqlSafe(format!(
        "SELECT a.id, {STATUS} AS status, a.operation, a.created_at, a.expires_at, a.decided_at, a.reason, a.failure,
                a.edit IS NOT NULL AS edited, a.items, a.repeats, a.asked_because, {delivery} AS delivery
         FROM approvals a WHERE a.caller = $1 AND {rest}"
    ))
}

pub(super) async fn standing(context: &Context, caller: &Caller, id: ApprovalId, tx: &mut Tx) -> Result<Standing> {
    let sql = query(own_where(context, "a.id = $2")).bind(caller.identity()).bind(id);
    select(context, caller, sql, tx).await?.pop().ok_or_else(|| ToolError::not_found("approval", id))
}

/// Those of `ids` that are the caller's own.
pub async fn standings(context: &Context, caller: &Caller, ids: &[ApprovalId]) -> Result<Vec<Standing>> {
    let sql = query(own_where(context, "a.id = ANY($2) ORDER BY a.id")).bind(caller.identity()).bind(ids);
    select(context, caller, sql, &mut context.database.read(caller.scope())).await
}

fn link(context: &Context, id: ApprovalId) -> String {
    format!("{}/approvals/{id}", context.options.mail.public_url())
}

/// The error of `tool` as its caller reads it. For a write that waits, that includes what the reviewer is told, and where.
pub async fn explain(context: &Context, caller: &Caller, tool: &str, error: &ToolError) -> String {
    if let (ToolError::TimedOut, Some(granted)) = (error, context.gate.find(caller.role, &caller.tools, tool)) {
        return format!("{error} {}", granted.entry().advice_on_timeout());
    }
    let ToolError::Waiting(id) = *error else { return error.to_string() };
    let remarks = remarks(context, caller, id).await.inspect_err(|error| tracing::error!(%error, "cannot read {id}"));
    let remarks: String = remarks.unwrap_or_default().iter().map(|remark| format!(" {remark}")).collect();
    format!("{error}{remarks} A person decides at {}", link(context, id))
}

async fn remarks(context: &Context, caller: &Caller, id: ApprovalId) -> sqlx::Result<Vec<String>> {
    let (catalog, mut tx) = (context.gate.catalog(), context.database.read(caller.scope().as_team()));
    let sql = query("SELECT repeats, warning, asked_because, changes FROM approvals WHERE id = $1").bind(id);
    let found = tx.row::<(Option<String>, Option<String>, Option<String>, Json<Vec<Change>>)>(sql).await?;
    let Some((repeats, warning, because, changes)) = found else { return Ok(Vec::new()) };
    let threads = conversation::threads(catalog, caller.role, &changes);
    let held = conversation::news_of(catalog, id, threads, Detail::BRIEF, &mut tx).await?;
    let held = held.map(|_| "It is held, because someone has written since it was asked for.".to_owned());
    Ok([because.filter(|_| caller.role != Role::Customer), warning, repeats, held].into_iter().flatten().collect())
}

/// Learn how one of your writes that waited for a person ended, and why. Use it when you have the
/// request's id; it never asks again, as repeating the write can.
#[derive(Deserialize, JsonSchema)]
pub struct ApprovalGet {
    /// Such as APR-12.
    approval_id: ApprovalId,
}

#[derive(Serialize, JsonSchema)]
pub struct OneApproval {
    approval: Standing,
}

impl Operation for ApprovalGet {
    type Output = OneApproval;

    const SPEC: Spec = Spec {
        name: "approval_get",
        category: "approval",
        effect: Effect::Read,
        roles: Role::ANYONE,
        example: r#"{"approval_id": "APR-1"}"#,
    };

    async fn run(self, call: &mut Call<'_>) -> Result<OneApproval> {
        Ok(OneApproval { approval: standing(call.context(), call.caller, self.approval_id, &mut call.tx).await? })
    }
}

/// List your own requests for a person's approval, newest first. Use it to see which of your writes
/// are still pending, and which were applied or rejected.
#[derive(Deserialize, Serialize, JsonSchema)]
pub struct ApprovalList {
    /// Only those with this status.
    status: Option<ApprovalStatus>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Approvals {
    #[serde(flatten)]
    page: Page,
    approvals: Vec<Standing>,
}

impl Operation for ApprovalList {
    type Output = Approvals;

    const SPEC: Spec = Spec { name: "approval_list", example: r#"{"status": "pending"}"#, ..ApprovalGet::SPEC };

    async fn run(self, call: &mut Call<'_>) -> Result<Approvals> {
        let pager = self.paging.start(&self)?;
        let (before_time, before_id) = pager.before();
        let sql = query(own_where(
            call.context(),
            &format!(
                "coalesce({STATUS} = $2, true) AND (a.created_at, a.id) < ($3, $4) ORDER BY a.created_at DESC, a.id DESC LIMIT $5"
            ),
        ));
        let sql = sql.bind(call.caller.identity()).bind(self.status).bind(before_time).bind(before_id);
        let mut approvals = select(call.context(), call.caller, sql.bind(pager.rows_to_fetch()), &mut call.tx).await?;
        Ok(Approvals { page: pager.finish(&mut approvals, |it| (it.created_at, it.id.0))?, approvals })
    }
}
