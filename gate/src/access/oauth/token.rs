//! Checks an access token, and reads its claims.

use std::sync::Arc;

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{AlgorithmFamily, Validation};
use serde_json::{Map, Value};

use super::Refusal;
use super::key_cache::KeyCache;

const MAX_TOKEN_BYTES: usize = 16 << 10;
/// How far the issuer's clock may be from ours.
const LEEWAY_SECONDS: u64 = 30;

/// What the issuer has signed. Only [`verify`] makes one.
pub struct Claims(Map<String, Value>);

pub async fn verify(token: &str, keys: &Arc<KeyCache>, issuer: &str, audiences: &[String]) -> Result<Claims, Refusal> {
    if token.len() > MAX_TOKEN_BYTES {
        return Err(Refusal::Invalid("The token is over 16 KiB. Have the issuer put fewer claims in it."));
    }
    let header = jsonwebtoken::decode_header(token).ok().filter(|header| {
        // Each of these changes how the token must be read. Other fields are ignored, whatever their type.
        let is_plain = header.crit.is_none() && header.enc.is_none() && header.zip.is_none();
        is_plain && !header.extras.inner().contains_key("b64") && header.alg.family() != AlgorithmFamily::Hmac
    });
    let header = header.ok_or(Refusal::Invalid("The token is not a plain JWT that is signed with a public key."))?;
    let key = keys.key_for(&header).await?;

    let mut validation = Validation::new(header.alg);
    validation.set_required_spec_claims(&["iss", "aud", "exp"]);
    validation.set_issuer(&[issuer]);
    validation.set_audience(audiences);
    (validation.validate_nbf, validation.leeway) = (true, LEEWAY_SECONDS);
    let claims = jsonwebtoken::decode(token, &key.key, &validation).map_err(|error| {
        Refusal::Invalid(match error.kind() {
            ErrorKind::InvalidSignature => "The token's signature is wrong.",
            ErrorKind::ExpiredSignature => "The token has expired.",
            ErrorKind::ImmatureSignature => "The token is not valid yet.",
            ErrorKind::InvalidIssuer => "The token is from another issuer.",
            ErrorKind::InvalidAudience => "The token is for another audience.",
            ErrorKind::MissingRequiredClaim(_) => "The token lacks one of iss, aud and exp.",
            _ => "The token is malformed.",
        })
    });
    let claims = Claims(claims?.claims);
    if claims.0.contains_key("cnf") {
        return Err(Refusal::Invalid("The token is bound to a client's key, which this server cannot check."));
    }
    Ok(claims)
}

impl Claims {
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
