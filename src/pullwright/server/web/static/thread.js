// A thread's page: the live transcript, the composer, and a pull request's popover.
import { $, api, localTimes, on, onSwitch, refreshSidebar, sendOnEnter } from "./app.js";

let thread = JSON.parse($("#thread").dataset.thread);
let hasFailures = false;
const path = `/threads/${thread.id}`;
const [entries, scroller, autofix] = [$("#entries"), $("#scroller"), $("#autofix")];

function show(next) {
  if (next.state !== thread.state || next.autofix !== thread.autofix) refreshSidebar();
  thread = next;
  Object.assign($("#state"), { textContent: thread.state, className: `badge ${thread.state}` });
  $("#cost").textContent = `$${thread.cost_usd.toFixed(2)}`;
  $("#reserved").textContent = thread.reserved_usd ? `, $${thread.reserved_usd.toFixed(2)} reserved` : "";
  $("#stop").hidden = thread.state !== "working";
  $("#archive").textContent = thread.archived ? "Unarchive" : "Archive";
  for (const each of entries.querySelectorAll("[data-delivered]")) $(`[data-approve="${each.dataset.delivered}"]`)?.remove();
  if (!autofix) return;
  $("#turns").textContent = `${thread.autofix_turns} of ${thread.autofix_turn_limit} turns used`;
  if (!autofix.dataset.saving) showSwitch((autofix.checked = thread.autofix));
}

function showSwitch(isOn) {
  $(".pull-row .wrench").hidden = !isOn;
  $("#fix-now").hidden = !(isOn && (hasFailures || thread.autofix_open_comments));
}

async function follow() {
  for (;;) {
    try {
      const after = entries.lastElementChild?.dataset.seq ?? 0;
      const news = await api("GET", `${path}/entries?after=${after}&while_state=${thread.state}`);
      const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 120;
      entries.insertAdjacentHTML("beforeend", news.entries.map((each) => each.html).join(""));
      if (isAtEnd) scroller.scrollTop = scroller.scrollHeight;
      localTimes();
      show(news.thread);
    } catch {
      await new Promise((done) => setTimeout(done, 2000));
    }
    // A browser has few connections to one server, so a hidden tab holds none.
    if (document.hidden) await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
  }
}

function checkRow({ name, result, url }) {
  const kind = { success: "done", neutral: "done", skipped: "", pending: "waiting", action_required: "waiting", unreadable: "" }[result] ?? "failed";
  const row = Object.assign(document.createElement("li"), { className: "row" });
  row.append(
    Object.assign(document.createElement(url ? "a" : "span"), { textContent: name }, url && { href: url }),
    Object.assign(document.createElement("span"), { textContent: result.replace("_", " "), className: `badge ${kind}` }),
  );
  hasFailures ||= kind === "failed";
  return row;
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
on($("#archive"), "click", async () => show(await api("PATCH", path, { archived: !thread.archived })));
on(entries, "click", async ({ target }) => {
  if (!target.dataset.approve) return;
  await api("POST", `${path}/approve`, { fix: target.dataset.approve });
  target.remove();
});
on($("#earlier"), "click", async () => {
  const earlier = (await api("GET", `${path}/entries?before=${entries.firstElementChild.dataset.seq}&limit=200`)).entries;
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  entries.insertAdjacentHTML("afterbegin", earlier.map((each) => each.html).join(""));
  $("#earlier").hidden = earlier.length < 200;
  localTimes();
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
});
on($("#pull-popover"), "toggle", async ({ newState }) => {
  if (newState !== "open") return;
  const button = $("[popovertarget]").getBoundingClientRect();
  Object.assign($("#pull-popover").style, { left: `${button.left}px`, bottom: `${innerHeight - button.top + 6}px` });
  const { branch, checks } = await api("GET", `${path}/checks`);
  hasFailures = false;
  $("#branch").textContent = branch;
  $("#checks").replaceChildren(...(checks.length ? checks.map(checkRow) : [Object.assign(document.createElement("li"), { textContent: "None yet.", className: "muted" })]));
  showSwitch(autofix.checked);
});
onSwitch(autofix, async (enabled) => show(await api("PUT", `${path}/autofix`, { enabled })), showSwitch);
on($("#fix-now"), "click", async () => {
  show(await api("PUT", `${path}/autofix`, { enabled: true, now: true }));
  $("#pull-popover").hidePopover();
});

show(thread);
scroller.scrollTop = scroller.scrollHeight;
follow();
