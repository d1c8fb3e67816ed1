//! Carries MCP over HTTP and stdio.

mod handler;
pub mod http;
pub mod origin;
mod shortcut;
pub mod stdio;

/// The largest HTTP body or stdio line.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// Resolves on Ctrl-C or SIGTERM. Listening starts at once, so that no signal is missed.
fn shutdown_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
