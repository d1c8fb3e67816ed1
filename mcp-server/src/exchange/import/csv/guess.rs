//! The status and the times of creation and closing, under a header that no table has.

use super::formats::Field;
use crate::exchange::import::vocabulary::{simplified, words};

/// A header speaks of a field if it has one of the field's words, and none that makes it something else about it.
pub struct Topic {
    pub field: Field,
    pub what: &'static str,
    words: &'static [&'static str],
    unless: &'static [&'static str],
    /// Whole headers that count if no other speaks of it.
    pub vague: &'static [&'static str],
}

#[rustfmt::skip]
pub const TOPICS: [Topic; 3] = [
    Topic {
        field: Field::Status,
        what: "status",
        words: &["status", "state", "estado", "estatus", "etat", "statut", "stato", "situacao", "zustand"],
        unless: &["date", "time", "changed", "at", "on", "by", "reason", "category", "sla", "province", "address", "billing", "shipping"],
        vague: &["stage", "ticketstage", "casestage"],
    },
    Topic {
        field: Field::CreatedAt,
        what: "creation time",
        words: &["created", "creation", "create", "createdate", "opened", "submitted", "submission", "reported", "raised", "logged",
            "creacion", "creado", "criacao", "criado", "cree", "erstellt", "erstelldatum", "utworzono", "apertura", "abertura", "ouverture"],
        unless: &["by", "por", "par", "von", "user", "via", "from"],
        vague: &["date", "timestamp"],
    },
    Topic {
        field: Field::ClosedAt,
        what: "closing time",
        words: &["closed", "close", "closure", "closing", "resolved", "solved", "completed", "completion", "finished", "cierre",
            "cerrado", "fechamento", "encerramento", "cloture", "geschlossen", "abgeschlossen", "zamkniecia"],
        unless: &["by", "por", "par", "von", "user", "reason", "code", "note", "notes", "comment", "comments", "status", "state", "type",
            "is", "sla", "due", "target", "expected", "estimated", "planned", "to", "within", "days", "hours", "minutes", "seconds"],
        vague: &[],
    },
];

impl Topic {
    pub fn is_in(&self, header: &str) -> bool {
        let spaced = spaced(header);
        let has = |list: &[&str]| words(&spaced).any(|word| list.contains(&simplified(word).as_str()));
        has(self.words) && !has(self.unless)
    }
}

/// `ticketCreatedDate` is three words.
fn spaced(header: &str) -> String {
    let mut spaced = String::new();
    for letter in header.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    spaced
}
