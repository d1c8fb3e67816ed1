//! Gives each ticket the key that finds it again next time, and notices repeats within a file.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::digest;
use super::record::TicketRecord;

pub enum Seen {
    Never,
    Identical,
    Different { line: u64 },
}

/// The one thing that grows with the file, so it keeps 16 bytes a ticket and no text.
#[derive(Default)]
pub struct Keys {
    /// By digest of the id: the first line, and part of its content's digest.
    with_id: HashMap<u64, (u32, u32)>,
    without_id: HashMap<u64, u32>,
}

impl Keys {
    pub fn assign(&mut self, ticket: &mut TicketRecord, source: &str, line: u64, content: u64) -> Seen {
        let Some(id) = &ticket.external_id else {
            ticket.key = Some(self.key_from_content(ticket));
            return Seen::Never;
        };
        ticket.key = Some(format!("id:{id}"));
        match self.with_id.entry(digest([source, id])) {
            Entry::Occupied(first) if first.get().1 == content as u32 => Seen::Identical,
            Entry::Occupied(first) => Seen::Different { line: first.get().0.into() },
            Entry::Vacant(slot) => {
                slot.insert((line as u32, content as u32));
                Seen::Never
            }
        }
    }

    /// From the parts of a ticket that rarely change.
    fn key_from_content(&mut self, ticket: &TicketRecord) -> String {
        let created_at = ticket.created_at.map(|at| at.to_rfc3339());
        self.numbered([ticket.subject.as_ref(), customer(ticket), created_at.as_ref().or(ticket.description.as_ref())])
    }

    /// Rows that agree in all parts are numbered.
    fn numbered(&mut self, parts: [Option<&String>; 3]) -> String {
        let identity = digest(parts.map(|part| part.map_or("", String::as_str)));
        let repeat = self.without_id.entry(identity).and_modify(|count| *count += 1).or_default();
        format!("row:{identity:x}-{repeat}")
    }
}

/// The keys that a row got under a mapping that named its subject, not its id, and any of the other parts.
#[derive(Default)]
pub struct KeysByMapping([Keys; 6]);

impl KeysByMapping {
    pub fn of(&mut self, ticket: &TicketRecord) -> Vec<String> {
        let created_at = ticket.created_at.map(|at| at.to_rfc3339());
        let lasts = [created_at.as_ref(), ticket.description.as_ref(), None];
        let choices = [customer(ticket), None].into_iter().flat_map(|customer| lasts.map(|last| (customer, last)));
        let keys = self.0.iter_mut().zip(choices);
        keys.map(|(keys, (customer, last))| keys.numbered([ticket.subject.as_ref(), customer, last])).collect()
    }
}

fn customer(ticket: &TicketRecord) -> Option<&String> {
    ticket.customer.as_ref()?.as_ref().map(|person| person.email.as_ref().unwrap_or(&person.name))
}
