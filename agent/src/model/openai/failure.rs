//! Why a request failed, whether another try can help, and the way out.

use std::fmt;
use std::time::Duration;

pub const MAX_TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MAX_DETAIL_CHARS: usize = 400;

#[derive(Debug, Default)]
pub struct Failure {
    /// Completes "The model at URL …", until the model puts that in front.
    pub what: String,
    /// The endpoint's own words, or the network's. They may quote the request, so only [`Self::quoting`] shows them.
    pub detail: String,
    pub way_out: &'static str,
    pub is_passing: bool,
    pub retry_after: Option<Duration>,
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}. {}.", self.what, self.way_out)
    }
}

impl std::error::Error for Failure {}

impl Failure {
    /// Adds the detail to `what`. It is masked before it is cut, since half a secret would not be recognised.
    pub fn quoting(mut self, mask: impl Fn(&str) -> String) -> Self {
        let detail = mask(std::mem::take(&mut self.detail).trim()).replace(char::is_control, " ");
        if !detail.is_empty() {
            self.what += &format!(" ({detail:.MAX_DETAIL_CHARS$})");
        }
        self
    }

    /// How long to wait before the next try, if there is to be one.
    pub fn pause_after(&self, tries: u32, time_left: Duration) -> Option<Duration> {
        let back_off = (FIRST_PAUSE * 2u32.pow(tries - 1)).mul_f64(rand::random_range(0.75..=1.0));
        let pause = self.retry_after.unwrap_or(back_off);
        (self.is_passing && tries < MAX_TRIES && pause <= LONGEST_PAUSE && pause < time_left).then_some(pause)
    }

    /// As the last of so many tries.
    pub fn after(mut self, tries: u32) -> Self {
        if tries > 1 {
            self.what += &format!(", after {tries} tries");
        }
        if let Some(wait) = self.retry_after.filter(|wait| self.is_passing && wait.as_secs() > 0) {
            self.what += &format!(", and asks for a wait of {} s", wait.as_secs());
        }
        self
    }

    pub fn lasting(what: &str, way_out: &'static str) -> Self {
        Self { what: what.into(), way_out, ..Self::default() }
    }

    pub fn unreachable(error: reqwest::Error) -> Self {
        if let Some(way_out) = tickets_common::certificate_advice(&error) {
            return Self::lasting("is not trusted", way_out);
        }
        let detail = anyhow::Error::from(error.without_url()).root_cause().to_string();
        Self { detail, is_passing: true, ..Self::lasting("did not answer", "Start it, or correct LLM_BASE_URL") }
    }

    pub fn cut_short() -> Self {
        Self { is_passing: true, ..Self::lasting("broke off its reply", "Ask again") }
    }

    pub fn too_long() -> Self {
        Self::lasting("sent too long a reply", "Ask for less")
    }

    pub fn not_the_api() -> Self {
        Self::lasting("did not answer with a chat completion", "Check LLM_BASE_URL, which usually ends in /v1")
    }
}
