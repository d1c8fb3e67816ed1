//! Getting one reply from the model, in as many tries as its failures deserve.

use std::time::Duration;

use super::{Turn, millis_since};
use crate::agent::Agent;
use crate::answer::{Event, ModelUse, Stop, Timing};
use crate::conversation::UNTRUSTED_NOTE;
use crate::model::{Failure, Prompt, Reply};
use crate::traces::Spans;

impl Turn<'_> {
    pub(super) async fn ask_model(&mut self) -> Result<Reply, Stop> {
        let guardrails = &self.agent.profile.guardrails;
        let mut tries = 1;
        loop {
            let failure = match self.try_model().await.map_err(anyhow::Error::downcast::<Failure>) {
                Ok(reply) => return Ok(reply),
                Err(Ok(failure)) => failure,
                Err(Err(other)) => return Err(Stop::Failed(guardrails.mask(&format!("{other:#}")))),
            };
            let time_allowed = Duration::from_secs(self.agent.profile.limits.max_seconds.into());
            let time_left = time_allowed.saturating_sub(self.started.elapsed());
            // Another try would show its text after this one's.
            let Some(pause) = failure.pause_after(tries, time_left).filter(|_| self.said.is_empty()) else {
                if failure.is_about_size() {
                    self.conversation.drop_long_results();
                }
                return Err(Stop::Failed(guardrails.mask(&failure.after(tries).to_string())));
            };
            tracing::warn!("{}. Trying again in {:.1} s", guardrails.mask(&failure.what), pause.as_secs_f64());
            tries += 1;
            (self.on_event)(Event::Retrying { next_try: tries, pause });
            tokio::time::sleep(pause).await;
        }
    }

    async fn try_model(&mut self) -> anyhow::Result<Reply> {
        let Agent { profile, toolbox, .. } = self.agent;
        let own = profile.config.system_prompt.as_deref().unwrap_or_default().trim();
        let (today, decided) = (chrono::Utc::now().date_naive(), self.conversation.requests.summary());
        let system = format!("{own}\n\n{UNTRUSTED_NOTE} Today is {today} (UTC).\n\n{decided}");
        let prompt = Prompt {
            system: system.trim(),
            messages: &self.conversation.messages,
            tools: &toolbox.shown,
            operations: &toolbox.operations,
            surface: &toolbox.surface,
        };
        let timing = Timing { start: millis_since(self.started), millis: 0.0 };
        self.answer.model_calls.push(ModelUse {
            timing,
            prompt_bytes: prompt.bytes(),
            usage: None,
            has_replied: false,
        });
        let masking = self.masking.insert(profile.guardrails.stream());
        let mut on_text = |piece: &str| {
            self.said.push_str(piece);
            let shown = masking.push(piece);
            if !shown.is_empty() {
                (self.on_event)(Event::Text(&shown));
            }
        };
        let span = Spans(self.agent).model();
        let reply =
            profile.model.reply(prompt, &mut on_text).await.map_err(|error| match error.downcast::<Failure>() {
                Ok(failure) => failure.quoting(|detail| profile.guardrails.mask(detail)).into(),
                Err(other) => other,
            });
        Spans(self.agent).end_model(span, &reply);
        self.end_model_call(reply.as_ref().ok());
        reply
    }

    pub(super) fn abandon_model_call(&mut self) {
        self.end_model_call(None);
    }

    fn end_model_call(&mut self, reply: Option<&Reply>) {
        let (Some(masking), Some(call)) = (self.masking.take(), self.answer.model_calls.last_mut()) else { return };
        call.timing.millis = millis_since(self.started) - call.timing.start;
        (call.has_replied, call.usage) = (reply.is_some(), reply.and_then(|reply| reply.usage));
        let rest = if reply.is_some() { masking.finish() } else { masking.break_off() };
        if !rest.is_empty() {
            (self.on_event)(Event::Text(&rest));
        }
    }
}
