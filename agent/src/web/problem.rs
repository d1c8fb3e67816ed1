//! Why a request was not served, in words for the person.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::html;
use tickets_common::web::cookies::ForeignForm;

use super::LAYOUT;

/// As a response it is plain text, which the page's script shows.
pub struct Problem(pub StatusCode, pub String);

impl Problem {
    pub fn new(status: StatusCode, message: &str) -> Self {
        Self(status, message.to_owned())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}

impl From<ForeignForm> for Problem {
    fn from(_: ForeignForm) -> Self {
        Self::new(StatusCode::FORBIDDEN, ForeignForm::MESSAGE)
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        tracing::error!("cannot serve the page: {error:#}");
        Self::new(
            StatusCode::BAD_GATEWAY,
            "The helpdesk did not answer as expected. Try again; the cause is in the agent's log.",
        )
    }
}

/// A problem on an address that the browser itself goes to.
pub struct ProblemPage(Problem);

impl<T: Into<Problem>> From<T> for ProblemPage {
    fn from(problem: T) -> Self {
        Self(problem.into())
    }
}

impl IntoResponse for ProblemPage {
    fn into_response(self) -> Response {
        let Self(Problem(status, message)) = self;
        let way_back = html! { a href="/" { "Back to the chat" } };
        (status, LAYOUT.card("That did not work", Some(&message), way_back)).into_response()
    }
}
