//! Fields that users and organizations share.

use super::prelude::*;

#[derive(Deserialize, Serialize, JsonSchema)]
pub struct Address {
    /// Street and number, on one line or several.
    street: Option<Text<300>>,
    /// City or town.
    city: Option<Text<100>>,
    /// State, province or county.
    region: Option<Text<100>>,
    /// Postal or ZIP code.
    postal_code: Option<Text<20>>,
    /// Its name or code.
    country: Option<Text<100>>,
}

choice! {
    pub enum Channel { Email = "email", Phone = "phone", Chat = "chat", Portal = "portal" }
}

/// Gives a time zone its proper spelling, or says what is wrong with it.
pub fn spell_timezone(timezone: &mut Option<Text<64>>) -> Result<(), &'static str> {
    if let Some(Text(given)) = timezone {
        let known = crate::types::zone_named(given);
        *given = known.ok_or("write an IANA time zone, such as Europe/Lisbon or UTC.")?.name().into();
    }
    Ok(())
}
