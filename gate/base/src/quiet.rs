//! How a client that keeps asking for news lets the database rest.
//!
//! An answer with no news may carry a mark in [`HEADER`]. A GET of [`PATH`] with that header answers 204, without a
//! query, for as long as asking again would bring the same answer. After any other reply, ask again.

pub const PATH: &str = "/quiet";
pub const HEADER: &str = "quiet-mark";
