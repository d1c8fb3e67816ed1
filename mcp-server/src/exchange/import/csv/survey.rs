//! The first pass: what can only be known from the whole file.

use std::collections::{BTreeMap, HashMap};

use super::activity::{split_comment, split_work_log};
use super::cells::{ASSIGNEE, CREATOR, CUSTOMER, Cells, NAME_CHARS, as_email};
use super::formats::{Field, JIRA, PLAIN, TIMES};
use super::layout::Layout;
use super::links::Targets;
use crate::exchange::import::dates::{OrderEvidence, Spelling};
use crate::exchange::import::jira::is_account;
use crate::exchange::import::record::Person;

/// Past this many people, a comment's author may go by their account id alone.
const REMEMBERED_PEOPLE: usize = 100_000;

#[derive(Default)]
pub struct People {
    /// A comment gives only its author's account or address. Their name may be on any row.
    known: HashMap<String, Person>,
}

impl People {
    fn observe(&mut self, person: Person, staff: bool) {
        for key in person.account.iter().chain(&person.email) {
            if let Some(known) = self.known.get_mut(key) {
                known.staff |= staff;
                if known.is_named_by_account() {
                    known.name.clone_from(&person.name);
                }
            } else if self.known.len() < REMEMBERED_PEOPLE {
                self.known.insert(key.clone(), Person { staff, ..person.clone() });
            }
        }
    }

    /// Jira Cloud names an author by account id, and Jira Server by the user name that its other columns hold.
    pub fn author(&self, written: &str) -> Option<Person> {
        if written.is_empty() || written.chars().count() > NAME_CHARS {
            return None;
        }
        Some(self.known.get(written).cloned().unwrap_or_else(|| Person {
            name: written.to_owned(),
            email: as_email(written),
            account: is_account(written).then(|| written.to_owned()),
            ..Person::default()
        }))
    }

    pub fn name_of(&self, account: &str) -> Option<&str> {
        self.known.get(account).filter(|person| !person.is_named_by_account()).map(|person| person.name.as_str())
    }

    /// Jira's account ids and their names, which hold in the import's other files too.
    pub fn named_accounts(&self) -> Vec<(String, String)> {
        let accounts = self.known.keys().filter(|key| is_account(key));
        accounts.filter_map(|account| Some((account.clone(), self.name_of(account)?.to_owned()))).collect()
    }
}

pub struct Survey {
    pub people: People,
    pub targets: Targets,
    wants_people: bool,
    /// The columns of a name and of its account id, such as `Watchers` and `Watchers Id`.
    named_accounts: Vec<(usize, usize)>,
    times: Vec<TimeColumn>,
}

struct TimeColumn {
    field: Field,
    index: usize,
    dates: u64,
    others: u64,
}

impl Survey {
    pub fn new(layout: &Layout) -> Self {
        let is_jira = layout.helpdesk.name == JIRA.name;
        let columns =
            |field| layout.columns(field).iter().map(move |&index| TimeColumn { field, index, dates: 0, others: 0 });
        Self {
            people: People::default(),
            targets: Targets::default(),
            wants_people: is_jira
                || [Field::Comment, Field::PublicComment, Field::WorkLog].iter().any(|field| layout.has(*field)),
            named_accounts: if is_jira { named_accounts(layout) } else { Vec::new() },
            times: TIMES.into_iter().flat_map(columns).collect(),
        }
    }

    pub fn observe(&mut self, cells: Cells<'_>, spelling: &Spelling, dates: &mut OrderEvidence) {
        if cells.check_shape().is_err() {
            return;
        }
        let mut is_date =
            |text: &str| spelling.parse(text).map(|written| dates.observe(cells.row.line, text, written)).is_some();
        for column in &mut self.times {
            if let Some(text) = cells.time_text(column.index) {
                *(if is_date(&text) { &mut column.dates } else { &mut column.others }) += 1;
            }
        }
        let comments = cells.all(Field::Comment).chain(cells.all(Field::PublicComment));
        let comment_times = comments.filter_map(split_comment).map(|(time, ..)| time);
        let work_times = cells.all(Field::WorkLog).filter_map(split_work_log).map(|(_, time, ..)| time);
        for text in comment_times.chain(work_times) {
            is_date(text);
        }
        self.targets.want(cells);
        if !self.wants_people {
            return;
        }
        for (fields, staff) in [(CUSTOMER, false), (ASSIGNEE, true), (CREATOR, false)] {
            if let Ok(Some(Some(person))) = cells.person(fields) {
                self.people.observe(person, staff);
            }
        }
        for (name, account) in self.named_accounts.iter().map(|(name, id)| (cells.cell(*name), cells.cell(*id))) {
            if is_account(account)
                && [name, account].iter().all(|text| (1..=NAME_CHARS).contains(&text.chars().count()))
            {
                let account = Some(account.to_owned());
                self.people.observe(Person { name: name.to_owned(), account, ..Person::default() }, false);
            }
        }
    }

    /// In no known export, a header such as `Completed` or `Opened` may stand over counts or flags.
    pub fn drop_false_times(&self, layout: &mut Layout) {
        for column in self.times.iter().filter(|column| column.dates == 0 && column.others > 0) {
            if layout.helpdesk.name == PLAIN.name && layout.lenient.contains(&column.index) {
                layout.give_up(column.field, column.index);
            }
        }
    }
}

/// In every language, Jira follows the columns of a field's people with as many for their ids.
fn named_accounts(layout: &Layout) -> Vec<(usize, usize)> {
    let indexes = Vec::from_iter(0..layout.header.cells.len());
    let runs = Vec::from_iter(indexes.chunk_by(|one, other| layout.header.cell(*one) == layout.header.cell(*other)));
    let holds_ids = |run: &[usize]| layout.words_of(run[0]).any(|word| word == "id");
    let pairs =
        runs.windows(2).filter(|pair| pair[0].len() == pair[1].len() && !holds_ids(pair[0]) && holds_ids(pair[1]));
    let mut columns = BTreeMap::from_iter(pairs.flat_map(|pair| pair[1].iter().copied().zip(pair[0].iter().copied())));
    // Where someone has put the columns in another order, the header itself says whose ids these are.
    let names: HashMap<&str, &[usize]> = runs.iter().map(|run| (layout.header.cell(run[0]), *run)).collect();
    for ids in &runs {
        let header = layout.header.cell(ids[0]);
        let owner = ["Id", "id", "ID"].into_iter().find_map(|end| header.strip_suffix(end)).map(str::trim_end);
        let run = owner.and_then(|owner| names.get(owner)).into_iter().flat_map(|run| run.iter().copied());
        columns.extend(ids.iter().copied().zip(run));
    }
    columns.into_iter().map(|(id, name)| (name, id)).collect()
}
