//! Gives a ticket what the other files of its import say: who its people are, and its comments.

use serde_json::Value;

use super::comments::{self, Comment};
use super::item::{Item, Unloaded};
use super::joined::Kind;
use super::values::{at, id, text};
use super::{Object, zendesk};
use crate::exchange::import::jira;
use crate::exchange::import::record::{Person, TicketRecord};
use crate::exchange::import::vocabulary::simplified;

/// For a ticket from CSV. JSON formats join as they read.
pub fn complete(item: &mut Item<'_>, ticket: &mut TicketRecord) -> Result<(), Unloaded> {
    name_people(item, ticket)?;
    for (header, value) in &ticket.custom_fields {
        let (kind, field) = match simplified(header).as_str() {
            "groupid" => (Kind::Group, &mut ticket.team),
            "organizationid" | "companyid" => (Kind::Organization, &mut ticket.organization),
            _ => continue,
        };
        if let (None, Some(id)) = (&field, id(value)) {
            *field = item.joined_name(kind, &id)?.map(Some);
        }
    }
    let in_row = std::mem::take(&mut ticket.events);
    comments::add(item, ticket, comment)?;
    zendesk::settle_description(item, ticket);
    ticket.events.splice(..0, in_row);
    Ok(())
}

/// As Zendesk or Freshdesk spells one.
fn comment(item: &mut Item<'_>, comment: &Object) -> Result<Comment, Unloaded> {
    let mut read = zendesk::comment(item, comment)?;
    if let (None, Some(user)) = (&read.author, at(comment, "user_id")) {
        read.author = item.person("comments.user_id", user)?;
    }
    read.body = text(comment, &["body_text"]).map_or(read.body, str::to_owned);
    read.public |= comment.get("public").is_none() && comment.get("private") == Some(&Value::Bool(false));
    Ok(read)
}

/// Fills in those whom the ticket knows only by an id, and Jira's mentions of them.
pub fn name_people(item: &mut Item<'_>, ticket: &mut TicketRecord) -> Result<(), Unloaded> {
    let mut listed = |id: &str| {
        let is_listed = item.reader.joined.knows(Kind::User, id);
        is_listed.then(|| item.person("id", &id.into())).transpose().map(Option::flatten)
    };
    for person in ticket.people_mut() {
        let id = person.account.as_ref().or(person.is_only_a_name().then_some(&person.name));
        let Some(known) = id.map(|id| listed(id)).transpose()?.flatten() else { continue };
        let has_own_name = person.account.is_some() && !person.is_named_by_account();
        *person = Person {
            name: if has_own_name { person.name.clone() } else { known.name },
            email: person.email.take().or(known.email),
            account: known.account,
            staff: person.staff || known.staff,
            organization: person.organization.take().or(known.organization),
            ..person.clone()
        };
    }
    jira::name_mentions(ticket, |account| Some(listed(account).ok()??.name));
    Ok(())
}
