//! What `doctor` has found so far.

use std::fmt::Display;
use std::time::Duration;

use anyhow::anyhow;
use mcp_gate_base::print;

use crate::console::review::visible;

/// Longer than the mail server, a source or a model is given, so that their own words come first.
const PATIENCE: Duration = Duration::from_secs(65);

/// Prints each finding as it is made. A fault's text names its fix, and no text holds a secret.
#[derive(Default)]
pub struct Findings {
    pub(super) faults: usize,
}

impl Findings {
    pub fn ok(&mut self, subject: &str, text: impl Display) {
        show("ok", subject, text);
    }

    /// For what is not set up, or cannot be checked now.
    pub fn skipped(&mut self, subject: &str, why: impl Display) {
        show("skipped", subject, why);
    }

    pub fn fault(&mut self, subject: &str, text: impl Display) {
        self.faults += 1;
        show("FAULT", subject, text);
    }

    /// The value of a check. If it fails or hangs, that is a fault.
    pub async fn attempt<T>(&mut self, subject: &str, check: impl Future<Output = anyhow::Result<T>>) -> Option<T> {
        let silent =
            |_| anyhow!("no answer in {} s. Check its address, and any firewall on the way", PATIENCE.as_secs());
        let outcome = tokio::time::timeout(PATIENCE, check).await.map_err(silent).flatten();
        outcome.inspect_err(|error| self.fault(subject, causes(error))).ok()
    }

    /// The same for a check that says what it found.
    pub async fn check(&mut self, subject: &str, check: impl Future<Output = anyhow::Result<String>>) {
        if let Some(text) = self.attempt(subject, check).await {
            self.ok(subject, text);
        }
    }
}

/// Some libraries repeat a cause in their own message.
pub(super) fn causes(error: &anyhow::Error) -> String {
    let add = |text: String, cause: String| if text.contains(&cause) { text } else { format!("{text}: {cause}") };
    error.chain().map(ToString::to_string).reduce(add).unwrap_or_default()
}

/// The exit status tells of a fault even if this cannot be printed.
fn show(verdict: &str, subject: &str, text: impl Display) {
    let text = visible(&format!("{subject}: {text}")).replace('\n', "\n         ");
    print(format_args!("{verdict:8} {text}")).ok();
}
