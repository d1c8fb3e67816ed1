//! Atlassian Document Format, to and from plain text.

use serde_json::{Value, json};

use super::issue::{items, text};

const MAX_DEPTH: usize = 40;

#[derive(Default)]
pub struct Plain {
    pub text: String,
    /// The files that it shows, by name where it gives one.
    pub files: Vec<Option<String>>,
}

/// Only text and line breaks, so nothing in it is markup, a mention, a link or an image.
pub fn from_text(text: &str) -> Value {
    let mut nodes = Vec::new();
    for line in text.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line)) {
        // Jira refuses an empty text node.
        nodes.extend((!line.is_empty()).then(|| json!({"type": "text", "text": line})));
        nodes.push(json!({"type": "hardBreak"}));
    }
    nodes.pop();
    json!({"type": "doc", "version": 1, "content": [{"type": "paragraph", "content": nodes}]})
}

/// `None` if this is neither a document nor null.
pub fn plain(document: &Value) -> Option<Plain> {
    if !document.is_null() && document["type"] != "doc" {
        return None;
    }
    let mut plain = Plain::default();
    plain.text = plain.node(document, 0);
    Some(plain)
}

impl Plain {
    fn node(&mut self, node: &Value, depth: usize) -> String {
        if depth > MAX_DEPTH {
            return "[nested too deeply to show]".to_owned();
        }
        let attribute = |name: &str| text(&node["attrs"][name]);
        let parts: Vec<String> = items(&node["content"]).iter().map(|child| self.node(child, depth + 1)).collect();
        match node["type"].as_str().unwrap_or_default() {
            "text" => with_link(node),
            "hardBreak" => "\n".to_owned(),
            "rule" => "---".to_owned(),
            "mention" => format!("@{}", attribute("text").unwrap_or("someone").trim_start_matches('@')),
            "date" => attribute("timestamp").and_then(day).unwrap_or_default(),
            "media" | "mediaInline" => match attribute("url") {
                Some(address) => address.to_owned(),
                None => {
                    self.files.push(attribute("alt").map(str::to_owned));
                    attribute("alt").map_or("[file]".to_owned(), |name| format!("[file: {name}]"))
                }
            },
            "paragraph" | "heading" | "codeBlock" | "caption" | "decisionItem" => parts.concat(),
            "taskItem" => {
                format!("[{}] {}", if attribute("state") == Some("DONE") { 'x' } else { ' ' }, parts.concat())
            }
            "bulletList" | "taskList" | "decisionList" => list(&parts, |_| "- ".to_owned()),
            "orderedList" => {
                let first = node["attrs"]["order"].as_u64().unwrap_or(1);
                list(&parts, |index| format!("{}. ", first.saturating_add(index)))
            }
            "blockquote" => format!("> {}", joined(parts, "\n\n").replace('\n', "\n> ")),
            "tableRow" => parts.join(" | "),
            "tableCell" | "tableHeader" => joined(parts, " "),
            "table" | "listItem" | "mediaGroup" | "mediaSingle" => joined(parts, "\n"),
            // Cards, emoji, statuses, panels and whatever is added to the format.
            _ => {
                let label = ["text", "url", "title", "shortName"].into_iter().find_map(attribute);
                joined(label.map(str::to_owned).into_iter().chain(parts), "\n\n")
            }
        }
    }
}

fn with_link(node: &Value) -> String {
    let words = node["text"].as_str().unwrap_or_default();
    let address = items(&node["marks"]).iter().find(|mark| mark["type"] == "link");
    match address.and_then(|link| text(&link["attrs"]["href"])) {
        Some(address) if address.trim_start_matches("mailto:") != words => format!("{words} ({address})"),
        _ => words.to_owned(),
    }
}

fn day(milliseconds: &str) -> Option<String> {
    Some(chrono::DateTime::from_timestamp_millis(milliseconds.parse().ok()?)?.date_naive().to_string())
}

fn list(entries: &[String], marker: impl Fn(u64) -> String) -> String {
    joined((0..).zip(entries).map(|(index, entry)| marker(index) + &entry.replace('\n', "\n  ")), "\n")
}

fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_comes_back_as_it_was_sent() {
        for sent in ["one", "\n*two*  [~accountid:1]\n\n\n!http://a.example/b.png! {code}\n"] {
            assert_eq!(plain(&from_text(sent)).unwrap().text, sent);
        }
    }

    #[test]
    fn depth_is_bounded() {
        let wrap = |inner, _| json!({"type": "doc", "content": [inner]});
        let deep = (0..MAX_DEPTH).fold(from_text("bottom"), wrap);
        assert_eq!(plain(&deep).unwrap().text, "[nested too deeply to show]");
    }
}
