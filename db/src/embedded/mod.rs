//! A private PostgreSQL for when no DATABASE_URL is set.

use std::path::{Path, PathBuf};

/// How to reach the embedded database.
#[derive(Clone, Debug)]
pub struct Urls {
    pub owner: String,
    /// Its role exists once [`crate::Owner::migrate`] has run with this URL.
    pub runtime: String,
}

pub fn default_data_dir() -> anyhow::Result<PathBuf> {
    anyhow::bail!("set TICKETS_DATA_DIR")
}

/// Starts the database in `data_dir` unless it is running, creating it on first use.
pub async fn start(_data_dir: &Path) -> anyhow::Result<Urls> {
    anyhow::bail!("set DATABASE_URL")
}

/// Stops the database in `data_dir`. Returns whether it was running.
pub async fn stop(_data_dir: &Path) -> anyhow::Result<bool> {
    anyhow::bail!("set DATABASE_URL")
}
