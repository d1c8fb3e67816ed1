//! One conversation. An answer runs in a task of its own, so a page that reloads can pick it up again.

use std::sync::Arc;

use axum::http::StatusCode;
use futures_util::{Stream, stream};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, oneshot, watch};

use super::problem::Problem;
use super::updates;
use crate::agent::Agent;
use crate::answer::Event;
use crate::conversation::Conversation;

/// A conversation of this size takes no more questions.
const FULL_BYTES: usize = 1 << 20;
/// An answer that takes it this far is stopped.
const MAX_BYTES: usize = 2 * FULL_BYTES;

#[derive(Default)]
pub struct Chat {
    record: watch::Sender<Record>,
    /// Dropping it stops the answer that is under way.
    keep_answering: Option<oneshot::Sender<()>>,
}

#[derive(Default)]
struct Record {
    /// All that the page has been told, masked.
    lines: String,
    is_answering: bool,
    /// What the model remembers.
    conversation: Conversation,
}

/// Ends the answer however its task ends, so that no reader waits for ever.
struct Answering(watch::Sender<Record>);

impl Chat {
    /// Starts an answer, and follows it.
    pub fn ask(
        &mut self,
        agent: Arc<Agent>,
        question: String,
        turn: OwnedSemaphorePermit,
    ) -> Result<impl Stream<Item = String> + use<>, Problem> {
        let conflict = |message| Err(Problem::new(StatusCode::CONFLICT, message));
        let start = match &*self.record.borrow() {
            Record { is_answering: true, .. } => return conflict("An answer is under way. Wait for it, or stop it."),
            Record { lines, .. } if lines.len() >= FULL_BYTES => {
                return conflict("This conversation is full. Start a new one.");
            }
            Record { lines, .. } => lines.len(),
        };
        self.record.send_modify(|record| record.is_answering = true);
        let (answering, (keep_answering, stopped)) = (Answering(self.record.clone()), oneshot::channel());
        self.keep_answering = Some(keep_answering);
        tokio::spawn(async move {
            answering.run(&agent, &question, stopped).await;
            drop(turn);
        });
        Ok(self.follow(start))
    }

    pub fn stop(&mut self) {
        self.keep_answering = None;
    }

    /// The record from byte `start`, until no answer is under way.
    pub fn follow(&self, start: usize) -> impl Stream<Item = String> + use<> {
        stream::unfold((self.record.subscribe(), start), |(mut changes, sent)| async move {
            let has_news = |record: &Record| record.lines.len() > sent || !record.is_answering;
            let news = changes.wait_for(has_news).await.ok()?.lines[sent..].to_owned();
            let sent = sent + news.len();
            (!news.is_empty()).then_some((news, (changes, sent)))
        })
    }
}

impl Answering {
    async fn run(&self, agent: &Agent, question: &str, stopped: oneshot::Receiver<()>) {
        let guardrails = &agent.profile.guardrails;
        self.tell(&updates::question(guardrails, question));
        let (mut conversation, mut changes) = (self.0.borrow().conversation.clone(), self.0.subscribe());
        let too_long = async { drop(changes.wait_for(|record| record.lines.len() > MAX_BYTES).await) };
        let mut on_event = |event: Event<'_>| self.tell(&updates::event(guardrails, &event));
        let ending = tokio::select! {
            biased;
            _ = stopped => updates::cut_short("Stopped."),
            () = too_long => updates::cut_short("This answer grew too long. Start a new conversation, and ask for less."),
            answer = agent.answer(&mut conversation, question, &mut on_event) => updates::done(guardrails, &answer),
        };
        self.0.send_modify(|record| record.conversation = conversation);
        self.tell(&ending);
    }

    fn tell(&self, update: &Value) {
        self.0.send_modify(|record| record.lines += &format!("{update}\n"));
    }
}

impl Drop for Answering {
    fn drop(&mut self) {
        self.0.send_modify(|record| record.is_answering = false);
    }
}
