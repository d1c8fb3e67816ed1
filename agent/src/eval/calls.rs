//! Pairs the calls that a case expects with those that were made.

use serde_json::json;

use super::arguments;
use super::dataset::{Expectations, ExpectedCall, OrderMode};
use super::score::Verdict;
use crate::answer::ToolUse;
use crate::toolbox::Definitions;

pub fn score(expects: &Expectations, made: &[&ToolUse], granted: &Definitions) -> Verdict {
    let expected = expects.calls();
    let agrees = |call: &ExpectedCall, used: &ToolUse| {
        let schema = &granted[&call.name].input_schema;
        call.name == used.name && arguments::agree(schema, &call.arguments, expects.arguments_match, used)
    };
    let fitting = |call: &ExpectedCall| {
        let counts = |used: &ToolUse| call.may_fail || used.result.is_ok() || used.approval().is_some();
        Vec::from_iter((0..made.len()).filter(|&at| agrees(call, made[at]) && counts(made[at])))
    };
    let fits = Vec::from_iter(expected.iter().map(fitting));
    let in_order = match expects.order_mode {
        OrderMode::Exact => expected.len(),
        OrderMode::Unordered => 0,
        OrderMode::PrefixThenUnordered => expects.ordered_prefix_length.unwrap_or_default(),
    };

    let partners = pair(&fits, in_order, made.len()).map_err(|unpaired| {
        let call = &expected[unpaired];
        let failure = made.iter().filter(|used| agrees(call, used)).find_map(|used| used.result.as_ref().err());
        let why = match failure {
            _ if fits[unpaired].is_empty() && made.is_empty() => "no tool was called".to_owned(),
            Some(error) if fits[unpaired].is_empty() => format!("that call failed: {error}"),
            None if fits[unpaired].is_empty() => format!("the calls were {}", list(made.iter().copied())),
            _ if pair(&fits, 0, made.len()).is_ok() => "it was called out of order".to_owned(),
            _ => "it was called too few times".to_owned(),
        };
        format!("Expected {} {}, but {why}.", call.name, json!(call.arguments))
    })?;
    let others =
        Vec::from_iter(made.iter().zip(partners).filter(|(_, partner)| partner.is_none()).map(|(used, _)| *used));
    match others.len() {
        0 => Ok(format!("The calls are those expected ({}).", expected.len())),
        _ if expects.allow_unexpected_tools => Ok(format!("The expected calls were made, and {} more.", others.len())),
        _ => Err(format!("Unexpected calls: {}.", list(others.into_iter()))),
    }
}

/// For each call made, the expected call that it stands for; or an expected call that is left without one.
/// `fits` lists, for each expected call, the calls that could stand for it.
fn pair(fits: &[Vec<usize>], in_order: usize, made: usize) -> Result<Vec<Option<usize>>, usize> {
    let (mut partners, mut free_from) = (vec![None; made], 0);
    // The earliest fit leaves the most for the rest.
    for (expected, candidates) in fits.iter().enumerate().take(in_order) {
        let at = *candidates.iter().find(|&&at| at >= free_from).ok_or(expected)?;
        (partners[at], free_from) = (Some(expected), at + 1);
    }
    for expected in in_order..fits.len() {
        let mut closed = Vec::from_iter((0..made).map(|at| at < free_from));
        if !find_partner(expected, fits, &mut partners, &mut closed) {
            return Err(expected);
        }
    }
    Ok(partners)
}

/// One step of bipartite matching: a taken call is given up if its partner can use another.
fn find_partner(expected: usize, fits: &[Vec<usize>], partners: &mut [Option<usize>], closed: &mut [bool]) -> bool {
    for &at in &fits[expected] {
        if !std::mem::replace(&mut closed[at], true)
            && partners[at].is_none_or(|other| find_partner(other, fits, partners, closed))
        {
            partners[at] = Some(expected);
            return true;
        }
    }
    false
}

fn list<'a>(calls: impl ExactSizeIterator<Item = &'a ToolUse>) -> String {
    const MOST: usize = 3;
    let more = calls.len().checked_sub(MOST).filter(|more| *more > 0).map(|more| format!("and {more} more"));
    Vec::from_iter(calls.take(MOST).map(|used| format!("{} {}", used.name, json!(used.arguments))).chain(more))
        .join(", ")
}
