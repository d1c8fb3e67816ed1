//! What a suite's run came to: `results/<suite>-latest.json`, and the lines that are printed.

use std::fmt;
use std::path::Path;

use anyhow::Context;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::{Value, json};

use super::dataset::{Case, ExpectedCall, Inputs};
use super::score::Verdict;
use super::{Eval, Suite};
use crate::agent::Agent;
use crate::answer::{Answer, ToolUse};
use crate::guardrails::Guardrails;
use crate::model::Usage;

pub const SCRIPTED_NOTE: &str =
    "This run used the scripted model. It checks the plumbing, and says nothing of any model's quality.";

#[derive(Serialize)]
pub struct Report<'a> {
    suite: &'static str,
    model: &'a str,
    scripted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
    agent: &'a str,
    surface: &'static str,
    finished_at: DateTime<Utc>,
    only: Option<&'a str>,
    repeat: u16,
    threshold: f64,
    pass_rate: f64,
    pub passed: bool,
    cases: Vec<CaseReport<'a>>,
}

#[derive(Serialize)]
pub struct CaseReport<'a> {
    #[serde(flatten)]
    inputs: &'a Inputs,
    tags: &'a [String],
    pass_rate: f64,
    expected_tool_calls: Option<&'a [ExpectedCall]>,
    /// The first run that failed, or else the first.
    #[serde(flatten)]
    telling: Run,
    #[serde(skip_serializing_if = "is_single")]
    runs: Vec<Run>,
}

#[derive(Clone, Serialize)]
pub struct Run {
    actual_tool_calls: Vec<Value>,
    look_ups: Vec<Value>,
    passed: bool,
    rationale: String,
    answer: String,
    tokens: Option<Usage>,
    millis: f64,
}

impl<'a> Report<'a> {
    pub fn new(agent: &'a Agent, suite: Suite, options: &'a Eval, cases: Vec<CaseReport<'a>>) -> Self {
        let (passes, runs) = tally(cases.iter().flat_map(|case| &case.runs));
        let (model, pass_rate) = (&agent.profile.model, f64::from(passes) / f64::from(runs));
        Self {
            suite: suite.name(),
            model: model.name(),
            scripted: model.is_scripted(),
            note: model.is_scripted().then_some(SCRIPTED_NOTE),
            agent: &agent.profile.name,
            surface: agent.toolbox.surface.name(),
            finished_at: Utc::now(),
            only: options.only.as_deref(),
            repeat: options.repeat.get(),
            threshold: options.threshold,
            pass_rate,
            passed: pass_rate >= options.threshold,
            cases,
        }
    }

    pub fn write(&self, file: &Path, guardrails: &Guardrails) -> anyhow::Result<()> {
        let text = format!("{:#}\n", guardrails.mask_json(&json!(self)));
        std::fs::write(file, text).with_context(|| format!("cannot write {file:?}"))
    }
}

impl<'a> CaseReport<'a> {
    pub fn new(case: &'a Case, runs: Vec<Run>) -> Self {
        let (passes, count) = tally(&runs);
        Self {
            inputs: &case.inputs,
            tags: &case.tags,
            pass_rate: f64::from(passes) / f64::from(count),
            expected_tool_calls: case.expectations.expected_tool_calls.as_deref(),
            telling: runs.iter().find(|run| !run.passed).unwrap_or(&runs[0]).clone(),
            runs,
        }
    }
}

impl Run {
    pub fn new(answer: &Answer, verdict: Verdict) -> Self {
        let record = |used: &ToolUse| json!({ "name": used.name, "arguments": used.arguments, "error": used.result.as_ref().err() });
        let calls = |look_up| answer.tool_calls.iter().filter(|used| used.is_look_up == look_up).map(record).collect();
        Self {
            actual_tool_calls: calls(false),
            look_ups: calls(true),
            passed: verdict.is_ok(),
            rationale: verdict.unwrap_or_else(|why| why),
            answer: answer.text.clone(),
            tokens: answer.usage(),
            millis: (answer.millis * 10.0).round() / 10.0,
        }
    }
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (passes, runs) = tally(self.cases.iter().flat_map(|case| &case.runs));
        write!(formatter, "{}: {passes} of {runs} runs passed with the model {}.", self.suite, self.model)
    }
}

impl fmt::Display for CaseReport<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ((passes, runs), id) = (tally(&self.runs), &self.inputs.case_id);
        match self.telling.passed {
            true => write!(formatter, "pass {passes}/{runs} {id}"),
            false => write!(formatter, "FAIL {passes}/{runs} {id}: {}", self.telling.rationale),
        }
    }
}

/// How many passed, and of how many.
fn tally<'a>(runs: impl IntoIterator<Item = &'a Run>) -> (u32, u32) {
    runs.into_iter().fold((0, 0), |(passes, count), run| (passes + u32::from(run.passed), count + 1))
}

fn is_single(runs: &[Run]) -> bool {
    runs.len() == 1
}
