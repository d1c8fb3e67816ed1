//! The configs that `connect` prints.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::embedded::{Install, fail, succeed};

fn config(install: &Install, arguments: &str) -> Value {
    serde_json::from_str(&install.run(&format!("connect {arguments}"))).unwrap()
}

#[test]
fn a_config_keeps_its_grant_in_another_folder_with_no_environment() {
    let install = Install::at("my data");
    fs::create_dir(install.scratch.path().join("agent-config")).unwrap();
    fs::write(install.scratch.path().join("agent-config/own.yml"), "include: [get_ticket, count_tickets]").unwrap();
    let config = config(&install, "claude-desktop --agent own --hidden-functions get_ticket");
    install.run("tenant create second");
    install.run("db stop");

    let entry = &config["mcpServers"]["tickets"];
    let arguments: Vec<&str> = entry["args"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect();
    assert_eq!(arguments[0], "stdio");
    let call = |tool_and_arguments: &[&str]| {
        let env = entry["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()));
        let mut command = Command::new(entry["command"].as_str().unwrap());
        command.current_dir("/").env_clear().envs(env).arg("call").args(&arguments[1..]).args(tool_and_arguments);
        command
    };
    assert!(succeed(&mut call(&["count_tickets"])).contains("total"));
    fail(&mut call(&["get_ticket", r#"{"ticket_id": "TKT-1004"}"#]));

    let refusal = fail(&mut install.command("connect cursor --agent onw --tenant demo"));
    assert!(refusal.contains("There are: own"), "{refusal}");
}

#[test]
fn a_config_that_holds_the_mail_password_says_so() {
    let install = Install::at("data");
    let mut connect = install.command("connect cursor --agent support");
    connect.env("TICKETS_SMTP_URL", "smtps://me:secret@mail.example.com").env("TICKETS_MAIL_FROM", "me@example.com");
    let warning = String::from_utf8(connect.output().unwrap().stderr).unwrap();
    assert!(warning.contains("holds TICKETS_SMTP_URL"), "{warning}");
}

#[test]
fn each_client_gets_its_own_shape() {
    let install = Install::at("data");
    for (client, list, transport) in [
        ("claude-desktop", "mcpServers", Value::Null),
        ("claude-code", "mcpServers", json!("stdio")),
        ("cursor", "mcpServers", json!("stdio")),
        ("inspector", "mcpServers", json!("stdio")),
        ("vscode", "servers", json!("stdio")),
    ] {
        let config = config(&install, &format!("{client} --docker --all-tools --role customer --user a@example.com"));
        let entry = &config[list]["tickets"];
        assert_eq!(entry["type"], transport, "{client}");
        let grant = json!(["stdio", "--all-tools", "--tenant=demo", "--role=customer", "--user=a@example.com"]);
        assert_eq!(entry["args"].as_array().unwrap()[4..], grant.as_array().unwrap()[..]);
    }
    let refusal = fail(&mut install.command("connect claude-desktop --all-tools --url http://127.0.0.1:8080/mcp"));
    assert!(refusal.contains("stdio only"), "{refusal}");
}

#[test]
fn a_config_has_every_setting_that_its_server_reads_and_names_the_secrets() {
    let helpdesk = crate::support::Helpdesk::demo();
    let connect = |settings: &[(&str, &str)]| {
        let flags =
            "connect cursor --agent support --max-pending 7 --sync-interval 0 --hidden-functions tag_get,tag_list";
        let mut command = helpdesk.command(&Vec::from_iter(flags.split(' ')));
        let done = crate::support::Finished::of(command.envs(settings.iter().copied()));
        let warnings = done.err.clone();
        (serde_json::from_str::<Value>(&done.stdout()).unwrap()["mcpServers"]["tickets"]["env"].take(), warnings)
    };
    let collector = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    let settings = [
        ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20hunter2"),
        ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", "x-team=hunter2"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint),
        ("OTEL_TRACES_SAMPLER", "always_off"),
        ("TICKETS_LOG_FORMAT", "json"),
        ("NO_PROXY", "intranet.example"),
        ("PGAPPNAME", "desk"),
    ];
    let (env, warnings) = connect(&[&settings[..], &[("PGPASSFILE", "passwords"), ("UNRELATED", "x")]].concat());
    let flags = [
        ("TICKETS_MAX_PENDING", "7"),
        ("TICKETS_SYNC_INTERVAL", "0"),
        ("TICKETS_HIDDEN_FUNCTIONS", "tag_get,tag_list"),
    ];
    for (name, value) in settings.into_iter().chain(flags) {
        assert_eq!(env[name], value, "{name}");
    }
    assert_eq!(env["PGPASSFILE"], json!(helpdesk.folder.path().canonicalize().unwrap().join("passwords")));
    for name in ["DATABASE_OWNER_URL", "UNRELATED", "TICKETS_APPROVAL_SECONDS"] {
        assert!(env.get(name).is_none(), "{name}");
    }
    let secrets = [settings[0].0, settings[1].0, "DATABASE_URL"];
    assert!(secrets.iter().all(|name| warnings.contains(name)) && !warnings.contains("hunter2"), "{warnings}");
    assert!(!connect(&settings[..2]).0.to_string().contains("hunter2"), "with no receiver, it needs no headers");
}
