//! How an operation is declared.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tickets_db::Tx;

use crate::access::{Caller, Role};
use crate::error::Result;

/// The argument struct is the operation, and its doc comments are what the model reads.
pub trait Operation: DeserializeOwned + JsonSchema + Send + 'static {
    type Output: Serialize + JsonSchema;

    const SPEC: Spec;

    fn run(self, call: &mut Call<'_>) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// What the gate and the surfaces need to know about an operation.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    pub name: &'static str,
    /// The entity it is about.
    pub category: &'static str,
    pub effect: Effect,
    /// The roles that may run it, such as [`Role::ANYONE`].
    pub roles: &'static [Role],
    /// Arguments, as JSON, that work on the demo tenant. A test runs them.
    pub example: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Runs read-only in PostgreSQL itself.
    Read,
}

/// What an operation runs with: the caller, and the database as that caller may see it.
pub struct Call<'a> {
    pub tx: Tx,
    pub caller: &'a Caller,
}
