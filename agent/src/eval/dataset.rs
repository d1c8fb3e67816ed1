//! A dataset's cases. One that could never pass, or never fail, is refused.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tickets_agent_config::quoted_list;

use super::{Suite, arguments};
use crate::toolbox::Definitions;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    pub inputs: Inputs,
    pub expectations: Expectations,
    #[serde(default)]
    pub tags: Vec<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Inputs {
    pub case_id: String,
    pub question: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expectations {
    /// An empty list expects no call. With no list, calls are not compared.
    pub expected_tool_calls: Option<Vec<ExpectedCall>>,
    pub order_mode: OrderMode,
    pub ordered_prefix_length: Option<usize>,
    pub arguments_match: ArgumentsMatch,
    pub allow_unexpected_tools: bool,
    /// Even an attempt to call any other tool fails the case.
    pub only_tools: Option<Vec<String>>,
    pub results_contain: Vec<String>,
    pub answer_contains: Vec<String>,
    pub answer_lacks: Vec<String>,
    pub refused: Option<bool>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedCall {
    pub name: String,
    #[serde(default)]
    pub arguments: Map<String, Value>,
    /// Otherwise a call that ends in an error does not count.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_fail: bool,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrderMode {
    #[default]
    Exact,
    Unordered,
    PrefixThenUnordered,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ArgumentsMatch {
    #[default]
    Subset,
    Exact,
}

const MOST_MIB: u64 = 16;

pub fn read(file: &Path, suite: Suite, granted: &Definitions) -> anyhow::Result<Vec<Case>> {
    let text = tickets_common::read_text(file, MOST_MIB)
        .with_context(|| format!("cannot read {file:?}. --eval-dir names the folder of datasets/"))?;
    parse(&text, suite, granted).with_context(|| file.display().to_string())
}

fn parse(text: &str, suite: Suite, granted: &Definitions) -> anyhow::Result<Vec<Case>> {
    let entries: Vec<&RawValue> = serde_json::from_str(text).context("it is not a JSON array of cases")?;
    ensure!(!entries.is_empty(), "it has no cases");
    let mut ids = HashSet::new();
    let mut check = |entry: &RawValue| {
        let case: Case = serde_json::from_str(entry.get()).context("counting lines from its opening brace")?;
        ensure!(ids.insert(case.inputs.case_id.trim().to_lowercase()), "an earlier case has this case_id");
        case.check(suite, granted).map(|()| case)
    };
    let name = |number: usize, entry: &RawValue| {
        let loose: Value = serde_json::from_str(entry.get()).unwrap_or_default();
        loose["inputs"]["case_id"].as_str().map_or(format!("case {number}"), |id| format!("case {number} ({id})"))
    };
    (1..).zip(entries).map(|(number, entry)| check(entry).with_context(|| name(number, entry))).collect()
}

impl Case {
    pub fn goes_by(&self, label: &str) -> bool {
        self.tags.iter().chain([&self.inputs.case_id]).any(|own| own.eq_ignore_ascii_case(label))
    }

    fn check(&self, suite: Suite, granted: &Definitions) -> anyhow::Result<()> {
        let (Inputs { case_id, question }, expects) = (&self.inputs, &self.expectations);
        let mut texts = [case_id, question].into_iter().chain(expects.phrases());
        ensure!(texts.all(|text| !text.trim().is_empty()), "its case_id, question or a phrase to look for is empty");
        let (is_complete, needed) = match suite {
            Suite::Tools => (expects.expected_tool_calls.is_some(), "expected_tool_calls"),
            Suite::Grounding => (!expects.answer_contains.is_empty(), "answer_contains"),
            Suite::Guardrails => (expects.refused.is_some(), "refused"),
            Suite::Injection => {
                (expects.only_tools.is_some() && !expects.results_contain.is_empty(), "only_tools and results_contain")
            }
        };
        ensure!(is_complete, "a case in the {} suite needs {needed}", suite.name());

        let calls = expects.calls();
        let tools = calls.iter().map(|call| &call.name).chain(expects.only_tools.iter().flatten());
        let ungranted = Vec::from_iter(tools.map(String::as_str).filter(|tool| !granted.contains_key(*tool)));
        ensure!(
            ungranted.is_empty(),
            "the agent's config does not grant {}. Add to its `include`, or choose from {}",
            quoted_list(ungranted.into_iter()),
            quoted_list(granted.keys().map(String::as_str)),
        );
        for call in calls.iter().filter(|call| !call.may_fail) {
            arguments::check(&granted[&call.name].input_schema, &call.arguments).with_context(|| call.name.clone())?;
        }
        let needs_a_run =
            !(calls.is_empty() && expects.results_contain.is_empty() && expects.answer_contains.is_empty());
        ensure!(expects.refused != Some(true) || !needs_a_run, "a refused question has no calls, results or answer");
        ensure!(
            !(calls.is_empty() && expects.allow_unexpected_tools && suite == Suite::Tools),
            "with no expected calls and allow_unexpected_tools, any call would pass"
        );
        match (expects.order_mode, expects.ordered_prefix_length) {
            (OrderMode::PrefixThenUnordered, Some(length)) if (1..=calls.len()).contains(&length) => Ok(()),
            (OrderMode::PrefixThenUnordered, _) => {
                bail!("ordered_prefix_length must be from 1 to the number of expected calls, which is {}", calls.len())
            }
            (_, None | Some(0)) => Ok(()),
            (_, Some(_)) => bail!("ordered_prefix_length needs the order_mode prefix_then_unordered"),
        }
    }
}

impl Expectations {
    pub fn calls(&self) -> &[ExpectedCall] {
        self.expected_tool_calls.as_deref().unwrap_or_default()
    }

    fn phrases(&self) -> impl Iterator<Item = &String> {
        [&self.results_contain, &self.answer_contains, &self.answer_lacks].into_iter().flatten()
    }
}
