//! What a live issue has beyond an exported one: its readers, its files and who is a customer.

use serde_json::{Value, json};

use super::api::{items, needed, text, time};
use super::project::{Setup, is_service_project};
use crate::exchange::import::fields::NAME_CHARS;
use crate::exchange::import::jira::document::{self, Plain};
use crate::exchange::import::jira::issue::{self, cut, person};
use crate::exchange::import::record::{EventRecord, Person, TicketRecord};
use crate::sources::adapter::{Fault, File, Result, Upstream};
use crate::types::EventType;

#[rustfmt::skip]
const FIELDS: [&str; 19] = [
    "project", "summary", "description", "status", "priority", "issuetype", "reporter", "assignee", "labels", "created",
    "updated", "resolutiondate", "duedate", "parent", "issuelinks", "attachment", "comment", "security",
    "statuscategorychangedate",
];

pub fn fields(setup: &Setup) -> Vec<&str> {
    let custom = [&setup.participants, &setup.organizations, &setup.request_type].into_iter().flatten();
    FIELDS.into_iter().chain(custom.map(String::as_str)).collect()
}

/// Leaves the link empty.
pub fn upstream(issue: &Value, comments: &[Value], setup: &Setup) -> Result<Upstream> {
    let fields = &issue["fields"];
    let is_service = is_service_project(&fields["project"]);
    let has_no_request_type = !setup.request_type.is_empty()
        && setup.request_type.iter().all(|id| fields.get(id).is_some_and(Value::is_null));
    let is_off_portal = is_service && has_no_request_type;

    let description = plain(&fields["description"])?;
    let mut shown = Shown::default();
    shown.add(&description, true);
    let mut record = TicketRecord {
        external_id: Some(needed(text(&issue["key"]), "the issue's key")?.to_owned()),
        description: Some(description.text),
        ..ticket(fields, setup)?
    };
    for comment in comments {
        let body = plain(&comment["body"])?;
        let public = issue::is_public(comment);
        shown.add(&body, public);
        let by_customer = is_customer(&comment["author"], fields, setup);
        let event = EventRecord {
            key: Some(needed(text(&comment["id"]), "a comment's id")?.to_owned()),
            event_type: if by_customer { EventType::CustomerMessage } else { EventType::SupportNote },
            author: person(&comment["author"]).map(|author| Person { staff: !by_customer, ..author }),
            body: body.text,
            public,
            at: Some(needed(time(&comment["created"]), "a comment's time")?),
        };
        record.events.extend((!event.body.trim().is_empty()).then_some(event));
    }
    Ok(Upstream {
        record,
        earlier: None,
        stable_id: Some(needed(text(&issue["id"]), "the issue's id")?.to_owned()),
        readers: match (is_service, is_off_portal) {
            (false, _) => vec![browsers(fields)],
            (true, true) => vec!["no customer, since the issue has no request type".to_owned()],
            (true, false) => customers(fields, setup),
        },
        files: items(&fields["attachment"]).iter().filter_map(|file| shown.file(file, fields)).collect(),
        takes_notes: is_service,
        comment_count: comments.len() as u64,
        link: String::new(),
        stamp: json!({"labels": fields["labels"], "is_off_portal": is_off_portal}),
    })
}

fn ticket(fields: &Value, setup: &Setup) -> Result<TicketRecord> {
    // Each guess is also kept in a custom field, which is where a reader looks.
    let mut ticket = issue::ticket(fields, &mut Vec::new());
    needed(ticket.created_at, "the issue's time of creation")?;
    needed(ticket.updated_at, "the issue's time of update")?;
    needed(ticket.subject.as_ref(), "the issue's summary")?;
    needed(text(&fields["status"]["name"]), "the issue's status")?;
    let organization = Setup::values(&setup.organizations, fields).find_map(|company| text(&company["name"]));
    let organization = organization.map(|name| cut(name, NAME_CHARS));
    if let Some(Some(reporter)) = &mut ticket.customer {
        reporter.staff = reporter.is(&setup.account);
        reporter.organization.clone_from(&organization);
    }
    ticket.organization = (!setup.organizations.is_empty()).then_some(organization);
    Ok(ticket)
}

fn plain(document: &Value) -> Result<Plain> {
    let cause = "a description or comment is not in Atlassian Document Format";
    document::plain(document).ok_or_else(|| Fault::Malformed(cause.to_owned()))
}

/// A customer may have an ordinary Atlassian account, so their part in the request counts too.
fn is_customer(author: &Value, fields: &Value, setup: &Setup) -> bool {
    let Some(account) = text(&author["accountId"]) else { return true };
    let mut asking = Setup::values(&setup.participants, fields).chain([&fields["reporter"]]);
    setup.account.account.as_deref() != Some(account)
        && (author["accountType"] == "customer" || asking.any(|user| user["accountId"] == account))
}

fn browsers(fields: &Value) -> String {
    let project = text(&fields["project"]["key"]).unwrap_or_default();
    let level = text(&fields["security"]["name"]).map(|level| format!(" at the security level {level}"));
    format!("everyone who can browse the project {project}{}", level.unwrap_or_default())
}

fn customers(fields: &Value, setup: &Setup) -> Vec<String> {
    // Names are not unique, and a change of reader must show.
    let named = |user: &Value, part: &str| {
        let Person { name, email, account, .. } = person(user)?;
        Some(format!("{name} <{}> ({part})", email.or(account)?))
    };
    let participants = Setup::values(&setup.participants, fields).filter_map(|user| named(user, "participant"));
    let companies = Setup::values(&setup.organizations, fields).filter_map(|company| text(&company["name"]));
    let mut others: Vec<_> = participants.chain(companies.map(|name| format!("everyone in {name}"))).collect();
    others.sort();
    named(&fields["reporter"], "reporter").into_iter().chain(others).collect()
}

/// The files that an issue's texts show. Jira gives an attachment no audience, and a text knows it by name at best.
#[derive(Default)]
struct Shown {
    in_public: Vec<String>,
    in_private: Vec<Option<String>>,
}

impl Shown {
    fn add(&mut self, document: &Plain, public: bool) {
        let names = document.files.iter().cloned();
        if public { self.in_public.extend(names.flatten()) } else { self.in_private.extend(names) }
    }

    fn file(&self, file: &Value, fields: &Value) -> Option<File> {
        let (id, name) = (text(&file["id"])?, text(&file["filename"]).unwrap_or("attachment"));
        let namesakes = items(&fields["attachment"]).iter().filter(|other| other["filename"] == file["filename"]);
        let is_published = self.in_public.iter().any(|shown| shown == name) && namesakes.count() == 1;
        let may_be_private = self.in_private.iter().any(|shown| shown.as_ref().is_none_or(|shown| shown == name));
        let author = &file["author"];
        let is_reporters =
            author["accountType"] == "customer" && author["accountId"] == fields["reporter"]["accountId"];
        Some(File {
            key: id.to_owned(),
            name: cut(name, NAME_CHARS),
            content_type: text(&file["mimeType"]).map(str::to_owned),
            bytes: file["size"].as_u64(),
            uploader: author["accountId"].as_str().map(str::to_owned),
            public: is_published || !may_be_private && (is_reporters || !is_service_project(&fields["project"])),
            address: text(&file["content"]).unwrap_or_default().to_owned(),
        })
    }
}
