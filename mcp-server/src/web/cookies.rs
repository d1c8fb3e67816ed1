//! Cookies, and the tokens that tie a form to the browser that it was sent to.

use axum::http::header::{COOKIE, ORIGIN, SET_COOKIE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

use super::layout::Problem;
use crate::access::keys::{hash, new_secret};

/// Holds the secret behind the forms that come before signing in.
const VISITOR: &str = "tickets_visitor";

pub type SetCookie = [(HeaderName, String); 1];

pub fn get<'a>(request: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = request.get_all(COOKIE).into_iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    let mut pairs = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    pairs.find_map(|(found, value)| (found == name && !value.is_empty()).then_some(value))
}

/// Sets a cookie until the browser closes. An empty value removes it.
pub fn set(request: &HeaderMap, name: &str, value: &str) -> SetCookie {
    // TLS ends at a proxy, so only the proxy or the browser can say that it is in use.
    let says_https = |name| request.get(name).is_some_and(|value| value.as_bytes().starts_with(b"https"));
    let secure = if says_https("x-forwarded-proto") || says_https(ORIGIN.as_str()) { "; Secure" } else { "" };
    let lifetime = if value.is_empty() { "; Max-Age=0" } else { "" };
    [(SET_COOKIE, format!("{name}={value}; Path=/; HttpOnly; SameSite=Lax{secure}{lifetime}"))]
}

/// The token for forms sent to the holder of a secret cookie. Another site can read neither.
pub fn form_token(secret: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(hash(&format!("form:{secret}")))
}

pub fn check_form(request: &HeaderMap, secret: Option<&str>, token: &str) -> Result<(), Problem> {
    // Cookies are shared between a host's ports, so a page on another port could plant one.
    let from_elsewhere = request.get("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    // Comparing hashes takes a time that says nothing about the token.
    match secret {
        Some(secret) if !from_elsewhere && hash(&form_token(secret)) == hash(token) => Ok(()),
        _ => Err(Problem(
            StatusCode::FORBIDDEN,
            "This form is out of date or came from another site, so nothing was done. Load the page again.",
        )),
    }
}

/// The cookie and form token for someone who is not signed in.
pub fn for_visitor(request: &HeaderMap) -> (SetCookie, String) {
    let secret = get(request, VISITOR).map_or_else(|| new_secret("tmv"), str::to_owned);
    (set(request, VISITOR, &secret), form_token(&secret))
}

pub fn check_visitor_form(request: &HeaderMap, token: &str) -> Result<(), Problem> {
    check_form(request, get(request, VISITOR), token)
}
