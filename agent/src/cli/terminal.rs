//! `ask` and `chat`. The answer goes to stdout, and everything else to stderr.

use std::io::Write;

use anyhow::bail;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::agent::Agent;
use crate::answer::{Event, Stop, ToolUse};
use crate::conversation::Conversation;

pub async fn ask(agent: &Agent, question: &str) -> anyhow::Result<()> {
    eprintln!("Model: {}", agent.profile.model.name());
    match answer(agent, &mut Conversation::default(), question).await {
        Some(stop) => bail!("{}", printable(stop.reason())),
        None => Ok(()),
    }
}

pub async fn chat(agent: &Agent) -> anyhow::Result<()> {
    eprintln!("Model: {}. Ctrl-D ends the chat.", agent.profile.model.name());
    let (mut lines, mut conversation) = (BufReader::new(tokio::io::stdin()).lines(), Conversation::default());
    loop {
        eprint!("> ");
        let Some(question) = lines.next_line().await? else { return Ok(()) };
        if !question.trim().is_empty()
            && let Some(stop) = answer(agent, &mut conversation, &question).await
        {
            eprintln!("{}", printable(stop.reason()));
        }
    }
}

async fn answer(agent: &Agent, conversation: &mut Conversation, question: &str) -> Option<Stop> {
    let mut is_mid_line = false;
    let mut write = |text: Option<&str>| {
        let ending = if std::mem::replace(&mut is_mid_line, text.is_some()) { "\n" } else { "" };
        // A reader that has gone, as `head` does, is no reason to stop.
        let _ = write!(std::io::stdout(), "{}", text.unwrap_or(ending)).and_then(|()| std::io::stdout().flush());
    };
    let mut show = |event: Event<'_>| match event {
        Event::Text(text) => write(Some(&printable(text))),
        Event::ToolStarted(_) => write(None),
        Event::ToolFinished(used) => eprintln!("{}", printable(&agent.profile.guardrails.mask(&summary(used)))),
    };
    let answer = agent.answer(conversation, question, &mut show).await;
    write(None);
    answer.stopped
}

fn summary(used: &ToolUse) -> String {
    let outcome = used.result.as_ref().map_or_else(String::as_str, |_| "ok");
    format!("  {} {} ({:.0} ms): {outcome}", used.name, serde_json::json!(used.arguments), used.timing.millis)
}

/// Text from a ticket or a model, without the characters that steer a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}
