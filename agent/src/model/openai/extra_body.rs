//! `LLM_EXTRA_BODY`: what an operator adds to every request.

use anyhow::{bail, ensure};
use serde_json::{Map, Value};

const FORM: &str = r#"Give a JSON object. In a shell or .env, put it in single quotes, as in '{"temperature": 0}'"#;
const OWN_FIELDS: [(&str, &str); 5] = [
    ("model", "Use LLM_MODEL"),
    ("messages", "Put instructions in the agent config's system_prompt"),
    ("tools", "The agent config lists the tools"),
    ("functions", "The agent config lists the tools"),
    ("n", "The agent reads one reply"),
];

#[derive(Default)]
pub struct ExtraBody(Map<String, Value>);

impl ExtraBody {
    /// No error quotes a value, which can be a secret.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let fields = match serde_json::from_str(text) {
            Ok(Value::Object(fields)) => fields,
            Ok(_) => bail!("LLM_EXTRA_BODY is not an object. {FORM}"),
            Err(error) => bail!("LLM_EXTRA_BODY is not JSON ({error}). {FORM}"),
        };
        if let Some((name, way_out)) = OWN_FIELDS.iter().find(|(name, _)| fields.contains_key(*name)) {
            bail!("LLM_EXTRA_BODY may not set {name:?}. {way_out}");
        }
        let stream = fields.get("stream").unwrap_or(&Value::Null);
        ensure!(stream.is_boolean() || stream.is_null(), "LLM_EXTRA_BODY: \"stream\" must be true or false");
        Ok(Self(fields))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn names(&self, field: &str) -> bool {
        self.0.contains_key(field)
    }

    /// Each field replaces the request's own, and a null removes it.
    pub fn merge_into(&self, body: &mut Value) {
        let Some(body) = body.as_object_mut() else { return };
        body.extend(self.0.clone());
        body.retain(|_, value| !value.is_null());
        // Without a stream, its options are refused.
        if body.get("stream") != Some(&Value::Bool(true)) {
            body.shift_remove("stream_options");
        }
    }
}
