//! Checks an access token, and reads its claims.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Map, Value};

use super::Refusal;
use super::header::Header;
use super::key_cache::KeyCache;
use super::signatures::is_genuine;

const MAX_TOKEN_BYTES: usize = 16 << 10;
/// How far the issuer's clock may be from ours.
const LEEWAY_SECONDS: f64 = 30.0;
const MALFORMED: &str = "The token is malformed.";

/// What the issuer has signed. Only [`verify`] makes one.
pub struct Claims(Map<String, Value>);

pub async fn verify(token: &str, keys: &Arc<KeyCache>, issuer: &str, audiences: &[String]) -> Result<Claims, Refusal> {
    if token.len() > MAX_TOKEN_BYTES {
        return Err(Refusal::Invalid("The token is over 16 KiB. Have the issuer put fewer claims in it."));
    }
    let not_a_jwt = || Refusal::Invalid("The token is not a plain JWT that is signed with a public key.");
    let decoded = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).map_err(|_| not_a_jwt());
    let (message, signature) = token.rsplit_once('.').ok_or_else(not_a_jwt)?;
    let (header, claims) = message.split_once('.').ok_or_else(not_a_jwt)?;
    let (header, claims, signature) = (decoded(header)?, decoded(claims)?, decoded(signature)?);
    let header = Header::parse(&header).ok_or_else(not_a_jwt)?;

    let key = keys.key_for(&header).await?;
    if !is_genuine(header.alg, &key.key, message.as_bytes(), &signature) {
        return Err(Refusal::Invalid("The token's signature is wrong."));
    }
    let claims = Claims(serde_json::from_slice(&claims).or(Err(Refusal::Invalid(MALFORMED)))?);
    match claims.fault(issuer, audiences) {
        Some(fault) => Err(Refusal::Invalid(fault)),
        None => Ok(claims),
    }
}

impl Claims {
    /// Why these are not for this server at this time, if they are not.
    fn fault(&self, issuer: &str, audiences: &[String]) -> Option<&'static str> {
        let audience = self.get("aud").filter(|audience| audience.is_string() || audience.is_array());
        let expiry = self.get("exp").and_then(Value::as_f64);
        let (Some(signer), Some(audience), Some(expiry)) = (self.text("iss"), audience, expiry) else {
            return Some("The token lacks one of iss, aud and exp.");
        };
        let Some(start) = self.get("nbf").filter(|start| !start.is_null()).map_or(Some(0.0), Value::as_f64) else {
            return Some(MALFORMED);
        };
        let now = chrono::Utc::now().timestamp() as f64;
        let is_for_us = one_or_many(audience).iter().any(|named| audiences.iter().any(|ours| named == ours));
        let faults = [
            (expiry < now - LEEWAY_SECONDS, "The token has expired."),
            (start > now + LEEWAY_SECONDS, "The token is not valid yet."),
            (signer != issuer, "The token is from another issuer."),
            (!is_for_us, "The token is for another audience."),
            (self.0.contains_key("cnf"), "The token is bound to a client's key, which this server cannot check."),
        ];
        faults.into_iter().find_map(|(applies, fault)| applies.then_some(fault))
    }

    /// A claim by its whole name, which may hold dots, or else by a path such as `realm_access.roles`.
    pub fn get(&self, name: &str) -> Option<&Value> {
        fn within<'a>(claims: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
            let nested = |(dot, _): (usize, &str)| within(claims.get(&name[..dot])?.as_object()?, &name[dot + 1..]);
            claims.get(name).or_else(|| name.match_indices('.').find_map(nested))
        }
        within(&self.0, name)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    /// A claim's value, or each value of a list.
    pub fn values(&self, name: &str) -> impl Iterator<Item = String> + use<'_> {
        self.get(name).map_or(&[][..], one_or_many).iter().filter_map(as_text)
    }

    /// Issuers write scopes under either name, as a list or separated by spaces.
    pub fn has_scope(&self, scope: &str) -> bool {
        self.values("scope").chain(self.values("scp")).any(|given| given.split(' ').any(|given| given == scope))
    }

    /// The application that holds the token, for the audit log.
    pub fn client(&self) -> String {
        let name = ["client_id", "azp", "cid", "appid"].into_iter().find_map(|claim| self.text(claim));
        name.unwrap_or("unknown").chars().filter(|c| !c.is_control()).take(200).collect()
    }
}

pub fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Values are compared as text, because some issuers write `true` and others `"true"`.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        _ => (value.is_boolean() || value.is_i64() || value.is_u64()).then(|| value.to_string()),
    }
}
