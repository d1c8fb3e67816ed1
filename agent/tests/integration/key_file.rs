//! The key that compose and `make run` keep in a file.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

#[test]
fn a_kept_key_is_reused_until_it_is_revoked_or_its_grant_changes() {
    let stack = Stack::demo();
    let file = stack.helpdesk.folder.path().join("key");
    let keep = |grant: &[&str]| {
        let said = stack.helpdesk.run(&[&["key", "create", "--keep-in", "key"], grant].concat()).stdout();
        assert!(!said.contains("tmk_"));
        said.split(' ').next().unwrap().to_owned()
    };
    let active = || stack.helpdesk.run(&["key", "list"]).stdout().matches("\tactive").count();
    let check = |key| Finished::of(stack.agent(key, &["check"]).env("TICKETS_MCP_KEY_FILE", &file));
    stack.helpdesk.run(&["user", "create", "kim@example.com", "--role", "staff"]).stdout();
    let before = active();
    assert_mentions(&check("").failure(), &["cannot read TICKETS_MCP_KEY_FILE"]);

    let (support, mut last) = (["--agent", "support"], String::new());
    let as_kim = ["--agent", "support", "--user", "kim@example.com"];
    for grant in [&["--agent", "triage"][..], &support, &as_kim, &support] {
        let id = keep(grant);
        assert_ne!(id, last);
        assert_eq!((keep(grant), active()), (id.clone(), before + 1));
        last = id;
    }
    stack.helpdesk.run(&["key", "revoke", &last]).stdout();
    assert_ne!(keep(&support), last);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    check("").stdout();
    assert_mentions(&check("tmk_other").failure(), &["both set"]);

    stack.helpdesk.write("key", "my notes");
    let refused = stack.helpdesk.run(&["key", "create", "--agent", "support", "--keep-in", "key"]).failure();
    assert_mentions(&refused, &["other than a key"]);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "my notes");
}
