//! Keyset paging, bounded in rows and in bytes.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use sqlx::{Postgres, QueryBuilder};

use crate::values::error::{Result, ToolError};
use crate::values::types::{Timestamp, choice, schema_is};
use crate::values::window::{CONTENT_BYTES, json_size};

/// How many rows to return. Out of range is clamped, not refused.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(from = "i64")]
pub struct Limit(u8);

schema_is!(Limit, { "type": "integer", "format": "clamped", "minimum": 1, "maximum": Limit::MAX.0 });

impl Limit {
    pub const MAX: Self = Self(100);

    pub fn get(self) -> usize {
        self.0.into()
    }
}

impl Default for Limit {
    fn default() -> Self {
        Self(20)
    }
}

impl From<i64> for Limit {
    fn from(rows: i64) -> Self {
        Self(rows.clamp(1, Self::MAX.0.into()) as u8)
    }
}

/// Where a listing stopped. It is no secret: a forged one only moves within rows that the caller may see.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cursor(pub(crate) String);

schema_is!(Cursor, { "type": "string", "maxLength": 500 });

impl Cursor {
    /// `listing` is whatever chose the rows, so that the cursor cannot continue another listing.
    pub fn new(listing: &impl Serialize, position: &impl Serialize) -> Result<Self> {
        Ok(Self(BASE64_URL_SAFE_NO_PAD.encode(serde_json::to_vec(&(fingerprint(listing)?, position))?)))
    }

    pub fn position<P: DeserializeOwned>(&self, listing: &impl Serialize) -> Result<P> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(self.0.trim()).unwrap_or_default();
        match serde_json::from_slice::<(u32, P)>(&bytes) {
            Ok((made_for, position)) if made_for == fingerprint(listing)? => Ok(position),
            _ => Err(ToolError::invalid(
                "cursor",
                "it does not continue this listing. Send `next_cursor` unchanged with the same other arguments, \
                 or leave it out to start again.",
            )),
        }
    }
}

fn fingerprint(listing: &impl Serialize) -> Result<u32> {
    let hash = Sha256::digest(serde_json::to_vec(listing)?);
    Ok(u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]))
}

/// The paging arguments of a list. Flatten it into the operation.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Paging {
    /// Rows to return.
    #[serde(default)]
    pub limit: Limit,
    /// `next_cursor` from the previous page; keep the other arguments the same.
    pub cursor: Option<Cursor>,
}

choice! {
    #[derive(Default)]
    pub enum Sort {
        #[default]
        Newest = "newest",
        Oldest = "oldest",
        RecentlyUpdated = "recently_updated",
        LeastRecentlyUpdated = "least_recently_updated",
    }
}

impl Sort {
    /// The column, the comparison that finds the rows after a position, and the direction.
    pub fn sql(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Newest => ("created_at", "<", "DESC"),
            Self::Oldest => ("created_at", ">", "ASC"),
            Self::RecentlyUpdated => ("updated_at", "<", "DESC"),
            Self::LeastRecentlyUpdated => ("updated_at", ">", "ASC"),
        }
    }

    /// Whether a write can move a row in this order.
    pub fn shifts(self) -> bool {
        matches!(self, Self::RecentlyUpdated | Self::LeastRecentlyUpdated)
    }

    /// As [`Self::sql`], with the column as one of `table`.
    pub fn of(self, table: &str) -> (String, &'static str, &'static str) {
        let (column, beyond, direction) = self.sql();
        (format!("{table}.{column}"), beyond, direction)
    }

    /// The same, with `updated_at` as the SQL for that column.
    pub fn with_updated_at(self, table: &str, updated_at: &str) -> (String, &'static str, &'static str) {
        let (column, beyond, direction) = self.of(table);
        (if self.shifts() { updated_at.into() } else { column }, beyond, direction)
    }
}

/// As [`Sort::of`], for the soonest `column` first and the rows without one last. An index needs this very expression.
pub fn by_deadline(column: &str) -> (String, &'static str, &'static str) {
    (format!("coalesce({column}, '9999-12-31 00:00:00+00')"), ">", "ASC")
}

/// A row's place in a listing: its time, and its id to break ties.
pub type Position = (Timestamp, i64);

/// One page being fetched.
pub struct Pager<P = Position> {
    /// The last row of the previous page.
    pub after: Option<P>,
    /// In an order that writes can change: when the first page was read.
    began: Option<Timestamp>,
    limit: Limit,
    filters: Map<String, Value>,
}

/// What a listing's cursor holds.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Bookmark<P> {
    Watched { after: P, began: Timestamp },
    Plain(P),
}

