//! The tests' own PostgreSQL.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::embedded::Install;
use crate::support::receiver::eventually;
use crate::support::*;

#[tokio::test]
async fn a_test_gets_a_database_of_its_own() {
    assert!(Helpdesk::unmigrated().stored::<String>("SELECT current_database()::text").await.starts_with("test_"));
}

/// As under Colima, the `docker` command answers, and testcontainers finds no engine.
#[tokio::test]
async fn without_a_container_the_embedded_one_serves_and_none_is_left_behind() {
    let install = Install::at("data");
    let folder = install.scratch.path();
    fs::write(folder.join("docker"), "#!/bin/sh\necho \"$*\" >>\"$0.log\"\n").unwrap();
    fs::set_permissions(folder.join("docker"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.args(["--exact", "harness::a_test_gets_a_database_of_its_own"]);
    tests.env_remove("GATE_TEST_DATABASE_URL").env_remove("TICKETS_TEST_DATABASE_URL");
    tests.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    tests.env("DOCKER_HOST", format!("unix://{}/none.sock", folder.display()));
    let finished = Finished::of(tests.env("GATE_TEST_DATA_DIR", folder.join("data")));
    assert_mentions(&finished.err, &["No container started", "DOCKER_HOST"]);
    assert_mentions(&finished.stdout(), &["1 passed"]);
    let asked = || fs::read_to_string(folder.join("docker.log")).unwrap();
    eventually(async || asked().contains("rm --force --volumes mcp-gate-tests-").then_some(())).await;
}
