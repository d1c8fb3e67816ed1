//! The server behind a company's own certificate authority. The issuer is in `oauth`, and mail in `scripts/checks`.

use std::process::Command;

use clap::{Args, FromArgMatches};
use tickets_mcp::semantic::Settings;

use crate::support::receiver::{Receiver, eventually};
use crate::support::tls::{AUTHORITY, behind_tls};
use crate::support::*;

const FILE: &str = "SSL_CERT_FILE";
const ADVICE: &str = "PEM file in SSL_CERT_FILE";

#[tokio::test(flavor = "multi_thread")]
async fn webhooks_and_integrations_wait_until_their_receiver_is_trusted() {
    let helpdesk = Helpdesk::demo().with("TICKETS_WEBHOOK_ALLOW", "127.0.0.1/32");
    let (receiver, server) = (Receiver::answering(&[]).await, helpdesk.serve());
    let (url, admin) = (behind_tls(&receiver.url("/t0ken")), helpdesk.key("--all-tools --no-approval --role admin"));
    server.client(&admin).call("webhook_create", json!({ "url": url })).await;
    server.client(&admin).call("integration_create", json!({ "name": "Duty", "url": url })).await;
    helpdesk.arrange("UPDATE tickets SET subject = 'Changed' WHERE id = 1001").await;
    let failed = "SELECT count(*) FROM delivery_attempts WHERE outcome = 'unreachable'";
    eventually(async || (helpdesk.stored::<i64>(failed).await >= 2).then_some(())).await;
    assert_mentions(&server.log(), &["not trusted", ADVICE, "127.0.0.1"]);
    assert!(receiver.received().is_empty() && !server.log().contains("t0ken"));
    drop(server);

    let helpdesk = helpdesk.with(FILE, AUTHORITY);
    let _server = helpdesk.serve();
    helpdesk.arrange("UPDATE tickets SET subject = 'Again' WHERE id = 1001").await;
    let is_signed = |request: &receiver::Received| request.headers.contains_key("webhook-signature");
    let has_both = || receiver.received().iter().any(is_signed) && !receiver.received().iter().all(is_signed);
    eventually(async || has_both().then_some(())).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_source_gets_its_secret_only_once_it_is_trusted() {
    let (helpdesk, forge) = (Helpdesk::demo(), Receiver::answering(&[401]).await);
    helpdesk.write("secret", "a-token");
    let url = behind_tls(&forge.url(""));
    let add =
        ["source", "add", "code", "--kind", "gitea", "--url", &url, "--project", "a/b", "--secret-file", "secret"];
    assert_mentions(&helpdesk.run(&add).failure(), &["not trusted", ADVICE]);
    assert!(forge.received().is_empty());
    assert_mentions(&helpdesk.with(FILE, AUTHORITY).run(&add).failure(), &["401"]);
    assert_mentions(forge.received()[0].header("authorization"), &["a-token"]);
}

#[test]
fn the_health_check_names_the_way_to_trust_its_server() {
    let helpdesk = Helpdesk::demo();
    let server = helpdesk.serve();
    let health = ["health", "--url", &behind_tls(&server.url)];
    assert_mentions(&helpdesk.run(&health).failure(), &[ADVICE]);
    Finished::of(helpdesk.command(&health).env(FILE, AUTHORITY)).stdout();
}

/// The binary would need pgvector. A process reads its authorities once, so this test runs itself again to trust them.
#[tokio::test(flavor = "multi_thread")]
async fn the_embedder_is_asked_only_once_it_is_trusted() {
    let endpoint = Receiver::answering(&[401]).await;
    let arguments = ["test", "--embedding-url", &behind_tls(&endpoint.url("/v1"))];
    let settings = Settings::augment_args(clap::Command::new("test")).get_matches_from(arguments);
    let embedder = Settings::from_arg_matches(&settings).unwrap().embedder().unwrap().unwrap();
    let failure = embedder.embed("A ticket").await.err().unwrap().to_string();
    if std::env::var(FILE).is_ok_and(|file| file == AUTHORITY) {
        return assert_mentions(&failure, &["refused the key"]);
    }
    assert_mentions(&failure, &["TICKETS_EMBEDDING_URL is not trusted", ADVICE]);
    assert!(endpoint.received().is_empty());
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.arg("the_embedder_is_asked_only_once_it_is_trusted").env(FILE, AUTHORITY);
    assert_mentions(&Finished::of(&mut again).stdout(), &["1 passed"]);
}
