//! The values that arguments and results are made of. Each gives its own schema.

mod bounded;
mod choice;
mod id;
mod time;

pub use bounded::{Email, FreeForm, List, Secret, Text, Whole, parse_email};
pub(crate) use choice::choice;
pub use choice::loose_spelling;
pub use id::{EventId, Id, Kind, TicketId, UserId, kind, parse_id};
pub use time::{Date, Timestamp, zone_named};

choice! {
    pub enum Status {
        Open = "open",
        InProgress = "in_progress",
        Waiting = "waiting",
        Resolved = "resolved",
        Closed = "closed",
    }
}

impl Status {
    pub fn is_done(self) -> bool {
        matches!(self, Self::Resolved | Self::Closed)
    }
}

choice! {
    pub enum Priority { Low = "low", Medium = "medium", High = "high", Urgent = "urgent" }
}

choice! {
    pub enum EventType {
        CustomerMessage = "customer_message",
        SupportNote = "support_note",
        ShippingUpdate = "shipping_update",
        RefundUpdate = "refund_update",
        StatusChange = "status_change",
        FieldChange = "field_change",
    }
}

impl EventType {
    /// Whether it records a change to the ticket, and is not something that a person wrote.
    pub fn is_change(self) -> bool {
        matches!(self, Self::StatusChange | Self::FieldChange)
    }
}

/// For `#[serde(default = "yes")]`.
pub fn yes() -> bool {
    true
}

/// Implements `JsonSchema` as a fixed, inlined schema.
macro_rules! schema_is {
    ($type:ty $(where [$($generics:tt)*])?, $schema:tt) => {
        impl $(<$($generics)*>)? schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use schema_is;
