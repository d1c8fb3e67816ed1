//! Dates as exports and spreadsheets spell them.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};
use chrono::format::{Item, Parsed, StrftimeItems};
use chrono::{Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, TimeZone};
use chrono_tz::Tz;
use mcp_gate::values::error::quoted;

use super::record::Time;
use super::vocabulary::{folded, simplified};

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum DateOrder {
    /// 03/02/2025 is 3 February
    Dmy,
    /// 03/02/2025 is 2 March
    Mdy,
}

/// A date as written: what it means in each order, if anything.
#[derive(Clone, Copy, Debug)]
pub struct Written {
    day_first: Option<NaiveDate>,
    month_first: Option<NaiveDate>,
    time: NaiveTime,
    offset: Option<FixedOffset>,
}

impl Written {
    /// A time that names no zone takes the one in its header, as in `Created (UTC)` or `Closed (GMT+2)`.
    pub fn under(self, header: &str) -> Self {
        let in_header = || {
            let (_, after) = header.split_once("UTC").or_else(|| header.split_once("GMT"))?;
            let end = after.find(|c: char| !c.is_ascii_digit() && !"+-: ".contains(c)).unwrap_or(after.len());
            offset(&after[..end].replace(' ', "")).or(FixedOffset::east_opt(0))
        };
        Self { offset: self.offset.or_else(in_header), ..self }
    }
}

/// How a file's dates are read.
#[derive(Clone, Copy)]
pub struct Calendar {
    pub order: DateOrder,
    pub zone: Tz,
}

impl Calendar {
    /// The time on the writer's clock.
    pub fn local(&self, written: Written) -> Option<NaiveDateTime> {
        let date = if self.order == DateOrder::Dmy { written.day_first } else { written.month_first };
        Some(date?.and_time(written.time))
    }

    /// In the hour that clocks repeat this is the first pass, and in the hour they skip, the hour after.
    pub fn time(&self, written: Written) -> Option<Time> {
        let local = self.local(written)?;
        if let Some(offset) = written.offset {
            return Some(offset.from_local_datetime(&local).single()?.to_utc());
        }
        let in_zone = |local| self.zone.from_local_datetime(&local).earliest();
        Some(in_zone(local).or_else(|| in_zone(local + TimeDelta::hours(1)))?.to_utc())
    }
}

/// The first example in a file of each kind of all-number date.
#[derive(Default)]
pub struct OrderEvidence {
    day_first: Option<String>,
    month_first: Option<String>,
    either: Option<String>,
}

impl OrderEvidence {
    pub fn observe(&mut self, line: u64, text: &str, written: Written) {
        let example = match (written.day_first, written.month_first) {
            (Some(_), None) => &mut self.day_first,
            (None, Some(_)) => &mut self.month_first,
            (one, other) if one != other => &mut self.either,
            _ => return,
        };
        example.get_or_insert_with(|| format!("{} on line {line}", quoted(text)));
    }

    pub fn decide(self) -> anyhow::Result<DateOrder> {
        const WAY_OUT: &str = "Say which with --date-order dmy or --date-order mdy";
        match (self.day_first, self.month_first, self.either) {
            (Some(day), Some(month), _) => bail!("{day} has the day first, but {month} has the month first. {WAY_OUT}"),
            (None, None, Some(either)) => {
                bail!("{either} is ambiguous: the day or the month could be first. {WAY_OUT}")
            }
            (None, Some(_), _) => Ok(DateOrder::Mdy),
            _ => Ok(DateOrder::Dmy),
        }
    }
}

const LONGEST_DATE: usize = 80;

/// English, Spanish, French, Portuguese, German and Polish, without accents.
#[rustfmt::skip]
const MONTHS: [&[&str]; 12] = [
    &["january", "enero", "janvier", "janeiro", "januar", "janner", "styczen", "stycznia"],
    &["february", "febrero", "fevrier", "fevereiro", "februar", "luty", "lutego"],
    &["march", "marzo", "mars", "marco", "marz", "mrz", "marzec", "marca"],
    &["april", "abril", "avril", "kwiecien", "kwietnia"],
    &["may", "mayo", "mai", "maio", "maja"],
    &["june", "junio", "juin", "junho", "juni", "czerwiec", "czerwca"],
    &["july", "julio", "juillet", "julho", "juli", "lipiec", "lipca"],
    &["august", "agosto", "aout", "sierpien", "sierpnia"],
    &["september", "septiembre", "septembre", "setembro", "wrzesien", "wrzesnia"],
    &["october", "octubre", "octobre", "outubro", "oktober", "pazdziernika"],
    &["november", "noviembre", "novembre", "novembro", "listopada"],
    &["december", "diciembre", "decembre", "dezembro", "dezember", "grudzien", "grudnia"],
];

