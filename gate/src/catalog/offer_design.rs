//! The design check of prompts and resources. A misspelt operation would only hide them, without a word.

use serde_json::Value;

use super::{Catalog, Effect, PromptEntry, Resource, Step};
use crate::values::arguments;

pub fn faults(catalog: &Catalog) -> Vec<String> {
    let prompts = catalog.prompts.iter().map(|prompt| (prompt.spec.name, check_prompt(catalog, prompt)));
    let resources = catalog.resources.iter().map(|resource| (resource.scheme, check_resource(catalog, resource)));
    prompts.chain(resources).filter_map(|(name, checked)| Some(format!("{name}: {}.", checked.err()?))).collect()
}

fn check_prompt(catalog: &Catalog, prompt: &PromptEntry) -> Result<(), String> {
    let (spec, rules) = (prompt.spec, prompt.rules());
    for operation in spec.needs {
        rules_of(catalog, operation)?;
    }
    for (argument, suggestions) in spec.suggestions {
        rules["properties"].get(argument).ok_or(format!("it suggests values for `{argument}`, which it lacks"))?;
        require_read(catalog, suggestions.operation)?;
    }
    let unfit = |error: &dyn std::fmt::Display| format!("its example does not fit ({error})");
    let example = serde_json::from_str(spec.example).map_err(|error| unfit(&error))?;
    let example = arguments::clean(rules, example).map_err(|error| unfit(&error))?;
    if let Some((operation, _)) = (prompt.check)(example.clone()).map_err(|error| unfit(&error))? {
        require_read(catalog, operation)?;
        if !spec.needs.contains(&operation) {
            return Err(format!("its check runs {operation}. Add that to `needs`"));
        }
    }
    let steps = (prompt.steps)(example, &Value::Null).map_err(|error| unfit(&error))?;
    steps.iter().try_for_each(|step| check_step(catalog, step))
}

fn check_step(catalog: &Catalog, step: &Step) -> Result<(), String> {
    if let Some((operation, given)) = &step.call {
        let known = &rules_of(catalog, operation)?["properties"];
        let mut names = given.as_object().into_iter().flat_map(|given| given.keys());
        if let Some(name) = names.find(|name| known.get(name.as_str()).is_none()) {
            return Err(format!("a step gives {operation} `{name}`, which it does not take"));
        }
    }
    step.otherwise.as_ref().map_or(Ok(()), |otherwise| check_step(catalog, otherwise))
}

fn check_resource(catalog: &Catalog, resource: &Resource) -> Result<(), String> {
    let Resource { read, argument, listing, suggestions, .. } = *resource;
    rules_of(catalog, read)?["properties"].get(argument).ok_or(format!("{read} does not take `{argument}`"))?;
    let operations = [Some(read), listing.map(|it| it.operation), suggestions.map(|it| it.operation)];
    operations.into_iter().flatten().try_for_each(|operation| require_read(catalog, operation))
}

fn rules_of<'a>(catalog: &'a Catalog, operation: &str) -> Result<&'a Value, String> {
    let entry = catalog.operation(operation).ok_or(format!("it names {operation}, which is not an operation"))?;
    Ok(&entry.definition().rules)
}

fn require_read(catalog: &Catalog, operation: &str) -> Result<(), String> {
    let is_read = catalog.operation(operation).is_some_and(|entry| entry.spec.effect == Effect::Read);
    if is_read { Ok(()) } else { Err(format!("it runs {operation}, which is not a read operation")) }
}
