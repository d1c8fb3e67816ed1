//! A pair of tools per kind of search: one for the menu and syntax, one to run.

use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::meta::{self, MetaTool};
use super::{Step, View};
use crate::catalog::Granted;
use crate::values::error::{Result, ToolError};

struct Pair {
    syntax: &'static str,
    run: &'static str,
    by_meaning: bool,
}

const PAIRS: [Pair; 2] = [
    Pair { syntax: "get_structural_search_function_syntax", run: "run_structural_search_function", by_meaning: false },
    Pair { syntax: "get_semantic_search_function_syntax", run: "run_semantic_search_function", by_meaning: true },
];

impl Pair {
    fn named(tool: &str) -> Option<&'static Self> {
        PAIRS.iter().find(|pair| tool == pair.syntax || tool == pair.run)
    }

    fn operations<'a>(&self, view: View<'a>) -> Vec<Granted<'a>> {
        view.operations().filter(|granted| view.gate.has_intent(granted.entry().spec.name, self.by_meaning)).collect()
    }

    fn purpose(&self, view: View<'_>) -> String {
        match self.by_meaning {
            true => format!("finds {} by meaning rather than by words", view.records()),
            false => format!("finds, reads or changes this {}'s records", mcp_gate_base::program::tenant_noun()),
        }
    }

    fn describer(&self, view: View<'_>) -> MetaTool {
        let about = format!(
            "Use this first to choose a function that {}. With no argument: the menu. With a name: its parameters and an example.",
            self.purpose(view)
        );
        MetaTool::new(
            self.syntax,
            about,
            json!({ "function_name": meta::operation_name("A name from the menu.") }),
            &[],
        )
    }

    fn runner(&self, view: View<'_>) -> MetaTool {
        let properties = json!({
            "function_name": meta::operation_name("A name from the menu."),
            "parameters": { "type": "object", "description": "That function's parameters." },
        });
        let about = format!("Run a function that {}. Use it after {}.", self.purpose(view), self.syntax);
        MetaTool::new(self.run, about, properties, &["function_name"])
    }
}

pub fn is_ours(tool: &str) -> bool {
    Pair::named(tool).is_some()
}

pub fn tools(view: View<'_>) -> Vec<Tool> {
    let usable =
        PAIRS.iter().map(|pair| (pair, pair.operations(view))).filter(|(_, operations)| !operations.is_empty());
    usable
        .flat_map(|(pair, operations)| [pair.describer(view).listed(&[]), pair.runner(view).listed(&operations)])
        .collect()
}

pub fn spell(view: View<'_>, operation: &str, arguments: Value) -> (String, Value) {
    let [structural, semantic] = &PAIRS;
    let pair = if view.gate.has_intent(operation, structural.by_meaning) { structural } else { semantic };
    (pair.run.into(), json!({ "function_name": operation, "parameters": arguments }))
}

pub fn translate(view: View<'_>, tool: &str, arguments: Map<String, Value>) -> Result<Step> {
    let Some(pair) = Pair::named(tool).filter(|pair| !pair.operations(view).is_empty()) else {
        return Ok(Step::Unknown);
    };
    if tool == pair.run {
        let (operation, arguments) = pair.runner(view).inner_call(arguments, "function_name", "parameters")?;
        return Ok(Step::Run { operation, arguments, by_meaning: Some(pair.by_meaning) });
    }
    let operations = pair.operations(view);
    let asked = pair.describer(view).clean(arguments)?;
    let Some(name) = asked["function_name"].as_str().map(str::trim) else {
        return Ok(Step::Answer(json!({ "categories": meta::menu(operations.into_iter()) })));
    };
    let granted =
        operations.into_iter().find(|granted| granted.entry().spec.name == name).ok_or(ToolError::UnknownTool)?;
    Ok(Step::Answer(json!({
        "function_name": name,
        "description": granted.description(),
        "parameters": *granted.entry().definition().input_schema,
        "example": { "function_name": name, "parameters": meta::example(granted) },
    })))
}
