//! Mutated calls through the real server and PostgreSQL.

use super::arguments::{mutated_cursor, mutated_example};
use super::*;
use crate::catalog::{demo_with_mail, example, operations};

/// The key needs approval, so each write runs and is rolled back: nothing is ever sent to a mutated address.
#[tokio::test]
async fn no_call_gives_an_internal_error() {
    let helpdesk = demo_with_mail()
        .with("TICKETS_MAX_PENDING", "1000000")
        .with("TICKETS_RATE_LIMIT", "1000000")
        .with("TICKETS_LOG", "error");
    let (server, entries) = (helpdesk.serve(), Vec::from_iter(operations()));
    let client = server.client(&helpdesk.key("--all-tools --role admin"));
    let mut run = Run::new("calls through the server", 150);
    while let Some(mut mutator) = run.next_case() {
        let entry = *mutator.pick(&entries);
        let (name, mut arguments) = (entry.spec.name, mutated_example(entry, &mut mutator));
        if entry.definition().rules["properties"]["cursor"].is_object() && mutator.below(3) == 0 {
            let mut paged = example(entry);
            paged["limit"] = json!(1);
            let first = client.try_call(name, paged.clone()).await.unwrap_or_default();
            if first["next_cursor"].is_string() {
                paged["cursor"] = mutated_cursor(&first["next_cursor"], &mut mutator);
                arguments = paged;
            }
        }
        let call = AssertUnwindSafe(client.try_call(name, arguments.clone()));
        let outcome = match tokio::time::timeout(MAX_TIME, futures_util::FutureExt::catch_unwind(call)).await {
            Err(_) => Err(format!("{name} took too long")),
            Ok(Err(_)) => Err(format!("{name} gave no proper answer")),
            Ok(Ok(Err(error))) if error.contains("could not complete") || error.contains("took too long") => {
                let log = server.log();
                Err(format!("{name}: {}", log.rsplit("cause").next().unwrap_or_default().trim()))
            }
            Ok(Ok(Err(error))) => Ok(error.contains("waiting for a person")),
            Ok(Ok(Ok(_))) => Ok(true),
        };
        run.record(&(name, arguments.to_string()), outcome);
    }
    run.finish();
}
