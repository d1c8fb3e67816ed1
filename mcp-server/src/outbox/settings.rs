use std::time::Duration;

use clap::value_parser;

use super::target::Networks;

const LONGEST_DELAY: Duration = Duration::from_secs(12 * 60 * 60);

#[derive(Clone, Debug, clap::Args)]
#[group(id = "outbox")]
pub struct Settings {
    /// Private networks that webhooks and integrations may reach, such as 10.1.0.0/16,127.0.0.1
    #[arg(long, global = true, env = "TICKETS_WEBHOOK_ALLOW", default_value = "", value_name = "CIDRS")]
    pub webhook_allow: Networks,
    /// The wait before a delivery's first retry; each later wait is twice the last
    #[arg(long, global = true, env = "TICKETS_WEBHOOK_RETRY_MS", default_value_t = 30_000, value_name = "MS",
          value_parser = value_parser!(u32).range(1..))]
    webhook_retry_ms: u32,
    /// How many times a delivery is tried
    #[arg(long, global = true, env = "TICKETS_WEBHOOK_ATTEMPTS", default_value_t = 12, value_name = "N",
          value_parser = value_parser!(u32).range(1..=20))]
    webhook_attempts: u32,
    /// How long a destination has to answer
    #[arg(long, global = true, env = "TICKETS_WEBHOOK_TIMEOUT_MS", default_value_t = 10_000, value_name = "MS",
          value_parser = value_parser!(u32).range(1..=60_000))]
    webhook_timeout_ms: u32,
}

impl Settings {
    pub(super) fn timeout(&self) -> Duration {
        Duration::from_millis(self.webhook_timeout_ms.into())
    }

    /// Long enough to send and to record the result.
    pub(super) fn lease(&self) -> Duration {
        self.timeout() + Duration::from_secs(5)
    }

    /// How long to wait after the failed attempt of this number. None after the last.
    pub(super) fn delay_after(&self, attempt: u32) -> Option<Duration> {
        let first = Duration::from_millis(self.webhook_retry_ms.into());
        (attempt < self.webhook_attempts).then(|| (first * 2_u32.pow(attempt.saturating_sub(1))).min(LONGEST_DELAY))
    }
}
