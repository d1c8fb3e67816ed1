//! PostgreSQL in a container that lasts as long as the test program.

use std::error::Error;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use sqlx::{Connection, PgConnection};
use testcontainers::core::{IntoContainerPort, WaitFor};
use testcontainers::runners::AsyncRunner;
use testcontainers::{GenericImage, ImageExt};

/// An engine in a virtual machine forwards a port some time after it is opened.
const PORT_WAIT: Duration = Duration::from_secs(20);

/// A superuser's URL. The `docker` command can answer although no container starts: under Colima it finds the engine
/// through its context, which testcontainers does not read.
pub async fn start() -> Option<String> {
    let info = Command::new("docker").arg("info").stdout(Stdio::null()).stderr(Stdio::null()).status();
    if !info.is_ok_and(|status| status.success()) {
        return None;
    }
    let advice =
        "so the tests use the embedded PostgreSQL. Under Colima, set DOCKER_HOST as `docker context ls` shows it";
    // `eprintln!` would show only if this test failed.
    run().await.map_err(|error| writeln!(std::io::stderr(), "No container started ({error}), {advice}.")).ok()
}

async fn run() -> Result<String, Box<dyn Error + Send + Sync>> {
    let (name, password) = (format!("mcp-gate-tests-{:08x}", rand::random::<u32>()), rand::random::<u128>());
    remove_at_exit(&name)?;
    let container = GenericImage::new("pgvector/pgvector", "pg17")
        .with_exposed_port(5432.tcp())
        .with_wait_for(WaitFor::message_on_stderr("database system is ready to accept connections"))
        .with_container_name(name)
        .with_env_var("POSTGRES_PASSWORD", password.to_string())
        // Should nothing remove it, it ends and goes by itself.
        .with_cmd(["timeout", "1800", "docker-entrypoint.sh", "postgres", "-c", "max_connections=200"])
        .with_host_config_modifier(|host| host.auto_remove = Some(true))
        .start()
        .await?;
    let (host, port) = (container.get_host().await?, container.get_host_port_ipv4(5432).await?);
    let (url, began) = (format!("postgres://postgres:{password}@{host}:{port}/postgres"), Instant::now());
    while let Err(error) = PgConnection::connect(&url).await {
        if began.elapsed() > PORT_WAIT {
            return Err(error.into());
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    std::mem::forget(container);
    Ok(url)
}

/// No test knows that it is the last, so a shell waits for its input to close, which this program's end does.
fn remove_at_exit(container: &str) -> std::io::Result<()> {
    let mut shell = Command::new("sh");
    shell.args(["-c", "read -r _; docker rm --force --volumes \"$0\"", container]);
    // In a group of its own, so that it outlives Ctrl-C.
    shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    shell.spawn().map(std::mem::forget)
}
