//! Opens the ticket that `source check` works on.

use reqwest::Method;
use serde_json::{Value, json};

use super::Jira;
use super::api::{items, needed, text};
use super::project::is_service_project;
use crate::exchange::import::jira::document;
use crate::sources::adapter::{Fault, Result};

const ADVICE: &str = "Open a test ticket in Jira, and name it with --ticket";

impl Jira {
    pub async fn create_issue(&self, subject: &str, body: &str) -> Result<String> {
        let project = self.project().await?;
        let key = if is_service_project(&project) {
            self.create_request(subject, body).await?["issueKey"].clone()
        } else {
            let issue_type = items(&project["issueTypes"]).iter().find(|issue_type| issue_type["subtask"] != true);
            let fields = json!({
                "project": {"id": project["id"]},
                "issuetype": {"id": needed(issue_type, "the project's issue types")?["id"]},
                "summary": subject,
                "description": document::from_text(body),
            });
            let url = self.api.platform(&["issue"], &[]);
            self.api.change(Method::POST, url, Some(&json!({"fields": fields})), ADVICE).await?.json()?["key"].clone()
        };
        needed(text(&key).map(str::to_owned), "the new issue's key")
    }

    /// An issue made by the platform's call would have no customer side to check.
    async fn create_request(&self, subject: &str, body: &str) -> Result<Value> {
        let url = self.api.service_desk(&["servicedesk", &format!("projectKey:{}", self.project), "requesttype"]);
        let types = self.api.get(url).await?.json()?;
        let Some(request_type) = items(&types["values"]).first() else {
            return Err(Fault::Refused(format!("the project has no request type. {ADVICE}")));
        };
        let request = json!({
            "serviceDeskId": request_type["serviceDeskId"],
            "requestTypeId": request_type["id"],
            "requestFieldValues": {"summary": subject, "description": body},
        });
        self.api.change(Method::POST, self.api.service_desk(&["request"]), Some(&request), ADVICE).await?.json()
    }
}
