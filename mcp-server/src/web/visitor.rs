//! The token for the forms that come before signing in.

use axum::http::HeaderMap;
use tickets_common::secrets::new_secret;
use tickets_common::web::cookies::{self, Cookie, ForeignForm, SetCookie};

const COOKIE: Cookie = Cookie { name: "tickets_visitor", path: "/" };

pub fn cookie_and_token(request: &HeaderMap) -> (SetCookie, String) {
    let secret = COOKIE.get(request).map_or_else(|| new_secret("tmv"), str::to_owned);
    (COOKIE.set(request, &secret), cookies::form_token(&secret))
}

pub fn check_form(request: &HeaderMap, token: &str) -> Result<(), ForeignForm> {
    cookies::check_form(request, COOKIE.get(request), token)
}
