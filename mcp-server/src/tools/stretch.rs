//! Old tickets by their last update. In one stretch, that listing would pass over every newer ticket first.
//! So it is read in two: the few that were updated over 30 days after the given time, which have an index of
//! their own, and then the rest.

use mcp_gate::db::Tx;
use sqlx::{Postgres, QueryBuilder};

use super::prelude::*;

#[derive(Clone, Copy)]
pub(super) enum Stretch {
    Whole,
    LongAfter(Timestamp),
    NotLongAfter(Timestamp),
}

impl Stretch {
    /// In the listing's order. A customer has few tickets, and other update times.
    pub(super) fn all(created_before: Option<Timestamp>, tx: &Tx) -> Vec<Self> {
        match created_before.filter(|_| tx.scope().customer.is_none()) {
            Some(time) => vec![Self::LongAfter(time), Self::NotLongAfter(time)],
            None => vec![Self::Whole],
        }
    }

    /// Appends a condition on `tickets t`. In hours, because the length of a day depends on the time zone.
    pub(super) fn push_condition(self, sql: &mut QueryBuilder<Postgres>) {
        let (condition, time) = match self {
            Self::Whole => return,
            Self::LongAfter(time) => (" AND t.updated_at - t.created_at > '720 hours' AND t.updated_at >= ", time),
            Self::NotLongAfter(time) => (" AND t.updated_at < ", time),
        };
        sql.push(condition).push_bind(time).push(" + interval '720 hours'");
    }
}