#[rustfmt::skip]
const FILLER: &[&str] = &[
    "t", "at", "of", "de", "del", "st", "nd", "rd", "th", "er", "a", "as", "um", "r", "monday", "tuesday", "wednesday",
    "thursday", "friday", "saturday", "sunday", "lunes", "martes", "miercoles", "jueves", "viernes", "sabado", "domingo",
    "lundi", "mardi", "mercredi", "jeudi", "vendredi", "samedi", "dimanche", "segunda", "terca", "quarta", "quinta", "sexta", "feira",
    "mo", "di", "mi", "do", "fr", "sa", "so", "montag", "dienstag", "mittwoch", "donnerstag", "freitag", "samstag", "sonntag",
    "pn", "wt", "sr", "cz", "pt", "poniedziałek", "wtorek", "sroda", "czwartek", "piatek", "sobota", "niedziela",
];

/// What follows the clock in English, German and Portuguese, without spaces and dots.
const MORNING: &[&str] = &["am", "vorm", "damanhã", "damadrugada"];
const AFTERNOON: &[&str] = &["pm", "nachm", "datarde", "danoite"];

/// Korean, Japanese and Chinese.
const HALVES_OF_DAY: [(&str, &str); 6] =
    [("오전", "am"), ("오후", "pm"), ("午前", "am"), ("午後", "pm"), ("上午", "am"), ("下午", "pm")];

/// What a mapping adds to the spellings that we know.
#[derive(Clone, Default)]
pub struct Spelling {
    /// In lower case, with their numbers.
    months: Vec<(String, u32)>,
    /// Months that are more than one word of letters, and the halves of the day, with our word for each. Longest first.
    phrases: Vec<(String, &'static str)>,
    format: Option<Vec<Item<'static>>>,
}

impl Spelling {
    pub fn new(months: BTreeMap<String, u32>, format: Option<&str>) -> anyhow::Result<Self> {
        let format =
            format.map(|format| StrftimeItems::new(format).parse_to_owned().ok().filter(|_| format.contains('%')));
        let format =
            format.map(|items| items.context("date_format: write it with strftime's codes, as in \"%d%m%Y %H%M\""));
        let mut spelling = Self { format: format.transpose()?, ..Self::default() };
        for (name, number) in months {
            let word = folded(name.trim().trim_end_matches('.'));
            let is_valid = (1..=12).contains(&number) && word.contains(char::is_alphabetic);
            ensure!(is_valid, "months: {} must have a letter, and a number from 1 to 12", quoted(&name));
            if word.chars().all(char::is_alphabetic) {
                spelling.months.push((word, number));
            } else {
                spelling.add_phrase(word, MONTHS[number as usize - 1][0]);
            }
        }
        Ok(spelling)
    }

    /// The file's words for before and after noon.
    pub fn with_halves_of_day(mut self, am: Option<&str>, pm: Option<&str>) -> anyhow::Result<Self> {
        for (theirs, ours) in [(am, "am"), (pm, "pm")] {
            let Some(theirs) = theirs else { continue };
            ensure!(theirs.contains(char::is_alphabetic), "{ours}: {} must have a letter", quoted(theirs));
            self.add_phrase(folded(theirs), ours);
        }
        Ok(self)
    }

    fn add_phrase(&mut self, theirs: String, ours: &'static str) {
        let position = self.phrases.partition_point(|(other, _)| other.len() >= theirs.len());
        self.phrases.insert(position, (theirs, ours));
    }

    pub fn parse(&self, text: &str) -> Option<Written> {
        self.in_format(text).or_else(|| iso(text)).or_else(|| {
            let text = without_zone_name(text);
            let text = self.in_our_words(folded(Some(text).filter(|text| text.len() <= LONGEST_DATE)?));
            self.in_format(&text).or_else(|| any_spelling(&text, &self.months))
        })
    }

