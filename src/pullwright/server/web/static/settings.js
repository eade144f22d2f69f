// The settings page.
import { $, api, on, onSwitch } from "./app.js";

for (const input of document.querySelectorAll("[data-repository]")) {
  onSwitch(input, (wanted) => api("PUT", `/repositories/${input.dataset.repository}`, { autofix_default: wanted }));
}
on($("#create-app"), "submit", async ({ target: form }) => {
  const { action, manifest } = await api("POST", "/setup/manifest", { organization: $("#organization").value });
  form.action = action;
  form.elements.manifest.value = manifest;
  form.submit();
});
on($("#create-token"), "submit", async ({ target: form }) => {
  const { id, token } = await api("POST", "/tokens", { label: $("#label").value });
  const row = Object.assign(document.createElement("li"), { className: "row" });
  const revoke = Object.assign(document.createElement("button"), { textContent: "Revoke" });
  revoke.dataset.revoke = id;
  row.append(Object.assign(document.createElement("span"), { textContent: $("#label").value }), revoke);
  $("#tokens").append(row);
  $("#new-token").hidden = false;
  $("#new-token code").textContent = token;
  form.reset();
});
on($("#tokens"), "click", async ({ target }) => {
  if (!target.dataset.revoke) return;
  await api("DELETE", `/tokens/${target.dataset.revoke}`);
  target.closest("li").remove();
  $("#new-token").hidden = true;
});
on($("#rules"), "click", async ({ target }) => {
  if (!target.dataset.rule) return;
  await api("DELETE", target.dataset.rule);
  target.closest("li").remove();
});

function reloadAtTheCard() {
  location.hash = "connected-accounts";
  location.reload();
}
on($("#connect-token"), "submit", async () => {
  await api("POST", "/auth/github/token", { token: $("#github-token").value });
  reloadAtTheCard();
});
on($("#disconnect"), "click", async () => {
  sessionStorage.disconnected = JSON.stringify(await api("DELETE", "/auth/github/disconnect"));
  reloadAtTheCard();
});
if (sessionStorage.disconnected && $("#disconnected")) {
  const { deleted, revoke_url: href } = JSON.parse(sessionStorage.disconnected);
  delete sessionStorage.disconnected;
  $("#disconnected").append(`Disconnected. Seeded memories deleted: ${deleted}. `);
  if (href) $("#disconnected").append(Object.assign(document.createElement("a"), { href, textContent: "The token works until you revoke it on GitHub." }));
  $("#disconnected").hidden = false;
}
