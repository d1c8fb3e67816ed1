//! Copies the embedded database while it runs.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};

use super::passwords::Passwords;
use super::{Condition, absolute, condition, exists, owner_role, program, programs, socket, start, stop};

/// Makes `copy` a data folder with all that was committed when it began. A stopped database is stopped again afterwards.
pub async fn back_up(data_dir: &Path, copy: &Path) -> anyhow::Result<()> {
    ensure!(exists(data_dir), "there is no embedded database in {}", data_dir.display());
    ensure!(!copy.try_exists()?, "{} exists already: name a new folder", copy.display());
    let (folder, copy) = (fs::canonicalize(data_dir)?, absolute(copy)?);
    let parent = copy.parent().and_then(|parent| parent.canonicalize().ok());
    let parent = parent.with_context(|| format!("the folder that is to hold {} does not exist", copy.display()))?;
    ensure!(!parent.starts_with(&folder), "{} is inside the data folder: name one outside it", copy.display());
    let was_stopped = matches!(condition(data_dir)?, Condition::Stopped);
    start(data_dir).await?;
    let copied = tokio::task::spawn_blocking(move || copy_whole(&folder, &copy)).await?;
    if was_stopped {
        stop(data_dir).await?;
    }
    copied
}

/// The copy gets its name last, so that half of one is never taken for a backup.
fn copy_whole(folder: &Path, copy: &Path) -> anyhow::Result<()> {
    let draft = copy.with_added_extension(format!("partial-{}", std::process::id()));
    DirBuilder::new().mode(0o700).create(&draft)?;
    fs::copy(folder.join("passwords"), draft.join("passwords"))?;
    let (cluster, copied_cluster) = (folder.join("postgres"), draft.join("postgres"));
    // A folder of links to PostgreSQL's programs may lack this one.
    let mut base_backup =
        Command::new(programs(folder)?.join("pg_ctl").canonicalize()?.with_file_name("pg_basebackup"));
    base_backup.args([
        "--checkpoint=fast",
        "--no-manifest",
        "--no-password",
        "--port=5432",
        "--username",
        &owner_role(),
    ]);
    base_backup.arg("--host").arg(socket::folder(&cluster)?).arg("--pgdata").arg(&copied_cluster);
    program::run(base_backup.env("PGPASSWORD", Passwords::read(folder)?.owner))?;
    // Root's cluster belongs to an unprivileged account.
    let owner = cluster.metadata()?;
    program::run(Command::new("chown").args(["-R", &format!("{}:{}", owner.uid(), owner.gid())]).arg(copied_cluster))?;
    Ok(fs::rename(draft, copy)?)
}