    fn in_our_words(&self, mut text: String) -> String {
        let built_in = if text.is_ascii() { &[][..] } else { &HALVES_OF_DAY };
        let phrases = self.phrases.iter().map(|(theirs, ours)| (theirs.as_str(), *ours));
        for (theirs, ours) in phrases.chain(built_in.iter().copied()) {
            // Only a whole phrase counts: "thg 1" is not in "thg 12".
            let joins = |one: Option<char>, other: Option<char>| {
                one.zip(other).is_some_and(|(one, other)| {
                    one.is_numeric() && other.is_numeric() || one.is_ascii_alphabetic() && other.is_ascii_alphabetic()
                })
            };
            let found = text.match_indices(theirs).map(|(at, _)| at..at + theirs.len()).find(|found| {
                !joins(text[..found.start].chars().next_back(), theirs.chars().next())
                    && !joins(text[found.end..].chars().next(), theirs.chars().next_back())
            });
            if let Some(found) = found {
                text.replace_range(found, ours);
            }
        }
        text
    }

    fn in_format(&self, text: &str) -> Option<Written> {
        let items = self.format.as_ref()?;
        let mut parsed = Parsed::new();
        chrono::format::parse(&mut parsed, text, items.iter()).ok()?;
        let date = Some(parsed.to_naive_date().ok().filter(is_plausible)?);
        let time = if parsed.hour_mod_12().is_some() { parsed.to_naive_time().ok()? } else { NaiveTime::MIN };
        Some(Written { day_first: date, month_first: date, time, offset: parsed.to_fixed_offset().ok() })
    }
}

/// `None` if this is no date in any order.
pub fn parse(text: &str) -> Option<Written> {
    Spelling::default().parse(text)
}

/// JavaScript names the zone after its offset: `GMT+0200 (Central European Summer Time)`.
fn without_zone_name(text: &str) -> &str {
    let before = text.split_once('(').filter(|_| text.ends_with(')')).map(|(before, _)| before.trim_end());
    before.filter(|before| before.contains("GMT") || before.contains("UTC")).unwrap_or(text)
}

/// `2025-08-20 21:38`, with or without seconds and `Z`: most dates in large files, so it allocates nothing.
fn iso(text: &str) -> Option<Written> {
    let (text, offset) = text.strip_suffix('Z').map_or((text, None), |text| (text, FixedOffset::east_opt(0)));
    let fits = |(byte, shape): (u8, u8)| match shape {
        b'0' => byte.is_ascii_digit(),
        b' ' => matches!(byte, b' ' | b'T'),
        _ => byte == shape,
    };
    if !matches!(text.len(), 16 | 19) || !text.bytes().zip(*b"0000-00-00 00:00:00").all(fits) {
        return None;
    }
    let number = |at: usize| text.get(at..at + 2)?.parse().ok();
    let date = Some(date(&text[..4], number(5)?, &text[8..10])?);
    let time = NaiveTime::from_hms_opt(number(11)?, number(14)?, number(17).unwrap_or(0))?;
    Some(Written { day_first: date, month_first: date, time, offset })
}

/// `text` is [`folded`].
fn any_spelling(text: &str, months: &[(String, u32)]) -> Option<Written> {
    if let Some(written) = from_number(text) {
        return Some(written);
    }
    let (date, (time, offset)) = match text.find(':') {
        Some(colon) => {
            let (date, time) = date_and_clock(text, colon);
            (date, clock(&time)?)
        }
        None => (text.to_owned(), (NaiveTime::MIN, None)),
    };
    let (day_first, month_first) = dates(&with_named_month(date)?, months)?;
    day_first.or(month_first).map(|_| Written { day_first, month_first, time, offset })
}

/// Cuts at the hour. East Asia puts the half of the day before it, and C and Java put the year last.
fn date_and_clock(text: &str, colon: usize) -> (String, String) {
    let date = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let time = text[date.len()..].trim_end_matches("uhr");
    if let Some((date, half)) =
        ["am", "pm"].into_iter().find_map(|half| Some((date.trim_end().strip_suffix(half)?, half)))
    {
        return (date.to_owned(), format!("{time} {half}"));
    }
    match time.rsplit_once(' ') {
        Some((time, year)) if year.len() == 4 && year.bytes().all(|byte| byte.is_ascii_digit()) => {
            (format!("{date} {year}"), time.to_owned())
        }
        _ => (date.to_owned(), time.to_owned()),
    }
}

/// `21/3월/25` and `2025年3月21日` mark the month's number.
fn with_named_month(date: String) -> Option<String> {
    let Some((before, after)) = date.split_once(['월', '月']) else { return Some(date) };
    let start = before.trim_end_matches(|c: char| c.is_ascii_digit());
    // The name may be a mapping's, in words.
    let Ok(number) = before[start.len()..].parse::<usize>() else { return Some(date) };
    // A year of two digits would be taken for the day.
    if start.split_once(['년', '年']).is_some_and(|(year, _)| year.len() != 4) {
        return None;
    }
    let name = MONTHS.get(number.checked_sub(1)?)?[0];
    Some(format!("{start} {name} {after}").replace(['년', '年', '일', '日'], " "))
}

/// 20250820, a spreadsheet's count of days, or Unix seconds or milliseconds.
fn from_number(text: &str) -> Option<Written> {
    let number: f64 = text.replace(',', ".").parse().ok()?;
    let utc = FixedOffset::east_opt(0);
    let unix = |seconds: f64| Some(Time::from_timestamp(seconds as i64, 0)?.naive_utc());
    const UNIX_EPOCH_IN_DAYS: f64 = 25_569.0;
    let (local, offset) = match number {
        UNIX_EPOCH_IN_DAYS..80_000.0 => (unix(((number - UNIX_EPOCH_IN_DAYS) * 86_400.0).round())?, None),
        1e7..1e8 => (NaiveDate::parse_from_str(text, "%Y%m%d").ok().filter(is_plausible)?.into(), None),
        1e9..4e9 => (unix(number)?, utc),
        1e12..4e12 if !text.contains('e') => (unix(number / 1000.0)?, utc),
        _ => return None,
    };
    Some(Written { day_first: Some(local.date()), month_first: Some(local.date()), time: local.time(), offset })
}

/// The date with the day first, and with the month first. Most spellings give the same for both.
fn dates(text: &str, months: &[(String, u32)]) -> Option<(Option<NaiveDate>, Option<NaiveDate>)> {
    let numbers: Vec<&str> = text.split(|c: char| !c.is_ascii_digit()).filter(|part| !part.is_empty()).collect();
    let mut named_month = None;
    for word in text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()) {
        let abbreviates = |word: &str, name: &str| name == word || (word.len() >= 3 && name.starts_with(word));
        let mapped = months.iter().find(|(name, _)| abbreviates(word, name)).map(|(_, number)| *number);
        let bare = simplified(word);
        let is_among = |names: &[&str]| names.iter().any(|name| abbreviates(&bare, name));
        match mapped.or_else(|| (1..).zip(MONTHS).find(|(_, names)| is_among(names)).map(|(number, _)| number)) {
            // The last one counts: "mar" before it is Tuesday in Spanish.
            Some(number) => named_month = Some(number),
            None if is_among(FILLER) => {}
            None => return None,
        }
    }
    let certain = match (named_month, &numbers[..]) {
        (Some(month), [year, day]) if year.len() == 4 => date(year, month, day),
        (Some(month), [day, year]) => date(year, month, day),
        (None, [year, month, day]) if year.len() == 4 => date(year, month.parse().ok()?, day),
        (None, [first, second, year]) => {
            return Some((date(year, second.parse().ok()?, first), date(year, first.parse().ok()?, second)));
        }
        _ => None,
    };
    Some((certain, certain))
}

