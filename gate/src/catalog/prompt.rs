//! How a prompt is declared: a job that a person picks in their client, as steps for the model.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Read, Suggestions};
use crate::access::Role;
use crate::values::error::Result;
use crate::values::{arguments, schema};

/// The argument struct is the prompt, and its doc comments are what the person reads. Clients send each field as text.
pub trait Prompt: DeserializeOwned + JsonSchema + 'static {
    const SPEC: PromptSpec;

    /// A read among those that it `needs`, which runs first. It fails if an argument names what the caller cannot see.
    fn check(&self) -> Option<Read> {
        None
    }

    /// `checked` is that read's result. Quote no record's text from it: a model takes a prompt as its user's own words.
    fn steps(self, checked: &Value) -> Vec<Step>;
}

#[derive(Clone, Copy)]
pub struct PromptSpec {
    pub name: &'static str,
    pub title: &'static str,
    pub roles: &'static [Role],
    /// It is offered only to a caller who may run all of these operations.
    pub needs: &'static [&'static str],
    /// By argument. One that is a choice needs none.
    pub suggestions: &'static [(&'static str, Suggestions)],
    /// Arguments, as JSON, that work on the demo tenant.
    pub example: &'static str,
}

/// One instruction. Its own words name no tool, since names depend on the caller's grant and surface.
pub struct Step {
    pub(crate) text: String,
    pub(crate) call: Option<(&'static str, Value)>,
    pub(crate) otherwise: Option<Box<Step>>,
}

impl Step {
    pub fn say(text: &'static str) -> Self {
        Self { text: text.into(), call: None, otherwise: None }
    }

    /// Follows `text` with an argument as JSON, so that it cannot pass for a step.
    pub fn quote(text: &'static str, argument: impl Into<Value>) -> Self {
        Self { text: format!("{text} {}", argument.into()), ..Self::say("") }
    }

    /// Has the model run an operation, and is left out for a caller who may not. So are the arguments that are null.
    pub fn call(text: &'static str, operation: &'static str, mut arguments: Value) -> Self {
        if let Some(arguments) = arguments.as_object_mut() {
            arguments.retain(|_, value| !value.is_null());
        }
        Self { call: Some((operation, arguments)), ..Self::say(text) }
    }

    /// What takes this step's place if it is left out.
    pub fn or(self, otherwise: Self) -> Self {
        Self { otherwise: Some(Box::new(otherwise)), ..self }
    }
}

/// A prompt with its type erased. Its functions take cleaned arguments.
pub struct PromptEntry {
    pub spec: PromptSpec,
    pub(crate) check: fn(Value) -> Result<Option<Read>>,
    pub(crate) steps: fn(Value, &Value) -> Result<Vec<Step>>,
    rules: OnceLock<Value>,
    define: fn() -> Value,
}

impl PromptEntry {
    pub(super) fn of<P: Prompt>() -> Self {
        Self {
            spec: P::SPEC,
            check: |given| Ok(arguments::parse::<P>(given)?.check()),
            steps: |given, checked| Ok(arguments::parse::<P>(given)?.steps(checked)),
            rules: OnceLock::new(),
            define: schema::input::<P>,
        }
    }

    /// The schema of its arguments, which [`arguments::clean`] enforces.
    pub fn rules(&self) -> &Value {
        self.rules.get_or_init(self.define)
    }
}
