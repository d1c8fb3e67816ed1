use tickets_agent_config::Agents;
use tickets_mcp::access::oauth::Config;

use super::*;

const GOOD: &str = "issuer: https://login.example.com
resource: https://help.example.com/mcp
rules:
  - when: {groups: support}
    tenant: demo
    role: staff
    agent: support
";

fn run(config: &str, command: &[&str]) -> Finished {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("oauth.yml"), config).unwrap();
    let mut binary = bare_command(folder.path());
    Finished::of(binary.args(command).env("TICKETS_OAUTH_CONFIG", "oauth.yml").env("TICKETS_DATA_DIR", folder.path()))
}

#[test]
fn a_doubtful_config_is_refused_with_its_cause() {
    let when = "when: {groups: support}";
    let again = "agent: support\n  - {when: {groups: support, x: y}, tenant: demo, role: admin, agent: admin}";
    for (from, to, cause) in [
        ("issuer:", "isuer:", "isuer"),
        ("when:", "wen:", "wen"),
        ("agent: support", "agent: suport", "no agent config \"suport\""),
        ("agent: support", "all_tools: true", "all_tools"),
        ("agent: support", "agent: support\n    no_approval: true", "no_approval"),
        ("agent: support", again, "rule 2 can never apply"),
        ("role: staff", "role: boss", "not a role"),
        ("role: staff", "role: staff\n    role: admin", "duplicate"),
        ("tenant: demo", "", "`tenant` or `tenant_claim`"),
        ("tenant: demo", "tenant: demo\n    tenant_claim: org", "Keep one"),
        (when, "", "matches everyone"),
        (when, "when:", "matches everyone"),
        (when, "when: {}", "is empty"),
        (when, "scopes: [tickets]", "matches everyone"),
        (when, "when: {email_verified: true, aud: x}", "matches everyone"),
        (when, "when: {groups: }", "give a value"),
        (when, "when: {groups: []}", "give a value"),
        (when, "when: {realm_access: {roles: x}}", "realm_access.roles"),
        (when, "when: {email: '*@example.com'}", "no wildcard"),
        (when, "when: {scope: tickets}", "`scopes`"),
        (when, "everyone: true\n    user: sam@example.com", "act as one"),
        (when, "everyone: true\n    scopes: [a b]", "not a scope"),
        ("https://login", "http://login", "not an https address"),
        ("https://login.example.com", "http://localhost.example.com", "not an https address"),
        ("https://help", "http://help", "not an https address"),
        ("/mcp", "/mcp#x", "fragment"),
        ("/mcp", "", "https://help.example.com/mcp"),
        ("rules:", "required_scopes: []\nrules:", "required_scopes: it is empty"),
        ("rules:", "required_scopes: [a b]\nrules:", "not a scope"),
        ("rules:", "scope_prefix: a\"b\nrules:", "scope_prefix"),
        ("rules:", "scope_prefix: api://x\nrequired_scopes: [api://x/read]\nrules:", "leave that out"),
        ("rules:", "managed_domains: [example.com]\nrules:", "choose their own \"email\""),
        ("rules:", "managed_domains: [example.com]\nemail_claim: preferred_username\nrules:", "choose their own"),
        ("rules:", "managed_domains: [example.com]\nemail_verified_claim: x\nrules:", "Keep one"),
        ("rules:", "managed_domains: []\nemail_claim: login\nrules:", "List your domains"),
        ("rules:", "managed_domains: ['*.example.com']\nemail_claim: login\nrules:", "not a domain"),
        (
            "rules:\n  - when: {groups: support}",
            "managed_domains: [example.com]\nemail_claim: login\nrules:\n  - everyone: true",
            "could choose who to be",
        ),
        (GOOD, "", "it is empty"),
    ] {
        let refused = Config::parse(&GOOD.replace(from, to), &Agents::load(None).unwrap()).map(|_| to).unwrap_err();
        assert_mentions(&format!("{refused:#}"), &[cause]);
    }
}

#[test]
fn check_prints_the_rules_and_a_bad_config_stops_the_start() {
    let saved_on_windows =
        format!("\u{feff}{}", GOOD.replace("groups: support", "groups: [no, 007]").replace('\n', "\r\n"));
    let printed = run(&saved_on_windows, &["check"]).stdout();
    assert_mentions(&printed, &[r#"when "groups" holds one of ['007', 'no']"#, "gets support, as staff at most"]);
    for command in [&["check"][..], &["serve", "--bind", "127.0.0.1:0"]] {
        assert_mentions(&run(&GOOD.replace("when:", "wen:"), command).failure(), &["oauth.yml", "wen"]);
    }
}

#[test]
fn check_warns_of_an_audience_that_id_tokens_could_have() {
    for (settings, warns) in [("", false), ("audience: x\n", true), ("audience: x\nrequired_scopes: [a]\n", false)] {
        assert_eq!(run(&format!("{settings}{GOOD}"), &["check"]).stdout().contains("ID tokens"), warns, "{settings}");
    }
}

#[test]
fn the_documented_config_is_valid() {
    let page = include_str!("../../../../docs/guides/company-sign-in.md");
    let example = page.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    assert_mentions(&run(example, &["check"]).stdout(), &["rule 4"]);
}
