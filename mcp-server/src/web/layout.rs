//! What every page has around it. `html!` escapes whatever is put into it.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use crate::error::ToolError;

pub type Page = Html<String>;

pub fn page(title: &str, body: Markup) -> Page {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · tickets-mcp" }
                link rel="stylesheet" href="/assets/style.css";
            }
            body { (body) }
        }
    };
    Html(document.into_string())
}

/// A page that is one small form or message.
pub fn card(title: &str, problem: Option<&str>, content: Markup) -> Page {
    let body = html! {
        main.card {
            p.brand { "tickets-mcp" }
            h1 { (title) }
            @if let Some(problem) = problem { p.problem role="alert" { (problem) } }
            (content)
        }
    };
    page(title, body)
}

/// Why a request was not served, in words for the person.
pub struct Problem(pub StatusCode, pub &'static str);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let way_back = html! { a href="/approvals" { "Back to approvals" } };
        (self.0, card("That did not work", Some(self.1), way_back)).into_response()
    }
}

impl From<ToolError> for Problem {
    fn from(error: ToolError) -> Self {
        let cause = if let ToolError::Internal(cause) = &error { cause } else { error.outcome() };
        tracing::error!(?cause, "cannot serve a page");
        Self(StatusCode::SERVICE_UNAVAILABLE, "The server could not do this. Try again; the cause is in its log.")
    }
}

impl From<sqlx::Error> for Problem {
    fn from(error: sqlx::Error) -> Self {
        ToolError::from(error).into()
    }
}
