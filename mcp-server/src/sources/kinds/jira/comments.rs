//! Sends replies and notes, and finds them again.
//!
//! They go by the platform's call, with the audience as a property in the request that makes the comment.
//! Service Management's own call takes only wiki markup, has no place for our token, and fails on an issue
//! that is not a customer request.

use reqwest::Method;
use serde_json::{Value, json};

use super::api::{items, needed, text};
use super::{Jira, issue_id};
use crate::exchange::import::jira::document;
use crate::sources::adapter::{Change, Fault, Result, Search, Upstream, Write};

const AUDIENCE: &str = "sd.public.comment";
const TOKEN: &str = "tickets-mcp.write";
/// In UTF-16 units.
const MAX_LENGTH: usize = 32_767;

impl Jira {
    pub async fn reply(&self, ticket: &Upstream, text: &str, token: &str) -> Result<String> {
        if ticket.stamp["is_off_portal"] == true {
            let cause = "the issue is not a customer request, so no customer would get the reply";
            return Err(Fault::Refused(format!("{cause}. Give it a request type in Jira")));
        }
        self.comment(ticket, text, token, false).await
    }

    pub async fn note(&self, ticket: &Upstream, text: &str, token: &str) -> Result<String> {
        if !ticket.takes_notes {
            return Err(Fault::Refused("only a service project has internal comments".to_owned()));
        }
        self.comment(ticket, text, token, true).await
    }

    async fn comment(&self, ticket: &Upstream, words: &str, token: &str, internal: bool) -> Result<String> {
        let length = words.encode_utf16().count();
        if length > MAX_LENGTH {
            let cause = format!("the text is too long: it has {length} characters, and Jira takes {MAX_LENGTH}");
            return Err(Fault::Refused(format!("{cause}. Send it in parts")));
        }
        let comment = json!({
            "body": document::from_text(words),
            "properties": [{"key": AUDIENCE, "value": {"internal": internal}}, {"key": TOKEN, "value": {"token": token}}],
        });
        let url = self.api.platform(&["issue", issue_id(ticket), "comment"], &[]);
        let advice = "Check that the account may comment, and that neither the text nor the thread is too long";
        let made = self.api.change(Method::POST, url, Some(&comment), advice).await?.json()?;
        text(&made["id"]).map(str::to_owned).ok_or_else(|| Fault::Unsure {
            cause: "Jira's answer lacks the new comment's id".to_owned(),
            timed_out: false,
        })
    }

    pub async fn find_comment(&self, ticket: &Upstream, write: &Write, known: &[String]) -> Result<Search> {
        let (Change::Reply(words) | Change::Note(words)) = &write.change else { return Ok(Search::NotSent) };
        let setup = self.setup().await?;
        let Some(comments) = self.comments(issue_id(ticket)).await? else {
            return Ok(Search::Unsure("the issue's comments are out of reach".to_owned()));
        };
        let mut search = Search::NotSent;
        for comment in &comments {
            let id = needed(text(&comment["id"]), "a comment's id")?;
            let is_ours = text(&comment["author"]["accountId"]) == setup.account.account.as_deref();
            match token(comment) {
                Some(token) if token == write.token => return Ok(Search::Sent(id.to_owned())),
                None if is_ours && !known.iter().any(|key| key == id) && has_words(comment, words) => {
                    search = Search::Unsure(format!("our comment {id} has this text, but not this write's mark"));
                }
                _ => {}
            }
        }
        Ok(search)
    }

    pub async fn delete_comment(&self, ticket: &Upstream, id: &str) -> Result<()> {
        let url = self.api.platform(&["issue", issue_id(ticket), "comment", id], &[]);
        self.api.change(Method::DELETE, url, None, "Delete the comment in Jira").await.map(drop)
    }
}

fn token(comment: &Value) -> Option<&str> {
    items(&comment["properties"]).iter().find(|property| property["key"] == TOKEN)?["value"]["token"].as_str()
}

fn has_words(comment: &Value, words: &str) -> bool {
    document::plain(&comment["body"]).is_some_and(|body| body.text.split_whitespace().eq(words.split_whitespace()))
}
