// A thread's page: the live transcript, its state, and the composer.
import { api } from "./api.js";
import { $, leave, localTimes, on, refreshSidebar, sendOnEnter, setWhyNot, sleep } from "./app.js";
import { startPull } from "./pull.js";

const OUTCOMES = JSON.parse($("#thread").dataset.outcomes);
const FIX_STATES = { held: "waiting for approval", approved: "approved", delivered: "approved", rejected: "rejected", outdated: "outdated" };
let thread = JSON.parse($("#thread").dataset.thread);
let cursor = $("#thread").dataset.cursor;
const path = `/threads/${thread.id}`;
const [entries, scroller] = [$("#entries"), $("#scroller")];
const showPull = $("#pull-popover") ? startPull(path, show) : () => {};
const setBadge = (badge, text, kind) => Object.assign(badge, { textContent: text, className: `badge ${kind}`, hidden: false });

function show(next) {
  if (["state", "autofix", "title", "waiting_for"].some((name) => next[name] !== thread[name])) refreshSidebar();
  thread = next;
  $("h1").textContent = $("h1").title = thread.title || "Untitled";
  if (thread.waiting_for) setBadge($("#state"), `waiting for ${thread.waiting_for}`, "waiting");
  else setBadge($("#state"), thread.state, thread.state);
  $("#shadow").hidden = !thread.shadow;
  if ($("#cost")) {
    $("#cost").textContent = `$${thread.cost_usd.toFixed(2)}`;
    $("#reserved").textContent = thread.reserved_usd ? `, $${thread.reserved_usd.toFixed(2)} reserved` : "";
  }
  if ($("#archive")) {
    $("#stop").hidden = thread.state !== "working" && !thread.waiting_for;
    $("#archive").textContent = thread.archived ? "Unarchive" : "Archive";
    setWhyNot($("#review"), thread.cannot.review);
  }
  showFixes();
  for (const badge of entries.querySelectorAll("[data-outcome]")) {
    const outcome = thread.outcomes[badge.dataset.outcome];
    if (outcome) setBadge(badge, OUTCOMES[outcome], outcome);
  }
  showPull(thread);
}

function showFixes() {
  for (const badge of entries.querySelectorAll("[data-fix-state]")) {
    const state = thread.fixes[badge.dataset.fixState];
    if (state) setBadge(badge, FIX_STATES[state], state === "held" ? "waiting" : "");
  }
  // A fix whose push was refused is shown a second time, and is decided there.
  const rows = [...entries.querySelectorAll("[data-fix]")];
  for (const row of rows) {
    const isLast = row === rows.findLast((other) => other.dataset.fix === row.dataset.fix);
    row.hidden = !isLast || thread.fixes[row.dataset.fix] !== "held" || Boolean(thread.cannot.reject);
    setWhyNot(row.querySelector("[data-decide=approve]"), thread.cannot.approve);
    row.querySelector(".why").textContent = thread.cannot.approve ?? "";
  }
}

// Put each entry at its place in time. One that is older than all that is shown is left to "Show earlier".
function insert(news, { isLive }) {
  for (const { seq, html } of news) {
    if (entries.querySelector(`[data-seq="${seq}"]`)) continue;
    const added = document.createRange().createContextualFragment(html).firstElementChild;
    const isLater = ({ dataset }) => (dataset.second - added.dataset.second || dataset.seq - seq) > 0;
    const next = [...entries.children].find(isLater) ?? null;
    if (isLive && next && next === entries.firstElementChild && $("#earlier")?.hidden === false) continue;
    entries.insertBefore(added, next);
  }
  localTimes();
}

async function follow() {
  for (let isCutOff = false; ; ) {
    try {
      const query = new URLSearchParams({ after: cursor, while_state: isCutOff ? "" : thread.state, revision: thread.revision });
      const news = await api("GET", `${path}/entries?${query}`);
      const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 120;
      insert(news.entries, { isLive: true });
      [cursor, isCutOff] = [news.cursor, false];
      show(news.thread);
      if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
    } catch (error) {
      if (error.status === 404) return leave();
      isCutOff = true;
      const what = { github_error: "GitHub", unavailable: "the database" }[error.code] ?? "the server";
      setBadge($("#state"), `waiting for ${what}`, "waiting");
      await sleep(2000);
    }
    // A browser has few connections to one server, so a hidden tab holds none.
    if (document.hidden) await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
  }
}

on($("#composer"), "submit", async () => {
  const text = $("#message").value;
  if (!text.trim()) return;
  $("#message").value = "";
  try {
    await api("POST", `${path}/messages`, { text });
  } catch (error) {
    $("#message").value ||= text;
    throw error;
  }
  scroller.scrollTop = scroller.scrollHeight;
});
sendOnEnter($("#message"));
on($("#stop"), "click", () => api("POST", `${path}/stop`));
on($("#review"), "click", () => api("POST", `${path}/review`));
on($("#archive"), "click", async () => show(await api("PATCH", path, { archived: !thread.archived })));
on(entries, "click", async ({ target }) => {
  const decision = target.dataset.decide;
  if (!decision || (decision === "reject" && !confirm("Reject this patch? Nobody can approve it after that."))) return;
  show(await api("POST", `${path}/${decision}`, { fix: target.closest("[data-fix]").dataset.fix }));
});
on($("#earlier"), "click", async () => {
  const earlier = (await api("GET", `${path}/entries?order=time&before=${entries.firstElementChild.dataset.seq}&limit=200`)).entries;
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  insert(earlier, { isLive: false });
  $("#earlier").hidden = earlier.length < 200;
  show(thread);
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
});

show(thread);
scroller.scrollTop = scroller.scrollHeight;
follow();
