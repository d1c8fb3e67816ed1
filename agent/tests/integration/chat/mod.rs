//! The chat page as plain HTTP. scripts/checks/chat.py drives it in Chromium.

mod conversations;
mod decisions;
mod formatting;
mod people;
mod unfinished;

use std::process::Command;

use reqwest::{Method, RequestBuilder};
use tickets_testing::browser::{Browser, Page, between};
use tickets_testing::receiver::eventually;

use crate::support::model::{MockModel, Reply};
use crate::support::*;

const CONVERSATION: &str = "/api/conversation";
const REFUNDS: &str = "Which tickets have had refund updates?";

/// A running `tickets-agent serve`.
struct ChatSite {
    running: Running,
}

impl ChatSite {
    /// With the scripted model, unless given another.
    fn start(stack: &Stack, agent: &str, key: &str, model: Option<&MockModel>) -> Self {
        Self::of(&mut Self::command(stack, agent, key, model))
    }

    fn command(stack: &Stack, agent: &str, key: &str, model: Option<&MockModel>) -> Command {
        let mut serve = stack.agent(key, &["serve", "--bind", "127.0.0.1:0", "--agent", agent]);
        serve.envs(model.into_iter().flat_map(MockModel::settings));
        serve
    }

    fn of(serve: &mut Command) -> Self {
        Self { running: Running::announcing(serve, "Chat page: ", "/signin/link") }
    }

    fn link(&self) -> String {
        let rest_of_line =
            || between(&self.running.log(), &format!("Chat page: {}", self.running.url), "\n").map(str::to_owned);
        std::iter::repeat_with(rest_of_line).flatten().next().unwrap()
    }

    async fn by_link(&self) -> Browser {
        let mut browser = Browser::new(&self.running);
        assert_eq!(browser.get(&self.link()).await.headers["location"], "/");
        assert_mentions(&browser.get("/").await.text, &["Sign out"]);
        browser
    }
}

fn site_of(agent: &str, model: Option<&MockModel>) -> (ChatSite, Stack) {
    let stack = Stack::demo();
    (ChatSite::start(&stack, agent, &stack.helpdesk.key(&format!("--agent {agent}")), model), stack)
}

/// A request as the page's script makes it.
fn api(browser: &Browser, method: Method, path: &str) -> RequestBuilder {
    browser.request(method, path).header("X-CSRF-Token", &browser.csrf)
}

fn asking(browser: &Browser, question: &str) -> RequestBuilder {
    api(browser, Method::POST, CONVERSATION).json(&json!({ "question": question }))
}

async fn ask(browser: &mut Browser, question: &str) -> Vec<Value> {
    updates(&browser.send(asking(browser, question)).await)
}

async fn replay(browser: &mut Browser) -> Page {
    browser.send(api(browser, Method::GET, CONVERSATION)).await
}

#[track_caller]
fn updates(page: &Page) -> Vec<Value> {
    assert_eq!(page.status, 200, "{}", page.text);
    page.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn all(updates: &[Value], kind: &str) -> Value {
    updates.iter().filter(|update| update["type"] == kind).cloned().collect()
}

#[track_caller]
fn first<'a>(updates: &'a [Value], kind: &str) -> &'a Value {
    updates.iter().find(|update| update["type"] == kind).unwrap_or_else(|| panic!("no {kind} in {updates:?}"))
}

#[tokio::test]
async fn headers_over_32_kib_get_431() {
    let (site, _stack) = site_of("support", None);
    for (bytes, status) in [(32_000, 200), (33_000, 431), (40_000, 431)] {
        let get = plain_http().build().unwrap().get(format!("{}/health", site.running.url));
        assert_eq!(get.header("x-padding", "x".repeat(bytes)).send().await.unwrap().status(), status);
    }
}
