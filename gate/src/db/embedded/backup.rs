//! Copies the data folder while nothing can start its database.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};

use super::cluster::Cluster;
use super::{absolute, exists, lock, start};

/// Stops the database, copies its folder to `copy`, and starts it again if it was running.
pub async fn back_up(data_dir: &Path, copy: &Path) -> anyhow::Result<()> {
    ensure!(exists(data_dir), "there is no embedded database in {}", data_dir.display());
    ensure!(!copy.try_exists()?, "{} exists already: name a new folder", copy.display());
    let (folder, copy) = (fs::canonicalize(data_dir)?, absolute(copy)?);
    let parent = copy.parent().and_then(|parent| parent.canonicalize().ok());
    let parent = parent.with_context(|| format!("the folder that is to hold {} does not exist", copy.display()))?;
    ensure!(!parent.starts_with(&folder), "{} is inside the data folder: name one outside it", copy.display());
    let (was_running, copied) = tokio::task::spawn_blocking(move || {
        let _lock = lock(&folder)?;
        let was_running = Cluster::open(&folder.join("postgres"))?.stop()?;
        anyhow::Ok((was_running, copy_whole(&folder, &copy)))
    })
    .await??;
    if was_running {
        start(data_dir).await?;
    }
    copied
}

/// The copy gets its name last, so that half of one is never taken for a backup.
fn copy_whole(folder: &Path, copy: &Path) -> anyhow::Result<()> {
    let draft = copy.with_added_extension(format!("partial-{}", std::process::id()));
    let copied = Command::new("cp").arg("-a").arg(folder).arg(&draft).output().context("cannot run cp")?;
    let complaint = String::from_utf8_lossy(&copied.stderr);
    ensure!(copied.status.success(), "cannot copy the data folder: {}", complaint.lines().next().unwrap_or_default());
    Ok(fs::rename(draft, copy)?)
}
