//! A database of its own for each test, and the binary pointed at it.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use tempfile::TempDir;
use url::Url;

use super::Running;
use super::postgres::{RUNTIME_PASSWORD, RUNTIME_ROLE, SUPERUSER, as_superuser};

/// The program that cargo built beside the running test.
pub fn binary(program: &str) -> PathBuf {
    let binary = std::env::current_exe().unwrap().ancestors().nth(2).unwrap().join(program);
    assert!(binary.exists(), "{binary:?} is missing: run the tests with `cargo test --workspace`");
    binary
}

/// A migrated database with the demo tenant, made once a run and copied for each test.
fn template(program: &str) -> String {
    static MADE: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let mut hasher = DefaultHasher::new();
    (std::env::current_exe().unwrap(), program).hash(&mut hasher);
    let name = format!("template_{:x}", hasher.finish());
    let mut made = MADE.lock().expect("`setup` failed in another test");
    if !made.contains(&name) {
        as_superuser(format!("DROP DATABASE IF EXISTS {name} WITH (FORCE)"));
        as_superuser(format!("CREATE DATABASE {name}"));
        let (owner, runtime) = urls(&name);
        let mut setup = bare_command(program, Path::new("/"));
        Finished::of(setup.arg("setup").env("DATABASE_OWNER_URL", owner).env("DATABASE_URL", runtime)).stdout();
        made.push(name.clone());
    }
    name
}

/// The owner's and the runtime role's URL for a database.
fn urls(database: &str) -> (String, String) {
    let mut owner: Url = SUPERUSER.clone();
    owner.set_path(database);
    let mut runtime = owner.clone();
    runtime.set_username(RUNTIME_ROLE).unwrap();
    runtime.set_password(Some(RUNTIME_PASSWORD)).unwrap();
    (owner.into(), runtime.into())
}

/// The binary, run in `folder` with none of the developer's own settings.
pub fn bare_command(program: &str, folder: &Path) -> Command {
    // A test's own HTTP clients cannot be built without a TLS provider, even for plain HTTP.
    #[allow(deprecated, reason = "the server links no other provider")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut command = Command::new(binary(program));
    let prefix = format!("{}_", mcp_gate::base::program::prefix_of(program).to_uppercase());
    for (name, _) in std::env::vars() {
        if name.starts_with("DATABASE_")
            || name.starts_with("OTEL_")
            || name.strip_prefix(&prefix).is_some_and(|setting| setting != "PG_BIN")
        {
            command.env_remove(name);
        }
    }
    command.current_dir(folder).stdin(Stdio::null());
    command
}

/// A command that has ended.
pub struct Finished {
    pub success: bool,
    pub out: String,
    pub err: String,
}

impl Finished {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { success: output.status.success(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// What it printed; it must have succeeded.
    #[track_caller]
    pub fn stdout(self) -> String {
        assert!(self.success, "the command failed: {}{}", self.out, self.err);
        self.out
    }

    /// What it complained of; it must have failed.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(!self.success, "the command succeeded: {}", self.out);
        self.err
    }
}

/// One test's database and working folder, and the program that runs with them.
pub struct Sandbox {
    program: &'static str,
    database: String,
    pub owner_url: String,
    pub runtime_url: String,
    /// The binary's working folder.
    pub folder: TempDir,
    settings: Vec<(String, String)>,
}

impl Sandbox {
    /// Migrated, with the demo tenant.
    pub fn demo(program: &'static str) -> Self {
        let template = template(program);
        let sandbox = Self::from_template(program, &template);
        // A role's settings belong to a database, and are not copied with it.
        as_superuser(format!(
            "INSERT INTO pg_db_role_setting (setdatabase, setrole, setconfig)
             SELECT copy.oid, setrole, setconfig FROM pg_db_role_setting, pg_database template, pg_database copy
             WHERE setdatabase = template.oid AND template.datname = '{template}' AND copy.datname = '{}'",
            sandbox.database
        ));
        sandbox
    }

