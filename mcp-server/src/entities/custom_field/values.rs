//! Checks a ticket's custom_fields against their definitions.

use mcp_gate::values::arguments;
use mcp_gate::values::error::quoted;
use serde_json::{Map, Value, json};
use sqlx::types::Json;
use tickets_agent_config::close_to;

use super::{CustomField, FieldType};
use crate::entities::prelude::*;
use crate::entities::ticket::Ticket;

type Values = Map<String, Value>;

/// A tenant's custom fields, loaded once for a whole batch.
struct Definitions(Vec<CustomField>);

const IMPORTED_CHARS: usize = 10_000;

/// Checks the tickets that are new or whose custom_fields were sent. A customer can send none, so none is required of them.
pub async fn check_tickets(drafts: &mut [Draft<Ticket>], call: &mut Call<'_>) -> Result<()> {
    let is_affected = |draft: &Draft<Ticket>| draft.is_new() || draft.touches("custom_fields");
    if call.caller.role == Role::Customer || !drafts.iter().any(is_affected) {
        return Ok(());
    }
    let definitions = Definitions::load(call).await?;
    for draft in drafts.iter_mut().filter(|draft| is_affected(draft)) {
        let values = std::mem::take(&mut draft.fields.custom_fields.0);
        let before = draft.before.as_ref().and_then(|ticket| ticket.get("custom_fields")?.as_object());
        let imported = definitions.imported_among(&values, before, call).await?;
        let checked = definitions.check(values, before, &imported);
        draft.fields.custom_fields.0 = checked.map_err(|problem| draft.locate(problem))?;
    }
    Ok(())
}

impl Definitions {
    async fn load(call: &mut Call<'_>) -> Result<Self> {
        let sql = query("SELECT to_jsonb(f) FROM custom_fields f WHERE deleted_at IS NULL ORDER BY id");
        Ok(Self(call.tx.values(sql).await?.into_iter().map(|Json(field)| field).collect()))
    }

    /// The keys that have no definition, and that an import gave to this ticket or to another.
    async fn imported_among(
        &self,
        values: &Values,
        before: Option<&Values>,
        call: &mut Call<'_>,
    ) -> Result<Vec<String>> {
        let changed = values.iter().filter(|(key, value)| before.and_then(|before| before.get(*key)) != Some(value));
        let undefined = Vec::from_iter(changed.map(|(key, _)| key.clone()).filter(|key| self.defined(key).is_none()));
        if undefined.is_empty() {
            return Ok(undefined);
        }
        let is_here = Vec::from_iter(undefined.iter().map(|key| before.is_some_and(|before| before.contains_key(key))));
        // A field that was deleted keeps its values, which stay as they are until it is restored.
        let sql = query(
            "SELECT given.key FROM unnest($1::text[], $2::boolean[]) AS given (key, is_here)
             WHERE NOT EXISTS (SELECT FROM custom_fields WHERE key = given.key)
               AND (is_here OR (SELECT true FROM tickets WHERE source IS NOT NULL AND custom_fields ? given.key LIMIT 1))",
        );
        Ok(call.tx.values(sql.bind(undefined).bind(is_here)).await?)
    }

    /// Returns `values` in their proper spelling. Those that are as they were `before`, such as
    /// imported ones, are not judged. `before` is `None` for a new ticket.
    fn check(&self, values: Values, before: Option<&Values>, imported: &[String]) -> Result<Values> {
        let was_there = |key: &str, value: &Value| before.and_then(|before| before.get(key)) == Some(value);
        let (mut checked, changed): (Values, Values) =
            values.into_iter().partition(|(key, value)| was_there(key, value));
        for (key, value) in changed {
            if imported.contains(&key) {
                checked.extend(untyped(&key, value)?.map(|value| (key, value)));
                continue;
            }
            let field = self.find(&key, before)?;
            match field.clean(value)? {
                Some(value) => checked.insert(field.key().into(), value),
                None => checked.remove(field.key()),
            };
        }
        // A ticket from before a field was required can still be edited.
        let is_owed = |key| before.is_none_or(|before| before.contains_key(key)) && !checked.contains_key(key);
        match self.0.iter().find(|field| field.required && is_owed(field.key())) {
            Some(field) => Err(field.invalid(format!("it is required. Give it a {} value.", field.field_type))),
            None => Ok(checked),
        }
    }

