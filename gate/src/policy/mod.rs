//! What happens between a caller and an operation: the path of a call, rules, previews, approvals, audit and undo.

pub mod approvals;
pub mod audit;
pub mod background;
pub mod changes;
pub mod delivery;
pub mod dispatch;
pub mod erasure;
mod request;
pub mod rules;
pub(crate) mod runs;
mod server;
pub mod undo;

pub use server::{Job, Server, Worker};
