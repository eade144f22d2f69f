// The settings page.
import { api, part } from "./api.js";
import { $, leave, localTimes, on, saveSwitch } from "./app.js";

// Draw a list again from the server's own page, and leave the rest of this one as it is.
async function redraw(selector) {
  const page = new DOMParser().parseFromString(await (await fetch("/settings")).text(), "text/html");
  $(selector).replaceChildren(...page.querySelector(selector).children);
  localTimes();
}

// A secret stays until it is dismissed, since it cannot be shown again.
function showSecret(place, words, secret) {
  const card = $("#secret").content.firstElementChild.cloneNode(true);
  card.querySelector("span span").textContent = words;
  card.querySelector("code").textContent = secret;
  on(card.querySelector("button"), "click", () => card.remove());
  place.append(card);
}

let shownSetup, changes = 0;
async function refreshSetup({ evenIfInUse = false } = {}) {
  const [changesBefore, html] = [changes, await part("/setup")];
  const isEdited = $("#organization")?.value || $("#setup [data-edited], #setup [data-saving]");
  const isInUse = isEdited || changes !== changesBefore || $("#setup :is(select, input:not([role=switch])):focus, #setup [aria-busy]");
  if (!evenIfInUse && (isInUse || html === shownSetup)) return;
  const focused = [...$("#setup").querySelectorAll("a, button, input, select")].indexOf(document.activeElement);
  $("#setup").innerHTML = shownSetup = html;
  $("#setup").querySelectorAll("a, button, input, select")[focused]?.focus();
  localTimes();
}
if ($("#setup")) setInterval(() => document.hidden || refreshSetup().catch(() => {}), 2000);

on($("#setup"), "change", async ({ target }) => {
  if (target.matches("select")) target.dataset.edited = "true";
  if (!target.dataset.repository) return;
  await saveSwitch(target, (wanted) => api("PUT", `/repositories/${target.dataset.repository}`, { autofix_default: wanted }));
  changes++;
});
on($("#setup"), "submit", async ({ target: form }) => {
  if (form.dataset.account) {
    await api("PUT", `/accounts/${form.dataset.account}/agent`, { agent: form.elements.agent.value || null });
    return refreshSetup({ evenIfInUse: true });
  }
  const { action, manifest } = await api("POST", "/setup/manifest", { organization: $("#organization").value });
  form.action = action;
  form.elements.manifest.value = manifest;
  form.submit();
});

const userPath = (target) => `/users/${encodeURIComponent(target.closest("li").dataset.user)}`;
on($("#add-user"), "submit", async ({ target: form }) => {
  const user = Object.fromEntries(new FormData(form));
  showSecret($("#new-links"), `Send this link to ${user.name}. It works once, within a day.`, (await api("POST", "/users", user)).link);
  form.reset();
  await redraw("#user-list");
});
on($("#user-list"), "change", async ({ target }) => {
  try {
    target.dataset.role = (await api("PATCH", userPath(target), { role: target.value })).role;
  } finally {
    target.value = target.dataset.role;
  }
});
on($("#user-list"), "click", async ({ target }) => {
  if (!target.matches("button")) return;
  await api("DELETE", userPath(target));
  target.closest("li").remove();
});

on($("#create-token"), "submit", async ({ target: form }) => {
  const label = $("#label").value;
  showSecret($("#new-tokens"), `Copy the token for ${label} now. It is not shown again.`, (await api("POST", "/tokens", { label })).token);
  form.reset();
  await redraw("#tokens");
});
on($("#tokens"), "click", async ({ target }) => {
  if (!target.dataset.revoke) return;
  await api("DELETE", `/tokens/${target.dataset.revoke}`);
  target.closest("li").remove();
});
on($("#rules"), "click", async ({ target }) => {
  if (!target.dataset.rule) return;
  await api("DELETE", target.dataset.rule);
  target.closest("li").remove();
});

function reloadAtTheCard() {
  location.hash = "connected-accounts";
  return leave();
}
on($("#connect-token"), "submit", async () => {
  await api("POST", "/auth/github/token", { token: $("#github-token").value });
  await reloadAtTheCard();
});
on($("#disconnect"), "click", async () => {
  sessionStorage.disconnected = JSON.stringify(await api("DELETE", "/auth/github/disconnect"));
  await reloadAtTheCard();
});
if ($("#give-token")?.hidden) {
  api("GET", "/auth/github/status?check=true").then(({ expired }) => ($("#give-token").hidden = !expired), () => {});
}
if (sessionStorage.disconnected && $("#disconnected")) {
  const { deleted, revoke_url: href } = JSON.parse(sessionStorage.disconnected);
  delete sessionStorage.disconnected;
  $("#disconnected").append(`Disconnected. Seeded memories deleted: ${deleted}. `);
  if (href) $("#disconnected").append(Object.assign(document.createElement("a"), { href, textContent: "The token works until you revoke it on GitHub." }));
  $("#disconnected").hidden = false;
}
