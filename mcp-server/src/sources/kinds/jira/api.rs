//! Signed requests to Jira, and lenient readings of its answers.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mcp_gate::values::error::quoted;
use reqwest::header::{ACCEPT, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use serde_json::Value;
use url::Url;

pub use crate::exchange::import::jira::issue::{items, text, time};
use crate::sources::adapter::{Fault, Result};
use crate::sources::http::{Http, Reply};

pub struct Api {
    http: Http,
    authorization: String,
}

impl Api {
    pub fn new(site: Url, user: &str, token: &str) -> anyhow::Result<Self> {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static("application/json, */*"))]);
        let authorization = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{token}")));
        Ok(Self { http: Http::new(site, headers)?, authorization })
    }

    pub fn platform(&self, path: &[&str], query: &[(&str, &str)]) -> Url {
        self.http.url(&[&["rest", "api", "3"], path].concat(), query)
    }

    pub fn service_desk(&self, path: &[&str]) -> Url {
        self.http.url(&[&["rest", "servicedeskapi"], path].concat(), &[])
    }

    pub fn page_of(&self, key: &str) -> String {
        self.http.url(&["browse", key], &[]).into()
    }

    pub async fn get(&self, url: Url) -> Result<Reply> {
        signed_in(self.http.read(Method::GET, url, &self.authorization, None).await?)
    }

    /// `None` for a 404.
    pub async fn find(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<Value>> {
        let reply = self.get(self.platform(path, query)).await?;
        if reply.status == StatusCode::NOT_FOUND { Ok(None) } else { reply.json().map(Some) }
    }

    pub async fn fetch(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Value> {
        self.get(self.platform(path, query)).await?.json()
    }

    /// A POST that only reads.
    pub async fn ask(&self, path: &[&str], question: &Value) -> Result<Value> {
        let url = self.platform(path, &[]);
        signed_in(self.http.read(Method::POST, url, &self.authorization, Some(question)).await?)?.json()
    }

    /// `advice` ends the message of a refusal.
    pub async fn change(&self, method: Method, url: Url, change: Option<&Value>, advice: &str) -> Result<Reply> {
        let reply = self.http.write(method, url, &self.authorization, change).await?;
        // A site that is open to visitors may have made the change for nobody, so only a refusal is a denial.
        let reply = if reply.status.is_client_error() { signed_in(reply)? } else { reply };
        // Jira's own sentences can quote the ticket, so only the names of the fields are passed on.
        let said: Value = serde_json::from_slice(&reply.body).unwrap_or_default();
        let fields = said["errors"].as_object().into_iter().flatten().map(|(field, _)| field.as_str());
        let fields = Some(listed(fields)).filter(|fields| !fields.is_empty());
        let about = fields.map(|fields| format!(" about {fields}")).unwrap_or_default();
        reply.ok().map_err(|fault| match fault {
            Fault::Refused(cause) => Fault::Refused(format!("{cause}{about}. {advice}")),
            fault => fault,
        })
    }

    pub async fn download(&self, attachment: &str, limit: usize) -> Result<Option<Vec<u8>>> {
        let url = self.platform(&["attachment", "content", attachment], &[("redirect", "false")]);
        self.http.download(url.as_str(), &self.authorization, limit).await
    }
}

/// Jira serves a bad token as it would a visitor, often with 200 and nothing, and says so only in this header.
fn signed_in(reply: Reply) -> Result<Reply> {
    match reply.header("x-seraph-loginreason") {
        Some(reason) if reason.contains("FAILED") || reason.contains("DENIED") => {
            Err(Fault::Denied("Jira did not sign us in: the secret is wrong, expired or revoked".to_owned()))
        }
        _ => Ok(reply),
    }
}

pub fn needed<T>(value: Option<T>, what: &str) -> Result<T> {
    value.ok_or_else(|| Fault::Malformed(format!("Jira's answer lacks {what}")))
}

/// Names for a message.
pub fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    names.take(20).map(quoted).collect::<Vec<_>>().join(", ")
}
