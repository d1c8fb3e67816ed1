//! `work`: the agent starts by itself, on each ticket with a new customer message.

mod one_run;
mod queue;

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use clap::value_parser;
use futures_util::FutureExt;
use queue::{LEASE, Queue};
use tickets_common::runs::{Claim, Ending, Hold, Idle, Offer};
use tickets_common::{announce, print};

use crate::agent::Agent;
use crate::toolbox::Definition;

/// How often one pass looks again, while it waits for the server or for another worker.
const SHORT_PAUSE: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub struct Work {
    /// Work through what is due, then exit
    #[arg(long)]
    once: bool,
    /// Run on this ticket, with or without a new message, then exit
    #[arg(long, value_name = "ID")]
    ticket: Option<String>,
    /// How often to look for new messages
    #[arg(long, env = "TICKETS_AGENT_POLL_SECONDS", default_value_t = 2, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    poll_seconds: u32,
    /// The most runs in an hour, retries included, for all workers of the agent together
    #[arg(long, env = "TICKETS_AGENT_MAX_RUNS_PER_HOUR", default_value_t = 60, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_runs_per_hour: u32,
    /// The most tries for one message
    #[arg(long, env = "TICKETS_AGENT_MAX_TRIES", default_value_t = 3, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_tries: u32,
}

impl Work {
    /// `patience` is how long one pass waits for a server that does not answer. Otherwise it waits for good.
    pub async fn run(self, agent: &Agent, key: String, patience: Duration) -> anyhow::Result<()> {
        let name = &agent.profile.name;
        ensure!(
            agent.toolbox.operations.values().any(Definition::is_write),
            "the agent {name} can only read, so its runs would leave nothing. Choose another, as with --agent desk"
        );
        let (mut queue, stop) = (Queue::new(&agent.profile.server, key)?, tickets_common::shutdown_signal()?.shared());
        let is_one_pass = self.once || self.ticket.is_some();
        announce(format!("Model: {}", agent.profile.model.name()));
        if !is_one_pass {
            announce("Waiting for customers' messages.");
        }
        let (began, mut runs, mut failures) = (Instant::now(), 0, 0);
        let (mut last_run, mut down_since, mut told) = (began, None, Idle::default());
        while stop.clone().now_or_never().is_none() {
            let claim = Claim {
                most_an_hour: self.max_runs_per_hour,
                most_tries: self.max_tries,
                pass_seconds: is_one_pass.then(|| began.elapsed().as_secs_f64()),
                record: self.ticket.clone(),
            };
            let offer = queue.claim(&claim).await?;
            down_since.take_if(|_| offer.is_ok());
            match offer {
                Ok(Offer::Run(lease)) => {
                    let outcome = one_run::run(agent, &queue, lease, stop.clone()).await;
                    print(&outcome)?;
                    (runs, last_run) = (runs + 1, Instant::now());
                    failures += u32::from(outcome.ending == Some(Ending::Failed));
                    match self.ticket {
                        Some(_) => break,
                        None => continue,
                    }
                }
                Ok(Offer::Idle(idle)) => {
                    // A worker that was killed holds its run until the lease is over.
                    let may_come_free = idle.running > 0 && last_run.elapsed() <= LEASE + SHORT_PAUSE * 2;
                    self.tell(name, &idle, &told)?;
                    told = idle;
                    if is_one_pass && !may_come_free {
                        break;
                    }
                }
                Err(error) => {
                    if down_since.is_none() {
                        tracing::warn!("The server gave no run, and will be asked again: {error}");
                    }
                    if down_since.get_or_insert_with(Instant::now).elapsed() > patience && is_one_pass {
                        bail!("the server gave no run for {} s: {error}", patience.as_secs());
                    }
                }
            }
            let pause = if is_one_pass { SHORT_PAUSE } else { Duration::from_secs(self.poll_seconds.into()) };
            while tokio::time::timeout(pause, stop.clone()).await.is_err() && !is_one_pass && queue.is_unchanged().await
            {
            }
        }
        match &self.ticket {
            Some(ticket) => ensure!(runs > 0, "no run started on {ticket}: it is held up, or another worker has it"),
            None if self.once && runs == 0 && told == Idle::default() => print(
                "No ticket has a new customer message. Imported and sample tickets start no run; --ticket ID starts one.",
            )?,
            None => {}
        }
        ensure!(!is_one_pass || failures == 0, "{failures} of {runs} runs failed");
        Ok(())
    }

    /// Says what is new about why tickets wait.
    fn tell(&self, name: &str, idle: &Idle, told: &Idle) -> anyhow::Result<()> {
        if let Some(hold) = idle.hold.filter(|_| idle.hold != told.hold) {
            print(match hold {
                Hold::Paused => {
                    format!("Tickets wait, because {name} is paused. `tickets-mcp resume --agent {name}` ends that.")
                }
                Hold::HourlyCap => format!(
                    "Tickets wait, because {name} has had its {} runs in an hour. --max-runs-per-hour sets that.",
                    self.max_runs_per_hour
                ),
                Hold::TooManyRequests => "Tickets wait until a person has decided some of this key's requests.".into(),
            })?;
        }
        for ticket in idle.given_up.iter().filter(|ticket| !told.given_up.contains(ticket)) {
            print(format_args!("{ticket}: given up after {} tries. --ticket {ticket} tries again.", self.max_tries))?;
        }
        Ok(())
    }
}
