//! Work that committed writes have left to do.

use std::sync::Arc;
use std::time::Duration;

use crate::dispatch::Server;

const INTERVAL: Duration = Duration::from_secs(1);

/// Does what is due now. A failure is logged, and the work stays due.
pub async fn run_due(server: &Server) {
    crate::outbox::deliver_due(server).await;
    crate::accounts::mail::send_due(server).await;
}

/// Keeps doing so for as long as the process lives.
pub fn start(server: Arc<Server>) {
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(INTERVAL).await;
            run_due(&server).await;
        }
    });
}
