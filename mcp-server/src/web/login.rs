//! Signing in and out.

use std::sync::Arc;

use axum::extract::{Form, Query, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde::Deserialize;
use tickets_db::Scope;

use super::layout::{Problem, card};
use super::session::{self, Session};
use super::{Site, cookies};
use crate::access::Role;
use crate::access::people::{self, Tenant};
use crate::accounts::{self, SIGN_IN_FAILED};
use crate::types::parse_email;

/// No tenant has this id.
const NO_TENANT: i64 = 0;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Login {
    csrf: String,
    tenant: String,
    email: String,
    password: String,
    code: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Link {
    tenant: String,
}

pub async fn form(
    State(site): State<Arc<Site>>,
    Query(Link { tenant }): Query<Link>,
    request: HeaderMap,
) -> Result<Response, Problem> {
    let tenants = people::tenants(&site.server.database).await?;
    Ok(page(&request, &tenants, &Login { tenant, ..Login::default() }, None))
}

pub async fn submit(
    State(site): State<Arc<Site>>,
    request: HeaderMap,
    Form(login): Form<Login>,
) -> Result<Response, Problem> {
    cookies::check_visitor_form(&request, &login.csrf)?;
    let _turn = site.password_turn().await?;
    let tenants = people::tenants(&site.server.database).await?;
    let refuse = |status, problem| Ok((status, page(&request, &tenants, &login, Some(problem))).into_response());
    let Ok(email) = parse_email(&login.email) else { return refuse(StatusCode::UNAUTHORIZED, SIGN_IN_FAILED) };
    let code = Some(login.code.trim()).filter(|code| !code.is_empty());

    let mut tx = site.server.database.write(Scope::team(tenant_id(&tenants, &login.tenant))).await?;
    // A password change waits for this lock, so its trigger also ends a session that the old password is starting.
    tx.execute(sqlx::query("SELECT FROM users WHERE email = $1 FOR NO KEY UPDATE").bind(&email)).await?;
    let user = accounts::sign_in(&mut tx, &email, &login.password, code).await?;
    let token = match user {
        Some((user, role)) if Role::STAFF.contains(&role) => Some(Session::start(&mut tx, user).await?),
        _ => None,
    };
    // A failure is committed too: it counts towards the lockout.
    tx.commit().await?;
    match (token, user) {
        (Some(token), _) => {
            Ok((cookies::set(&request, session::COOKIE, &token), Redirect::to("/approvals")).into_response())
        }
        (None, Some(_)) => refuse(StatusCode::FORBIDDEN, "Only staff and admins can decide approvals."),
        (None, None) => refuse(StatusCode::UNAUTHORIZED, SIGN_IN_FAILED),
    }
}

/// An unknown helpdesk is treated as an empty one, so that it takes as long to refuse as a real one.
pub fn tenant_id(tenants: &[Tenant], slug: &str) -> i64 {
    match (tenants, slug.trim()) {
        ([only], "") => only.id,
        (_, slug) => tenants.iter().find(|tenant| tenant.slug.eq_ignore_ascii_case(slug)).map_or(NO_TENANT, |it| it.id),
    }
}

fn page(request: &HeaderMap, tenants: &[Tenant], typed: &Login, problem: Option<&str>) -> Response {
    let (cookie, csrf) = cookies::for_visitor(request);
    let asks_tenant = tenants.len() > 1;
    let starts_at_tenant = asks_tenant && typed.tenant.is_empty();
    let form = html! {
        form method="post" action="/login" {
            input type="hidden" name="csrf" value=(csrf);
            @if asks_tenant {
                label { "Helpdesk"
                    input name="tenant" value=(typed.tenant) required autocapitalize="none" autofocus[starts_at_tenant];
                }
            }
            label { "Email"
                input name="email" value=(typed.email) required inputmode="email" autocapitalize="none"
                    autocomplete="username" autofocus[!starts_at_tenant];
            }
            label { "Password" input type="password" name="password" required autocomplete="current-password"; }
            label { "Authenticator code " span.quiet { "(if you use one)" }
                input name="code" inputmode="numeric" autocomplete="one-time-code";
            }
            button.primary { "Sign in" }
        }
        p.quiet { "No account yet? " code { "tickets-mcp user create EMAIL --role admin" } " makes one." }
    };
    (cookie, card("Sign in", problem, form)).into_response()
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SignOut {
    csrf: String,
}

pub async fn sign_out(
    State(site): State<Arc<Site>>,
    session: Session,
    request: HeaderMap,
    Form(form): Form<SignOut>,
) -> Result<Response, Problem> {
    session.check_form(&request, &form.csrf)?;
    session.end(&site.server.database).await?;
    Ok((cookies::set(&request, session::COOKIE, ""), Redirect::to("/login")).into_response())
}
