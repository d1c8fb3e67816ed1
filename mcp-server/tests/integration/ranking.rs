//! Tool search: accuracy on labelled requests, and what callers of the ranking rely on.
//!
//! Tune on the `tuning` files only. A held-out request that shaped the vocabulary no longer measures anything.

use std::time::Instant;

use mcp_gate::ranking::{Document, Index};
use serde::Deserialize;
use serde_json::json;
use tickets_mcp::app::APP;
use tickets_mcp::catalog::{self, Entry};

const HELD_OUT: [(&str, &str); 2] = [
    ("sample, held out", include_str!("../fixtures/tool-search/sample-held-out.jsonl")),
    ("written, held out", include_str!("../fixtures/tool-search/written-held-out.jsonl")),
];
const TUNING: [(&str, &str); 2] = [
    ("sample, tuning", include_str!("../fixtures/tool-search/sample-tuning.jsonl")),
    ("written, tuning", include_str!("../fixtures/tool-search/written-tuning.jsonl")),
];

#[derive(Deserialize)]
struct Request {
    query: String,
    accept: Vec<String>,
}

fn requests(lines: &str) -> Vec<Request> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn ranked_among(query: &str, allowed: impl Fn(&Entry) -> bool) -> Vec<&'static str> {
    let candidates: Vec<_> = catalog::all().iter().filter(|entry| allowed(entry)).collect();
    APP.catalog.rank(query, &candidates).iter().map(|entry| entry.spec.name).collect()
}

fn ranked(query: &str) -> Vec<&'static str> {
    ranked_among(query, |_| true)
}

/// The baseline: +1 for each query word found in the name or description, and +0.5 if it is a whole word there.
fn by_keywords(query: &str) -> Vec<&'static str> {
    let query = query.to_lowercase();
    let mut hits = Vec::new();
    for entry in catalog::all() {
        let text = format!("{} {}", entry.spec.name, entry.definition().description).to_lowercase();
        let is_whole = |word: &str| text.split(|c: char| !c.is_alphanumeric()).any(|whole| whole == word);
        let found = query.split_whitespace().filter(|word| text.contains(word));
        hits.push((found.map(|word| if is_whole(word) { 1.5 } else { 1.0 }).sum::<f32>(), entry.spec.name));
    }
    hits.retain(|(score, _)| *score > 0.0);
    hits.sort_by(|a, b| b.0.total_cmp(&a.0));
    hits.into_iter().map(|(_, name)| name).collect()
}

/// The percentage of requests with a right operation among the first `top`.
fn accuracy(requests: &[Request], ranker: fn(&str) -> Vec<&'static str>, top: usize) -> f64 {
    let is_found = |request: &&Request| {
        ranker(&request.query).iter().take(top).any(|name| request.accept.iter().any(|right| right == name))
    };
    100.0 * requests.iter().filter(is_found).count() as f64 / requests.len() as f64
}

#[test]
fn held_out_requests_meet_the_targets() {
    for (split, lines) in HELD_OUT {
        let requests = requests(lines);
        let (first, top_five) = (accuracy(&requests, ranked, 1), accuracy(&requests, ranked, 5));
        assert!(first >= 70.0 && top_five >= 90.0, "{split}: {first:.1}% first, {top_five:.1}% in the top five");
    }
    let all: Vec<Request> = HELD_OUT.into_iter().flat_map(|(_, lines)| requests(lines)).collect();
    let (first, top_five) = (accuracy(&all, ranked, 1), accuracy(&all, ranked, 5));
    assert!(first >= 90.0 && top_five >= 98.0, "together: {first:.1}% first, {top_five:.1}% in the top five");
}

#[test]
#[ignore = "prints figures for docs/internals/benchmarks.md"]
fn figures() {
    for (split, lines) in HELD_OUT.into_iter().chain(TUNING) {
        let requests = requests(lines);
        let [ours, plain] = [ranked, by_keywords]
            .map(|ranker| format!("{:.1}% / {:.1}%", accuracy(&requests, ranker, 1), accuracy(&requests, ranker, 5)));
        let start = Instant::now();
        requests.iter().for_each(|request| drop(std::hint::black_box(ranked(&request.query))));
        let each = start.elapsed() / requests.len() as u32;
        println!("{split} ({}), first / top five: ranking {ours} in {each:.0?}, keywords {plain}", requests.len());
    }
}

