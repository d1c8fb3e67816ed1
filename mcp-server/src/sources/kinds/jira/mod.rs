//! One project of Jira Cloud, with or without Service Management.

mod api;
mod comments;
mod feed;
mod issues;
mod project;
mod record;
mod test_ticket;
mod writes;

use anyhow::{Context, ensure};
use async_trait::async_trait;
use serde_json::Value;

use crate::sources::adapter::{
    Adapter, Change, Fault, File, Found, Identity, Inventory, Kind, Page, Result, Search, Site, Upstream, Write,
};

pub static KIND: Kind = Kind {
    name: "jira",
    fields: &["status", "priority", "assignee", "tags"],
    status_there: |status| status,
    assigns_by_email: true,
    has_public_tags: false,
    open: |site, _| open(site),
};

struct Jira {
    api: api::Api,
    /// The project's key, which holds nothing that JQL would read as syntax.
    project: String,
    setup: project::Cache,
}

fn open(site: Site) -> anyhow::Result<Box<dyn Adapter>> {
    let user = site.user.context("--kind jira needs --user, the e-mail address of the account that owns the token")?;
    ensure!(user.contains('@') && !user.contains(':'), "--user must be the e-mail address of the token's account");
    let project = site.project.context("--kind jira needs --project, the project's key, such as HELP")?;
    ensure!(is_project_key(&project), "--project must be the project's key, such as HELP for the issue HELP-7");
    let api = api::Api::new(site.url, &user, &site.secret)?;
    Ok(Box::new(Jira { api, project: project.to_ascii_uppercase(), setup: project::Cache::default() }))
}

fn is_project_key(key: &str) -> bool {
    key.starts_with(|first: char| first.is_ascii_alphabetic())
        && key.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

#[async_trait]
impl Adapter for Jira {
    async fn identify(&self) -> Result<Identity> {
        self.identity().await
    }

    async fn changes(&self, cursor: &Value) -> Result<Page> {
        self.changed_issues(cursor).await
    }

    async fn read(&self, id: &str) -> Result<Found> {
        let setup = self.setup().await?;
        let Some(issue) = self.issue(id, &setup).await? else {
            return Ok(if self.sees_every_issue().await? { Found::Gone } else { Found::OutOfReach });
        };
        Ok(self.whole(issue, &setup).await?.map_or(Found::OutOfReach, |ticket| Found::Ticket(Box::new(ticket))))
    }

    async fn inventory(&self, cursor: &Value) -> Result<Option<Inventory>> {
        self.all_keys(cursor).await.map(Some)
    }

    async fn download(&self, file: &File, limit: usize) -> Result<Option<Vec<u8>>> {
        self.api.download(&file.key, limit).await
    }

    async fn send(&self, ticket: &Upstream, write: &Write) -> Result<Option<String>> {
        match &write.change {
            Change::Reply(text) => return self.reply(ticket, text, &write.token).await.map(Some),
            Change::Note(text) => return self.note(ticket, text, &write.token).await.map(Some),
            Change::Status(status) => self.set_status(ticket, *status).await?,
            Change::Priority(priority) => self.set_priority(ticket, *priority).await?,
            Change::Assignee(assignee) => self.assign(ticket, assignee.as_ref()).await?,
            Change::AddTag(tag) => self.add_label(ticket, tag).await?,
            Change::RemoveTag(tag) => self.remove_label(ticket, tag).await?,
            Change::Team(_) => return Err(Fault::Refused("a ticket's team is not sent to Jira".to_owned())),
        }
        Ok(None)
    }

    async fn find_sent(&self, ticket: &Upstream, write: &Write, known: &[String]) -> Result<Search> {
        self.find_comment(ticket, write, known).await
    }

    async fn retract(&self, ticket: &Upstream, key: &str) -> Result<()> {
        self.delete_comment(ticket, key).await
    }

    async fn open_test_ticket(&self, subject: &str, body: &str) -> Result<String> {
        self.create_issue(subject, body).await
    }
}

/// The numeric id, which unlike the key never comes to mean another issue.
fn issue_id(ticket: &Upstream) -> &str {
    ticket.stable_id.as_deref().unwrap_or(ticket.id())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_project_key_holds_no_jql() {
        assert!(["HELP", "it_2"].into_iter().all(super::is_project_key));
        assert!(!["", "2X", "HELP-7", "A\" OR project != \"A", "A B", "É"].into_iter().any(super::is_project_key));
    }
}
