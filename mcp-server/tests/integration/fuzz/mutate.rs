//! Small changes to good inputs.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::*;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "", " ", "\0", "\n", "\r\n", "\t", "\"", "'", "\\", ",", ";", ":", "|", "-", "+", ".", "/", "#", "%", "_", "*", "&", "!", "(", ")",
    "{", "}", "[", "]", "<", "<b>", "&#0;", "&#xD800;", "\\u0000", "\\ud800", "null", "true", "NaN", "%s", "%Z", "%+", "T", "Z", "pm",
    "é", "ß", "İ", "ŉ", "ﷺ", "٣", "²", "😀", "\u{301}", "\u{a0}", "\u{202e}", "\u{feff}", "\u{2028}", "TKT-", "USR-1", "TKT-1004",
];

#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "1", "-1", "00", "13", "24", "31", "60", "99", "256", "1000", "9999", "32768", "262143", "2147483647", "2147483648", "4294967296",
    "9007199254740992", "9223372036854775807", "-9223372036854775808", "18446744073709551616", "0.5", "1e308", "1e-320", "-0.0",
];

#[rustfmt::skip]
pub const TIMES: &[&str] = &[
    "2026-03-01", "2026-03-01T14:30:00Z", "2026-03-01 14:30:00.123456789+05:30", "1000-01-01T00:00:00Z", "9999-12-31T23:59:59Z",
    "9999-12-31T23:59:60Z", "0001-01-01", "2024-02-29T02:30", "03/02/2025 2:30 PM", "12/Mar/24 9:05 AM", "30.03.2025 02:30",
    "3 de marzo de 2025", "Monday, March 3rd, 2025 at 12:00 am", "Mon, 03 Mar 2025 10:00:00 -0800", "45719.5", "1741000000",
];

pub struct Mutator(StdRng);