fn date(year: &str, month: u32, day: &str) -> Option<NaiveDate> {
    let year = match (year.len(), year.parse().ok()?) {
        (2, year @ 0..70) => 2000 + year,
        (2, year) => 1900 + year,
        (_, year) => year,
    };
    NaiveDate::from_ymd_opt(year, month, day.parse().ok()?).filter(is_plausible)
}

fn is_plausible(date: &NaiveDate) -> bool {
    (1900..=9998).contains(&date.year())
}

/// `9:38`, then optional seconds, AM or PM, and offset.
fn clock(text: &str) -> Option<(NaiveTime, Option<FixedOffset>)> {
    let (digits, rest) =
        text.split_at(text.find(|c: char| !matches!(c, '0'..='9' | ':' | '.' | ',')).unwrap_or(text.len()));
    let (digits, fraction) = digits.split_once(['.', ',']).unwrap_or((digits, ""));
    let numbers: Vec<u32> = digits.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (hour, minute, second) = match numbers[..] {
        [hour, minute] => (hour, minute, 0),
        [hour, minute, second] => (hour, minute, second),
        _ => return None,
    };
    let rest: String = rest.chars().filter(|c| !c.is_whitespace() && *c != '.').collect();
    let after = |words: &[&str]| words.iter().find_map(|word| rest.strip_prefix(word));
    let (hour, zone) = match (after(MORNING), after(AFTERNOON)) {
        (Some(zone), _) if hour <= 12 => (hour % 12, zone),
        (_, Some(zone)) if hour < 24 => (hour % 12 + 12, zone),
        _ => (hour, rest.as_str()),
    };
    let offset = match zone {
        "" => None,
        "z" | "utc" | "gmt" => FixedOffset::east_opt(0),
        _ => Some(offset(zone.trim_start_matches("utc").trim_start_matches("gmt"))?),
    };
    let microseconds = format!("{fraction:0<6.6}").parse().ok()?;
    Some((NaiveTime::from_hms_micro_opt(hour, minute, second, microseconds).filter(|_| second < 60)?, offset))
}

