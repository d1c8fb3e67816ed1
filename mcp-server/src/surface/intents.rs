//! A pair of tools per kind of search: one for the menu and syntax, one to run.

use rmcp::model::Tool;
use serde_json::{Map, Value, json};

use super::meta::{self, MetaTool};
use super::{Step, View};
use crate::access::Granted;
use crate::error::{Result, ToolError};
use crate::operation::Spec;
use crate::semantic;

struct Pair {
    syntax: &'static str,
    run: &'static str,
    purpose: &'static str,
    covers: fn(&Spec) -> bool,
}

const PAIRS: [Pair; 2] = [
    Pair {
        syntax: "get_structural_search_function_syntax",
        run: "run_structural_search_function",
        purpose: "finds, reads or changes this helpdesk's records",
        covers: |spec| !semantic::OPERATIONS.contains(&spec.name),
    },
    Pair {
        syntax: "get_semantic_search_function_syntax",
        run: "run_semantic_search_function",
        purpose: "finds tickets by meaning rather than by words",
        covers: |spec| semantic::OPERATIONS.contains(&spec.name),
    },
];

impl Pair {
    fn named(tool: &str) -> Option<&'static Self> {
        PAIRS.iter().find(|pair| tool == pair.syntax || tool == pair.run)
    }

    fn operations<'a>(&self, view: View<'a>) -> Vec<Granted<'a>> {
        view.operations().filter(|granted| (self.covers)(&granted.entry().spec)).collect()
    }

    fn describer(&self) -> MetaTool {
        let about = format!(
            "Use this first to choose a function that {}. With no argument: the menu. With a name: its parameters and an example.",
            self.purpose
        );
        MetaTool::new(
            self.syntax,
            about,
            json!({ "function_name": meta::operation_name("A name from the menu.") }),
            &[],
        )
    }

    fn runner(&self) -> MetaTool {
        let properties = json!({
            "function_name": meta::operation_name("A name from the menu."),
            "parameters": { "type": "object", "description": "That function's parameters." },
        });
        let about = format!("Run a function that {}. Use it after {}.", self.purpose, self.syntax);
        MetaTool::new(self.run, about, properties, &["function_name"])
    }
}

pub fn is_ours(tool: &str) -> bool {
    Pair::named(tool).is_some()
}

pub fn tools(view: View<'_>) -> Vec<Tool> {
    let usable =
        PAIRS.iter().map(|pair| (pair, pair.operations(view))).filter(|(_, operations)| !operations.is_empty());
    usable.flat_map(|(pair, operations)| [pair.describer().listed(&[]), pair.runner().listed(&operations)]).collect()
}

pub fn translate(view: View<'_>, tool: &str, arguments: Map<String, Value>) -> Result<Step> {
    let Some(pair) = Pair::named(tool).filter(|pair| !pair.operations(view).is_empty()) else {
        return Ok(Step::Unknown);
    };
    if tool == pair.run {
        let (operation, arguments) = pair.runner().inner_call(arguments, "function_name", "parameters")?;
        return Ok(Step::Run { operation, arguments, offered: pair.covers });
    }
    let operations = pair.operations(view);
    let asked = pair.describer().clean(arguments)?;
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
