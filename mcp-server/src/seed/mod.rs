//! Sample tickets.

use tickets_db::Database;

pub async fn demo(_: &Database, _tenant: i64) -> anyhow::Result<u64> {
    Ok(0)
}

pub async fn generated(_: &Database, _tenant: i64, _tickets: u64) -> anyhow::Result<u64> {
    Ok(0)
}
