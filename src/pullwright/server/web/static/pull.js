// A pull request's row and popover: its live checks, and auto-fix.
import { api } from "./api.js";
import { $, element, on, saveSwitch, setWhyNot } from "./app.js";

const KINDS = { success: "done", neutral: "done", skipped: "", pending: "waiting", action_required: "waiting", unreadable: "" };
const kindOf = ({ result }) => KINDS[result] ?? "failed";
const [OPEN_EVERY_MS, CLOSED_EVERY_MS] = [3000, 10000];

function checkRow(check) {
  const row = element("li", { className: "row" });
  row.append(
    element(check.url ? "a" : "span", { textContent: check.name, ...(check.url && { href: check.url }) }),
    element("span", { textContent: check.result.replace("_", " "), className: `badge ${kindOf(check)}` }),
  );
  return row;
}

function showChecks({ branch, checks }) {
  $("#branch").textContent = branch;
  $("#checks").replaceChildren(...(checks.length ? checks.map(checkRow) : [element("li", { textContent: "None yet.", className: "muted" })]));
  const count = (kind) => checks.filter((check) => kindOf(check) === kind).length;
  const [kind, word] = count("failed") ? ["failed", "failing"] : count("waiting") ? ["waiting", "running"] : ["done", "passed"];
  Object.assign($("#standing"), { hidden: !count(kind), textContent: `${count(kind)} ${word}`, className: `badge ${kind}` });
}

// Returns the function that shows the thread's newest state. `onChange` is given the state after an action.
export function startPull(path, onChange) {
  const [popover, autofix] = [$("#pull-popover"), $("#autofix")];
  let thread, shown, hasFailures = true, askedAt = 0, isAsking = false;

  function showSwitch(isOn) {
    $(".pull-row .wrench").hidden = !isOn;
    const hasWork = hasFailures || thread.autofix_open_comments || Object.values(thread.outcomes).includes("open");
    const why = thread.cannot.fix_now ?? (hasWork ? "" : "There is no failing check, open comment or open finding to fix.");
    setWhyNot($("#fix-now"), why);
    $("#why-no-fix").textContent = why;
  }

  function show(next) {
    thread = next;
    if (!autofix) return;
    $("#turns").textContent = `${thread.autofix_turns} of ${thread.autofix_turn_limit} turns used`;
    autofix.disabled = Boolean(thread.cannot[thread.autofix ? "message" : "autofix"]);
    if (!autofix.dataset.saving) showSwitch((autofix.checked = thread.autofix));
  }

  async function refreshChecks() {
    if (isAsking) return;
    isAsking = true;
    try {
      const found = await api("GET", `${path}/checks`);
      hasFailures = found.checks.some((check) => kindOf(check) === "failed");
      if (shown !== JSON.stringify(found)) showChecks(found);
      shown = JSON.stringify(found);
      show(thread);
    } catch (error) {
      [shown, $("#standing").hidden] = [null, true];
      $("#checks").replaceChildren(element("li", { className: "bad", textContent: `The checks cannot be read. ${error.message}` }));
    }
    [isAsking, askedAt] = [false, Date.now()];
  }

  on(popover, "toggle", ({ newState }) => {
    if (newState !== "open") return;
    const button = $("[popovertarget]").getBoundingClientRect();
    Object.assign(popover.style, { left: `clamp(0.5rem, 100vw - 26rem, ${button.left}px)`, bottom: `${innerHeight - button.top + 6}px` });
    return refreshChecks();
  });
  on(autofix, "change", () => saveSwitch(autofix, async (enabled) => onChange(await api("PUT", `${path}/autofix`, { enabled })), showSwitch));
  on($("#fix-now"), "click", async () => {
    onChange(await api("PUT", `${path}/autofix`, { enabled: true, now: true }));
    popover.hidePopover();
  });
  setInterval(() => {
    const everyMs = popover.matches(":popover-open") ? OPEN_EVERY_MS : CLOSED_EVERY_MS;
    if (!document.hidden && Date.now() - askedAt > everyMs) refreshChecks();
  }, 500);
  return show;
}
