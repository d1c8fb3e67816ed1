//! A seeded mutation fuzzer for what we parse ourselves. It is not guided by coverage.
//!
//! By default each target runs the same few inputs. `make fuzz` sets TICKETS_FUZZ_SEED and TICKETS_FUZZ_SECONDS.

mod arguments;
mod imports;
mod mutate;
mod server;

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use mutate::Mutator;

use crate::support::*;

/// Generous, since a debug build on a busy machine must pass. It catches runaways, and measures no speed.
const MAX_TIME: Duration = Duration::from_secs(10);
/// What may be held at once: this much, and [`BYTES_PER_BYTE`] for each byte of input.
const BASE_BYTES: usize = 16 << 20;
const BYTES_PER_BYTE: usize = 400;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// One target's run. It goes on after a fault, and fails at the end with the shortest input of each kind.
struct Run {
    name: &'static str,
    seed: u64,
    cases: u64,
    least_cases: u64,
    until: Instant,
    accepted: u64,
    faults: std::collections::BTreeMap<String, String>,
}

impl Run {
    fn new(name: &'static str, least_cases: u64) -> Self {
        let seed = setting("TICKETS_FUZZ_SEED").unwrap_or(1);
        let until = Instant::now() + Duration::from_secs(setting("TICKETS_FUZZ_SECONDS").unwrap_or(0));
        Self { name, seed, cases: 0, least_cases, until, accepted: 0, faults: Default::default() }
    }

    fn next_case(&mut self) -> Option<Mutator> {
        (self.cases < self.least_cases || Instant::now() < self.until).then(|| {
            self.cases += 1;
            Mutator::new(self.seed, self.cases)
        })
    }

    /// `check` panics at a fault, and otherwise says whether the input was accepted.
    fn judge(&mut self, input: &impl Debug, check: impl FnOnce() -> bool) {
        let (started, mut outcome) = (Instant::now(), Ok(false));
        let held = allocation_counter::measure(|| outcome = catch_unwind(AssertUnwindSafe(check))).bytes_max as usize;
        let outcome = match outcome {
            Err(panic) => Err((panic.downcast_ref::<String>().map(String::as_str))
                .or(panic.downcast_ref::<&str>().copied())
                .unwrap_or("a panic")
                .to_owned()),
            Ok(_) if started.elapsed() > MAX_TIME => Err("it took too long".into()),
            Ok(_) if held > BASE_BYTES && held > BASE_BYTES + BYTES_PER_BYTE * format!("{input:?}").len() => {
                Err("it took too much memory".into())
            }
            Ok(accepted) => Ok(accepted),
        };
        self.record(input, outcome);
    }

    fn record(&mut self, input: &impl Debug, outcome: Result<bool, String>) {
        match outcome {
            Ok(accepted) => self.accepted += u64::from(accepted),
            Err(fault) => {
                let case = format!("{fault:.300}\n  case {}: {:.1500}", self.cases, format!("{input:?}"));
                let kept = self.faults.entry(format!("{fault:.50}")).or_insert_with(|| case.clone());
                if case.len() < kept.len() {
                    *kept = case;
                }
            }
        }
    }

    fn finish(self) {
        let Self { name, seed, cases, accepted, faults, .. } = self;
        println!("{name}: seed {seed}, {cases} inputs, {accepted} accepted");
        assert!(faults.is_empty(), "{name}, seed {seed}:\n{}", faults.into_values().collect::<Vec<_>>().join("\n"));
        assert!(0 < accepted && accepted < cases, "{name} must reach both the parser's refusals and what lies behind");
    }
}

#[test]
fn the_fuzzer_notices_a_panic_and_a_large_allocation() {
    let mut run = Run::new("itself", 0);
    run.judge(&"a", || panic!("planted"));
    run.judge(&"b", || std::hint::black_box(vec![0u8; 2 * BASE_BYTES]).is_empty());
    assert_eq!(run.faults.into_keys().collect::<Vec<_>>(), ["it took too much memory", "planted"]);
}