/// Records of this listing that were changed or added after its first page. It may skip or repeat them.
#[derive(Serialize, JsonSchema)]
pub struct Shifted {
    /// The latest first.
    ids: Vec<String>,
    /// There are more than `ids` holds.
    truncated: bool,
    note: &'static str,
}

impl Shifted {
    const MOST_IDS: usize = 50;
    const MOST_BYTES: usize = 1_600;

    /// Ends a SELECT of the listing's ids with conditions, beginning with AND, that find the shifted ones.
    /// An import can date a row in the future, which is no change.
    pub fn push_conditions(sql: &mut QueryBuilder<Postgres>, updated_at: &str, began: Timestamp) {
        sql.push(format_args!(" AND {updated_at} > ")).push_bind(began);
        sql.push(format_args!(" AND {updated_at} <= now() ORDER BY {updated_at} DESC LIMIT {}", Self::MOST_IDS + 1));
    }

    /// From the rows of that SELECT.
    pub fn of(prefix: &str, ids: &[i64]) -> Option<Self> {
        (!ids.is_empty()).then(|| Self {
            ids: ids.iter().take(Self::MOST_IDS).map(|id| format!("{prefix}-{id}")).collect(),
            truncated: ids.len() > Self::MOST_IDS,
            note: "These records changed after the first page, so this listing may skip or repeat them. Read those \
                   that you have not seen, or list again with sort `oldest`, in which no record moves.",
        })
    }
}

/// The fields that every list result has. Flatten it into the output.
#[derive(Serialize, JsonSchema)]
pub struct Page {
    /// Rows in this page, not in total.
    pub count: usize,
    /// The arguments as they were applied.
    pub filters: Map<String, Value>,
    pub has_more: bool,
    pub next_cursor: Option<Cursor>,
}

impl Paging {
    /// `arguments` are the operation's own: they are echoed, and the cursor is tied to them.
    pub fn start<P: DeserializeOwned>(&self, arguments: &impl Serialize) -> Result<Pager<P>> {
        let mut filters: Map<String, Value> = serde_json::from_value(serde_json::to_value(arguments)?)?;
        filters.retain(|name, value| !value.is_null() && name != "cursor" && name != "limit");
        let (after, began) = match self.cursor.as_ref().map(|cursor| cursor.position(&filters)).transpose()? {
            Some(Bookmark::Watched { after, began }) => (Some(after), Some(began)),
            Some(Bookmark::Plain(after)) => (Some(after), None),
            None => (None, None),
        };
        Ok(Pager { after, began, limit: self.limit, filters })
    }
}

impl Pager {
    /// For a newest-first query: fetch the rows with `(time, id) <` this.
    pub fn before(&self) -> Position {
        self.after.unwrap_or((Timestamp::END, 0))
    }
}

impl<P: Serialize> Pager<P> {
    /// For an order that writes can change. `read_at` is the database's time when it read this page, and `top` the
    /// first row's `updated_at` if the latest come first: a write that was under way lands between the two.
    /// On a later page, this gives the time after which to look for the [`Shifted`] rows.
    pub fn watch(&mut self, read_at: Option<Timestamp>, top: Option<Timestamp>) -> Option<Timestamp> {
        let began = self.began;
        self.began = began.or(read_at.into_iter().chain(top.filter(|_| self.after.is_none())).min());
        began
    }

    /// The query's LIMIT: one row more than the page holds, to learn whether there is another page.
    pub fn rows_to_fetch(&self) -> i64 {
        self.limit.get() as i64 + 1
    }

    /// Cuts `rows` to what fits, and says how to go on.
    pub fn finish<T: Serialize>(mut self, rows: &mut Vec<T>, position: impl Fn(&T) -> P) -> Result<Page> {
        let mut bytes = json_size(&self.filters) + self.began.map_or(0, |_| Shifted::MOST_BYTES);
        let fitting = rows.iter().take(self.limit.get()).take_while(|row| {
            bytes += json_size(row) + 1;
            bytes <= CONTENT_BYTES
        });
        let count = fitting.count().max(1).min(rows.len());
        let has_more = count < rows.len();
        rows.truncate(count);
        let last = rows.last().filter(|_| has_more);
        let bookmark = last.map(position).map(|after| match self.began {
            Some(began) => Bookmark::Watched { after, began },
            None => Bookmark::Plain(after),
        });
        let next_cursor = bookmark.map(|bookmark| Cursor::new(&self.filters, &bookmark)).transpose()?;
        self.filters.insert("limit".into(), self.limit.get().into());
        Ok(Page { count, filters: self.filters, has_more, next_cursor })
    }
}
