//! PostgreSQL: the migrations, the only pool, and [`Tx`], the only way to query it.

mod activity;
mod connection;
pub mod embedded;
mod listener;
mod migrate;
mod owner;
mod pool;
mod replica;
mod role_name;
mod role_settings;
mod runtime_role;
mod schema;
mod shared;
mod start_check;
mod statement;
mod strangers;
mod tx;

pub use owner::Owner;
pub use pool::{Database, PoolUse, Scope};
pub use schema::Schema;
pub use shared::Lookup;
pub use tx::{Tx, Within};
