//! The file given to `--mapping`: which field each column is, and what the file's words mean.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, anyhow, bail, ensure};
use mcp_gate::values::error::quoted;
use serde::Deserialize;

use super::formats::Field;
use crate::exchange::import::dates::Spelling;
use crate::exchange::import::vocabulary::folded;
use crate::types::{Priority, Status, loose_spelling};

const MOST_MIB: u64 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Field(Field),
    Custom,
    Ignore,
}

#[derive(Clone, Default)]
pub struct Mapping {
    pub(super) columns: Vec<(String, Target)>,
    pub(super) statuses: Words<Status>,
    pub(super) priorities: Words<Priority>,
    pub(super) empty: Vec<String>,
    pub(super) dates: Spelling,
}

type Pairs = Option<BTreeMap<String, String>>;

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Yaml {
    columns: Pairs,
    values: Option<Values>,
    empty: Option<Vec<String>>,
    months: Option<BTreeMap<String, u32>>,
    am: Option<String>,
    pm: Option<String>,
    date_format: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Values {
    status: Pairs,
    priority: Pairs,
}

impl Mapping {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let mapping = tickets_common::read_text(path, MOST_MIB).and_then(|text| Self::parse(&text));
        mapping.with_context(|| format!("cannot use the mapping {path:?}"))
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        let yaml: Option<Yaml> = serde_saphyr::from_str(text).map_err(|error| anyhow!("{error}"))?;
        let Yaml { columns, values, empty, months, am, pm, date_format } = yaml.context("it is empty")?;
        let Values { status, priority } = values.unwrap_or_default();
        let mut targets: Vec<(String, Target)> = Vec::new();
        for (header, name) in columns.unwrap_or_default() {
            let target = target(&header, &name)?;
            if let Target::Field(field) = target
                && !field.repeats()
                && let Some((first, _)) = targets.iter().find(|(_, other)| *other == target)
            {
                bail!("columns: {} and {} are both {field}, which takes one column", quoted(first), quoted(&header));
            }
            targets.push((header, target));
        }
        Ok(Self {
            columns: targets,
            statuses: Words::new(status).context("values.status")?,
            priorities: Words::new(priority).context("values.priority")?,
            empty: empty.unwrap_or_default(),
            dates: Spelling::new(months.unwrap_or_default(), date_format.as_deref())?
                .with_halves_of_day(am.as_deref(), pm.as_deref())?,
        })
    }
}

fn target(header: &str, name: &str) -> anyhow::Result<Target> {
    let cause = match loose_spelling(name).as_str() {
        "custom" => return Ok(Target::Custom),
        "ignore" => return Ok(Target::Ignore),
        "id" => return Ok(Target::Field(Field::ExternalId)),
        name => match name.parse() {
            Ok(field) => return Ok(Target::Field(field)),
            Err(valid) => valid,
        },
    };
    let (header, name) = (quoted(header), quoted(name));
    bail!("columns: {header} maps to {name}, which is not a field. Write `header: field`; {cause}, custom, ignore")
}

/// A file's own words for our values.
#[derive(Clone)]
pub struct Words<T>(BTreeMap<String, T>);

impl<T> Default for Words<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Copy + PartialEq + FromStr<Err: Display>> Words<T> {
    fn new(pairs: Pairs) -> anyhow::Result<Self> {
        let mut words = BTreeMap::new();
        for (theirs, ours) in pairs.unwrap_or_default() {
            let value = loose_spelling(&ours).parse();
            let value = value.map_err(|valid| anyhow!("{} maps to {}; {valid}", quoted(&theirs), quoted(&ours)))?;
            let earlier = words.insert(Self::key(&theirs), value);
            ensure!(earlier.is_none_or(|earlier| earlier == value), "{} has two meanings", quoted(&theirs));
        }
        Ok(Self(words))
    }

    pub fn get(&self, text: &str) -> Option<T> {
        if self.0.is_empty() { None } else { self.0.get(&Self::key(text)).copied() }
    }

    /// Punctuation counts here, because a priority may be `!!` or `A+`. Data tools write 1 as 1.0.
    fn key(text: &str) -> String {
        folded(text.strip_suffix(".0").unwrap_or(text))
    }
}
