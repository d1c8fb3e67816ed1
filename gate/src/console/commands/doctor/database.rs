//! The database's part of `doctor`.

use anyhow::{anyhow, ensure};
use mcp_gate_base::program;

use crate::access::people;
use crate::console::database::OWNER_URL_ALONE;
use crate::console::findings::causes;
use crate::console::{Console, Findings};
use crate::db::embedded::{self, Condition};
use crate::db::{Database, Owner};

const SUBJECT: &str = "database";

/// The database, if it can be served from.
pub async fn examine(console: &Console, findings: &mut Findings) -> Option<Database> {
    let mut database = None;
    if let Some(url) = url(console, findings).await {
        let connect = async { Database::connect_to(&console.app.schema, &url).await.map_err(with_fix) };
        database = findings.attempt(SUBJECT, connect).await;
    }
    if let Some(database) = &database {
        findings.check(SUBJECT, describe(database)).await;
    }
    if let Some(url) = console.database_owner_url() {
        let connect =
            async { Owner::connect(url).await.map(|_| "it connects, with no pooler".into()).map_err(with_fix) };
        findings.check("DATABASE_OWNER_URL", connect).await;
    }
    const READ_URL: &str = "DATABASE_READ_URL";
    match (mcp_gate_base::given(&std::env::var(READ_URL).ok()), &database) {
        (Some(url), Some(database)) => {
            let connect =
                async { database.try_replica(url).await.map(|()| "it is a replica".into()).map_err(with_fix) };
            findings.check(READ_URL, connect).await;
        }
        (Some(_), None) => findings.skipped(READ_URL, "it is compared with the database"),
        (None, _) => {}
    }
    database
}

/// The embedded database is neither created, started nor migrated.
async fn url(console: &Console, findings: &mut Findings) -> Option<String> {
    if let Some(url) = console.database_url() {
        return Some(url.to_owned());
    }
    let look = async {
        ensure!(console.database_owner_url().is_none(), OWNER_URL_ALONE);
        let folder = console.data_dir()?;
        Ok((embedded::condition(&folder)?, folder))
    };
    let (state, folder) = match findings.attempt(SUBJECT, look).await? {
        (Condition::Running(urls), _) => return Some(urls.runtime),
        (Condition::NotCreated, folder) => ("not created yet", folder),
        (Condition::Stopped, folder) => ("stopped", folder),
    };
    let (folder, program) = (folder.display(), program::name());
    let why = format!(
        "PostgreSQL is installed, and the embedded database in {folder} is {state}. `{program} tenant list` starts it"
    );
    findings.skipped(SUBJECT, why);
    None
}

async fn describe(database: &Database) -> anyhow::Result<String> {
    database.readiness().await.map_err(|reason| anyhow!("{reason}. Point DATABASE_URL at the primary"))?;
    database.verify_role_settings().await?;
    let tenants = people::tenants(database).await?.len();
    ensure!(tenants > 0, "there is no tenant yet. Run `{0} setup` or `{0} tenant create SLUG`", program::name());
    let version = database.outside_tenants::<(String,)>(sqlx::query("SELECT split_part(version(), ' ', 2)")).await?;
    let version: String = version.into_iter().map(|(version,)| version).collect();
    let way = if database.is_behind_pooler().await? { "through a pooler" } else { "direct" };
    Ok(format!("PostgreSQL {version}, {way}. The schema is current, and only our roles reach it. Tenants: {tenants}"))
}

/// The start check's own refusals name their fix. PostgreSQL's and the network's do not.
fn with_fix(error: anyhow::Error) -> anyhow::Error {
    let is_certificate = |error: &std::io::Error| error.kind() == std::io::ErrorKind::InvalidData;
    let tls = "Check the URL's sslmode, and that its sslrootcert names the file of the host's authority";
    let fix = match error.downcast_ref() {
        Some(sqlx::Error::Tls(_)) => tls,
        Some(sqlx::Error::Io(error)) if is_certificate(error) => tls,
        Some(sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut) => {
            "Check that PostgreSQL runs, and the URL's host, port and files"
        }
        Some(sqlx::Error::Configuration(_)) => {
            "Write postgres://ROLE:PASSWORD@HOST/DATABASE, and percent-encode the password"
        }
        Some(sqlx::Error::Database(refusal)) => match refusal.code().as_deref() {
            Some("28P01" | "28000") => {
                "Check the URL's role, password and sslmode. ALTER ROLE ... PASSWORD sets a new one"
            }
            Some("3D000") => "Correct the database's name in the URL, or run CREATE DATABASE",
            Some("53300") => "Close other clients, or raise max_connections",
            _ => return error,
        },
        _ => return error,
    };
    anyhow!("{}\n{fix}", causes(&error))
}
