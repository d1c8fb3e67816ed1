//! This process's settings, as the environment variables that give them to a client's `stdio` process.

use std::ffi::{OsStr, OsString};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use mcp_gate_base::program::setting;
use mcp_gate_base::telemetry::ENDPOINT_SETTINGS;

use super::Console;
use crate::db::embedded;

/// Libraries read these themselves, so they are no flags.
const CERTIFICATES: &[&str] = &["SSL_CERT_FILE", "SSL_CERT_DIR"];
const PROXIES: &[&str] = &["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"];
const POSTGRES: &[&str] =
    &["PGHOST", "PGHOSTADDR", "PGPORT", "PGUSER", "PGPASSWORD", "PGDATABASE", "PGSSLMODE", "PGAPPNAME", "PGOPTIONS"];
const POSTGRES_FILES: &[&str] = &["PGPASSFILE", "PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY"];
/// The pool reads these itself.
const POOL: &[&str] = &["DATABASE_POOLING", "DATABASE_READ_POOLING", "DATABASE_SLEEPS"];

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub value: OsString,
    pub is_path: bool,
    pub is_secret: bool,
}

/// Every shared setting that was given, as a flag or otherwise. So no new one can be forgotten.
pub fn given(parser: &Command, matches: &ArgMatches) -> Vec<Variable> {
    let variable = |argument: &Arg| {
        let (id, name) = (argument.get_id().as_str(), argument.get_env()?.to_str()?);
        matches.value_source(id).filter(|source| *source != ValueSource::DefaultValue)?;
        let kind = argument.get_value_names().and_then(|names| names.first()).map(|name| name.as_str());
        Some(Variable {
            name: name.into(),
            value: Vec::from_iter(matches.get_raw(id)?).join(OsStr::new(",")),
            is_path: matches!(kind, Some("DIR" | "FILE")),
            is_secret: argument.is_hide_env_values_set(),
        })
    };
    parser.get_arguments().filter(|argument| argument.is_global_set()).filter_map(variable).collect()
}

/// Of two with one name, the later counts.
pub fn for_stdio(console: &Console) -> anyhow::Result<Vec<Variable>> {
    let mut all = console.given.clone();
    // `stdio` has no use for these, and the first would lift row security.
    all.retain(|it| it.name != "DATABASE_OWNER_URL" && it.name != setting("OAUTH_CONFIG"));
    all.extend(of_libraries(console.database_url().is_some()));
    let mut folders = Vec::from_iter(console.agents_folder().map(|folder| ("AGENTS_DIR", folder)));
    if console.database_url().is_none() {
        let data_dir = console.data_dir()?;
        folders.extend([("PG_BIN", embedded::programs(&data_dir)?), ("DATA_DIR", data_dir)]);
    }
    for (name, folder) in folders {
        all.push(Variable { name: setting(name), value: folder.into(), is_path: true, is_secret: false });
    }
    all.retain(|it| !it.value.is_empty());
    Ok(all)
}

fn of_libraries(has_own_database: bool) -> impl Iterator<Item = Variable> {
    let sends_traces = ENDPOINT_SETTINGS.iter().any(|name| std::env::var_os(name).is_some_and(|url| !url.is_empty()));
    std::env::vars_os().filter_map(move |(name, value)| {
        let name = name.into_string().ok()?;
        let is_in = |names: &[&str]| names.contains(&name.as_str());
        let is_read = is_in(CERTIFICATES)
            || PROXIES.contains(&name.to_uppercase().as_str())
            || sends_traces && name.starts_with("OTEL_")
            || has_own_database && (is_in(POSTGRES) || is_in(POSTGRES_FILES))
            || has_own_database && POOL.iter().any(|it| name == setting(it));
        let text = value.to_string_lossy();
        // A key can be given in place of its file's name, and a URL can have a password.
        let is_inline = text.contains("-----BEGIN");
        let is_secret = name.ends_with("_HEADERS") || name == "PGPASSWORD" || is_inline || text.contains('@');
        let is_path = (is_in(CERTIFICATES) || is_in(POSTGRES_FILES)) && !is_inline;
        is_read.then_some(Variable { name, value, is_path, is_secret })
    })
}
