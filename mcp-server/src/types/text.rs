use serde::{Deserialize, Serialize};

use super::schema_is;
use crate::error::quoted;

/// Text of at most `MAX` characters, kept exactly as it was written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Text<const MAX: usize>(pub String);

schema_is!(Text<MAX> where [const MAX: usize], { "type": "string", "maxLength": MAX });

impl<const MAX: usize> Text<MAX> {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// An e-mail address, in lower case.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Email(pub String);

schema_is!(Email, { "type": "string", "format": "email", "maxLength": 254 });

/// Accepts one bare address, and nothing that could add a second one or a header to a message.
pub fn parse_email(text: &str) -> Result<String, String> {
    let address = text.trim().to_lowercase();
    let is_part = |part: &str| {
        !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || c.is_control() || "@<>,;:\"\\()".contains(c))
    };
    match address.split_once('@') {
        Some((local, domain)) if is_part(local) && is_part(domain) && address.len() <= 254 => Ok(address),
        _ => Err(format!("{} is not an e-mail address. Write one like name@example.com.", quoted(text))),
    }
}
