//! The account and the project: who we are, what we may do, and where the site keeps a request's readers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::sync::Mutex;

use super::Jira;
use super::api::{items, needed, text};
use crate::exchange::import::jira::issue;
use crate::exchange::import::record::{Person, Time};
use crate::sources::adapter::{Fault, Identity, Result};

const SETUP_LIFETIME: Duration = Duration::from_secs(600);
const ADMINISTER: &str = "ADMINISTER_PROJECTS";
const DELETE_COMMENTS: &str = "DELETE_OWN_COMMENTS";
/// Without it, a service project makes every comment internal.
const AGENT: (&str, &str) = ("SERVICEDESK_AGENT", "Service Project Agent");
const WRITING: [(&str, &str); 4] = [
    ("ADD_COMMENTS", "Add Comments"),
    ("EDIT_ISSUES", "Edit Issues"),
    ("TRANSITION_ISSUES", "Transition Issues"),
    ("ASSIGN_ISSUES", "Assign Issues"),
];

/// What reading an issue takes.
pub struct Setup {
    pub account: Person,
    pub project_id: String,
    /// These three are custom fields, whose ids differ from site to site.
    pub participants: Vec<String>,
    pub organizations: Vec<String>,
    pub request_type: Vec<String>,
}

#[derive(Default)]
pub struct Cache(Mutex<Option<(Instant, Arc<Setup>)>>);

pub fn is_service_project(project: &Value) -> bool {
    project["projectTypeKey"] == "service_desk"
}

impl Jira {
    /// Our account, and the time by Jira's clock. Unlike a search, this call is closed to visitors.
    pub async fn sign_in(&self) -> Result<(Person, Time)> {
        let reply = self.api.get(self.api.platform(&["myself"], &[])).await?;
        let now = reply.header("date").and_then(|date| chrono::DateTime::parse_from_rfc2822(date).ok());
        let account = needed(issue::person(&reply.json()?), "our account")?;
        Ok((Person { staff: true, ..account }, needed(now, "a Date header")?.to_utc()))
    }

    pub async fn project(&self) -> Result<Value> {
        self.api.find(&["project", &self.project], &[]).await?.ok_or_else(|| {
            Fault::Denied(format!("there is no project {}, or the account may not browse it", self.project))
        })
    }

    pub async fn setup(&self) -> Result<Arc<Setup>> {
        let mut cached = self.setup.0.lock().await;
        if let Some((_, setup)) = cached.as_ref().filter(|(read_at, _)| read_at.elapsed() < SETUP_LIFETIME) {
            return Ok(setup.clone());
        }
        let (account, _) = self.sign_in().await?;
        let project = self.project().await?;
        let fields = self.api.fetch(&["field"], &[]).await?;
        let fields = needed(fields.as_array(), "the list of fields")?;
        let of_type = |name: &str| {
            let name = format!("com.atlassian.servicedesk:{name}");
            let found = fields.iter().filter(|field| field["schema"]["custom"] == name);
            found.filter_map(|field| text(&field["id"]).map(str::to_owned)).collect()
        };
        let setup = Arc::new(Setup {
            account,
            project_id: needed(text(&project["id"]), "the project's id")?.to_owned(),
            participants: of_type("sd-request-participants"),
            organizations: of_type("sd-customer-organizations"),
            request_type: of_type("vp-origin"),
        });
        *cached = Some((Instant::now(), setup.clone()));
        Ok(setup)
    }

    pub async fn identity(&self) -> Result<Identity> {
        let (account, _) = self.sign_in().await?;
        let (project, key) = (self.project().await?, &self.project);
        let is_service = is_service_project(&project);
        let writing: Vec<_> = WRITING.into_iter().chain(is_service.then_some(AGENT)).collect();
        let asked: Vec<_> = writing.iter().map(|(permission, _)| *permission).chain([DELETE_COMMENTS]).collect();
        let held = self.permissions(&asked).await?;
        let lacking: Vec<_> = writing.iter().filter(|(name, _)| !held.contains(name)).map(|(_, name)| *name).collect();

        let mut remarks = Vec::new();
        if !is_service {
            remarks.push(format!(
                "{key} is not a service project: everyone who can browse it reads a reply, and notes stay here."
            ));
        } else if !held.contains(&DELETE_COMMENTS) {
            remarks
                .push("Without Delete Own Comments, the account cannot take back a note that Jira shows.".to_owned());
        }
        if !self.hides_nothing(&project).await? {
            remarks.push(format!(
                "An issue that vanishes is kept here and listed. It counts as deleted only if the account administers \
                 {key}, and {key} is company-managed and has no issue security scheme."
            ));
        }
        let lacking = (!lacking.is_empty()).then(|| lacking.join(", "));
        let cannot_write = lacking.map(|names| format!("the account lacks these permissions in {key}: {names}"));
        Ok(Identity { account, cannot_write, remarks })
    }

    /// Whether an issue that answers 404 is really no longer in the project. Nothing here comes from the cache.
    pub async fn sees_every_issue(&self) -> Result<bool> {
        self.sign_in().await?;
        self.hides_nothing(&self.project().await?).await
    }

    async fn hides_nothing(&self, project: &Value) -> Result<bool> {
        // A team-managed project restricts issues without a scheme, and only an administrator is shown the scheme.
        if project["style"] != "classic" || self.permissions(&[ADMINISTER]).await?.is_empty() {
            return Ok(false);
        }
        match self.api.find(&["project", &self.project, "issuesecuritylevelscheme"], &[]).await {
            Ok(scheme) => Ok(scheme.is_none()),
            Err(Fault::Refused(_)) => Ok(false),
            Err(fault) => Err(fault),
        }
    }

    /// Those of `asked` that the account has in the project.
    async fn permissions<'a>(&self, asked: &[&'a str]) -> Result<Vec<&'a str>> {
        let query = [("projectKey", self.project.as_str()), ("permissions", &asked.join(","))];
        let answer = self.api.fetch(&["mypermissions"], &query).await?;
        Ok(asked.iter().copied().filter(|name| answer["permissions"][name]["havePermission"] == true).collect())
    }
}

impl Setup {
    /// The items of the issue's list fields with these ids.
    pub fn values<'a>(ids: &'a [String], fields: &'a Value) -> impl Iterator<Item = &'a Value> {
        ids.iter().flat_map(|id| items(&fields[id]))
    }
}
