//! The one PostgreSQL server that all tests share.

use std::sync::LazyLock;

use mcp_gate::base::compat::FIRST_TEST_PREFIX;
use mcp_gate::db::embedded;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};
use url::Url;

use super::container;
use super::passwords::quick_login;

pub const RUNTIME_ROLE: &str = "gate_test";
pub const RUNTIME_PASSWORD: &str = "only-for-tests";

/// A superuser's URL: GATE_TEST_DATABASE_URL, else a container if one starts, else the embedded database.
pub static SUPERUSER: LazyLock<Url> = LazyLock::new(|| {
    let url = setting("TEST_DATABASE_URL").map_or_else(own_server, |url| url.parse().unwrap());
    execute(&url, quick_login(RUNTIME_ROLE, RUNTIME_PASSWORD));
    url
});

fn setting(name: &str) -> Option<String> {
    ["GATE_", FIRST_TEST_PREFIX].iter().find_map(|prefix| std::env::var(format!("{prefix}{name}")).ok())
}

pub fn as_superuser(sql: String) {
    execute(&SUPERUSER, sql);
}

fn execute(url: &Url, sql: String) {
    let url = url.as_str();
    block_on(async { PgConnection::connect(url).await.unwrap().execute(AssertSqlSafe(sql)).await.map(drop).unwrap() });
}

/// A server that holds nothing but the tests' databases, so it need not survive a power cut.
fn own_server() -> Url {
    let url: Url = block_on(container::start()).unwrap_or_else(|| block_on(embedded())).parse().unwrap();
    execute(&url, quick_login(url.username(), url.password().unwrap()));
    for setting in ["fsync", "full_page_writes"] {
        execute(&url, format!("ALTER SYSTEM SET {setting} = off"));
    }
    execute(&url, "SELECT pg_reload_conf()".into());
    url
}

/// Runs a future from code that cannot await, inside a runtime or not.
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    let run = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future);
    std::thread::scope(|scope| scope.spawn(run).join().unwrap())
}

async fn embedded() -> String {
    let default = embedded::default_data_dir().unwrap();
    let folder = setting("TEST_DATA_DIR").map_or(default.with_file_name("mcp-gate-tests"), Into::into);
    embedded::start(&folder).await.unwrap().owner
}
