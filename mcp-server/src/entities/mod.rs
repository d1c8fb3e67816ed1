//! One file per entity. To add one, write its file and its migration, and name it here.

pub mod api_key;
pub mod attachment;
pub mod audit_log;
pub mod comment;
mod contact;
pub mod custom_field;
pub mod integration;
pub mod notification;
pub mod organization;
pub mod project;
pub mod report;
pub mod sla_policy;
pub mod sprint;
pub mod tag;
pub mod ticket;
pub mod time_entry;
pub mod user;
pub mod webhook;
pub mod workflow;

use std::sync::LazyLock;

use crate::entity::Registered;

#[rustfmt::skip]
static ENTITIES: LazyLock<Vec<Registered>> = LazyLock::new(|| vec![
    Registered::of::<ticket::Ticket>(),
    Registered::of::<comment::Comment>(),
    Registered::of::<attachment::Attachment>(),
    Registered::of::<time_entry::TimeEntry>(),
    Registered::of::<user::User>(),
    Registered::of::<organization::Organization>(),
    Registered::of::<api_key::ApiKey>(),
    Registered::of::<project::Project>(),
    Registered::of::<sprint::Sprint>(),
    Registered::of::<workflow::Workflow>(),
    Registered::of::<sla_policy::SlaPolicy>(),
    Registered::of::<custom_field::CustomField>(),
    Registered::of::<tag::Tag>(),
    Registered::of::<webhook::Webhook>(),
    Registered::of::<integration::Integration>(),
    Registered::of::<notification::Notification>(),
    Registered::of::<report::Report>(),
    Registered::of::<audit_log::AuditLog>(),
]);

pub fn all() -> &'static [Registered] {
    &ENTITIES
}

pub fn named(name: &str) -> Option<&'static Registered> {
    all().iter().find(|entity| entity.spec.name == name)
}

/// What an entity's file needs.
pub(crate) mod prelude {
    pub use crate::catalog::Entry;
    pub use crate::entity::{self, Draft, Entity, EntitySpec, Guard};
    pub use crate::tools::prelude::*;
    pub use crate::types::yes;
}
