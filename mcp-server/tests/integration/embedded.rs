//! The database that the binary runs when it is given none.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use sqlx::{Connection, PgConnection};
use tempfile::TempDir;

use crate::support::{Running, assert_mentions, json, plain_http};

const NOBODY: u32 = 65534;

/// A data folder of its own, whose database is stopped afterwards.
pub struct Install {
    pub scratch: TempDir,
    data_dir: PathBuf,
    binary: PathBuf,
    account: Option<u32>,
}

impl Install {
    /// `name` lies under a folder that only we can enter, like one from `mktemp -d`.
    pub fn at(name: &str) -> Self {
        let scratch = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o700)).tempdir().unwrap();
        let data_dir = scratch.path().join(name);
        Self { scratch, data_dir, binary: env!("CARGO_BIN_EXE_tickets-mcp").into(), account: None }
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments.split(' ')).current_dir(&self.scratch).env_clear();
        command.envs(std::env::vars().filter(|(name, _)| ["PATH", "HOME", "TICKETS_PG_BIN"].contains(&name.as_str())));
        command.env("TICKETS_DATA_DIR", &self.data_dir).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(account) = self.account {
            command.uid(account).gid(account);
        }
        command
    }

    /// Reading to the end of the output also proves that PostgreSQL did not inherit it.
    pub fn run(&self, arguments: &str) -> String {
        succeed(&mut self.command(arguments))
    }

    fn postmaster(&self) -> String {
        fs::read_to_string(self.data_dir.join("postgres/postmaster.pid")).unwrap().lines().next().unwrap().into()
    }
}

impl Drop for Install {
    fn drop(&mut self) {
        self.command("db stop").output().ok();
    }
}

pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn fail(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success());
    String::from_utf8(output.stderr).unwrap()
}

fn wait_until(mut done: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !done() {
        assert!(Instant::now() < deadline, "gave up waiting");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn has_draft(data_dir: &Path) -> bool {
    data_dir.read_dir().into_iter().flatten().flatten().any(|entry| entry.path().join("cluster/PG_VERSION").exists())
}

#[test]
fn simultaneous_first_starts_share_one_database_that_survives_a_stop() {
    let install = Install::at("data");
    let starts: Vec<_> = (0..4).map(|n| install.command(&format!("tenant create t{n}")).spawn().unwrap()).collect();
    for start in starts {
        let output = start.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    assert!(install.run("db stop").contains("Stopped"));
    assert!(install.run("db stop").contains("not running"));
    assert_eq!(install.run("tenant list").lines().count(), 5);
}

#[tokio::test]
async fn a_running_server_outlives_a_stop_and_a_backup() {
    let install = Install::at("data");
    let key = install.run("key create --agent support");
    let server = Running::start(&mut install.command("serve --bind 127.0.0.1:0"));
    let ready =
        async || plain_http().build().unwrap().get(format!("{}/ready", server.url)).send().await.unwrap().status();
    assert_mentions(&install.run("db stop"), &["Stopped", "db backup"]);
    server.client(key.trim()).call("count_tickets", json!({})).await;
    assert_eq!(ready().await, 200);

    let undisturbed = install.postmaster();
    install.run("db backup copy");
    assert_eq!(install.postmaster(), undisturbed);
    assert_mentions(&fail(&mut install.command("db backup copy")), &["exists already"]);
    assert_mentions(&fail(&mut install.command("db backup data/inner")), &["inside the data folder"]);
    let mut copy = Install::at("unused");
    copy.data_dir = install.scratch.path().join("copy");
    assert_mentions(&copy.run("key list"), &["support"]);

    install.run("db stop");
    fs::rename(&install.data_dir, install.scratch.path().join("moved")).unwrap();
    assert_eq!(ready().await, 503);
    assert!(!install.data_dir.exists());
}

#[test]
fn commits_survive_a_killed_postgres_and_a_reused_process_id() {
    let install = Install::at("data");
    install.run("tenant create kept");
    let killed = install.postmaster();
    succeed(Command::new("sh").args(["-c", "kill -9 $0", &killed]));
    assert!(install.run("tenant list").contains("kept"));
    assert_ne!(install.postmaster(), killed);

    // As after a power cut: the file is still there, and its id is now another program's.
    let pid_file = install.data_dir.join("postgres/postmaster.pid");
    let stale =
        fs::read_to_string(&pid_file).unwrap().replacen(&install.postmaster(), &std::process::id().to_string(), 1);
    install.run("db stop");
    fs::write(pid_file, stale).unwrap();
    assert!(install.run("db stop").contains("not running"));
    assert!(install.run("tenant list").contains("kept"));
}

#[test]
fn a_start_killed_during_initdb_is_taken_up_again() {
    let install = Install::at("data");
    let mut first = install.command("tenant list").spawn().unwrap();
    wait_until(|| has_draft(&install.data_dir));
    first.kill().unwrap();
    first.wait().unwrap();
    assert_eq!(install.run("tenant list"), "demo\n");
}

#[test]
fn an_unprivileged_user_can_use_a_long_path_with_odd_characters() {
    let mut install = Install::at(&format!("it's \"$HOME\", 100%/{}", "long ".repeat(30)));
    if install.scratch.path().metadata().unwrap().uid() == 0 {
        let copy = install.scratch.path().join("tickets-mcp");
        succeed(Command::new("cp").arg(&install.binary).arg(&copy));
        chown(&install.scratch, Some(NOBODY), Some(NOBODY)).unwrap();
        (install.binary, install.account) = (copy, Some(NOBODY));
    }
    assert_eq!(install.run("tenant list"), "demo\n");
    assert!(install.run("db stop").contains("Stopped"));
}

#[tokio::test]
async fn it_is_durable_private_and_unicode_aware() {
    let install = Install::at("data");
    install.run("migrate");
    for private in ["", "postgres", "passwords", "postgres.log"] {
        assert_eq!(install.data_dir.join(private).metadata().unwrap().mode() & 0o077, 0, "{private}");
    }
    assert_eq!(install.scratch.path().metadata().unwrap().mode() & 0o777, 0o700);

    let urls = tickets_db::embedded::start(&install.data_dir).await.unwrap();
    let mut runtime = PgConnection::connect(&urls.runtime).await.unwrap();
    let facts = sqlx::query_as("SELECT current_setting('fsync'), current_setting('listen_addresses'), lower('ÄЖΩ')");
    let facts: (String, String, String) = facts.fetch_one(&mut runtime).await.unwrap();
    assert_eq!(facts, ("on".into(), String::new(), "äжω".into()));

    let refusal = PgConnection::connect(&urls.runtime.replace("tickets_app", "tickets_owner")).await.unwrap_err();
    assert!(refusal.to_string().contains("password authentication failed"), "{refusal}");
}

#[test]
fn missing_programs_are_named_with_the_way_out() {
    let install = Install::at("data");
    let refusal = fail(install.command("migrate").env("TICKETS_PG_BIN", install.scratch.path()));
    assert!(refusal.contains("TICKETS_PG_BIN") && refusal.contains("15 or later"), "{refusal}");

    fs::create_dir(install.data_dir.join("postgres")).unwrap();
    fs::write(install.data_dir.join("postgres/PG_VERSION"), "99\n").unwrap();
    fs::write(install.data_dir.join("passwords"), "a b\n").unwrap();
    let refusal = fail(install.command("migrate").env_remove("TICKETS_PG_BIN"));
    assert!(refusal.contains("PostgreSQL 99") && refusal.contains("apt install"), "{refusal}");
}
