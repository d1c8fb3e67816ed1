//! Secrets and signatures as the Standard Webhooks specification spells them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const PREFIX: &str = "whsec_";
const SHORTEST_KEY: usize = 16;

pub fn new_secret() -> String {
    format!("{PREFIX}{}", BASE64_STANDARD.encode(rand::random::<[u8; 32]>()))
}

/// The key in a secret: the base64 after `whsec_`, or else the text itself.
pub fn key_of(secret: &str) -> Result<Vec<u8>, String> {
    let key = match secret.strip_prefix(PREFIX) {
        Some(encoded) => {
            BASE64_STANDARD.decode(encoded.trim_end()).map_err(|_| format!("what follows {PREFIX} must be base64."))?
        }
        None => secret.into(),
    };
    if key.len() < SHORTEST_KEY {
        return Err(format!("use at least {SHORTEST_KEY} bytes, or leave it out to have one made."));
    }
    Ok(key)
}

/// The value of the `webhook-signature` header.
pub fn sign(key: &[u8], message_id: &str, timestamp: i64, body: &str) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(format!("{message_id}.{timestamp}.{body}").as_bytes());
    format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
}
