//! Why a call failed. The `Display` text is what the caller reads.

use super::types::{Id, kind};
use mcp_gate_base::tool_facts::WAITING;

pub type Result<T, E = ToolError> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    /// One answer for unknown, hidden and not granted, so that it reveals nothing about the catalog.
    #[error("Unknown tool. Use only the names that this server lists or finds for you.")]
    UnknownTool,
    #[error("Invalid argument `{field}`: {problem}")]
    Invalid { field: String, problem: String },
    /// One answer for missing, another tenant's and another customer's.
    #[error("No {kind} {id} was found. Check the id, or list or search for the {kind}.")]
    NotFound { kind: String, id: String },
    /// The arguments are well-formed, but a rule forbids the call.
    #[error("{0}")]
    Refused(String),
    #[error(
        "{WAITING}: this write is waiting for a person's approval, pending as {0}. \
         Tell the user. The same call again reports the outcome."
    )]
    Waiting(Id<kind::Approval>),
    #[error("Another change got in the way, and nothing was changed. Try again.")]
    Contended,
    #[error("The call took too long, and changed nothing. Try again shortly.")]
    TimedOut,
    #[error("Too many sign-ins have failed. Try again in {} s.", super::types::whole_seconds(*.0))]
    WrongPasswords(std::time::Duration),
    /// The cause goes to the log, never to the caller.
    #[error(
        "The server could not complete this call. Try again; if it keeps failing, the cause is in the server's log."
    )]
    Internal(String),
}

impl ToolError {
    pub fn invalid(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self::Invalid { field: field.into(), problem: problem.into() }
    }

    pub fn not_found(kind: &str, id: impl ToString) -> Self {
        Self::NotFound { kind: kind.replace('_', " "), id: id.to_string() }
    }

    pub fn refused(reason: impl Into<String>) -> Self {
        Self::Refused(reason.into())
    }

    /// Places an error within a batch's item, if `item` names one.
    pub fn at(self, item: &str, field: &str) -> Self {
        match self {
            _ if item.is_empty() => self,
            Self::Invalid { field, problem } => Self::invalid(format!("{item}{field}"), problem),
            Self::NotFound { .. } => Self::invalid(format!("{item}{field}"), self.to_string()),
            other => other,
        }
    }

    /// A word for logs, which must not hold the caller's text.
    pub fn outcome(&self) -> &'static str {
        match self {
            Self::UnknownTool => "unknown_tool",
            Self::Invalid { .. } => "invalid",
            Self::NotFound { .. } => "not_found",
            Self::Refused(_) => "refused",
            Self::Waiting(_) => "waiting",
            Self::Contended => "contended",
            Self::TimedOut => "timed_out",
            Self::WrongPasswords(_) => "wrong_passwords",
            Self::Internal(_) => "failed",
        }
    }
}

impl From<sqlx::Error> for ToolError {
    fn from(error: sqlx::Error) -> Self {
        let sqlx::Error::Database(database) = &error else { return Self::Internal(error.to_string()) };
        match database.code().unwrap_or_default().as_ref() {
            "57014" => Self::TimedOut,
            "40001" | "40P01" => Self::Contended,
            // The messages of data exceptions quote the data.
            "22P02" => Self::Internal(
                "PostgreSQL error 22P02: a value does not fit its SQL type. Draft::set takes an id as its number"
                    .into(),
            ),
            code if code.starts_with("22") => Self::Internal(format!("PostgreSQL error {code}")),
            code => Self::Internal(format!("PostgreSQL error {code}: {}", database.message())),
        }
    }
}

impl From<serde_json::Error> for ToolError {
    fn from(error: serde_json::Error) -> Self {
        // serde's message can quote the data.
        Self::Internal(format!("JSON did not fit its type ({:?})", error.classify()))
    }
}

/// A caller's value, made short and printable for an error message.
pub fn quoted(value: &str) -> String {
    let shown: String = value.chars().take(60).collect();
    format!("{shown:?}{}", if shown.len() < value.len() { "…" } else { "" })
}