    /// A database with nothing in it.
    pub fn unmigrated(program: &'static str) -> Self {
        Self::from_template(program, "template0")
    }

    fn from_template(program: &'static str, template: &str) -> Self {
        let database = format!("test_{:016x}", rand::random::<u64>());
        as_superuser(format!("CREATE DATABASE {database} TEMPLATE {template}"));
        let (owner_url, runtime_url) = urls(&database);
        Self { program, database, owner_url, runtime_url, folder: TempDir::new().unwrap(), settings: Vec::new() }
    }

    /// Sets an environment variable for every later command.
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.settings.push((name.into(), value.into()));
        self
    }

    /// Writes a file under the working folder, such as `agent-config/mine.yml`.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = bare_command(self.program, self.folder.path());
        command.args(arguments).env("DATABASE_URL", &self.runtime_url).env("DATABASE_OWNER_URL", &self.owner_url);
        command.envs(self.settings.iter().cloned());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        Finished::of(&mut self.command(arguments))
    }

    /// A new key for a grant, such as `--agent librarian`.
    pub fn key(&self, grant: &str) -> String {
        let arguments: Vec<&str> = ["key", "create"].into_iter().chain(grant.split_whitespace()).collect();
        self.run(&arguments).stdout().trim().to_owned()
    }

    /// Starts `serve` on a free port, without the owner's URL.
    pub fn serve(&self) -> Running {
        Running::start(&mut self.serve_command())
    }

    pub(crate) fn serve_command(&self) -> Command {
        let mut serve = self.command(&["serve", "--bind", "127.0.0.1:0"]);
        serve.env_remove("DATABASE_OWNER_URL");
        serve
    }

    /// Runs SQL as the superuser, inside the demo tenant, to arrange what a test needs.
    pub async fn arrange(&self, sql: &str) {
        self.arrange_in("demo", sql).await;
    }

    pub async fn arrange_in(&self, tenant: &str, sql: &str) {
        // An idle server looks for work only when it is told of a write.
        let script =
            format!("NOTIFY gate_writes; SELECT enter(id, NULL, false) FROM tenants WHERE slug = '{tenant}'; {sql}");
        self.as_owner().await.execute(AssertSqlSafe(script)).await.unwrap();
    }

    /// Under row security, as the application's own SQL runs.
    pub(crate) async fn arrange_as_team(&self, tenant: &str, sql: &str) {
        self.arrange_in(tenant, &format!("SET LOCAL ROLE {RUNTIME_ROLE}; {sql}")).await;
    }

    /// One value, read as the superuser, to check what was stored.
    pub async fn stored<T>(&self, sql: &str) -> T
    where
        T: for<'r> sqlx::Decode<'r, sqlx::Postgres> + sqlx::Type<sqlx::Postgres> + Send + Unpin,
    {
        sqlx::query_scalar(AssertSqlSafe(sql)).fetch_one(&mut self.as_owner().await).await.unwrap()
    }

    /// The tables in which a dump would show `text`.
    pub async fn tables_holding(&self, text: &str) -> Vec<String> {
        let search = "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'
            AND strpos(query_to_xml(format('SELECT t::text FROM %I t', tablename), true, false, '')::text, $1) > 0";
        sqlx::query_scalar(search).bind(text).fetch_all(&mut self.as_owner().await).await.unwrap()
    }

    pub async fn as_owner(&self) -> PgConnection {
        PgConnection::connect(&self.owner_url).await.unwrap()
    }
}

/// Blocks until PostgreSQL has heard from every connection, even one that is still signing in. So do not drop a
/// sandbox inside one of several joined futures: another's sign-in could never finish.
impl Drop for Sandbox {
    fn drop(&mut self) {
        as_superuser(format!("DROP DATABASE {} WITH (FORCE)", self.database));
    }
}
