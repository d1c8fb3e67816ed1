//! `completion/complete`: values for an argument of a prompt or of a resource's address.

use rmcp::model::{ArgumentInfo, CompleteResult, CompletionInfo, Reference};
use serde_json::Value;

use super::{Reader, prompts, resources};
use crate::catalog::Suggestions;
use crate::values::error::{Result, ToolError, quoted};

pub async fn complete(reader: &Reader<'_>, of: &Reference, argument: &ArgumentInfo) -> Result<CompleteResult> {
    let (name, typed) = (argument.name.as_str(), argument.value.trim());
    let Some(found) = find(reader, of, name) else { return reader.unknown().await };
    let (choices, suggestions) =
        found.ok_or_else(|| ToolError::invalid("argument.name", format!("there is no argument {}.", quoted(name))))?;

    let (mut values, mut has_more) = (Suggestions::starting_with(typed, choices), false);
    if let Some(suggestions) = suggestions.filter(|it| reader.may_run(it.operation)) {
        let result = reader.read(suggestions.operation, (suggestions.arguments)(typed)).await;
        let result = result.map_err(|error| match error {
            ToolError::Invalid { problem, .. } => ToolError::invalid("argument.value", problem),
            other => other,
        })?;
        (values, has_more) = ((suggestions.values)(typed, &result), result["has_more"] == true);
    }
    has_more |= values.len() > CompletionInfo::MAX_VALUES;
    values.truncate(CompletionInfo::MAX_VALUES);
    Ok(CompleteResult::new(CompletionInfo::with_pagination(values, None, has_more).map_err(ToolError::Internal)?))
}

/// An argument's fixed choices, and where to look for other values.
type Sources = (&'static [Value], Option<Suggestions>);

/// `None` if no such prompt or address is offered, and `Some(None)` if it lacks the argument.
fn find(reader: &Reader<'_>, of: &Reference, argument: &str) -> Option<Option<Sources>> {
    if let Some(name) = of.as_prompt_name() {
        let prompt = prompts::offered(reader.view()).find(|prompt| prompt.spec.name == name)?;
        let suggestions = prompt.spec.suggestions.iter().find(|(name, _)| *name == argument).map(|(_, it)| *it);
        let rules = prompt.rules()["properties"].get(argument);
        return Some(rules.map(|rules| (rules["enum"].as_array().map_or(&[][..], Vec::as_slice), suggestions)));
    }
    let address = of.as_resource_uri()?;
    let resource = resources::offered(reader)
        .into_iter()
        .find(|it| resources::templates_of(it, reader).iter().any(|template| template.uri_template == address))?;
    let suggestions = resource.suggestions.filter(|_| argument == resource.argument);
    Some(address.contains(&format!("{{{argument}}}")).then_some((&[][..], suggestions)))
}
