// Sends questions, and shows the updates that come back.

import { Turn } from "./turn.js";

const byId = (id) => document.getElementById(id);
const [question, turns, scroller, problem] = ["question", "turns", "scroller", "problem"].map(byId);
const csrf = document.querySelector("[name=csrf]").value;

/** Aborts the stream that is being shown. */
let following = null;

async function request(method, path, body, signal) {
  const headers = { "X-CSRF-Token": csrf, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { method, headers, body: JSON.stringify(body), signal });
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function report(error) {
  if (error.name === "AbortError") return;
  const unreachable = "The agent cannot be reached. Check that it is running, and load the page again.";
  problem.textContent = error instanceof TypeError ? unreachable : error.message;
  problem.hidden = false;
}

/** The updates in a response, as many at a time as have arrived. */
async function* batches(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const lines = (rest + read.value).split("\n");
    rest = lines.pop();
    yield lines.map((line) => JSON.parse(line));
  }
}

function setBusy(isBusy) {
  const hadFocus = document.activeElement === byId(isBusy ? "send" : "stop");
  byId("send").hidden = isBusy;
  byId("stop").hidden = !isBusy;
  if (hadFocus) question.focus();
}

/** Asks a question or, given none, replays the conversation. Resolves to its last turn. */
async function follow(asked) {
  following = new AbortController();
  problem.hidden = true;
  setBusy(true);
  let turn = null;
  try {
    const response = await request(asked ? "POST" : "GET", "conversation", asked, following.signal);
    // Only now, so that a refused question is not lost.
    if (asked?.question === question.value) question.value = "";
    for await (const updates of batches(response)) {
      let keepsUp = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 80;
      for (const update of updates) {
        if (update.type !== "question") {
          turn.apply(update);
          continue;
        }
        turn?.paint();
        turn = new Turn(update.text);
        turns.append(turn.node);
        byId("welcome").hidden = keepsUp = true;
      }
      turn?.paint();
      if (keepsUp) scroller.scrollTop = scroller.scrollHeight;
    }
  } catch (error) {
    report(error);
  }
  if (turn?.isWorking) turn.end("The connection was lost. Load the page again to see the rest.");
  byId("welcome").hidden = turns.hasChildNodes();
  following = null;
  setBusy(false);
  return turn;
}

async function ask(text) {
  if (following || !text.trim()) return;
  // A screen reader hears the whole answer once, not each piece.
  byId("announcer").textContent = "Working on it.";
  const turn = await follow({ question: text });
  byId("announcer").textContent = turn?.spoken ?? "";
}

const stop = () => following && request("POST", "stop").catch(report);

async function startAnew() {
  await request("DELETE", "conversation");
  following?.abort();
  turns.replaceChildren();
  problem.hidden = true;
  byId("welcome").hidden = false;
  byId("announcer").textContent = "New conversation.";
  question.focus();
}

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  ask(question.value);
});
question.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  ask(question.value);
});
for (const suggestion of byId("welcome").querySelectorAll("button")) {
  suggestion.addEventListener("click", () => {
    question.focus();
    ask(suggestion.textContent);
  });
}
// A card that opens near the bottom would otherwise open out of sight.
turns.addEventListener("toggle", ({ target }) => target.open && target.scrollIntoView({ block: "nearest" }), true);
document.addEventListener("keydown", (event) => event.key === "Escape" && stop());
byId("stop").addEventListener("click", stop);
byId("anew").addEventListener("click", () => startAnew().catch(report));

const narrow = matchMedia("(max-width: 48rem)");
narrow.onchange = () => (byId("about").open = !narrow.matches);
narrow.onchange();
follow();