impl Mutator {
    pub fn new(seed: u64, case: u64) -> Self {
        Self(StdRng::seed_from_u64(seed.rotate_left(32) ^ case))
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.random_range(0..end.max(1))
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.below(items.len())]
    }

    pub fn bytes(&mut self, seed: &[u8]) -> Vec<u8> {
        let mut bytes = seed.to_vec();
        for _ in 0..=self.below(3) {
            let at = self.below(bytes.len() + 1);
            let end = bytes.len().min(at + self.below(40));
            // The end of the run of such bytes that starts at `from`.
            let run =
                |from: usize, is_in: fn(&u8) -> bool| from + bytes[from..].iter().take_while(|b| is_in(b)).count();
            let number = run(at, |byte| !byte.is_ascii_digit());
            let field = bytes.len().min(run(at, |byte| !b",;\"".contains(byte)) + 1);
            let (range, new) = match self.below(10) {
                0 => (at..end, Vec::new()),
                1 => (at..end.min(at + 1), vec![self.0.random()]),
                2 => (at..at, bytes[at..end].repeat(*self.pick(&[1, 1, 2, 10, 300]))),
                3 => (at..at, seed.iter().skip(self.below(seed.len())).take(self.below(200)).copied().collect()),
                4 => (at..at, self.pick(PIECES).repeat(*self.pick(&[2, 3, 70, 210, 3000])).into()),
                5 | 6 => (number..run(number, u8::is_ascii_digit), self.pick(NUMBERS).as_bytes().into()),
                7 => (field..run(field, |byte| !b",;\"\n".contains(byte)), self.word().into()),
                _ => (at..at, self.pick(PIECES).as_bytes().into()),
            };
            bytes.splice(range, new);
        }
        bytes
    }

    pub fn text(&mut self, seed: &str) -> String {
        String::from_utf8_lossy(&self.bytes(seed.as_bytes())).into_owned()
    }

    fn word(&mut self) -> String {
        let words = *self.pick(&[PIECES, NUMBERS, TIMES]);
        self.pick(words).repeat(*self.pick(&[1, 1, 1, 1, 2, 100, 200, 1000]))
    }

    /// Changes one place in `value`. `rules` is its schema if it has one, from which fields that it lacks are added.
    pub fn json(&mut self, value: &mut Value, rules: &Value) {
        let declared: Vec<_> = rules["properties"].as_object().into_iter().flatten().collect();
        match (self.below(12), &mut *value) {
            (0..=5, Value::Object(fields)) if !declared.is_empty() => {
                let (name, rules) = *self.pick(&declared);
                fields.insert(name.clone(), self.fitting(rules));
            }
            (0..=9, Value::Object(fields)) if !fields.is_empty() => {
                let index = self.below(fields.len());
                let (name, field) = fields.iter_mut().nth(index).unwrap();
                self.json(field, &rules["properties"][name]);
            }
            (10, Value::Object(fields)) => {
                let index = self.below(fields.len());
                match fields.keys().nth(index).cloned().and_then(|name| fields.shift_remove_entry(&name)) {
                    Some((name, field)) if self.below(2) == 0 => drop(fields.insert(self.text(&name), field)),
                    _ => {}
                }
            }
            (0..=7, Value::Array(items)) if !items.is_empty() => {
                let index = self.below(items.len());
                self.json(&mut items[index], &rules["items"]);
            }
            (8 | 9, Value::Array(items)) => {
                *items = items.iter().cycle().take(*self.pick(&[0, 2, 3, 20, 101])).cloned().collect();
            }
            (0..=6, Value::String(text)) => *text = self.text(text),
            _ => {
                *value = match self.below(8) {
                    0 => value.to_string().into(),
                    1 => (0..*self.pick(&[1, 1, 9, 100])).fold(value.take(), |inner, _| json!([inner])),
                    2 => self.pick(&[json!(null), json!(true), json!([]), json!({})]).clone(),
                    3 | 4 => self.number(),
                    _ => self.word().into(),
                };
            }
        }
    }

    fn number(&mut self) -> Value {
        self.pick(NUMBERS).parse().unwrap_or_default()
    }

    /// A value of the type that `rules` ask for, often at the edge of their bounds.
    fn fitting(&mut self, rules: &Value) -> Value {
        let format = rules["format"].as_str().unwrap_or_default();
        match rules["type"].as_str().unwrap_or_default() {
            _ if rules["enum"].is_array() => self.pick(rules["enum"].as_array().unwrap()).clone(),
            _ if format.starts_with("id:") => {
                format!("{}-{}", &format[3..], self.pick(&["1", "2", "3", "6", "1004", "1005", "9223372036854775807"]))
                    .into()
            }
            _ if format.starts_with("date") => (*self.pick(TIMES)).into(),
            _ if format == "email" => self.text("name@example.com").into(),
            "boolean" => (self.below(2) == 0).into(),
            "integer" | "number" if self.below(2) == 0 => rules[*self.pick(&["minimum", "maximum"])].clone(),
            "integer" | "number" => self.number(),
            "array" => (0..self.below(4)).map(|_| self.fitting(&rules["items"])).collect(),
            "object" if rules["properties"].is_object() => {
                let is_required =
                    |name: &str| rules["required"].as_array().is_some_and(|all| all.contains(&name.into()));
                let fields = rules["properties"].as_object().into_iter().flatten().filter_map(|(name, rules)| {
                    if is_required(name) || self.below(4) == 0 {
                        Some((name.clone(), self.fitting(rules)))
                    } else {
                        None
                    }
                });
                fields.collect()
            }
            "object" => [(self.word(), self.number()), (self.word(), self.word().into())].into_iter().collect(),
            _ if self.below(3) == 0 => {
                let longest = rules["maxLength"].as_u64().unwrap_or(100) as usize;
                self.pick(PIECES).chars().cycle().take(longest).collect::<String>().into()
            }
            _ => self.word().into(),
        }
    }
}
