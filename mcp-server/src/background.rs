//! Work that committed writes have left to do.

use std::sync::Arc;
use std::time::Duration;

use crate::accounts::mail;
use crate::dispatch::Server;
use crate::{outbox, semantic};

const INTERVAL: Duration = Duration::from_secs(1);

/// Does what is due now. A failure is logged, and the work stays due.
pub async fn run_due(server: &Server) {
    tokio::join!(outbox::deliver_due(server), mail::send_due(server), semantic::index_due(server));
}

/// Keeps doing so for as long as the process lives. The loops are apart, so a slow webhook cannot hold up mail.
pub fn start(server: Arc<Server>) {
    tokio::spawn(async move {
        tokio::join!(
            repeat(|| outbox::deliver_due(&server)),
            repeat(|| mail::send_due(&server)),
            repeat(|| semantic::index_due(&server))
        );
    });
}

async fn repeat<F: Future>(work: impl Fn() -> F) {
    loop {
        tokio::time::sleep(INTERVAL).await;
        work().await;
    }
}
