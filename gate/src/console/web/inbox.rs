//! Listing a tenant's waiting writes, keeping that list true while it is open, and deciding several at once.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::extract::{Form, Query, State};
use axum::http::HeaderMap;
use axum::response::{Html, IntoResponse};
use serde::Deserialize;

use super::inbox_page::Inbox;
use super::layout::{LAYOUT, Page, Problem};
use super::outcome::{MALFORMED, Outcome, Submitted};
use super::session::Session;
use super::{Site, undelivered};
use crate::console::review::records::{self, Depth, Record};
use crate::db::Scope;
use crate::policy::Server;
use crate::policy::approvals::list::{self, Listing, PAGE_SIZE, Which};
use crate::policy::approvals::pulse;
use crate::policy::approvals::{ApprovalId, ApprovalStatus, conversation, stale};
use crate::serve::quiet;
use crate::values::types::{Kind, kind, parse_id};

const QUESTION: Depth = Depth { messages: 1, skipped: 0, characters: 600, only_from_outsiders: true };

#[derive(Deserialize)]
pub struct Place {
    page: Option<usize>,
}

pub async fn show(
    State(site): State<Arc<Site>>,
    session: Session,
    Query(place): Query<Place>,
) -> Result<Page, Problem> {
    page(&site.server, &session, place.page.unwrap_or(1).max(1), None).await
}

/// Answers with the page itself. Sending the same form again gives the same outcome, and does nothing twice.
pub async fn decide(
    State(site): State<Arc<Site>>,
    session: Session,
    request: HeaderMap,
    Form(form): Form<Submitted>,
) -> Result<Page, Problem> {
    let ruling = form.ruling(&session, &request)?;
    let mut outcome = Outcome::default();
    // Oldest first, whatever their groups: the order in which they were asked for.
    for id in numbers(form.values("id"))? {
        outcome.decide(&site.server, &session, ApprovalId::new(id), &ruling).await;
    }
    Ok(outcome.shown_in(page(&site.server, &session, 1, Some(&outcome)).await))
}

#[derive(Deserialize)]
pub struct Known {
    entry: i64,
}

pub async fn pulse(
    State(site): State<Arc<Site>>,
    session: Session,
    Query(known): Query<Known>,
) -> Result<impl IntoResponse, Problem> {
    let (database, asked_at) = (&site.server.database, Instant::now());
    let mut tx = database.read(Scope::team(session.tenant));
    let pulse = pulse::take(site.server.gate.catalog(), session.approver.role, known.entry, &mut tx).await?;
    Ok((quiet::mark(database, session.tenant, asked_at).await?, Json(pulse)))
}

#[derive(Deserialize)]
pub struct Wanted {
    ids: String,
}

/// Some waiting requests as the list shows them, for its script to put in.
pub async fn rows(
    State(site): State<Arc<Site>>,
    session: Session,
    Query(wanted): Query<Wanted>,
) -> Result<Page, Problem> {
    let (catalog, ids) = (site.server.gate.catalog(), Vec::from_iter(numbers(wanted.ids.split(','))?));
    let (mut pending, questions) = load(&site.server, &session, Which::Waiting(&ids)).await?;
    let write = |pending: &_| LAYOUT.page("Requests", Inbox { catalog, pending, questions: &questions }.groups()).0;
    Ok(Html(pending.write_within_limit(write)))
}

fn numbers<'a>(ids: impl Iterator<Item = &'a str>) -> Result<BTreeSet<i64>, Problem> {
    let numbers: Option<BTreeSet<i64>> = ids.map(|id| parse_id(kind::Approval::PREFIX, id)).collect();
    numbers.filter(|numbers| numbers.len() <= PAGE_SIZE).ok_or(MALFORMED)
}

async fn page(server: &Server, session: &Session, page: usize, outcome: Option<&Outcome>) -> Result<Page, Problem> {
    let (catalog, mut tx) = (server.gate.catalog(), server.database.read(Scope::team(session.tenant)));
    let (entry, stuck) = (pulse::last_entry(&mut tx).await?, undelivered::count(server, session).await?);
    let (mut pending, questions) = load(server, session, Which::Page(Some(ApprovalStatus::Pending), page)).await?;
    let above = maud::html! { @if let Some(outcome) = outcome { (outcome.summary()) } (undelivered::banner(stuck)) };
    let write = |pending: &_| Inbox { catalog, pending, questions: &questions }.page(session, page, entry, &above).0;
    Ok(Html(pending.write_within_limit(write)))
}

/// With what each reply or resolution answers.
async fn load(
    server: &Server,
    session: &Session,
    which: Which<'_>,
) -> Result<(Listing, HashMap<String, Record>), Problem> {
    let (catalog, role) = (server.gate.catalog(), session.approver.role);
    let mut listing = list::load(catalog, &server.database, session.tenant, role, which).await?;
    stale::mark(server, session.tenant, &session.approver, &mut listing.approvals).await?;
    let threads: BTreeSet<String> =
        listing.approvals.iter().flat_map(|it| conversation::threads(catalog, it.role, &it.changes)).collect();
    let (ids, mut tx) =
        (Vec::from_iter(threads.iter().map(String::as_str)), server.database.read(Scope::team(session.tenant)));
    Ok((listing, records::load(catalog, role, &ids, QUESTION, &mut tx).await?))
}
