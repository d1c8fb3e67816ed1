//! An application's description of itself, and its `main`.

use std::process::ExitCode;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use mcp_gate_base::program;
use tracing::level_filters::LevelFilter;

use super::{Console, Extension, Settings, commands};
use crate::catalog::{Builder, Catalog, Entry};
use crate::db::Schema;
use crate::policy::approvals::own::{ApprovalGet, ApprovalList};
use crate::policy::{Job, Worker};
use crate::serve::scrape::Gauge;

/// Start from [`App::new`], and state only what differs.
#[derive(Clone, Copy)]
pub struct App {
    /// The program's, and its crate's. `library-mcp` reads settings such as `LIBRARY_DATA_DIR`.
    pub name: &'static str,
    pub catalog: &'static Catalog,
    pub schema: Schema,
    pub version: &'static str,
    /// The first line of `--help`.
    pub about: &'static str,
    /// What people call one tenant, on the sign-in page and in mails.
    pub tenant_noun: &'static str,
    /// Agent configs, as names and YAML, for when there is no folder of them.
    pub agents: &'static [(&'static str, &'static str)],
    /// A folder that takes the place of `agents` if it exists. By default `agent-config`, in the working folder.
    pub agents_folder: Option<&'static str>,
    /// SQL that fills the `demo` tenant, once.
    pub demo: &'static str,
    /// For `serve --welcome`: an agent config, by default the first, and the Inspector's flags for a first call.
    pub welcome: Option<(&'static str, &'static str)>,
    /// While serving, each runs after any write and when it is due, once a second at most. It also runs once after a
    /// command that writes.
    pub jobs: &'static [Job],
    /// Each is started once by `serve` and `stdio`, and may run for as long as they do.
    pub workers: &'static [Worker],
    pub gauges: &'static [Gauge],
}

#[derive(Parser)]
struct Cli<S: Args, C: Subcommand> {
    #[command(subcommand)]
    command: Command<C>,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    own: S,
}

#[derive(Subcommand)]
enum Command<C: Subcommand> {
    #[command(flatten)]
    Gate(Box<commands::Command>),
    #[command(flatten)]
    Own(C),
}

#[derive(Args)]
struct NoSettings {}

impl Extension for NoSettings {}

#[derive(Subcommand)]
enum NoCommands {}

impl App {
    pub fn new(name: &'static str, catalog: Builder, schema: Schema) -> Self {
        Self {
            name,
            catalog: catalog.build([Entry::of::<ApprovalGet>(), Entry::of::<ApprovalList>()]),
            schema,
            version: "0.0.0",
            about: "An MCP server whose agents change nothing until a person approves",
            tenant_noun: "workspace",
            agents: &[],
            agents_folder: Some(mcp_gate_base::agents::DEFAULT_FOLDER),
            demo: "",
            welcome: None,
            jobs: &[],
            workers: &[],
            gauges: &[],
        }
    }

    /// Runs the command on the command line.
    pub fn run(self) -> ExitCode {
        mcp_gate_base::exit_status(self.run_with::<NoSettings, NoCommands>(async |command, _| match command {}))
    }

    /// Like [`Self::run`], with the application's own settings `S`, and its own commands `C`, which `run` runs.
    pub fn run_with<S: Args + Extension, C: Subcommand>(
        self,
        run: impl AsyncFnOnce(C, &Console) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        program::call_itself(self.name, self.tenant_noun);
        mcp_gate_base::load_env_file()?;
        let mut parser =
            Cli::<S, C>::command().name(self.name).version(self.version).about(self.about).long_about(None);
        let matches = parser.get_matches_mut();
        let parsed = Cli::<S, C>::from_arg_matches(&matches);
        let Cli { command, mut settings, own } = parsed.unwrap_or_else(|error| error.format(&mut parser).exit());
        settings.given = super::variables::given(&parser, &matches);
        let serves = matches!(&command, Command::Gate(command) if command.serves());
        let level = settings.log.unwrap_or(if serves { LevelFilter::INFO } else { LevelFilter::WARN });
        mcp_gate_base::log_to_stderr(level, settings.log_format);
        let _traces = mcp_gate_base::telemetry::export_traces(self.name)?;
        let console = Console { app: self, settings, extension: Box::new(own) };
        mcp_gate_base::block_on(async {
            match command {
                // Boxed in the gate, so that an application does not compile it again at each build.
                Command::Gate(command) => console.run(*command).await,
                Command::Own(command) => run(command, &console).await,
            }
        })
    }
}
