//! What the agent relies on in the server's tools.

/// The operations that exist only while semantic search is on.
pub const SEMANTIC_OPERATIONS: &[&str] = &["search_tickets_by_meaning", "find_similar_tickets"];

/// The limits of `search_tools`.
pub const DEFAULT_HITS: u64 = 5;
pub const MOST_HITS: u64 = 20;

/// How the answer to a write that waits for approval starts.
pub const WAITING: &str = "Nothing has changed yet";
