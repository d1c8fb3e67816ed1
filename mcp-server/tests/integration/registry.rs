//! `server.json`, the entry for the MCP registry, says what the binary does.

use crate::support::*;

fn entry() -> Value {
    serde_json::from_str(include_str!("../../../server.json")).unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[test]
fn its_version_and_settings_are_the_binarys() {
    let (entry, folder) = (entry(), tempfile::tempdir().unwrap());
    let run = |arguments: &[&str]| Finished::of(bare_command(folder.path()).args(arguments)).stdout();
    let package = &entry["packages"][0];
    assert_eq!(run(&["--version"]).trim(), format!("{} {}", text(&package["identifier"]), text(&entry["version"])));
    assert_eq!(package["version"], entry["version"]);
    assert!(run(&["--help"]).starts_with(text(&entry["description"])));
    assert!(text(&entry["description"]).chars().count() <= 100, "the registry takes no more");

    let [command, flags @ ..] = &package["packageArguments"].as_array().unwrap()[..] else { panic!("no command") };
    let help = run(&[text(&command["value"]), "--help"]);
    flags.iter().for_each(|flag| assert_mentions(&help, &[&format!("{} <", text(&flag["name"]))]));
    let mut agents = Vec::from_iter(tickets_mcp::app::APP.agents.iter().map(|(name, _)| *name));
    agents.sort_unstable();
    assert_eq!(flags[0]["choices"], json!(agents));

    for variable in package["environmentVariables"].as_array().unwrap() {
        let name = text(&variable["name"]);
        // Help shows a variable's value after `=`, unless it is a secret.
        let mut listed = format!("[env: {name}{}]", if variable["isSecret"] == true { "" } else { "=" });
        listed.extend(variable["default"].as_str().map(|default| format!(" [default: {default}]")));
        assert_mentions(&help, &[&listed]);
        for choice in variable["choices"].as_array().into_iter().flatten() {
            Finished::of(bare_command(folder.path()).env(name, text(choice)).args(["tools", "--agent", "support"]))
                .stdout();
        }
    }
}

#[tokio::test]
async fn its_remote_reaches_a_running_server() {
    let (remote, helpdesk) = (entry()["remotes"][0].take(), Helpdesk::demo());
    let (server, header) = (helpdesk.serve(), &remote["headers"][0]);
    let post = plain_http().build().unwrap().post(text(&remote["url"]).replace("https://{host}", &server.url));
    let post = post
        .header(text(&header["name"]), text(&header["value"]).replace("{key}", &helpdesk.key("--agent support")))
        .header("Accept", "application/json, text/event-stream");
    let reply = post.json(&request("2025-11-25", "tools/list", json!({}))).send().await.unwrap();
    assert_eq!(reply.json::<Value>().await.unwrap()["result"]["tools"].as_array().unwrap().len(), 4);
}
