//! A private PostgreSQL for when no DATABASE_URL is set.
//!
//! It outlives the process that started it, so that commands and stdio clients share one server.
//! The data folder holds `postgres/` (the cluster and its socket), `passwords`, `postgres.log` and `lock`.

mod backup;
mod binaries;
mod cluster;
mod create;
mod passwords;
mod program;
mod socket;

use std::fs::{DirBuilder, File, OpenOptions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mcp_gate_base::program::{name, prefix, setting};
use nix::unistd::geteuid;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

pub use backup::back_up;
use cluster::Cluster;
use passwords::Passwords;

fn owner_role() -> String {
    format!("{}_owner", prefix())
}

/// How to reach the embedded database.
#[derive(Clone, Debug)]
pub struct Urls {
    pub owner: String,
    /// Its role exists once [`crate::db::Owner::migrate`] has run with this URL.
    pub runtime: String,
}

pub fn default_data_dir() -> anyhow::Result<PathBuf> {
    // Under sudo, HOME may still be a person's, and root's files there would lock them out.
    if geteuid().is_root() {
        return Ok(Path::new("/var/lib").join(name()));
    }
    // XDG_DATA_HOME is left out: MCP clients drop it from the environment, and would find another database.
    let home = std::env::home_dir().with_context(|| format!("there is no home folder: set {}", setting("DATA_DIR")))?;
    Ok(home.join(".local/share").join(name()))
}

/// Starts the database in `data_dir` unless it is running, creating it on first use.
pub async fn start(data_dir: &Path) -> anyhow::Result<Urls> {
    let folder = absolute(data_dir)?;
    let started = tokio::task::spawn_blocking(move || start_blocking(&folder)).await?;
    started.with_context(|| format!("cannot start the embedded database in {}", data_dir.display()))
}

/// Like [`start`], but it never creates one: its folder may have been moved or deleted under a running server.
pub(super) async fn restart(data_dir: &Path) -> anyhow::Result<Urls> {
    ensure!(exists(data_dir), "the embedded database in {} is gone", data_dir.display());
    start(data_dir).await
}

/// What [`start`] would find.
pub enum Condition {
    NotCreated,
    Stopped,
    Running(Urls),
}

/// Starts and creates nothing. It fails if the passwords or PostgreSQL's programs are missing.
pub fn condition(data_dir: &Path) -> anyhow::Result<Condition> {
    if !exists(data_dir) {
        return binaries::find(None).map(|_| Condition::NotCreated);
    }
    let (passwords, socket_dir) = (Passwords::read(data_dir)?, socket::folder(&absolute(data_dir)?.join("postgres"))?);
    programs(data_dir)?;
    Ok(if socket::answers(&socket_dir) { Condition::Running(urls(passwords, &socket_dir)) } else { Condition::Stopped })
}

/// A folder that we may not look into counts, so that the next step says why.
fn exists(data_dir: &Path) -> bool {
    data_dir.join("postgres").try_exists().unwrap_or(true)
}

/// Stops the database in `data_dir`. Returns whether it was running.
pub async fn stop(data_dir: &Path) -> anyhow::Result<bool> {
    let folder = absolute(data_dir)?;
    let stopped = tokio::task::spawn_blocking(move || stop_blocking(&folder)).await?;
    stopped.with_context(|| format!("cannot stop the embedded database in {}", data_dir.display()))
}

/// The folder of the PostgreSQL programs that run the database in `data_dir`.
pub fn programs(data_dir: &Path) -> anyhow::Result<PathBuf> {
    Cluster::open(&data_dir.join("postgres"))?.programs()
}

fn absolute(data_dir: &Path) -> anyhow::Result<PathBuf> {
    std::path::absolute(data_dir).with_context(|| format!("{} is not a path", setting("DATA_DIR")))
}

fn start_blocking(data_dir: &Path) -> anyhow::Result<Urls> {
    DirBuilder::new().recursive(true).mode(0o700).create(data_dir)?;
    let _lock = lock(data_dir)?;
    let cluster_dir = data_dir.join("postgres");
    if !cluster_dir.try_exists()? {
        create::cluster(data_dir, &cluster_dir)?;
    }
    let passwords = Passwords::read(data_dir)?;
    let socket_dir = socket::folder(&cluster_dir)?;
    Cluster::open(&cluster_dir)?.start(&socket_dir, &data_dir.join("postgres.log"))?;
    Ok(urls(passwords, &socket_dir))
}

fn urls(passwords: Passwords, socket_dir: &str) -> Urls {
    let host = utf8_percent_encode(socket_dir, NON_ALPHANUMERIC);
    let url =
        |role, password| format!("postgres://{role}:{password}@localhost:5432/postgres?host={host}&sslmode=disable");
    Urls { owner: url(owner_role(), passwords.owner), runtime: url(format!("{}_app", prefix()), passwords.runtime) }
}

fn stop_blocking(data_dir: &Path) -> anyhow::Result<bool> {
    let cluster_dir = data_dir.join("postgres");
    if !cluster_dir.try_exists()? {
        return Ok(false);
    }
    let _lock = lock(data_dir)?;
    Cluster::open(&cluster_dir)?.stop()
}

/// Waits until no other process is creating, starting or stopping this database.
fn lock(data_dir: &Path) -> anyhow::Result<File> {
    // Another user could swap the files that root is about to write for links.
    ensure!(
        !geteuid().is_root() || data_dir.metadata()?.uid() == 0,
        "the folder belongs to another user: run as that user, or set {} to a folder of root's",
        setting("DATA_DIR")
    );
    let file = append_privately(&data_dir.join("lock"))?;
    file.lock()?;
    Ok(file)
}

fn append_privately(path: &Path) -> anyhow::Result<File> {
    let mut options = OpenOptions::new();
    options.append(true).create(true).mode(0o600).custom_flags(nix::libc::O_NOFOLLOW);
    options.open(path).with_context(|| format!("cannot write {}", path.display()))
}
