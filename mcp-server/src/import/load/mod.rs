//! Writes [`TicketRecord`]s in batches. Each batch is one transaction, so stopping at any point loses
//! nothing and doubles nothing.

mod directory;
mod merge;
mod store;

use chrono::SubsecRound;
use tickets_db::{Database, Scope, Tx};

use super::record::TicketRecord;
use directory::Directory;
use merge::{Merged, Version};

const BATCH_TICKETS: usize = 1000;
const BATCH_BYTES: usize = 2 << 20;
/// Also the size of the first batch, which is planned without statistics.
const FIRST_ANALYSIS: u64 = 250;

/// What became of one record.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    Created,
    /// `conflicts` names the fields changed both here and at the source. They keep the value set here.
    Merged {
        changed: bool,
        conflicts: Vec<String>,
    },
    OlderThanLastImport,
    DeletedHere,
    /// Its key belongs to what is plainly a different ticket.
    AnotherTicket,
}

/// Collects records and writes them. No two records in a batch may have the same key.
pub struct Loader<'a> {
    database: &'a Database,
    tenant: i64,
    source: &'a str,
    dry_run: bool,
    batch: Vec<TicketRecord>,
    batch_bytes: usize,
    written: u64,
    analyzed: u64,
}

impl<'a> Loader<'a> {
    pub fn new(database: &'a Database, tenant: i64, source: &'a str, dry_run: bool) -> Self {
        Self { database, tenant, source, dry_run, batch: Vec::new(), batch_bytes: 0, written: 0, analyzed: 0 }
    }

    /// Adds a record. When that fills a batch, returns the outcome of each record in it, in order.
    pub async fn add(&mut self, record: TicketRecord) -> anyhow::Result<Vec<Outcome>> {
        self.batch_bytes += record.bytes();
        self.batch.push(record);
        let full = if self.written == 0 { FIRST_ANALYSIS as usize } else { BATCH_TICKETS };
        if self.batch.len() < full && self.batch_bytes < BATCH_BYTES {
            return Ok(Vec::new());
        }
        let outcomes = self.flush().await?;
        // Plans made for small tables scan them whole, which would make a long load quadratic.
        if self.written >= FIRST_ANALYSIS.max(self.analyzed * 4) {
            self.analyze().await?;
        }
        Ok(outcomes)
    }

    /// Writes the last batch, and returns its outcomes.
    pub async fn finish(mut self) -> anyhow::Result<Vec<Outcome>> {
        let outcomes = self.flush().await?;
        if self.written >= FIRST_ANALYSIS && self.written > self.analyzed {
            self.analyze().await?;
        }
        Ok(outcomes)
    }

    async fn flush(&mut self) -> anyhow::Result<Vec<Outcome>> {
        self.batch_bytes = 0;
        let records = std::mem::take(&mut self.batch);
        if records.is_empty() {
            return Ok(Vec::new());
        }
        let mut tx = begin(self.database, self.tenant).await?;
        let outcomes = write(&mut tx, self.source, &records).await?;
        if self.dry_run {
            tx.rollback().await?;
        } else {
            tx.commit().await?;
            let wrote =
                |outcome: &&Outcome| matches!(outcome, Outcome::Created | Outcome::Merged { changed: true, .. });
            self.written += outcomes.iter().filter(wrote).count() as u64;
        }
        Ok(outcomes)
    }

    async fn analyze(&mut self) -> sqlx::Result<()> {
        const TIMED_OUT: &str = "57014";
        self.analyzed = self.written;
        let mut tx = self.database.write(Scope::team(self.tenant)).await?;
        match tx.execute(sqlx::query("SELECT analyze_tickets()")).await {
            Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(TIMED_OUT) => {
                tracing::warn!("refreshing statistics timed out; searches may be slow until autovacuum has run");
                tx.rollback().await
            }
            Err(error) => Err(error),
            Ok(_) => tx.commit().await,
        }
    }
}

/// Starts a batch's transaction: triggers are silent, and other loads of this tenant wait.
pub async fn begin(database: &Database, tenant: i64) -> sqlx::Result<Tx> {
    let mut tx = database.write(Scope::team(tenant)).await?;
    let start = "SELECT set_config('tickets.bulk_load', 'on', true),
                        pg_advisory_xact_lock(hashtextextended('tickets.bulk_load', $1))";
    tx.execute(sqlx::query(start).bind(tenant)).await?;
    Ok(tx)
}

/// Writes one batch in a transaction from [`begin`].
pub async fn write(tx: &mut Tx, source: &str, records: &[TicketRecord]) -> anyhow::Result<Vec<Outcome>> {
    let mut known = store::imported_before(tx, source, records).await?;
    let mut outcomes = Vec::with_capacity(records.len());
    let mut wanted = Vec::new();
    for record in records {
        let previous = record.key.as_ref().and_then(|key| known.remove(key));
        outcomes.push(match &previous {
            Some(previous) if previous.baseline.is_another_ticket(record) => Outcome::AnotherTicket,
            Some(previous) if previous.ticket.is_none() => Outcome::DeletedHere,
            Some(previous) if previous.baseline.is_newer_than(record) => Outcome::OlderThanLastImport,
            _ => {
                wanted.push((outcomes.len(), record, previous));
                Outcome::Created
            }
        });
    }

    let directory = Directory::resolve(tx, source, &wanted.iter().map(|row| row.1).collect::<Vec<_>>()).await?;
    let new = wanted.iter().filter(|(_, _, previous)| previous.is_none()).count();
    let mut next_id = store::reserve_ids(tx, new).await?;
    let now = chrono::Utc::now().trunc_subsecs(0);
    let mut versions: Vec<Version<'_>> = Vec::new();
    for (position, record, previous) in wanted {
        match previous.and_then(|previous| Some((previous.ticket?, previous.baseline))) {
            Some((ticket, baseline)) => {
                let Merged { version, conflicts } = merge::update(record, ticket, baseline, &directory, now);
                let changed = version.as_ref().is_some_and(|version| version.changes_ticket);
                outcomes[position] = Outcome::Merged { changed, conflicts };
                versions.extend(version);
            }
            None => {
                versions.push(merge::create(record, next_id, &directory, now));
                next_id += 1;
            }
        }
    }
    store::save(tx, source, &versions, &directory).await?;
    Ok(outcomes)
}
