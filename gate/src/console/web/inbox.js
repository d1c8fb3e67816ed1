// Selects many requests at once, and keeps the list true while it is open. Without this script each one can still be
// ticked and decided.
"use strict";

const PULSE_MS = 2000;
const ROWS_AT_ONCE = 100;
const form = document.getElementById("decide");
const [arrived, notice] = ["arrived", "notice"].map((id) => document.getElementById(id));
const all = (selector, scope = document) => [...scope.querySelectorAll(selector)];
const boxesIn = (scope) => all(`${scope} input[name=id]:enabled`);
const membersOf = (box) => boxesIn(box.dataset.selects).filter((it) => box.closest(".group") || !it.closest(".doubtful"));
let lastClicked = null;

function refresh() {
  for (const control of all(".scripted")) control.hidden = false;
  for (const box of all("[data-selects]")) {
    const members = membersOf(box);
    box.checked = members.length > 0 && members.every((member) => member.checked);
    box.indeterminate = !box.checked && members.some((member) => member.checked);
  }
  const selected = boxesIn("#decide").filter((box) => box.checked);
  const warned = selected.filter((box) => box.closest(".warned, .doubtful")).length;
  form.elements.selected.value = `${selected.length} selected${warned ? `, ${warned} with a warning` : ""}`;
  for (const button of form.elements.verdict) button.disabled = selected.length === 0;
}

form.addEventListener("click", ({ target, shiftKey }) => {
  let box = target;
  if (!target.closest("a, label, input, button") && getSelection().isCollapsed) {
    box = target.closest(".request")?.querySelector("input:enabled") ?? target;
    if (box !== target) box.checked = !box.checked;
  }
  let affected = box.dataset.selects && membersOf(box);
  if (box.name === "id") {
    const boxes = boxesIn("#decide");
    const ends = [box, shiftKey && boxes.includes(lastClicked) ? lastClicked : box].map((it) => boxes.indexOf(it));
    affected = boxes.slice(Math.min(...ends), Math.max(...ends) + 1);
    lastClicked = box;
  }
  if (!affected) return;
  for (const member of affected) member.checked = box.checked;
  refresh();
});

// J and K move between groups, and A goes to the buttons, so that nobody tabs through 200 rows.
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.name === "reason") return;
  const groups = all(".group");
  const step = { j: 1, k: -1 }[event.key];
  if (step) {
    const group = groups[groups.indexOf(document.activeElement.closest(".group")) + step];
    group?.scrollIntoView();
    group?.querySelector("input").focus();
  } else if (event.key === "a") {
    form.querySelector("[value=approve]").focus();
  }
});

// The buttons stay alive: a form that is sent twice does nothing twice, and the next pulse says how far it has got.
form.addEventListener("submit", (event) => {
  if (event.submitter.name === "verdict") form.elements.selected.value = "Working…";
});

function say(text, address) {
  Object.assign(notice, { textContent: text, href: address, hidden: false });
}
notice.addEventListener("click", () => (notice.hidden = true));

// The page allows no HTML from strings, but a document that was requested as one is fine.
function fetchRows(ids) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "document", onerror: reject, onabort: reject });
    request.onload = () => (request.status === 200 && request.responseURL.includes("/rows") ? resolve(request.response) : reject());
    request.open("GET", `/approvals/rows?ids=${ids}`);
    request.send();
  });
}

// Only the row's small print changes, so that nothing moves under the pointer.
function mark(row, kind, text) {
  row.classList.add(kind);
  for (const state of all(".state", row)) state.textContent = text;
  for (const box of all("input", row)) Object.assign(box, { checked: false, disabled: kind === "ended" });
}

const wordsOf = (row) => all(".change, .route", row).map((part) => part.textContent).join();
const number = (id) => Number(id.split("-")[1]);
let newest = null;
// While the server says that this holds, nothing has happened, and the database is left alone.
let quietMark = null;
const isQuiet = async () => quietMark && (await fetch("/quiet", { headers: { "Quiet-Mark": quietMark } })).status === 204;

async function pulse() {
  if (await isQuiet()) return;
  quietMark = null;
  const response = await fetch(`/approvals/pulse?entry=${form.dataset.entry}`, { redirect: "manual" });
  if (response.type === "opaqueredirect") return say("You are signed out. Sign in again", "/approvals");
  const { waiting, disturbed, ended, entry } = await response.json();
  const rows = new Map(all("[data-request]").map((row) => [row.dataset.request, row]));
  const still = new Set(waiting);
  for (const [id, row] of rows) {
    if (!still.has(id) && !row.matches(".ended")) mark(row, "ended", ended[id] ?? "no longer waiting");
  }

  // A run gives its reason after it has asked.
  const unexplained = waiting.filter((id) => rows.get(id)?.querySelector(".under-way"));
  const changed = [...new Set([...disturbed, ...unexplained])].filter((id) => rows.has(id) && !rows.get(id).matches(".doubtful"));
  for (let from = 0; from < changed.length; from += ROWS_AT_ONCE) {
    for (const fresh of all(".request", await fetchRows(changed.slice(from, from + ROWS_AT_ONCE)))) {
      const row = rows.get(fresh.id);
      const account = fresh.querySelector(".run:not(.under-way)");
      if (account) row.querySelector(".under-way")?.replaceWith(account);
      if (fresh.querySelector(".stale")) mark(row, "doubtful", "now stale");
      else if (fresh.querySelector(".held") && !row.querySelector(".held")) mark(row, "doubtful", "new message");
      else if (wordsOf(fresh) !== wordsOf(row)) mark(row, "doubtful", "changed: open it");
    }
  }
  form.dataset.entry = entry;

  // With several pages, the other pages' requests are not new.
  newest ??= "paged" in form.dataset ? Math.max(0, ...waiting.map(number)) : 0;
  const unseen = waiting.filter((id) => !rows.has(id) && number(id) > newest).slice(0, ROWS_AT_ONCE);
  if (unseen.length > 0) {
    const isFirst = rows.size === 0;
    arrived.append(...(await fetchRows(unseen)).body.children);
    for (const empty of all(".empty")) empty.remove();
    form.querySelector(".actions").hidden = false;
    if (!isFirst) say(`${boxesIn("#arrived").length} new below`, "#arrived");
  }
  document.getElementById("total").textContent = `${waiting.length} waiting`;
  document.title = document.title.replace(/\(\d+\)/, `(${waiting.length})`);
  refresh();
  if (unseen.length === 0) quietMark = response.headers.get("Quiet-Mark");
}

// A pulse that fails, as when the person stops the page or the server restarts, is simply followed by the next.
(async function keepUp() {
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? 10 * PULSE_MS : PULSE_MS));
    await pulse().catch(refresh);
  }
})();

window.addEventListener("pageshow", refresh);
// A server does not hear what other processes write while its database is asleep.
window.addEventListener("focus", () => (quietMark = null));
