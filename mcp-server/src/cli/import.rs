//! `tickets-mcp import`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::ensure;
use chrono_tz::Tz;
use encoding_rs::Encoding;

use crate::exchange::import::{self, DateOrder, Files, Mapping, Options};
use mcp_gate::base::print;
use mcp_gate::console::{Console, database};

#[derive(clap::Args)]
pub struct Import {
    /// An export in CSV, JSON, XML or .xlsx, or a folder or zip of them; - reads stdin
    file: PathBuf,
    /// The tenant to load into
    #[arg(long, value_name = "SLUG")]
    tenant: String,
    /// Keeps this helpdesk's ids apart from another's [default: the format's name, such as jira]
    #[arg(long, value_name = "NAME", value_parser = super::source_name)]
    source: Option<String>,
    /// Show the mapping and the counts, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// The zone of times that name none, such as Europe/Madrid
    #[arg(long, value_name = "ZONE", default_value = "UTC", value_parser = timezone)]
    timezone: Tz,
    /// How to read 03/02/2025, if the file does not settle it
    #[arg(long, value_name = "ORDER", ignore_case = true)]
    date_order: Option<DateOrder>,
    /// The file's encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// A YAML file that says what a table's columns and values mean
    #[arg(long, value_name = "FILE")]
    mapping: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl Import {
    pub async fn run(self, console: &Console) -> anyhow::Result<()> {
        let Self { file, tenant, source, dry_run, timezone, date_order, encoding, mapping, json } = self;
        let mapping = mapping.as_deref().map(Mapping::read).transpose()?.unwrap_or_default();
        let files = Files::open(&file, encoding)?;
        let database = database::open(console).await?;
        let tenant = database::tenant_id(&database, Some(&tenant)).await?;
        let report =
            import::run(&database, tenant, files, &Options { source, timezone, date_order, mapping, dry_run }).await?;

        print(if json { serde_json::to_string(&report)? } else { report.to_string() })?;
        for row in &report.errors {
            writeln!(std::io::stderr(), "{row}")?;
        }
        let (refused, listed) = (report.error_count, report.errors.len());
        ensure!(refused == 0, "rows refused: {refused} ({listed} listed above). Fix them and import the file again");
        Ok(())
    }
}

fn timezone(name: &str) -> Result<Tz, &'static str> {
    crate::types::zone_named(name).ok_or("use a zone's IANA name, such as UTC, Europe/Madrid or America/New_York")
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or("use a name such as windows-1252, utf-16le or shift_jis")
}
