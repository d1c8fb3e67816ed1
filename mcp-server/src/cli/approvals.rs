//! Reviewing and deciding waiting writes in a terminal.

use anyhow::{Context, ensure};
use serde_json::Value;
use tickets_db::{Database, Scope};

use super::{Settings, database, print};
use crate::access::Role;
use crate::access::people::{self, Tenant};
use crate::approvals::{self, Approval, ApprovalId, Approver, Decision, Verdict};
use crate::background;
use crate::dispatch::Server;
use crate::error::{ToolError, quoted};
use crate::review::{self, Names, visible};
use crate::types::{Kind, kind, parse_id};

#[derive(clap::Subcommand)]
pub enum ApprovalsCommand {
    /// Print the waiting writes, oldest first, with the exact change that each would make
    List {
        /// Print a JSON array
        #[arg(long)]
        json: bool,
        /// Only this tenant's
        #[arg(long, value_name = "SLUG")]
        tenant: Option<String>,
    },
    /// Apply waiting writes
    Approve(Decide),
    /// Discard waiting writes
    Reject(Decide),
}

#[derive(clap::Args)]
pub struct Decide {
    /// As `approvals list` shows them
    #[arg(required = true, value_name = "ID")]
    ids: Vec<String>,
    /// Who is deciding, for the audit log [default: the OS user]
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Only this tenant's
    #[arg(long, value_name = "SLUG")]
    tenant: Option<String>,
}

impl ApprovalsCommand {
    pub async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        match self {
            Self::List { json, tenant } => list(&database::open(settings).await?, tenant.as_deref(), json).await,
            Self::Approve(command) => command.run(&settings.server().await?, Verdict::Approve).await,
            Self::Reject(command) => command.run(&settings.server().await?, Verdict::Reject).await,
        }
    }
}

async fn tenants(database: &Database, only: Option<&str>) -> anyhow::Result<Vec<Tenant>> {
    let mut tenants = people::tenants(database).await?;
    if only.is_some() {
        let id = database::tenant_id(database, only).await?;
        tenants.retain(|tenant| tenant.id == id);
    }
    Ok(tenants)
}

async fn list(database: &Database, only: Option<&str>, json: bool) -> anyhow::Result<()> {
    let (mut objects, mut waiting) = (Vec::new(), 0);
    for tenant in tenants(database, only).await? {
        let pending = approvals::pending(database, tenant.id, Role::Admin).await.map_err(with_cause)?;
        let names = Names::load(database, tenant.id, &pending.oldest).await?;
        waiting += pending.total;
        for approval in &pending.oldest {
            if json {
                let mut object = serde_json::to_value(approval)?;
                object["tenant"] = tenant.slug.as_str().into();
                objects.push(object);
            } else {
                describe(approval, &tenant, &names).iter().try_for_each(|line| print_line(line))?;
            }
        }
        if let more @ 1.. = pending.total - pending.oldest.len() {
            eprintln!("{more} more waiting in {}. They follow as you decide these.", tenant.slug);
        }
    }
    match waiting {
        _ if json => print(visible(&serde_json::to_string_pretty(&objects)?)),
        0 => print("Nothing is waiting for approval."),
        _ => print(format_args!("{waiting} waiting. Decide with `tickets-mcp approvals approve ID…` or `reject ID…`.")),
    }
}

/// Values are written as JSON, so that the end of each is plain to see.
fn describe(approval: &Approval, tenant: &Tenant, names: &Names) -> Vec<String> {
    let mut lines = vec![
        format!("{}  {}  in {}", approval.id, approval.operation, tenant.slug),
        format!("  Asked by {}. Expires {}", review::requester(approval), approval.expires_at.0.format("%F %R UTC")),
    ];
    lines.extend(approval.warning.iter().map(|warning| format!("  WARNING: {warning}")));
    lines.push(format!("  Arguments: {}", approval.arguments));
    for change in &approval.changes {
        let on = change.ticket_id.as_ref().filter(|&ticket| Some(ticket) != change.record_id.as_ref());
        let on = on.map(|ticket| format!(" on {ticket}")).unwrap_or_default();
        let subject = review::subject(approval, change).map(|subject| format!(" {}", Value::from(subject)));
        lines.push(format!("  {}{on}{}", review::title(change, names), subject.unwrap_or_default()));
        lines.extend(review::reader(change, names).map(|customer| format!("    For the customer {customer}")));
        for field in review::fields(change) {
            let show = |value: &Value| match names.of(field.name, value) {
                Some(name) => format!("{value} ({name})"),
                None => value.to_string(),
            };
            let sides: Vec<String> = field.before.into_iter().chain(field.after).map(show).collect();
            lines.push(format!("    {}: {}", field.name, sides.join(" → ")));
        }
    }
    lines.push(String::new());
    lines
}

/// An agent's text can neither move the cursor nor start a line of its own.
fn one_line(text: &str) -> String {
    visible(text).replace('\n', "\\n")
}

fn print_line(text: &str) -> anyhow::Result<()> {
    print(one_line(text))
}

impl Decide {
    async fn run(self, server: &Server, verdict: Verdict) -> anyhow::Result<()> {
        let name = self.user.or_else(crate::audit::os_user).filter(|name| !name.trim().is_empty());
        let name = name.context("say who is deciding with --user NAME")?;
        // Whoever can run this holds the database's credentials, so a lesser role would protect nothing.
        let approver = Approver { name, role: Role::Admin };
        let tenants = tenants(&server.database, self.tenant.as_deref()).await?;
        let mut failures = 0;
        for id in &self.ids {
            if let Err(error) = decide(server, &tenants, id, &approver, verdict).await {
                eprintln!("{}", one_line(&format!("{error:#}")));
                failures += 1;
            }
        }
        background::run_due(server).await;
        ensure!(failures == 0, "{failures} of {} did not go through", self.ids.len());
        Ok(())
    }
}

async fn decide(
    server: &Server,
    tenants: &[Tenant],
    id: &str,
    approver: &Approver,
    verdict: Verdict,
) -> anyhow::Result<()> {
    let number = parse_id(kind::Approval::PREFIX, id);
    let id = ApprovalId::new(number.with_context(|| format!("{}: an approval's id looks like APR-12", quoted(id)))?);
    let tenant = tenant_of(&server.database, tenants, id).await?;
    let tenant = tenant.with_context(|| format!("{id}: there is no such approval. `approvals list` shows them"))?;
    match approvals::decide(server, tenant, id, approver, verdict).await.map_err(with_cause).context(id)? {
        Decision::Applied { shown_once } => {
            print(format_args!("Approved and applied {id}."))?;
            shown_once
                .iter()
                .try_for_each(|new| print(format_args!("Secret of {}, shown once: {}", new.id, new.secret)))
        }
        Decision::Rejected => print(format_args!("Rejected {id}.")),
        Decision::Failed(reason) => anyhow::bail!("{id} was not applied: {reason}"),
    }
}

async fn tenant_of(database: &Database, tenants: &[Tenant], id: ApprovalId) -> sqlx::Result<Option<i64>> {
    for tenant in tenants {
        let exists = sqlx::query("SELECT EXISTS (SELECT FROM approvals WHERE id = $1)").bind(id);
        if database.read(Scope::team(tenant.id)).value(exists).await? {
            return Ok(Some(tenant.id));
        }
    }
    Ok(None)
}

/// The operator may read what a caller may not.
fn with_cause(error: ToolError) -> anyhow::Error {
    match error {
        ToolError::Internal(cause) => anyhow::anyhow!(cause),
        error => error.into(),
    }
}
