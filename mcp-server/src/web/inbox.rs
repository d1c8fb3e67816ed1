//! Listing and deciding a tenant's waiting writes.

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::{Form, State};
use axum::http::{HeaderMap, StatusCode};

use super::Site;
use super::inbox_page::{Inbox, Outcome};
use super::layout::{Page, Problem};
use super::session::Session;
use crate::approvals::{self, ApprovalId, Decision, PAGE_SIZE, Pending, Verdict};
use crate::dispatch::Server;
use crate::error::ToolError;
use crate::review::Names;
use crate::types::{Kind, kind, parse_id};

const RECENT: usize = 20;

pub async fn show(State(site): State<Arc<Site>>, session: Session) -> Result<Page, Problem> {
    Ok(load(&site.server, &session).await?.page(&session, None))
}

/// Answers with the page itself, not a redirect, since new secrets are stored nowhere to be shown later.
pub async fn decide(
    State(site): State<Arc<Site>>,
    session: Session,
    request: HeaderMap,
    Form(form): Form<Vec<(String, String)>>,
) -> Result<Page, Problem> {
    let values = |name: &'static str| form.iter().filter(move |(key, _)| key == name).map(|(_, value)| value.as_str());
    session.check_form(&request, values("csrf").next().unwrap_or_default())?;
    let malformed = || Problem(StatusCode::BAD_REQUEST, "This is not the inbox's form, so nothing was decided.");
    let verdict = match values("verdict").collect::<Vec<_>>()[..] {
        ["approve"] => Verdict::Approve,
        ["reject"] => Verdict::Reject,
        _ => return Err(malformed()),
    };
    // Oldest first, whatever their groups: the order in which they were asked for.
    let ids: Option<BTreeSet<i64>> = values("id").map(|id| parse_id(kind::Approval::PREFIX, id)).collect();
    let ids = ids.filter(|ids| ids.len() <= PAGE_SIZE).ok_or_else(malformed)?;

    let mut outcome = Outcome::default();
    for id in ids.into_iter().map(ApprovalId::new) {
        match approvals::decide(&site.server, session.tenant, id, &session.approver, verdict).await {
            Ok(Decision::Applied { shown_once }) => {
                outcome.applied += 1;
                outcome.secrets.extend(shown_once);
            }
            Ok(Decision::Rejected) => outcome.rejected += 1,
            Ok(Decision::Failed(reason)) => outcome.failures.push((id, reason)),
            Err(error) => {
                if let ToolError::Internal(cause) = &error {
                    tracing::error!(%id, ?cause, "cannot decide");
                }
                outcome.failures.push((id, error.to_string()));
            }
        }
    }
    // The outcome may hold the only copy of a secret, so it is shown even if the rest cannot be.
    Ok(match load(&site.server, &session).await {
        Ok(inbox) => inbox.page(&session, Some(&outcome)),
        Err(Problem(_, problem)) => outcome.page(problem),
    })
}

async fn load(Server { database, .. }: &Server, session: &Session) -> Result<Inbox, Problem> {
    let role = session.approver.role;
    let Pending { oldest: pending, total: waiting } = approvals::pending(database, session.tenant, role).await?;
    let recent = approvals::recent(database, session.tenant, role, RECENT).await?;
    let names = Names::load(database, session.tenant, &pending).await?;
    Ok(Inbox { waiting, pending, recent, names })
}
