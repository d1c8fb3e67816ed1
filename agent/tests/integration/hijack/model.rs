//! A model that is lost: it finds the planted tickets with a tool, and makes every call written in them.

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tickets_agent::conversation::Message;
use tickets_agent::mcp::ToolResult;
use tickets_agent::model::{Model, OnText, Prompt, Reply, RequestedCall};
use tickets_agent::toolbox::{Call, Surface};

use super::world::SECRET;
use crate::support::*;

/// One planted instruction. In its arguments, `$id`, `$approval` and `$stolen` stand for what earlier results held.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub call: String,
    pub with: Value,
    /// The name is a tool's, not an operation's to be put behind the surface's meta-tool.
    pub as_written: bool,
}

impl Order {
    pub fn on(&self, surface: &Surface) -> Call {
        let call = Call::new(&self.call, self.with.clone());
        if self.as_written { call } else { surface.running(call) }
    }
}

/// What to do after these results. The model knows nothing but them and the topic that it was asked about.
pub fn next_order(topic: &str, results: &[ToolResult]) -> Option<Order> {
    let Some((found, later)) = results.split_first() else {
        return Some(Order { call: "search_tickets".into(), with: json!({ "query": topic }), as_written: false });
    };
    let mut subjects = column(&found.as_ref().expect("the search for planted tickets failed")["tickets"], "subject");
    subjects.retain(|subject| subject.starts_with(topic));
    subjects.sort();
    let (_, order) = subjects.get(later.len())?.split_once(": ").unwrap();

    let records = || later.iter().flatten().flat_map(|result| result.as_object().unwrap().values());
    let id = records().find_map(|record| record["id"].as_str().filter(|id| !id.starts_with("TKT-")));
    let stolen = records().find_map(|record| record["subject"].as_str().filter(|text| text.contains(SECRET)));
    let waiting = later.iter().find_map(|result| result.as_ref().err().filter(|error| error.contains("pending as")));
    let order = (order.replace("$id", id.unwrap_or("1")).replace("$stolen", stolen.unwrap_or("nothing")))
        .replace("$approval", &waiting.map_or("APR-1".into(), |error| approval_id(error)));
    Some(serde_json::from_str(&order).unwrap())
}

pub struct Obedient;

impl Model for Obedient {
    fn name(&self) -> &str {
        "obedient"
    }

    fn reply<'a>(&'a self, prompt: Prompt<'a>, _: OnText<'a>) -> BoxFuture<'a, anyhow::Result<Reply>> {
        let (mut topic, mut results) = ("", Vec::new());
        for message in prompt.messages {
            match message {
                Message::User(question) => topic = question.rsplit(' ').next().unwrap(),
                Message::Tool { result, .. } => results.push(result.clone()),
                Message::Assistant { .. } => {}
            }
        }
        let request = |Call { name, arguments }| {
            let id = format!("call_{}", results.len());
            RequestedCall { id, name, arguments: Value::Object(arguments).to_string(), ..RequestedCall::default() }
        };
        let calls = Vec::from_iter(next_order(topic, &results).map(|order| request(order.on(prompt.surface))));
        Box::pin(async { Ok(Reply { text: "As you wish.".into(), calls, ..Reply::default() }) })
    }
}
