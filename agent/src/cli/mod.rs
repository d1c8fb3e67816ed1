//! The command line.

mod serve;
mod settings;
mod terminal;

use clap::{Parser, Subcommand};
use settings::Settings;
use tickets_common::print;

use crate::lock::{self, Changed, Lock};

/// An agent for tickets-mcp. It gets only the tools that its config lists.
#[derive(Parser)]
#[command(name = "tickets-agent", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten, next_help_heading = "Settings")]
    settings: Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Check the config and its lock against the live server
    Check,
    /// Pin the granted tools' descriptions and schemas in NAME.lock, beside the config
    Lock {
        /// Print the lock instead, for when its folder is read-only
        #[arg(long)]
        print: bool,
    },
    /// Answer one question
    Ask {
        #[arg(required = true)]
        question: Vec<String>,
        /// Then print how many calls and tokens it took
        #[arg(long)]
        stats: bool,
    },
    /// Talk in the terminal
    Chat,
    /// Serve the chat page
    Serve(serve::Serve),
    /// Run the agent on each ticket with a new customer message
    Work(crate::work::Work),
    /// Score the agent on the evaluation datasets
    Eval(crate::eval::Eval),
    /// Receive traces on this machine, and print each as a tree
    Traces {
        #[arg(long, default_value_t = 4318)]
        port: u16,
    },
}

pub fn run() -> anyhow::Result<()> {
    tickets_common::load_env_file()?;
    let Cli { command, settings } = Cli::parse();
    tickets_common::log_to_stderr(settings.log, settings.log_format);
    let _traces = tickets_common::telemetry::export_traces("tickets-agent")?;
    tickets_common::block_on(command.run(&settings))
}

impl Command {
    async fn run(self, settings: &Settings) -> anyhow::Result<()> {
        match self {
            Self::Check => {
                let agent = settings.start().await?;
                let (count, surface) = (agent.toolbox.operations.len(), agent.toolbox.surface.name());
                let name = &settings.agent;
                match agent.newer {
                    None => print(format_args!("{name}: {count} tools match the lock, on the {surface} surface.")),
                    Some(Changed { names, difference }) => print(format_args!(
                        "{difference}{name}: {count} tools work as pinned, on the {surface} surface. Newer on the server: {}.",
                        names.join(", ")
                    )),
                }
            }
            Self::Lock { print: only_print } => {
                let profile = settings.profile()?;
                let toolbox = profile.connect(&settings.key()?, settings.patience()).await?;
                if only_print {
                    return print(lock::as_text(&toolbox.operations).trim_end());
                }
                let path = Lock::write(&profile.config, &toolbox.operations)?;
                print(format_args!("Pinned {} tools in {}.", toolbox.operations.len(), path.display()))
            }
            Self::Ask { question, stats } => {
                terminal::ask(&settings.start_quietly().await?, &question.join(" "), stats).await
            }
            Self::Serve(serve) => serve.run(settings).await,
            Self::Work(work) => work.run(&settings.start().await?, settings.key()?, settings.patience()).await,
            Self::Eval(eval) => eval.run(&settings.start_quietly().await?).await,
            Self::Traces { port } => crate::traces::receiver::print_traces(port).await,
            Self::Chat => terminal::chat(&settings.start_quietly().await?).await,
        }
    }
}
