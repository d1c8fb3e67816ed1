//! PostgreSQL for tickets-mcp: the schema, the only pool, and [`Tx`], the only way to query it.

mod connection;
pub mod embedded;
mod owner;
mod pool;
mod replica;
mod runtime_role;
mod schema;
mod semantic;
mod statement;
mod tx;

pub use owner::Owner;
pub use pool::{Database, PoolUse, Scope};
pub use tx::Tx;

pub(crate) static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!();
