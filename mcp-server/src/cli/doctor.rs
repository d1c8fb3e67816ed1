//! The helpdesk's part of `doctor`: its sources and its embedding model.

use anyhow::{anyhow, bail, ensure};
use mcp_gate::access::accounts::mail::MailOptions;
use mcp_gate::access::people;
use mcp_gate::console::{Console, Findings};
use mcp_gate::db::Database;

use crate::semantic;
use crate::sources::adapter::Fault;
use crate::sources::registry;
use crate::sources::status::{self, Status};

pub const NO_SEMANTIC_SCHEMA: &str = "the database is not set up for semantic search, which needs the pgvector \
    extension: run `tickets-mcp migrate` with TICKETS_EMBEDDING_URL set";

pub async fn sources(console: &Console, database: Option<&Database>, findings: &mut Findings) {
    let Some(database) = database else { return findings.skipped("sources", "they are listed in the database") };
    let list = async {
        let mut sources = Vec::new();
        for tenant in people::tenants(database).await? {
            let own = status::of_tenant(database, tenant.id, &tenant.slug).await?;
            sources.extend(own.into_iter().map(|source| (tenant.id, source)));
        }
        Ok(sources)
    };
    let Some(sources) = findings.attempt("sources", list).await else { return };
    if sources.is_empty() {
        findings.skipped("sources", "there is none");
    }
    for (tenant, source) in sources {
        let subject = format!("source {} in {}", source.name, source.tenant);
        let account = findings.attempt(&subject, sign_in(database, tenant, &source, &console.options.mail)).await;
        let troubles = troubles(&source, account.is_some());
        troubles.iter().for_each(|trouble| findings.fault(&subject, trouble));
        if let Some(account) = account.filter(|_| troubles.is_empty()) {
            let behind = if source.behind { ". It is behind until `serve` or `sync` runs" } else { "" };
            findings.ok(&subject, format_args!("signed in as {account}{behind}"));
        }
    }
}

async fn sign_in(database: &Database, tenant: i64, status: &Status, mail: &MailOptions) -> anyhow::Result<String> {
    let source = registry::find(database, tenant, &status.name).await?;
    let connection = &source.connection;
    let with_fix = |fault: Fault| match fault {
        Fault::Denied(_) => {
            anyhow!("{fault}\nPut a working secret in {}, which is read at each pass", connection.secret_path)
        }
        Fault::Wait(_) => anyhow!("{fault}\nTry again then, or raise TICKETS_SYNC_INTERVAL"),
        _ => anyhow!("{fault}\nCheck that this machine reaches {}, and that the account may read there", status.url),
    };
    let adapter = connection.open(connection.secret().map_err(with_fix)?, source.home(database, mail))?;
    let identity = adapter.identify().await.map_err(with_fix)?;
    if let Some(cause) = identity.cannot_write.filter(|_| source.is_writable) {
        bail!("it cannot write: {cause}\nMend that, or run `source add` again without --write");
    }
    Ok(identity.account.name)
}

/// What earlier passes have put on record. A sign-in that fails explains their fault already.
fn troubles(source: &Status, signs_in: bool) -> Vec<String> {
    let (tenant, stuck) = (&source.tenant, source.writes.failed + source.writes.unknown);
    let fault = source.fault.as_ref().filter(|_| signs_in);
    let troubles = [
        fault.map(|fault| format!("its last pass said: {fault}\n`tickets-mcp sync --tenant {tenant}` tries again")),
        source.problems.first().map(|first| {
            format!(
                "{} is not synced: {}\n`tickets-mcp source list` shows every such ticket",
                first.ticket, first.cause
            )
        }),
        (stuck > 0).then(|| {
            format!("writes that failed or may not have arrived: {stuck}\n`tickets-mcp source writes` says what to do")
        }),
    ];
    troubles.into_iter().flatten().collect()
}

pub async fn semantic_search(
    console: &Console,
    settings: &semantic::Settings,
    database: Option<&Database>,
    findings: &mut Findings,
) {
    const SUBJECT: &str = "semantic search";
    let Some(embedder) = findings.attempt(SUBJECT, async { settings.embedder() }).await else { return };
    let Some(embedder) = embedder else { return findings.skipped(SUBJECT, "TICKETS_EMBEDDING_URL is not set") };
    findings.check(SUBJECT, async { Ok(embedder.embed("ticket").await.map(|_| "the model answers".into())?) }).await;
    // The embedded database gets its table on first use.
    if let Some(database) = database.filter(|_| console.database_url().is_some()) {
        let has_table = async {
            ensure!(tickets_db::has_semantic_search(database).await?, NO_SEMANTIC_SCHEMA);
            Ok(())
        };
        findings.attempt(SUBJECT, has_table).await;
    }
}
