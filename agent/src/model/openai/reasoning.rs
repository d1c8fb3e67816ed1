//! The reasoning that leads to tool calls. Each endpoint wants it back under the name that it gave it.

use serde_json::Value;

use super::draft::{elements, text};
use crate::model::Echo;

/// Takes the reasoning in one chunk, and gives how many more bytes are now kept.
pub fn gather(echo: &mut Echo, delta: &Value) -> usize {
    let mut bytes = 0;
    for (name, kept) in [("reasoning_content", &mut echo.reasoning_content), ("reasoning", &mut echo.reasoning)] {
        let piece = text(&delta[name]).unwrap_or_default();
        kept.push_str(piece);
        bytes += piece.len();
    }
    for piece in elements(&delta["reasoning_details"]).filter(|piece| piece.is_object()) {
        bytes += match echo.reasoning_details.last_mut().filter(|block| continues(block, piece)) {
            Some(block) => join(block, piece),
            None => {
                echo.reasoning_details.push(piece.clone());
                piece.to_string().len()
            }
        };
    }
    bytes
}

pub fn give_back(echo: &Echo, message: &mut Value) {
    for (name, kept) in [("reasoning_content", &echo.reasoning_content), ("reasoning", &echo.reasoning)] {
        if !kept.is_empty() {
            message[name] = kept.as_str().into();
        }
    }
    if !echo.reasoning_details.is_empty() {
        message["reasoning_details"] = echo.reasoning_details.clone().into();
    }
}

/// Text comes in pieces, and then its signature, which holds only for the whole. An encrypted block comes whole.
fn continues(block: &Value, piece: &Value) -> bool {
    let agree_in = |name: &str| is_blank(&block[name]) || is_blank(&piece[name]) || block[name] == piece[name];
    matches!(piece["type"].as_str(), Some("reasoning.text" | "reasoning.summary"))
        && block["type"] == piece["type"]
        && agree_in("index")
        && agree_in("id")
        && is_blank(&block["signature"])
}

fn join(block: &mut Value, piece: &Value) -> usize {
    let mut bytes = 0;
    for (name, value) in piece.as_object().into_iter().flatten().filter(|(_, value)| !is_blank(value)) {
        match (&mut block[name], value) {
            (Value::String(so_far), Value::String(more)) if name == "text" || name == "summary" => {
                so_far.push_str(more);
                bytes += more.len();
            }
            (kept, _) if is_blank(kept) => {
                *kept = value.clone();
                bytes += name.len() + value.to_string().len();
            }
            _ => {}
        }
    }
    bytes
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}
