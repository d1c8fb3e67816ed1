//! The role that serves requests: how it is set up, and how a wrong one is recognised.

use anyhow::{Context, bail};
use mcp_gate_base::program;
use sqlx::{AssertSqlSafe, ConnectOptions, Executor, PgConnection};

use super::connection::Endpoint;
use super::role_settings;

fn how_to_get_one() -> String {
    format!(
        "Set DATABASE_OWNER_URL to this URL, set DATABASE_URL to the same database with a new role name and \
         password (postgres://{}_app:PASSWORD@HOST/DATABASE), and run `{} migrate`, which creates that role.",
        program::prefix(),
        program::name()
    )
}

/// Why `role` is not held by row security, if it is not.
async fn excess_power(connection: &mut PgConnection, role: &str) -> sqlx::Result<Option<String>> {
    sqlx::query_scalar(
        "SELECT power FROM pg_roles r, LATERAL (SELECT CASE
             WHEN r.rolsuper THEN 'is a superuser'
             WHEN r.rolbypassrls THEN 'bypasses row security'
             WHEN r.oid = (SELECT relowner FROM pg_class WHERE oid = to_regclass('public.tenants')) THEN 'owns the tables'
             WHEN r.rolcreaterole THEN 'can create roles'
         END) found (power)
         WHERE pg_has_role($1::name, r.oid, 'MEMBER') AND power IS NOT NULL
         ORDER BY r.rolname <> $1::name LIMIT 1",
    )
    .bind(role)
    .fetch_optional(connection)
    .await
}

/// Refuses a connection that row security would not hold. `setting` names where its URL came from.
pub(super) async fn verify(connection: &mut PgConnection, setting: &str) -> anyhow::Result<()> {
    let role: String = sqlx::query_scalar("SELECT session_user::text").fetch_one(&mut *connection).await?;
    if let Some(power) = excess_power(connection, &role).await? {
        bail!(
            "{setting} connects as `{role}`, which (itself or through a role that it belongs to) {power}, \
             so row security would not protect the tenants. {}",
            how_to_get_one()
        );
    }
    Ok(())
}

/// Creates `role` if it is missing, and gives it what serving needs. Returns false, and grants
/// nothing, for a role that [`verify`] would refuse.
pub(super) async fn provision(owner: &mut PgConnection, role: &str, runtime: &Endpoint) -> anyhow::Result<bool> {
    let url = runtime.options.to_url_lossy();
    let password = url.password().map(|encoded| percent_encoding::percent_decode_str(encoded).decode_utf8_lossy());
    // DDL takes no parameters, so PostgreSQL's own format() does the quoting.
    let create: Option<String> = sqlx::query_scalar(
        "SELECT format('CREATE ROLE %I LOGIN PASSWORD %L', $1::text, $2::text)
         WHERE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = $1::name)",
    )
    .bind(role)
    .bind(password.as_deref())
    .fetch_optional(&mut *owner)
    .await?;
    if let Some(create) = create {
        owner.execute(AssertSqlSafe(create)).await.with_context(|| {
            format!(
                "cannot create the role `{role}`: create it with CREATE ROLE ... LOGIN PASSWORD, then run this again"
            )
        })?;
    }
    if excess_power(owner, role).await?.is_some() {
        return Ok(false);
    }
    let list = sqlx::query("INSERT INTO _gate_roles VALUES ($1, 'It serves.') ON CONFLICT DO NOTHING");
    list.bind(role).execute(&mut *owner).await?;
    let grants: String = sqlx::query_scalar(include_str!("grants.sql")).bind(role).fetch_one(&mut *owner).await?;
    owner.execute(AssertSqlSafe(grants)).await.with_context(|| format!("cannot grant `{role}` its privileges"))?;
    role_settings::apply(owner, role, runtime).await?;
    Ok(true)
}

pub(super) fn too_powerful(role: &str) -> String {
    format!("DATABASE_URL's role `{role}` is too powerful to serve with. {}", how_to_get_one())
}