    fn defined(&self, key: &str) -> Option<&CustomField> {
        let exactly = self.0.iter().find(|field| field.key() == key);
        exactly.or_else(|| self.0.iter().find(|field| loose_spelling(field.key()) == loose_spelling(key)))
    }

    fn find(&self, key: &str, before: Option<&Values>) -> Result<&CustomField> {
        self.defined(key).ok_or_else(|| {
            let on_ticket = before.into_iter().flat_map(Map::keys).map(String::as_str).filter(|other| *other != key);
            let way_out = match close_to(key, self.0.iter().map(CustomField::key).chain(on_ticket)) {
                Some(guess) => format!("Did you mean {}? custom_field_list shows them all.", quoted(guess)),
                None => {
                    "custom_field_list shows them all, and an admin can define one with custom_field_create.".into()
                }
            };
            ToolError::invalid("custom_fields", format!("there is no custom field {}. {way_out}", quoted(key)))
        })
    }
}

/// An imported field has no type, and holds what an export's column can. `None` for an empty value.
fn untyped(key: &str, value: Value) -> Result<Option<Value>> {
    let text = value.to_string();
    if text.chars().count() > IMPORTED_CHARS || text.contains("\\u0000") {
        let problem = format!("give at most {IMPORTED_CHARS} characters, and no NUL.");
        return Err(ToolError::invalid(format!("custom_fields.{key}"), problem));
    }
    Ok((!value.is_null() && value != "").then_some(value))
}

impl CustomField {
    fn invalid(&self, problem: impl Into<String>) -> ToolError {
        ToolError::invalid(format!("custom_fields.{}", self.key()), problem)
    }

    /// The definition as a schema, so that a value is forgiven and refused just as an argument is.
    fn rules(&self) -> Value {
        let choice = || json!({ "type": "string", "enum": self.options().collect::<Vec<_>>() });
        match self.field_type {
            FieldType::Text => json!({ "type": "string", "maxLength": self.max_length.map_or(2000, |most| most.0) }),
            FieldType::Number | FieldType::Integer => {
                json!({ "type": self.field_type, "minimum": self.minimum, "maximum": self.maximum })
            }
            FieldType::Boolean => json!({ "type": "boolean" }),
            FieldType::Date => json!({ "type": "string", "format": "date", "maxLength": 40 }),
            FieldType::Select => choice(),
            FieldType::MultiSelect => json!({ "type": "array", "items": choice(), "maxItems": 100 }),
            FieldType::Url => json!({ "type": "string", "maxLength": 2000 }),
            FieldType::Email => json!({ "type": "string", "format": "email", "maxLength": 254 }),
        }
    }

    /// The value as it is stored, or `None` for an empty one.
    fn clean(&self, value: Value) -> Result<Option<Value>> {
        let path = format!("custom_fields.{}", self.key());
        let rules = json!({ "properties": { &path: self.rules() } });
        let value = arguments::clean(&rules, Map::from_iter([(path.clone(), value)]))?[&path].take();
        Ok(match (self.field_type, value) {
            (_, Value::Null) => None,
            (FieldType::Url, Value::String(text)) => match url::Url::parse(&text) {
                Ok(url) if matches!(url.scheme(), "http" | "https") => Some(url.as_str().into()),
                _ => return Err(self.invalid("write a web address, such as https://example.com/page.")),
            },
            (_, Value::Array(chosen)) => {
                let once_each: Vec<&str> =
                    self.options().filter(|option| chosen.iter().any(|one| one == option)).collect();
                (!once_each.is_empty()).then(|| once_each.into())
            }
            (_, value) => {
                Some(value.as_f64().filter(|number| number.fract() == 0.0).map_or(value, |whole| (whole as i64).into()))
            }
        })
    }
}
