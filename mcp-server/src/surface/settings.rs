use clap::ArgAction::Set;
use clap::builder::BoolishValueParser;
use tickets_agent_config::Surface;

#[derive(Clone, Debug, clap::Args)]
pub struct SurfaceSettings {
    /// How /mcp and stdio show operations: auto, full, search or intents. An agent config's `surface` overrides it
    #[arg(long, global = true, env = "TICKETS_TOOL_SURFACE_PROFILE", default_value = "auto")]
    pub surface: Surface,
    /// At /mcp/{service}: one tool per action instead of `call`
    #[arg(long, global = true, env = "TICKETS_PER_ACTION_TOOL", default_value = "false", value_name = "BOOL")]
    #[arg(action = Set, value_parser = BoolishValueParser::new(), num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub per_action_tool: bool,
    /// At /mcp/{service}: put the service's name before each tool's
    #[arg(long, global = true, env = "TICKETS_PREFIX", default_value = "false", value_name = "BOOL")]
    #[arg(action = Set, value_parser = BoolishValueParser::new(), num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub prefix: bool,
}
