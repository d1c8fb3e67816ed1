//! What is masked unless the config says otherwise.
//!
//! A pattern with a check has a bounded length, since a failed check resumes one character on. Unbounded
//! patterns stay apart, so that one's long near miss is not scanned again after each match of another.

use tickets_agent_config::MaskConfig;

use super::numbers;

/// How many bytes at the start of a candidate are the real thing, if any.
pub type Check = fn(&str) -> Option<usize>;

pub struct Kind {
    pub label: &'static str,
    pub check: Option<Check>,
    /// `\b` is an ASCII word boundary here, and `~` a space or dash of any width.
    patterns: &'static [&'static str],
}

const SECRET: Kind = Kind {
    label: "secret",
    check: None,
    patterns: &[
        // This server's keys, sessions, password tokens and signing secrets.
        r"tm[a-z]_[A-Za-z0-9_-]{20,}|whsec_[A-Za-z0-9+/=]{16,}",
        r"\b(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|AIza|hf_|npm_)[A-Za-z0-9_-]{16,}",
        r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{2,}\.[A-Za-z0-9_-]*",
        r"\b(?i-u:bearer) (?<mask>[A-Za-z0-9_.+/=-]{19,}[A-Za-z0-9_=-])",
        r"hooks\.slack\.com/services/(?<mask>[A-Za-z0-9/]{16,})",
        r"://[^\s/:@]*:(?<mask>[^\s/?]+)@",
        r#"(?i-u:password|passwd|secret|token|api_?key|access_key)(?:=["']?|": ?")(?<mask>[^\s"'&]{4,})"#,
        // A block that was cut short loses all that could be base64.
        r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:(?:[^-]|-[^-])*-----END [A-Z ]{1,40}-----|[A-Za-z0-9+/=\s\\]*)",
    ],
};

const CARD: Kind = Kind {
    label: "card number",
    check: Some(numbers::card),
    patterns: &[
        r"\b(?:2[2-7]|[3-6][0-9])[0-9]{2}(?:[0-9]{9,15}|(?:~[0-9]{4}){3}(?:~[0-9]{3})?|~[0-9]{6}~[0-9]{4,5})\b",
    ],
};

const IBAN: Kind = Kind {
    label: "IBAN",
    check: Some(numbers::iban),
    patterns: &[r"\b[A-Za-z]{2}[0-9]{2}(?:[A-Za-z0-9]{11,30}|(?:~[A-Za-z0-9]{4}){2,7}(?:~[A-Za-z0-9]{1,3})?)\b"],
};

const EMAIL: Kind = Kind {
    label: "e-mail address",
    check: None,
    patterns: &[r"[\p{Latin}0-9][\p{Latin}0-9_.%+'-]*@(?:[\p{Latin}0-9-]+\.)+\p{Latin}{2,}"],
};

const SSN: Kind =
    Kind { label: "SSN", check: Some(numbers::ssn), patterns: &[r"\b[0-9]{3}~[0-9]{2}~[0-9]{4}(?:-[0-9]|\b)"] };

const PHONE: Kind = Kind {
    label: "phone number",
    check: Some(numbers::phone),
    patterns: &[
        // These take in what follows too, for the check to tell a number from a date or an amount.
        r"(?:\B\+[1-9]|(?:\B\(|\b)0[1-9][0-9]{0,3}(?:~|[.)]))(?:~|[0-9().,:/]){6,40}(?:[€$£%]|EUR|USD|GBP)?",
        r"(?:\b1(?:~|\.)\(?|\B\(|\b)[2-9][0-9]{2}(?:\)~?|~|\.)[0-9]{3}(?:~|\.)[0-9]{4}(?:-[0-9]{1,9}|\b)",
        r"\b(?i-u:phone|telephone|tel|mobile|cell|fax)(?: number)?(?: is)?[.: ]{1,3}(?<mask>[0-9]{10,15})\b",
    ],
};

/// The kinds that are switched on. Of two that start at the same place, the earlier gives the label.
pub fn chosen(config: &MaskConfig) -> impl Iterator<Item = Kind> {
    let MaskConfig { secrets, cards, ibans, emails, phones, ssns, .. } = *config;
    let kinds = [(secrets, SECRET), (ibans, IBAN), (cards, CARD), (emails, EMAIL), (ssns, SSN), (phones, PHONE)];
    kinds.into_iter().filter_map(|(switch, kind)| switch.0.then_some(kind))
}

impl Kind {
    pub fn patterns(&self) -> impl Iterator<Item = String> {
        self.patterns.iter().map(|pattern| {
            pattern.replace(r"\b", r"(?-u:\b)").replace(r"\B", r"(?-u:\B)").replace('~', r"[\p{Zs}\x{2010}-\x{2013}-]")
        })
    }
}
