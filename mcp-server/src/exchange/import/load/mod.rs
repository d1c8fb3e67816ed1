//! Writes [`TicketRecord`]s in batches. Each batch is one transaction, so stopping at any point loses
//! nothing and doubles nothing.

mod audit;
mod baseline;
mod batch;
mod deleted;
mod directory;
pub(super) mod earlier;
mod erased;
mod fit;
mod links;
mod merge;
mod moved;
pub(super) mod names;
mod parents;
mod projects;
mod store;
mod unindexed;

use mcp_gate::db::{Database, Scope};
use tokio::task::JoinHandle;

use super::record::TicketRecord;

pub use baseline::Amendment;
pub use batch::{Loaded, Outcome, begin, hold_off_loads, load, write};
pub use directory::column;
pub(super) use earlier::Former;
pub use erased::forget_tickets;
pub use merge::Mode;
pub(super) use parents::CONFLICT as PARENT_CONFLICT;
pub use store::amend;
pub use unindexed::index_leftovers;

const BATCH_TICKETS: usize = 1000;
const BATCH_BYTES: usize = 2 << 20;
/// Also the size of the first batch, which is planned without statistics.
const FIRST_ANALYSIS: u64 = 250;

/// A batch that has been written, while it commits and its words are indexed.
type Ending = Option<JoinHandle<sqlx::Result<()>>>;
type Written = anyhow::Result<(Vec<Loaded>, Ending)>;

/// Collects one batch of records while the last is being written, and the one before is indexed. No two records may
/// have the same key, and none is certain to be stored until [`Loader::finish`] has returned.
pub struct Loader {
    destination: Destination,
    batch: Vec<TicketRecord>,
    batch_bytes: usize,
    writing: Option<JoinHandle<Written>>,
    ending: Ending,
    written: u64,
    analyzed: u64,
}

#[derive(Clone)]
struct Destination {
    database: Database,
    tenant: i64,
    source: String,
    dry_run: bool,
    audit: Option<audit::Run>,
}

impl Loader {
    pub fn new(database: &Database, tenant: i64, source: &str, dry_run: bool) -> Self {
        let (database, source, audit) = (database.clone(), source.to_owned(), Some(audit::Run::start()));
        let destination = Destination { database, tenant, source, dry_run, audit };
        Self { destination, batch: Vec::new(), batch_bytes: 0, writing: None, ending: None, written: 0, analyzed: 0 }
    }

    /// For made-up tickets, which are no import.
    pub fn unaudited(mut self) -> Self {
        self.destination.audit = None;
        self
    }

    /// Adds a record. Returns what became of any earlier ones that have been written since, in order.
    pub async fn add(&mut self, record: TicketRecord) -> anyhow::Result<Vec<Loaded>> {
        self.batch_bytes += record.bytes();
        self.batch.push(record);
        let full = if self.writing.is_none() { FIRST_ANALYSIS as usize } else { BATCH_TICKETS };
        if self.batch.len() < full && self.batch_bytes < BATCH_BYTES {
            return Ok(Vec::new());
        }
        let loaded = self.wait().await?;
        self.start_writing(false);
        Ok(loaded)
    }

    /// Writes the last batch, and returns what became of the remaining records.
    pub async fn finish(mut self) -> anyhow::Result<Vec<Loaded>> {
        let mut loaded = self.wait().await?;
        self.start_writing(true);
        loaded.extend(self.wait().await?);
        ended(self.ending.take()).await?;
        if self.written >= FIRST_ANALYSIS && self.written > self.analyzed {
            self.analyze().await?;
        }
        Ok(loaded)
    }

    fn start_writing(&mut self, is_last: bool) {
        self.batch_bytes = 0;
        let records = std::mem::take(&mut self.batch);
        self.writing = Some(tokio::spawn(self.destination.clone().receive(records, is_last, self.ending.take())));
    }

    async fn wait(&mut self) -> anyhow::Result<Vec<Loaded>> {
        let Some(writing) = self.writing.take() else { return Ok(Vec::new()) };
        let loaded;
        (loaded, self.ending) = writing.await??;
        if !self.destination.dry_run {
            self.written += loaded.iter().filter(|row| row.outcome.is_change()).count() as u64;
        }
        // Plans made for small tables scan them whole, which would make a long load quadratic.
        if self.written >= FIRST_ANALYSIS.max(self.analyzed * 4) {
            self.analyze().await?;
        }
        Ok(loaded)
    }

    async fn analyze(&mut self) -> anyhow::Result<()> {
        ended(self.ending.take()).await?;
        self.analyzed = self.written;
        Ok(analyze(&self.destination.database, self.destination.tenant).await?)
    }
}

async fn ended(batch: Ending) -> anyhow::Result<()> {
    let Some(batch) = batch else { return Ok(()) };
    Ok(batch.await??)
}

/// Refreshes the planner's statistics.
pub async fn analyze(database: &Database, tenant: i64) -> sqlx::Result<()> {
    const TIMED_OUT: &str = "57014";
    let mut tx = database.write(Scope::team(tenant)).await?;
    match tx.execute(sqlx::query("SELECT analyze_tickets()")).await {
        Err(sqlx::Error::Database(error)) if error.code().as_deref() == Some(TIMED_OUT) => {
            tracing::warn!("refreshing statistics timed out; searches may be slow until autovacuum has run");
            tx.rollback().await
        }
        Err(error) => Err(error),
        Ok(_) => tx.commit().await,
    }
}

impl Destination {
    /// [`begin`] waits until the batch `before` has committed, and this one commits only if that one has ended well.
    async fn receive(self, records: Vec<TicketRecord>, is_last: bool, before: Ending) -> Written {
        let mut tx = begin(&self.database, self.tenant).await?;
        // A ticket of our own export may be so large that writing it outlasts the role's timeout.
        if records.iter().any(|record| record.bytes() > BATCH_BYTES) {
            tx.execute(sqlx::query("SET LOCAL statement_timeout = 0")).await?;
        }
        if self.dry_run {
            let loaded = batch::rehearse(&mut tx, &self.source, records).await?;
            tx.rollback().await?;
            return Ok((loaded, None));
        }
        unindexed::put_off(&mut tx).await?;
        let loaded = write(&mut tx, &self.source, records).await?;
        if let Some(run) = &self.audit {
            run.record(&mut tx, &self.source, &loaded, is_last).await?;
        }
        ended(before).await?;
        Ok((loaded, Some(tokio::spawn(unindexed::commit_and_index(tx)))))
    }
}
