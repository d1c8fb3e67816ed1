//! The inbox as HTML. All text from agents and customers goes through [`visible`].

use chrono::Utc;
use maud::{Markup, html};
use serde_json::Value;

use super::layout::{LAYOUT, Page};
use super::session::Session;
use crate::approvals::{Approval, ApprovalId};
use crate::changes::Change;
use crate::operation::ShownOnce;
use crate::review::groups::{self, Group};
use crate::review::{self, Names, visible};

pub struct Inbox {
    /// How many there are, of which `pending` holds the oldest.
    pub waiting: usize,
    pub pending: Vec<Approval>,
    pub recent: Vec<Approval>,
    pub names: Names,
}

/// What came of one submitted form.
#[derive(Default)]
pub struct Outcome {
    pub applied: usize,
    pub rejected: usize,
    pub failures: Vec<(ApprovalId, String)>,
    pub secrets: Vec<ShownOnce>,
}

impl Inbox {
    pub fn page(&self, session: &Session, outcome: Option<&Outcome>) -> Page {
        let csrf = html! { input type="hidden" name="csrf" value=(session.form_token()); };
        let body = html! {
            header.top {
                a.brand href="/approvals" { "tickets-mcp" }
                span.quiet { (visible(&session.approver.name)) " · " (session.approver.role) }
                form method="post" action="/approvals/logout" { (csrf) button { "Sign out" } }
            }
            main.inbox {
                h1 { "Approvals " span.count { (self.waiting) " waiting" } }
                @if let Some(outcome) = outcome { (outcome.summary()) }
                @if self.pending.is_empty() {
                    p.empty { "Nothing is waiting. When an agent asks to change something, it appears here." }
                } @else {
                    form #decide method="post" action="/approvals" autocomplete="off" { (csrf) (self.requests()) }
                    script src="/assets/inbox.js" {}
                }
                @if !self.recent.is_empty() { (recent(&self.recent)) }
            }
        };
        LAYOUT.page(&format!("Approvals ({})", self.waiting), body)
    }

    fn requests(&self) -> Markup {
        let groups = groups::of(&self.pending);
        let plain = self.pending.iter().filter(|approval| approval.warning.is_none()).count();
        html! {
            // Enter on a checkbox presses the form's first enabled button, so that is one that sends nothing.
            button formmethod="dialog" hidden {}
            @if self.waiting > self.pending.len() {
                p.quiet { "These are the oldest " (self.pending.len()) ". The rest follow as you decide them." }
            }
            @if groups.len() > 1 {
                nav.overview aria-label="Groups" {
                    @for group in &groups {
                        a.warned[group.first().warning.is_some()] href={ "#group-" (group.first().id) } {
                            (visible(&group.heading(&self.names))) " " b { (group.approvals.len()) }
                        }
                    }
                }
            }
            div.actions {
                @if plain > 0 {
                    label.scripted hidden {
                        input type="checkbox" data-selects=".group:not(.warned)";
                        "Select all " (plain) @if plain < self.pending.len() { " without a warning" }
                    }
                }
                output #selected {}
                span.buttons {
                    button name="verdict" value="reject" { "Reject" }
                    button.primary name="verdict" value="approve" { "Approve" }
                }
            }
            @for group in &groups { (self.group(group)) }
            p.scripted.quiet.keys hidden { "Keys: J and K move between groups, Space selects, A goes to Approve. Shift-click selects a range." }
        }
    }

    fn group(&self, group: &Group) -> Markup {
        let (first, heading) = (group.first(), visible(&group.heading(&self.names)));
        let id = format!("group-{}", first.id);
        html! {
            section.group.warned[first.warning.is_some()] id=(id) {
                header {
                    input.scripted type="checkbox" hidden data-selects={ "#" (id) } aria-label={ "Select group: " (heading) };
                    div {
                        h2 { (heading) " " span.count { (group.size()) } }
                        p.quiet { code { (first.operation) } " by " (visible(&review::requester(first))) }
                        @if let Some(warning) = &first.warning { p.warning { b { "Warning: " } (visible(warning)) } }
                    }
                }
                ul { @for approval in &group.approvals { (self.request(approval)) } }
            }
        }
    }

