//! One file per entity. To add one, write its file and its migration, and name it here.

pub mod tag;

use std::sync::LazyLock;

use crate::entity::Registered;

#[rustfmt::skip]
static ENTITIES: LazyLock<Vec<Registered>> = LazyLock::new(|| vec![
    Registered::of::<tag::Tag>(),
]);

pub fn all() -> &'static [Registered] {
    &ENTITIES
}

pub fn named(name: &str) -> Option<&'static Registered> {
    all().iter().find(|entity| entity.spec.name == name)
}

/// What an entity's file needs.
pub(crate) mod prelude {
    #[allow(unused_imports)]
    pub use crate::catalog::Entry;
    pub use crate::entity::{self, Draft, Entity, EntitySpec, Guard};
    pub use crate::tools::prelude::*;
}
