//! Fits a source's subject, status, priority and addresses to ours, the same way for every format.

use mcp_gate::values::error::quoted;

use super::record::TicketRecord;
use super::vocabulary;
use crate::types::{Priority, Status};

pub const NO_SUBJECT: &str = "(no subject)";
pub const SUBJECT_CHARS: usize = 500;
pub const NAME_CHARS: usize = 200;
pub const TAG_CHARS: usize = 100;
pub const MAX_TAGS: usize = 1000;
/// A ticket may grow here past the limits on other helpdesks' rows, and its export must still load.
pub const OWN_TICKET_BYTES: usize = 512 << 20;

pub fn set_subject(ticket: &mut TicketRecord, whole: &str, warnings: &mut Vec<String>) {
    let subject: String = whole.chars().take(SUBJECT_CHARS).collect();
    let was_cut = subject.len() < whole.len();
    if was_cut {
        warnings.push(format!("the subject was cut to {SUBJECT_CHARS} characters; \"Original subject\" has it all"));
    }
    keep_original(ticket, "Original subject", was_cut.then_some(whole));
    ticket.subject = Some(subject);
}

/// Comes after the resolution time is set. `mapped` gives the user's own translations.
pub fn set_status(
    ticket: &mut TicketRecord,
    text: Option<&str>,
    category: Option<&str>,
    mapped: impl Fn(&str) -> Option<Status>,
    warnings: &mut Vec<String>,
) {
    let resolved = ticket.resolved_at.flatten().is_some();
    let Some(text) = text.or(category) else {
        ticket.status = resolved.then_some(Status::Resolved);
        return;
    };
    let status = mapped(text).or_else(|| vocabulary::status(text)).unwrap_or_else(|| {
        let guess = || vocabulary::guess_status(text, category.unwrap_or_default(), resolved);
        let guess = category.and_then(&mapped).unwrap_or_else(guess);
        if vocabulary::usual_status(text) != Some(guess) {
            warnings.push(format!("guessed {guess} for the status {}, kept in \"Original status\"", quoted(text)));
        }
        guess
    });
    keep_original(ticket, "Original status", reworded(text, status.as_str()));
    ticket.status = Some(status);
}

pub fn set_priority(ticket: &mut TicketRecord, text: &str, mapped: Option<Priority>, warnings: &mut Vec<String>) {
    let priority = mapped.or_else(|| vocabulary::priority(text)).unwrap_or_else(|| {
        let guess = vocabulary::guess_priority(text);
        warnings.push(format!("guessed {guess} for the priority {}, kept in \"Original priority\"", quoted(text)));
        guess
    });
    keep_original(ticket, "Original priority", reworded(text, priority.as_str()));
    ticket.priority = Some(priority);
}

pub fn as_email(text: &str) -> Option<String> {
    // Most cells hold no address, and need no reason made for them.
    text.contains('@').then(|| crate::types::parse_email(text).ok())?
}

pub fn from_html(html: &str) -> String {
    nanohtml2text::html2text(html).replace("\r\n", "\n").trim().to_owned()
}

fn reworded<'t>(text: &'t str, ours: &str) -> Option<&'t str> {
    (!text.eq_ignore_ascii_case(ours) && vocabulary::simplified(text) != vocabulary::simplified(ours)).then_some(text)
}

fn keep_original(ticket: &mut TicketRecord, name: &str, original: Option<&str>) {
    ticket.custom_fields.entry(name).or_insert(original.into());
}
