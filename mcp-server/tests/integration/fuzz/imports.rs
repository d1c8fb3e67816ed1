//! Exports, mappings and their dates: many in process, and fewer into PostgreSQL.

use std::path::Path;

use chrono::Datelike;
use chrono_tz::Tz;
use futures_util::FutureExt;
use tickets_db::Database;
use tickets_mcp::import::dates::{self, Calendar};
use tickets_mcp::import::{self, DateOrder, Files, Mapping, Options};

use super::mutate::TIMES;
use super::*;

const ZONES: &[Tz] = &[Tz::UTC, Tz::Europe__Madrid, Tz::Pacific__Kiritimati, Tz::America__Los_Angeles];

#[derive(Clone)]
pub struct Case {
    pub export: Vec<u8>,
    pub mapping: Option<Vec<u8>>,
}

impl Debug for Case {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mapping = self.mapping.as_deref().unwrap_or_default();
        write!(out, "{} {}", self.export.escape_ascii(), mapping.escape_ascii())
    }
}

/// Every export among the fixtures, with the mapping of the same name.
fn fixtures() -> Vec<Case> {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures")).unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "csv" || extension == "json"));
    paths.sort();
    let read = |path: &Path| std::fs::read(path).ok();
    paths.iter().map(|path| Case { export: read(path).unwrap(), mapping: read(&path.with_extension("yaml")) }).collect()
}

impl Case {
    fn mutated(mut self, mutator: &mut Mutator) -> Self {
        let records: Result<Vec<Value>, _> = serde_json::Deserializer::from_slice(&self.export).into_iter().collect();
        match (&mut self.mapping, records) {
            (Some(mapping), _) if mutator.below(3) > 0 => *mapping = mutator.bytes(mapping),
            (_, Ok(mut records)) if mutator.below(4) > 0 => {
                for _ in 0..=mutator.below(4) {
                    let index = mutator.below(records.len());
                    mutator.json(&mut records[index], &Value::Null);
                }
                self.export = records.iter().flat_map(|record| format!("{record}\n").into_bytes()).collect();
            }
            _ => self.export = mutator.bytes(&self.export),
        }
        self
    }

    pub fn open(&self, folder: &Path, timezone: Tz) -> anyhow::Result<(Files, Options)> {
        let saved =
            |name: &str, bytes: &[u8]| std::fs::write(folder.join(name), bytes).map(|()| folder.join(name)).unwrap();
        let mapping = self.mapping.as_ref().map(|mapping| Mapping::read(&saved("mapping", mapping))).transpose()?;
        let (mapping, date_order) = (mapping.unwrap_or_default(), Some(DateOrder::Dmy));
        let options = Options { source: None, timezone, date_order, mapping, dry_run: false };
        Ok((Files::open(&saved("export", &self.export), None)?, options))
    }
}

#[test]
fn any_export_is_read_or_refused() {
    let (mut run, seeds, folder) = (Run::new("exports", 300), fixtures(), tempfile::tempdir().unwrap());
    while let Some(mut mutator) = run.next_case() {
        let case = mutator.pick(&seeds).clone().mutated(&mut mutator);
        run.judge(&case, || {
            let opened = case.open(folder.path(), *mutator.pick(ZONES));
            let report =
                opened.and_then(|(files, options)| import::read(files, &options, None).now_or_never().unwrap());
            report.is_ok_and(|report| {
                let shown = report.errors.iter().fold(report.to_string(), |shown, row| format!("{shown}\n{row}"));
                assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "the report can steer a terminal");
                report.error_count == 0
            })
        });
    }
    run.finish();
}

#[test]
fn any_date_in_an_export_can_be_stored_or_is_refused() {
    let mut run = Run::new("dates in exports", 5000);
    while let Some(mut mutator) = run.next_case() {
        let seed = *mutator.pick(TIMES);
        let text = mutator.text(seed);
        let calendar = Calendar { order: *mutator.pick(&[DateOrder::Dmy, DateOrder::Mdy]), zone: *mutator.pick(ZONES) };
        run.judge(&text, || {
            let Some(time) = dates::parse(&text).and_then(|written| calendar.time(written)) else { return false };
            assert!((1000..=9999).contains(&time.year()), "the year is one that a cursor cannot hold");
            true
        });
    }
    run.finish();
}

#[tokio::test]
async fn no_export_makes_postgresql_fail() {
    let helpdesk = Helpdesk::demo();
    let ours = |format| Case {
        export: helpdesk.run(&["export", "--tenant", "demo", "--format", format]).stdout().into(),
        mapping: None,
    };
    // Our own exports, cut to a few tickets.
    let short = |case: Case| Case {
        export: case.export.split_inclusive(|byte| *byte == b'\n').take(3).flatten().copied().collect(),
        ..case
    };
    let seeds = [fixtures(), vec![short(ours("jsonl")), short(ours("csv"))]].concat();
    let database = Database::connect(&helpdesk.runtime_url).await.unwrap();
    let tenant = helpdesk.stored("SELECT id FROM tenants").await;
    let mut run = Run::new("exports into PostgreSQL", 30);
    while let Some(mut mutator) = run.next_case() {
        let case = mutator.pick(&seeds).clone().mutated(&mut mutator);
        let Ok((files, mut options)) = case.open(helpdesk.folder.path(), *mutator.pick(ZONES)) else { continue };
        // New tickets, or changes to those of earlier inputs.
        options.source = (mutator.below(2) == 0).then(|| format!("case{}", run.cases));
        let outcome = match AssertUnwindSafe(import::run(&database, tenant, files, &options)).catch_unwind().await {
            Err(_) => Err("a panic".into()),
            Ok(Err(error)) if error.chain().any(|cause| cause.is::<sqlx::Error>()) => {
                Err(error.root_cause().to_string())
            }
            Ok(report) => Ok(report.is_ok_and(|report| report.error_count == 0)),
        };
        run.record(&case, outcome);
    }
    run.finish();
}
