//! Work that committed writes have left to do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::Server;
use crate::access::accounts::mail;
use crate::catalog::retention;

/// The least time between two runs of a job.
const INTERVAL: Duration = Duration::from_secs(1);

/// Does what is due now. A failure is logged, and the work stays due.
pub async fn run_due(server: &Server) {
    tokio::join!(join_all(server.jobs.iter().map(|job| job(server))), send_mail(server), prune(server));
}

/// Keeps doing so for as long as the process lives. The loops are apart, so that a slow job holds up no other.
pub fn start(server: Arc<Server>) {
    tokio::spawn(async move {
        tokio::join!(
            server.database.listen_for_writes(),
            join_all(server.jobs.iter().map(|job| repeat(&server, || job(&server)))),
            join_all(server.workers.iter().map(|worker| worker(&server))),
            repeat(&server, || send_mail(&server)),
            keep_pruning(&server)
        );
    });
}

async fn send_mail(server: &Server) -> Option<Duration> {
    mail::send_due(&server.database, &server.options.mail).await
}

async fn prune(server: &Server) {
    server.options.retention.prune(&server.database).await;
}

/// The first run comes soon, because a process may not live long.
async fn keep_pruning(server: &Server) {
    tokio::time::sleep(INTERVAL).await;
    loop {
        prune(server).await;
        tokio::time::sleep(retention::INTERVAL).await;
    }
}

async fn repeat<F: Future<Output = Option<Duration>>>(server: &Server, job: impl Fn() -> F) {
    tokio::time::sleep(INTERVAL).await;
    loop {
        let looked_at = Instant::now();
        let due_in = job().await;
        server.database.rest(looked_at, due_in, INTERVAL).await;
    }
}
