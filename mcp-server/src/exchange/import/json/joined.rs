//! The records that tickets refer to: users, companies, teams, field names and comments. They wait in a
//! temporary file, and memory holds 16 bytes for each id.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use super::{Object, values};
use crate::exchange::import::digest;
use crate::types::choice;

choice! {
    pub enum Kind { User = "user", Organization = "organization", Group = "group", Field = "field" }
}

/// What an export's id stands for.
#[derive(sqlx::FromRow)]
pub struct Name {
    pub kind: Kind,
    pub external_id: String,
    pub name: String,
}

/// An entry in the file is its length, the offset of the entry before it under the same id, and its JSON.
const HEADER_BYTES: u64 = 16;
const NO_ENTRY: u64 = u64::MAX;

#[derive(Default)]
pub struct Joined {
    file: Option<BufWriter<File>>,
    length: u64,
    named: HashMap<u64, u64>,
    /// For later imports. People need none: a user keeps their id.
    pub names: Vec<Name>,
    /// The last comment of each ticket. A ticket takes its entry, which leaves those whose ticket is missing.
    comments: RefCell<HashMap<u64, u64>>,
}

impl Joined {
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn knows(&self, kind: Kind, id: &str) -> bool {
        self.named.contains_key(&key(kind, id))
    }

    pub fn add(&mut self, kind: Kind, id: &str, record: &Object) -> io::Result<()> {
        let offset = self.write(record, NO_ENTRY)?;
        self.named.insert(key(kind, id), offset);
        let name = values::text(record, &["name", "title"]).filter(|_| kind != Kind::User).map(values::name);
        self.names.extend(name.map(|name| Name { kind, external_id: id.to_owned(), name }));
        Ok(())
    }

    pub fn add_comment(&mut self, scope: &str, ticket: &str, comment: &Object) -> io::Result<()> {
        let ticket = digest([scope, ticket]);
        let before = self.comments.get_mut().get(&ticket).copied().unwrap_or(NO_ENTRY);
        let offset = self.write(comment, before)?;
        self.comments.get_mut().insert(ticket, offset);
        Ok(())
    }

    /// Comes between the last addition and the first look-up.
    pub fn seal(&mut self) -> io::Result<()> {
        self.file.as_mut().map_or(Ok(()), Write::flush)
    }

    pub fn find(&self, kind: Kind, id: &str) -> io::Result<Option<Object>> {
        let Some(offset) = self.named.get(&key(kind, id)) else { return Ok(None) };
        Ok(Some(serde_json::from_slice(&self.read(*offset)?.0)?))
    }

    /// In the order they were added. `None` if together they are over `limit` bytes.
    pub fn take_comments(&self, scope: &str, ticket: &str, limit: usize) -> io::Result<Option<Vec<Object>>> {
        let mut offset = self.comments.borrow_mut().remove(&digest([scope, ticket])).unwrap_or(NO_ENTRY);
        let (mut comments, mut bytes) = (Vec::new(), 0);
        while offset != NO_ENTRY {
            let (json, before) = self.read(offset)?;
            (offset, bytes) = (before, bytes + json.len());
            if bytes > limit {
                return Ok(None);
            }
            comments.push(serde_json::from_slice(&json)?);
        }
        comments.reverse();
        Ok(Some(comments))
    }

    pub fn missing_tickets(&self) -> usize {
        self.comments.borrow().len()
    }

    fn write(&mut self, record: &Object, before: u64) -> io::Result<u64> {
        let file = match &mut self.file {
            Some(file) => file,
            unopened => unopened.insert(BufWriter::new(tempfile::tempfile()?)),
        };
        let json = serde_json::to_vec(record)?;
        file.write_all([json.len() as u64, before].map(u64::to_le_bytes).as_flattened())?;
        file.write_all(&json)?;
        let offset = self.length;
        self.length += HEADER_BYTES + json.len() as u64;
        Ok(offset)
    }

    fn read(&self, offset: u64) -> io::Result<(Vec<u8>, u64)> {
        let mut file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?.get_ref();
        let mut header = [[0; 8]; 2];
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(header.as_flattened_mut())?;
        let [length, before] = header.map(u64::from_le_bytes);
        let mut json = vec![0; length as usize];
        file.read_exact(&mut json)?;
        Ok((json, before))
    }
}

fn key(kind: Kind, id: &str) -> u64 {
    digest([id]).wrapping_add(kind as u64)
}
