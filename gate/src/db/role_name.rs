//! Which role a URL's user stands for. Supabase's pooler takes `role.project`, and signs in as what is before the last dot.

use sqlx::{Executor, PgConnection, Row, query_as};

use super::connection::Endpoint;

const PROJECT_REF_LENGTH: usize = 20;

/// `owners_user` is the user in the URL that `owner` was opened with.
pub(super) async fn of(runtime: &Endpoint, owner: &mut PgConnection, owners_user: &str) -> sqlx::Result<String> {
    let user = runtime.options.get_username();
    let Some((role, project)) = user.rsplit_once('.').filter(|(role, _)| !role.is_empty()) else {
        return Ok(user.to_owned());
    };
    let ask = query_as("SELECT session_user::text, EXISTS (SELECT FROM pg_roles WHERE rolname IN ($1, $2))");
    let (owners_role, either_exists): (String, bool) = ask.bind(user).bind(role).fetch_one(owner).await?;
    // Not before, because a host may ban an address that fails to sign in.
    if either_exists && let Ok(mut session) = runtime.visit().await {
        return session.fetch_one("SELECT session_user::text").await?.try_get(0);
    }
    let is_hosted_project = project.len() == PROJECT_REF_LENGTH
        && project.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let is_owners_project = owners_user == format!("{owners_role}.{project}");
    Ok(if is_hosted_project || is_owners_project { role } else { user }.to_owned())
}
