//! What Jira's CSV, JSON and XML exports and its live API have in common.

pub mod document;
pub mod issue;

use std::collections::HashMap;

use chrono::NaiveDateTime;

use super::digest;
use super::record::{LinkKind, TicketRecord};
use super::vocabulary::simplified;

/// Jira Cloud's account ids, as against Jira Server's user names.
pub fn is_account(text: &str) -> bool {
    text.contains(':') || (text.len() >= 24 && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// What a type of link makes of the ticket that it points away from, and of the other. `None` if we lack its like.
pub fn link_kinds(name: &str) -> Option<(LinkKind, LinkKind)> {
    match simplified(name).as_str() {
        "blocks" | "blocker" => Some((LinkKind::Blocks, LinkKind::BlockedBy)),
        "duplicate" => Some((LinkKind::Duplicates, LinkKind::DuplicatedBy)),
        "problemincident" => Some((LinkKind::Causes, LinkKind::CausedBy)),
        "relates" => Some((LinkKind::RelatesTo, LinkKind::RelatesTo)),
        _ => None,
    }
}

/// Keys for one ticket's comments or work logs, which have no id in CSV. Known by author and clock time, they survive
/// an edit, another --timezone and another format.
#[derive(Default)]
pub struct ActivityKeys(HashMap<u64, u32>);

impl ActivityKeys {
    pub fn comment(&mut self, public: bool, clock: NaiveDateTime, author: &str) -> String {
        let column = if public { "public_comment" } else { "comment" };
        self.next(digest([column, clock.format("%F %R").to_string().as_str(), author]))
    }

    pub fn undated_comment(&mut self, text: &str) -> String {
        self.next(digest([text]))
    }

    pub fn work_log(&mut self, clock: NaiveDateTime, author: &str) -> String {
        self.next(digest([clock.format("%F %R").to_string().as_str(), author]))
    }

    fn next(&mut self, identity: u64) -> String {
        let repeat = self.0.entry(identity).and_modify(|count| *count += 1).or_default();
        format!("{identity:x}-{repeat}")
    }
}

/// Writes `@Kim Example` for each `[~accountid:5a00…]` in the description and the comments whose name is known.
pub fn name_mentions(ticket: &mut TicketRecord, mut name_of: impl FnMut(&str) -> Option<String>) {
    let texts = ticket.description.iter_mut().chain(ticket.events.iter_mut().map(|event| &mut event.body));
    for text in texts.filter(|text| text.contains("[~")) {
        let mut pieces = text.split("[~");
        let mut named = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let mention = piece.split_once(']').and_then(|(account, rest)| {
                let bare = ["accountid:", "accountId:"].into_iter().find_map(|mark| account.strip_prefix(mark));
                Some((name_of(bare.unwrap_or(account))?, rest))
            });
            named.extend(mention.as_ref().map_or(["[~", "", piece], |(name, rest)| ["@", name.as_str(), *rest]));
        }
        *text = named;
    }
}