#[test]
fn an_exact_name_comes_first() {
    for entry in catalog::all() {
        assert_eq!(ranked(entry.spec.name)[0], entry.spec.name);
        assert_eq!(ranked(&entry.spec.name.replace('_', " ").to_uppercase())[0], entry.spec.name);
    }
}

#[test]
fn synonyms_number_and_typos_pick_the_operation() {
    for (query, expected) in [
        ("assign ticket user", "ticket_assign"),
        ("get rid of a label", "tag_delete"),
        ("get rid of labels", "tag_batch_delete"),
        ("show the webhook", "webhook_get"),
        ("show the webhooks", "webhook_list"),
        ("delte a wrokflow", "workflow_delete"),
        ("which teams are there", "team_list"),
        ("rename the billing team", "team_update"),
        ("remove a team", "team_delete"),
        ("count tickets per team", "count_tickets"),
        ("find overdue tickets", "search_tickets"),
        ("tickets about to breach their SLA", "search_tickets"),
    ] {
        assert_eq!(ranked(query)[0], expected, "{query}");
    }
}

#[test]
fn only_candidates_appear() {
    let hits = ranked_among("ticket_assign", |entry| entry.spec.name == "get_ticket");
    assert_eq!(hits, ["get_ticket"]);
    assert!(ranked_among("ticket_assign", |_| false).is_empty());
}

#[test]
fn a_query_that_matches_nothing_finds_nothing() {
    for query in ["", " ?! ", "the of", "zzzz qqqq", "日本語のテキスト", &"é".repeat(500)] {
        assert_eq!(ranked(query), [""; 0], "{query}");
    }
}

#[test]
fn the_best_match_fits_when_there_is_a_tool_for_the_request_and_seldom_otherwise() {
    let share_fitting = |queries: Vec<String>| {
        let fits = |query: &&String| ranked(query).first().is_some_and(|best| APP.catalog.index().fits(query, best));
        100 * queries.iter().filter(fits).count() / queries.len()
    };
    for (split, lines) in HELD_OUT {
        let share = share_fitting(requests(lines).into_iter().map(|request| request.query).collect());
        assert!(share >= 95, "{split}: {share}% fit");
    }
    let impossible = include_str!("../fixtures/tool-search/nothing-fits.txt").lines().map(String::from);
    let share = share_fitting(impossible.collect());
    assert!(share <= 25, "{share}% fit");
}

#[test]
fn a_new_tool_is_found_without_vocabulary() {
    let new = |name, category, description, writes| Document { name, category, description, arguments: None, writes };
    let mut documents: Vec<_> = catalog::all().iter().map(Entry::document).collect();
    documents.extend([
        new("gift_card_create", "gift_card", "Create one gift card. A voucher with a balance.", true),
        new("gift_card_list", "gift_card", "List gift cards.", false),
        new("translate_ticket", "ticket", "Put a ticket's text into another language, such as French.", false),
    ]);
    let index = Index::new(&documents, include_str!("../../src/vocabulary.txt"));
    for (query, expected) in [
        ("make a new gift card", "gift_card_create"),
        ("which gift cards are there", "gift_card_list"),
        ("voucher balance", "gift_card_create"),
        ("transalte this case", "translate_ticket"),
        ("French text", "translate_ticket"),
    ] {
        assert_eq!(index.search(query)[0], expected, "{query}");
    }
}

#[test]
fn relevant_fields_match_by_name_value_description_synonym_and_typo() {
    let schema = json!({
        "subject": { "type": "string" },
        "priority": { "enum": ["low", "urgent"] },
        "channels": { "type": "array", "items": { "enum": ["chat", "phone"] } },
        "due_at": { "description": "When the work must be finished." },
        "parent_id": { "type": "string" },
    });
    let fields = |query| APP.catalog.index().relevant_fields(query, schema.as_object().unwrap());
    assert_eq!(fields("with priorities and a subject"), ["subject", "priority"]);
    assert_eq!(fields("an urgent chat"), ["priority", "channels"]);
    assert_eq!(fields("finishing"), ["due_at"]);
    assert_eq!(fields("title and deadline"), ["subject", "due_at"]);
    assert_eq!(fields("priorty"), ["priority"]);
    assert_eq!(fields("the weather"), [""; 0]);
}
