// The pages of agents: the list, the chat, memories, and the consent screen.
import { api, part } from "./api.js";
import { $, leave, localTimes, on, sendOnEnter, sleep, toast } from "./app.js";

const path = `/agents/${$("#agent")?.dataset.id}`;

// While the work runs, the form's button says so.
function onSlowSubmit(form, work) {
  on(form, "submit", async () => {
    const button = form.querySelector("[data-busy]");
    const label = button.textContent;
    button.textContent = button.dataset.busy;
    try {
      await work();
    } finally {
      button.textContent = label;
    }
  });
}

// For work that was begun before this page was loaded. `what` is a field of the agent.
async function untilOver(what) {
  while ((await api("GET", path).catch(() => ({ [what]: true })))[what]) await sleep(1000);
}

on($("#create-agent"), "submit", async () => leave(`/agents/${(await api("POST", "/agents", { name: $("#name").value })).id}`));
on($("#edit-agent"), "submit", async () => {
  $("h1").textContent = (await api("PATCH", path, { name: $("#name").value, instructions: $("#instructions").value })).name;
  $("#saved").textContent = "Saved.";
});
on($("#edit-agent"), "input", () => ($("#saved").textContent = ""));
on($("#delete-agent"), "click", async () => {
  await api("DELETE", path);
  await leave("/agents");
});
for (const button of document.querySelectorAll("[data-agree], [data-withdraw]")) {
  on(button, "click", async () => {
    await api("agree" in button.dataset ? "PUT" : "DELETE", `${path}/accounts/${button.closest("[data-account]").dataset.account}`);
    await leave();
  });
}

const toEnd = () => $("#chat") && ($("#scroller").scrollTop = $("#scroller").scrollHeight);
async function showChat() {
  const entries = await api("GET", `${path}/chat`);
  $("#entries").innerHTML = entries.map((entry) => entry.html).join("");
  if (entries.length) $("#no-chat")?.remove();
  localTimes();
  toEnd();
  return entries;
}
onSlowSubmit($("#chat"), async () => {
  const text = $("#message").value;
  await api("POST", `${path}/chat`, { text });
  await showChat();
  $("#message").value = $("#message").value.replace(text, "");
});
sendOnEnter($("#message"));
on($("#clear-chat"), "click", async () => {
  await api("DELETE", `${path}/chat`);
  await leave();
});
if ($("#answering")) {
  const last = $("#entries").lastElementChild;
  untilOver("answering").then(async () => {
    const asked = last?.matches(".message") && last.querySelector("time").dateTime;
    const entries = await showChat();
    $("#answering").remove();
    if (!asked || entries.some((entry) => entry.time === asked)) return;
    $("#message").value ||= last.querySelector(".prose").textContent.trim();
    toast("No reply came to your last message. Send it again to see why.");
  });
}
toEnd();

on($("#add-memory"), "submit", async () => {
  await api("POST", `${path}/memories`, { text: $("#note").value, tier: $("#working").checked ? "working" : "recall" });
  await leave(`${path}/memory`);
});
on($("#memories"), "click", async ({ target }) => {
  if (!target.dataset.memory) return;
  await api("DELETE", `${path}/memories/${target.dataset.memory}`);
  await leave();
});

async function showCatalog() {
  $("#catalog").innerHTML = await part(`${path}/catalog`);
  localTimes();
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
    await leave();
  });
}
if ($("#catalog")) showCatalog().catch((error) => ($("#catalog p").textContent = error.message));
on($("#revoke-seed"), "click", async () => {
  await api("DELETE", `${path}/memory/seed/github`);
  delete sessionStorage.seededBefore;
  await leave();
});
const seededAt = $("#seed-page")?.dataset.seededAt;
if ($("#seeding")) {
  untilOver("seeding").then(() => {
    sessionStorage.seededBefore = seededAt;
    leave();
  });
} else if (seededAt !== undefined) {
  if (sessionStorage.seededBefore === seededAt) toast("The seed did not finish, so nothing was stored. You can try again.");
  delete sessionStorage.seededBefore;
}
