//! Loads a helpdesk's export. A format's reader turns the file into [`record`]s, and [`load`] writes them.

mod convert;
mod csv;
pub mod dates;
pub mod fields;
mod files;
mod input;
mod intake;
pub mod jira;
mod json;
mod keys;
pub mod load;
mod planning;
pub mod record;
mod report;
mod survey;
pub mod vocabulary;

use anyhow::{Context, bail};
use intake::{Intake, Row};
use mcp_gate::db::Database;
use record::TicketRecord;
use report::{BadRow, Mapped, Place};
use sha2::{Digest, Sha256};

pub use csv::Mapping;
pub use dates::DateOrder;
pub use files::Files;
pub use json::{Api, convert};
pub use report::Report;

pub struct Options {
    /// By default, the format's name.
    pub source: Option<String>,
    pub timezone: chrono_tz::Tz,
    pub date_order: Option<DateOrder>,
    /// For CSV files.
    pub mapping: Mapping,
    pub dry_run: bool,
}

/// A CSV file whose format has been recognised.
struct Export<'a> {
    format: &'static str,
    source: &'static str,
    mapping: Vec<Mapped>,
    notes: Vec<String>,
    /// Account ids, with their names.
    named_accounts: Vec<(String, String)>,
    entries: Box<dyn Iterator<Item = anyhow::Result<Entry>> + 'a>,
}

struct Entry {
    line: u64,
    /// A digest of everything the file says here.
    content: u64,
    ticket: Result<TicketRecord, BadRow>,
    former: load::Former,
    warnings: Vec<String>,
}

/// Imports an export. Bad rows go into the report; an error means that the import could not go on.
pub async fn run(database: &Database, tenant: i64, files: Files, options: &Options) -> anyhow::Result<Report> {
    read(files, options, Some((database, tenant))).await
}

/// With no database and tenant to load `into`, the report holds only what is wrong in the files themselves.
pub async fn read(mut files: Files, options: &Options, into: Option<(&Database, i64)>) -> anyhow::Result<Report> {
    const NOTHING: &str = "nothing was imported";
    const STOPPED: &str = "the import stopped part way; running it again is safe";
    let mut report = Report::new(options);
    let mut json = json::Reader::new(options);
    files.start("Checking");
    let pages = survey::pages(&mut files, &mut json, options, &mut report).context(NOTHING)?;
    let may_repeat = match into {
        Some((database, tenant)) => recall(database, tenant, &mut json, options.dry_run).await.context(NOTHING)?,
        None => false,
    };
    json.finish_survey().context(NOTHING)?;
    json.describe(&mut report);

    files.start("Importing");
    let mut intake = Intake::new(into, report, options.source.is_some());
    let mut last_source = None;
    for page in pages {
        let file = files.name(page.file).map(str::to_owned);
        let place = |line| Place { file: file.clone(), line };
        let mut input = files.input(page.file).context(STOPPED)?;
        if page.is_json {
            let name = file.as_deref().unwrap_or_default().to_lowercase();
            for row in json.rows(input.text()?, &name, &page.superseded) {
                let (line, row) = row.context(STOPPED)?;
                intake.take(place(line), row).await.context(STOPPED)?;
            }
            continue;
        }
        // The survey has already opened each CSV file of several.
        let layout = csv::layout(&mut input, options);
        let export = layout.and_then(|layout| csv::open(&mut input, layout, options, may_repeat));
        let export = export.context(if files.count() == 1 { NOTHING } else { STOPPED })?;
        let source = options.source.as_deref().unwrap_or(export.source);
        intake.report().add_format(export.format);
        last_source = Some(source);
        export.notes.into_iter().for_each(|note| intake.report().note(note));
        intake.report().add_mapping(export.mapping);
        for (position, entry) in (0..).zip(export.entries) {
            let Entry { line, content, ticket, former, mut warnings } = entry.context(STOPPED)?;
            let row = match ticket {
                Ok(_) if page.superseded.binary_search(&position).is_ok() => Row::Superseded,
                Ok(ticket) => match json.complete(line, ticket, &mut warnings).context(STOPPED)? {
                    Ok(ticket) => Row::Ticket { source, ticket: Box::new(ticket), content, former, warnings },
                    Err(bad) => Row::Bad(bad),
                },
                Err(bad) => Row::Bad(bad),
            };
            intake.take(place(line), row).await.context(STOPPED)?;
        }
    }
    json.conclude(intake.report());
    let mut report = intake.finish().await.context(STOPPED)?;
    if let Some(source) = last_source.filter(|_| !report.has_source()) {
        report.add_source(source);
    }
    Ok(report)
}

/// Brings in what the tenant's earlier imports knew, and says whether there were any.
async fn recall(database: &Database, tenant: i64, json: &mut json::Reader<'_>, dry_run: bool) -> anyhow::Result<bool> {
    let mut tx = load::begin(database, tenant).await?;
    if let Some(numbers) = &json.unplaced_issues
        && let Some(other) = load::earlier::other_github_source(&mut tx, numbers).await?
    {
        bail!(
            "these GitHub issues have no url to tell their repository, and this tenant has the source {other}. \
             Add --source {other} if they are from there, or else --source with a new name"
        );
    }
    if let Some((source, mut names)) = json.take_names() {
        for known in load::names::remembered(&mut tx, source).await? {
            json.join_unless_known(known.kind, &known.external_id, &known.name)?;
        }
        for shown in load::names::shown_by_tickets(&mut tx, source, &json.members_of_unnamed_groups()).await? {
            json.join_unless_known(shown.kind, &shown.external_id, &shown.name)?;
            names.push(shown);
        }
        if !dry_run {
            load::names::remember(&mut tx, source, &names).await?;
        }
    }
    let has_had_one = load::earlier::has_had_an_import(&mut tx).await?;
    tx.commit().await?;
    Ok(has_had_one)
}

/// Stored in the database, so it must stay the same from release to release.
fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> u64 {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    hasher.finalize()[..8].iter().fold(0, |digest, byte| digest << 8 | u64::from(*byte))
}