    fn request(&self, approval: &Approval) -> Markup {
        let arguments = serde_json::to_string_pretty(&approval.arguments).unwrap_or_default();
        html! {
            li.request id=(approval.id) {
                input type="checkbox" name="id" value=(approval.id) aria-label={ "Select " (approval.id) };
                div.changes {
                    @for change in &approval.changes { (self.change(approval, change)) }
                    @if approval.changes.is_empty() { p.quiet { "Changes no field of any record." } }
                }
                details open[approval.changes.is_empty()] {
                    summary { (approval.id) " · " (time_left(approval)) }
                    pre aria-label="Arguments" { (visible(&arguments)) }
                }
            }
        }
    }

    fn change(&self, approval: &Approval, change: &Change) -> Markup {
        let subject = review::subject(approval, change);
        let on = change.ticket_id.as_ref().filter(|&id| subject.is_some() && Some(id) != change.record_id.as_ref());
        html! {
            div.change {
                p {
                    @if let Some(subject) = subject { bdi.subject { (visible(subject)) } }
                    span.quiet[subject.is_some()] { (visible(&review::title(change, &self.names))) @if let Some(id) = on { " on " (id) } }
                    @if let Some(customer) = review::reader(change, &self.names) {
                        br; span.quiet { "For the customer " (visible(customer)) }
                    }
                }
                dl {
                    @for field in review::fields(change) {
                        dt { (field.name) }
                        dd {
                            @if let Some(before) = field.before { del { (self.value(field.name, before)) } }
                            @if field.before.is_some() && field.after.is_some() { " → " }
                            @if let Some(after) = field.after { ins { (self.value(field.name, after)) } }
                        }
                    }
                }
            }
        }
    }

    fn value(&self, field: &str, value: &Value) -> Markup {
        html! {
            @match value {
                Value::Null => i { "not set" },
                Value::String(text) if text.is_empty() => i { "empty" },
                Value::String(text) => bdi { (visible(text)) },
                other => bdi { (visible(&other.to_string())) },
            }
            @if let Some(name) = self.names.of(field, value) { " (" bdi { (visible(name)) } ")" }
        }
    }
}

impl Outcome {
    /// The outcome alone, for when the inbox cannot be loaded.
    pub fn page(&self, problem: &str) -> Page {
        LAYOUT.card("Approvals", Some(problem), self.summary())
    }

    fn summary(&self) -> Markup {
        let counts =
            [(self.applied, "applied"), (self.rejected, "rejected"), (self.failures.len(), "did not go through")];
        let counts: Vec<_> = counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        html! {
            section.outcome.failed[!self.failures.is_empty()] role="status" {
                h2 { @if counts.is_empty() { "Nothing was selected" } @else { (counts.join(", ")) } }
                @for (id, reason) in &self.failures { p { b { (id) } " " (visible(reason)) } }
                @for new in &self.secrets {
                    p { "The secret of " b { (new.id) } ". Copy it now: it is not shown again." }
                    pre.secret { (new.secret) }
                }
            }
        }
    }
}

fn time_left(approval: &Approval) -> String {
    match (approval.expires_at.0 - Utc::now()).num_minutes().max(1) {
        minutes @ ..120 => format!("{minutes} min left"),
        minutes => format!("{} h left", minutes / 60),
    }
}

fn recent(decided: &[Approval]) -> Markup {
    html! {
        details.recent {
            summary { "Recently decided" }
            @for approval in decided {
                p {
                    b { (approval.id) } " " code { (approval.operation) } " " (approval.status)
                    @if let Some(name) = &approval.decided_by { span.quiet { " · decided by " (visible(name)) } }
                    @if let Some(failure) = &approval.failure { br; (visible(failure)) }
                }
            }
        }
    }
}