/// `+02:00`, `+0200`, `+02` or `+2`.
fn offset(text: &str) -> Option<FixedOffset> {
    let (sign, digits) =
        text.strip_prefix('+').map(|digits| (1, digits)).or(text.strip_prefix('-').map(|d| (-1, d)))?;
    let digits = digits.replace(':', "");
    let number = i32::from(digits.parse::<u16>().ok()?);
    let minutes = if digits.len() <= 2 { number * 60 } else { number / 100 * 60 + number % 100 };
    FixedOffset::east_opt(sign * minutes * 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, zone: Tz) -> Option<String> {
        Some(Calendar { order: DateOrder::Dmy, zone }.time(parse(text)?)?.format("%F %R").to_string())
    }

    #[test]
    fn every_spelling_gives_the_same_time() {
        for text in [
            "20/Aug/25 9:38 PM",
            "20/ago./25 9:38 p. m.",
            "20-AUG-2025 21:38",
            "2025-08-20 21:38",
            "2025-08-20T21:38:00Z",
            "2025/8/20 21:38:00",
            "2025-08-20T21:38:00.123456789Z",
            "2025-08-20T23:38:00.000+0200",
            "2025-08-20 16:38:00-05",
            "20.08.2025, 21:38",
            "20/8/25 9:38\u{202f}pm",
            "August 20th, 2025 at 9:38 PM",
            "Wed, 20 Aug 2025 21:38:00 GMT",
            "20 de agosto de 2025 21:38",
            "45889.901388889",
            "1755725880",
        ] {
            assert_eq!(read(text, Tz::UTC).as_deref(), Some("2025-08-20 21:38"), "{text}");
        }
        assert_eq!(read("21/Aug/25 12:05 AM", Tz::UTC).as_deref(), Some("2025-08-21 00:05"));
        assert_eq!(read("21/Aug/25 12:05 PM", Tz::UTC).as_deref(), Some("2025-08-21 12:05"));
    }

    #[test]
    fn what_is_not_a_date_is_refused() {
        for text in
            ["", "soon", "31/Feb/25", "13/13/2025", "2025-08-20 25:00", "2025-08-20 9:38 CST", "9:38", "12", "é:é"]
        {
            assert_eq!(read(text, Tz::UTC), None, "{text}");
        }
    }

    #[test]
    fn the_zone_applies_only_to_times_without_one() {
        let madrid = |text| read(text, Tz::Europe__Madrid).unwrap();
        assert_eq!(madrid("2025-08-20 12:00"), "2025-08-20 10:00");
        assert_eq!(madrid("2025-08-20 12:00Z"), "2025-08-20 12:00");
        assert_eq!(madrid("2025-03-30 02:30"), "2025-03-30 01:30");
        assert_eq!(madrid("2025-10-26 02:30"), "2025-10-26 00:30");
    }
}
