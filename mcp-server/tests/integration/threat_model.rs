//! Keeps docs/internals/security.md true to the tests that it names.

use std::path::Path;

#[test]
fn every_promise_links_to_a_test_that_exists() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/internals");
    let page = std::fs::read_to_string(docs.join("security.md")).unwrap();
    for (at, _) in page.match_indices("](") {
        let (name, target) = (page[..at].rsplit('[').next().unwrap(), page[at + 2..].split([')', '#']).next().unwrap());
        assert!(docs.join(target).exists(), "{target} is missing");
        if target.ends_with(".rs") {
            let source = std::fs::read_to_string(docs.join(target)).unwrap();
            let before =
                source.split_once(&format!("fn {name}(")).map(|(before, _)| before.rsplit("\n\n").next().unwrap());
            assert!(before.is_some_and(|before| before.contains("test")), "{target} has no test {name}");
        }
    }
    let promises = page.split("## ").find(|section| section.starts_with("Promises")).unwrap();
    let rows: Vec<&str> = promises.lines().filter(|line| line.starts_with('|')).skip(2).collect();
    assert!(!rows.is_empty());
    rows.iter().for_each(|row| assert!(row.contains(".rs)"), "no test holds: {row}"));
}
