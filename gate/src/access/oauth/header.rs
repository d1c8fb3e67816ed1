//! A token's header. `jsonwebtoken`'s own reader refuses one with an extra field that is not a string.

use jsonwebtoken::{Algorithm, AlgorithmFamily};
use serde::Deserialize;
use serde_json::{Map, Value};

/// Each changes how the token must be read. `crit` lists extensions to understand, and we understand none.
const NOT_TO_BE_IGNORED: [&str; 4] = ["crit", "b64", "enc", "zip"];

#[derive(Deserialize)]
pub struct Header {
    pub alg: Algorithm,
    pub kid: Option<String>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

impl Header {
    /// `None` unless it is that of a plain JWT, signed with a public key.
    pub fn parse(json: &[u8]) -> Option<Self> {
        serde_json::from_slice(json).ok().filter(|header: &Self| {
            !AlgorithmFamily::Hmac.algorithms().contains(&header.alg)
                && !NOT_TO_BE_IGNORED.iter().any(|name| header.others.contains_key(*name))
        })
    }
}
