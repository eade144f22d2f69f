// The pages of agents: the list, the chat, memories, and the consent screen.
import { $, api, localTimes, on, sendOnEnter } from "./app.js";

const path = `/agents/${$("#agent")?.dataset.id}`;

// A form waits for one answer at a time, and its button says so.
function onSlowSubmit(form, work) {
  on(form, "submit", async () => {
    const button = form.querySelector("[data-busy]");
    if (form.ariaBusy) return;
    const label = button.textContent;
    [form.ariaBusy, button.textContent] = ["true", button.dataset.busy];
    try {
      await work();
    } finally {
      [form.ariaBusy, button.textContent] = [null, label];
    }
  });
}

on($("#create-agent"), "submit", async () => {
  location.assign(`/agents/${(await api("POST", "/agents", { name: $("#name").value })).id}`);
});
on($("#edit-agent"), "submit", async () => {
  $("h1").textContent = (await api("PATCH", path, { name: $("#name").value, instructions: $("#instructions").value })).name;
  $("#saved").textContent = "Saved.";
});
on($("#edit-agent"), "input", () => ($("#saved").textContent = ""));
on($("#delete-agent"), "click", async () => {
  if (!confirm("Delete this agent, its memories and its chat?")) return;
  await api("DELETE", path);
  location.assign("/agents");
});

const toEnd = () => $("#chat") && ($("#scroller").scrollTop = $("#scroller").scrollHeight);
onSlowSubmit($("#chat"), async () => {
  const text = $("#message").value;
  const entries = await api("POST", `${path}/chat`, { text });
  $("#entries").insertAdjacentHTML("beforeend", entries.map((each) => each.html).join(""));
  $("#message").value = $("#message").value.replace(text, "");
  $("#no-chat")?.remove();
  localTimes();
  toEnd();
});
sendOnEnter($("#message"));
on($("#clear-chat"), "click", async () => {
  if (!confirm("Delete all of this chat?")) return;
  await api("DELETE", `${path}/chat`);
  location.reload();
});
toEnd();

on($("#add-memory"), "submit", async () => {
  await api("POST", `${path}/memories`, { text: $("#note").value, tier: $("#working").checked ? "working" : "recall" });
  location.assign(`${path}/memory`);
});
on($("#memories"), "click", async ({ target }) => {
  if (!target.dataset.memory) return;
  await api("DELETE", `${path}/memories/${target.dataset.memory}`);
  location.reload();
});

const ticks = () => new FormData($("#seed"));
on($("#seed"), "change", ({ currentTarget: form }) => {
  const isFull = ticks().getAll("repos").length >= form.dataset.most;
  for (const row of form.querySelectorAll("li:has(input)")) {
    const [repo, readme] = row.querySelectorAll("input");
    repo.disabled = isFull && !repo.checked;
    readme.disabled = !repo.checked;
    readme.checked &&= repo.checked;
  }
  form.querySelector("button").disabled = !form.querySelector(":checked");
});
onSlowSubmit($("#seed"), async () => {
  const ticked = ticks();
  await api("POST", `${path}/memory/seed/github`, { include_profile: ticked.has("profile"), repos: ticked.getAll("repos"), readmes: ticked.getAll("readmes") });
  location.assign(`${path}/seed`);
});
on($("#revoke-seed"), "click", async () => {
  await api("DELETE", `${path}/memory/seed/github`);
  location.assign(`${path}/seed`);
});
