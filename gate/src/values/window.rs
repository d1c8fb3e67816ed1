//! Shows a value that is too big for one result a part at a time, losing nothing.

use serde::Serialize;
use serde_json::{Map, Value, json};

/// Clients choke on results over about 25,000 tokens.
pub const MAX_RESULT_BYTES: usize = 40_000;
/// What is left for content after a result's own keys, cursor and notice.
pub const CONTENT_BYTES: usize = MAX_RESULT_BYTES - 1_000;

/// The length of `value` as JSON.
pub fn json_size(value: &impl Serialize) -> usize {
    struct Counter(usize);

    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(usize::MAX / 2, |()| counter.0)
}

/// The longest start of `text` that takes at most `room` bytes inside a JSON string.
pub fn fitting_prefix(text: &str, room: usize) -> &str {
    let mut bytes = 0;
    let end = text.char_indices().find(|(_, character)| {
        bytes += match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            ..' ' => 6,
            _ => character.len_utf8(),
        };
        bytes > room
    });
    end.map_or(text, |(end, _)| &text[..end])
}

/// The part of `fields` that starts at `start` and fits in `room` bytes, and where the next part
/// starts if there is one. Joining the parts' strings, lists and objects gives the whole, but for [`with_key_inside`].
pub fn part_of(fields: Map<String, Value>, start: usize, room: usize) -> (Map<String, Value>, Option<usize>) {
    if start == 0 && json_size(&fields) <= room {
        return (fields, None);
    }
    let mut window = Window { start, position: 0, room, full: false, enclosing_keys: 0 };
    let part = window.object(fields);
    (part, window.full.then_some(window.position))
}

/// Walks a value in order. Each byte of a string is one step, and the end of each leaf one more.
struct Window {
    start: usize,
    position: usize,
    room: usize,
    full: bool,
    /// The bytes of the keys that lead to here, which every part from here repeats.
    enclosing_keys: usize,
}

/// A key cannot be split, and text can. So a key that would crowd out its value moves inside, beside that value.
fn with_key_inside(key: String, value: Value, index: usize) -> (String, Value) {
    (format!("{}… [long key {}]", fitting_prefix(&key, 20), index + 1), json!({ "key": key, "value": value }))
}

impl Window {
    fn object(&mut self, fields: Map<String, Value>) -> Map<String, Value> {
        const MOST_KEY_BYTES: usize = 10_000;
        /// Moving a shorter key would save nothing.
        const WORTH_MOVING: usize = 64;
        let mut part = Map::new();
        for (index, (mut key, mut value)) in fields.into_iter().enumerate() {
            if json_size(&key) > MOST_KEY_BYTES.saturating_sub(self.enclosing_keys).max(WORTH_MOVING) {
                (key, value) = with_key_inside(key, value, index);
            }
            let label = json_size(&key) + 1;
            self.enclosing_keys += label;
            part.extend(self.member(value, label).map(|shown| (key, shown)));
            self.enclosing_keys -= label;
        }
        part
    }

    /// `label` is the size of the member's key, which is paid only if some of it is shown.
    fn member(&mut self, value: Value, label: usize) -> Option<Value> {
        if self.full {
            return None;
        }
        let room_before = self.room;
        // Three more bytes: two quotes or brackets, and a comma.
        self.room = self.room.saturating_sub(label + 3);
        let shown = match value {
            Value::Object(fields) if !fields.is_empty() => {
                Some(self.object(fields)).filter(|part| !part.is_empty()).map(Value::Object)
            }
            Value::Array(items) if !items.is_empty() => {
                let part: Vec<Value> = items.into_iter().filter_map(|item| self.member(item, 0)).collect();
                Some(part).filter(|part| !part.is_empty()).map(Value::Array)
            }
            Value::String(text) if !text.is_empty() => self.string(&text).map(Value::from),
            leaf => self.leaf(leaf),
        };
        if shown.is_none() {
            self.room = room_before;
        }
        shown
    }

    fn string<'a>(&mut self, text: &'a str) -> Option<&'a str> {
        /// Text shorter than this, such as a tag, moves whole to the next part.
        const WORTH_SPLITTING: usize = 1_000;
        let skipped = self.start.saturating_sub(self.position);
        if skipped >= text.len() {
            self.position += text.len() + 1;
            return None;
        }
        let skipped = text.floor_char_boundary(skipped);
        let mut shown = fitting_prefix(&text[skipped..], self.room);
        self.full = skipped + shown.len() < text.len();
        if self.full && text.len() < WORTH_SPLITTING {
            shown = "";
        }
        self.room = self.room.saturating_sub(json_size(&shown) - 2);
        self.position += skipped + shown.len() + usize::from(!self.full);
        Some(shown).filter(|shown| !shown.is_empty())
    }

    fn leaf(&mut self, leaf: Value) -> Option<Value> {
        if self.position < self.start {
            self.position += 1;
            return None;
        }
        let size = json_size(&leaf);
        self.full = size > self.room;
        if self.full {
            return None;
        }
        self.room -= size;
        self.position += 1;
        Some(leaf)
    }
}
