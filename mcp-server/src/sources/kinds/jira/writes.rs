//! Changes an issue's fields, one to a request.

use mcp_gate::values::error::quoted;
use reqwest::Method;
use serde_json::{Value, json};

use super::api::{items, listed, text};
use super::{Jira, issue_id};
use crate::exchange::import::jira::issue;
use crate::exchange::import::vocabulary::{self, folded, simplified};
use crate::sources::adapter::{Assignee, Fault, Result, Upstream};
use crate::types::{Priority, Status};

impl Jira {
    /// An edit would ignore a status, so this takes one of the workflow's transitions.
    pub async fn set_status(&self, ticket: &Upstream, wanted: Status) -> Result<()> {
        if ticket.record.status == Some(wanted) {
            return Ok(());
        }
        let path = ["issue", issue_id(ticket), "transitions"];
        let offered = self.api.fetch(&path, &[("expand", "transitions.fields")]).await?;
        let offered = items(&offered["transitions"]).iter().filter(|transition| transition["isAvailable"] != false);
        let fitting = offered.clone().filter_map(|transition| {
            let name = name_of(&transition["to"]);
            let known = vocabulary::status(name);
            let category = issue::category(&transition["to"]).unwrap_or_default();
            let status = known.unwrap_or_else(|| vocabulary::guess_status(name, category, false));
            (status == wanted).then(|| (distance(name, wanted.as_str(), known.is_some()), transition))
        });
        // Distance comes first: "Canceled" is no way around a screen on "Closed".
        let best = fitting.min_by_key(|(distance, transition)| (*distance, required(transition).count()));
        let Some((_, transition)) = best else {
            let targets = or_none(listed(offered.map(|transition| name_of(&transition["to"]))));
            return Err(Fault::Refused(format!(
                "the workflow has no transition from here to a status that means {wanted}. It offers: {targets}"
            )));
        };
        if required(transition).next().is_some() {
            return Err(Fault::Refused(format!(
                "the transition {} asks for {}. Make it in Jira, or give the field a default there",
                quoted(name_of(transition)),
                listed(required(transition)),
            )));
        }
        let change = json!({"transition": {"id": transition["id"]}});
        let advice = "A rule of the workflow may forbid the transition. Try it in Jira";
        self.api.change(Method::POST, self.api.platform(&path, &[]), Some(&change), advice).await.map(drop)
    }

    pub async fn set_priority(&self, ticket: &Upstream, wanted: Priority) -> Result<()> {
        if ticket.record.priority == Some(wanted) {
            return Ok(());
        }
        let editable = self.api.fetch(&["issue", issue_id(ticket), "editmeta"], &[]).await?;
        let allowed = items(&editable["fields"]["priority"]["allowedValues"]);
        let fitting = allowed.iter().filter_map(|value| {
            let name = name_of(value);
            let known = vocabulary::priority(name);
            let priority = known.unwrap_or_else(|| vocabulary::guess_priority(name));
            (priority == wanted).then(|| (distance(name, wanted.as_str(), known.is_some()), value))
        });
        let Some((_, priority)) = fitting.min_by_key(|(distance, _)| *distance) else {
            let names = or_none(listed(allowed.iter().map(name_of)));
            return Err(Fault::Refused(format!("the issue takes no priority that means {wanted}. It takes: {names}")));
        };
        self.edit(ticket, json!({"fields": {"priority": {"id": priority["id"]}}})).await
    }

    pub async fn assign(&self, ticket: &Upstream, assignee: Option<&Assignee>) -> Result<()> {
        let account = match assignee {
            Some(Assignee { account: Some(account), .. }) => Some(account.clone()),
            Some(assignee) => Some(self.find_account(ticket, assignee).await?),
            None => None,
        };
        let url = self.api.platform(&["issue", issue_id(ticket), "assignee"], &[]);
        let advice = "Check that the account may assign issues, and that the project allows this assignee";
        self.api.change(Method::PUT, url, Some(&json!({"accountId": account})), advice).await.map(drop)
    }

    async fn find_account(&self, ticket: &Upstream, assignee: &Assignee) -> Result<String> {
        let unknown = || {
            let name = quoted(&assignee.name);
            Fault::Refused(format!("no single assignable Jira account has the address of {name}. Assign it in Jira"))
        };
        let email = assignee.email.as_deref().ok_or_else(unknown)?;
        let query = [("issueId", issue_id(ticket)), ("query", email), ("maxResults", "1000")];
        let found = self.api.fetch(&["user", "assignable", "search"], &query).await?;
        // The search also matches the start of an address or a name. Where an address is hidden, the name must agree.
        let matching = items(&found).iter().filter_map(issue::person).filter(|user| match &user.email {
            Some(address) => address.eq_ignore_ascii_case(email),
            None => folded(&user.name) == folded(&assignee.name),
        });
        match <[_; 1]>::try_from(matching.collect::<Vec<_>>()) {
            Ok([user]) => user.account.ok_or_else(unknown),
            Err(_) => Err(unknown()),
        }
    }

    pub async fn add_label(&self, ticket: &Upstream, tag: &str) -> Result<()> {
        if tag.contains(char::is_whitespace) {
            return Err(Fault::Refused("a label in Jira cannot hold a space. Use a hyphen in its place".to_owned()));
        }
        if labels_for(ticket, tag).next().is_some() {
            return Ok(());
        }
        self.edit(ticket, json!({"update": {"labels": [{"add": tag}]}})).await
    }

    pub async fn remove_label(&self, ticket: &Upstream, tag: &str) -> Result<()> {
        let removals: Vec<Value> = labels_for(ticket, tag).map(|label| json!({"remove": label})).collect();
        if removals.is_empty() { Ok(()) } else { self.edit(ticket, json!({"update": {"labels": removals}})).await }
    }

    async fn edit(&self, ticket: &Upstream, change: Value) -> Result<()> {
        let url = self.api.platform(&["issue", issue_id(ticket)], &[]);
        let advice = "Check that the account may edit the issue, and that the field is on its edit screen";
        self.api.change(Method::PUT, url, Some(&change), advice).await.map(drop)
    }
}

/// Several of Jira's names can mean one of ours. Our own word is best, then a known one, then a guess.
fn distance(name: &str, ours: &str, is_known: bool) -> u8 {
    u8::from(simplified(name) != simplified(ours)) + u8::from(!is_known)
}

/// The names of the fields that a transition's screen needs a value for.
fn required(transition: &Value) -> impl Iterator<Item = &str> {
    let fields = transition["fields"].as_object().into_iter().flat_map(|fields| fields.values());
    fields.filter(|field| field["required"] == true && field["hasDefaultValue"] != true).map(name_of)
}

/// Jira tells "VIP" from "vip", and our tags do not.
fn labels_for<'a>(ticket: &'a Upstream, tag: &str) -> impl Iterator<Item = &'a str> {
    let tag = tag.to_lowercase();
    let labels = items(&ticket.stamp["labels"]).iter().filter_map(text);
    labels.filter(move |label| issue::tag(label).to_lowercase() == tag)
}

fn name_of(value: &Value) -> &str {
    text(&value["name"]).unwrap_or_default()
}

fn or_none(names: String) -> String {
    if names.is_empty() { "none".to_owned() } else { names }
}
