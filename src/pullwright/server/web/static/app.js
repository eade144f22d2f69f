// What every page has: the API, the sidebar, and messages.
export const $ = (selector) => document.querySelector(selector);

let csrf;
export async function api(method, path, body) {
  const headers = { "content-type": "application/json" };
  if (method !== "GET") headers["x-csrf-token"] = csrf ??= (await api("GET", "/csrf-token")).token;
  const response = await fetch(`/api${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.status === 401) location.assign("/sign-in");
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Error(answer?.message ?? `The server answered ${response.status}.`);
  return answer;
}

let toastTimer;
export function toast(message) {
  $("#toast").textContent = message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 8000);
}

// A failure is shown, and a form does not leave the page.
export function on(element, type, handler) {
  element?.addEventListener(type, async (event) => {
    if (type === "submit") event.preventDefault();
    try {
      await handler(event);
    } catch (error) {
      toast(error.message);
    }
  });
}

// The switch flips at once, and falls back if the server refuses.
export function onSwitch(input, save, show = () => {}) {
  on(input, "change", async () => {
    const wanted = input.checked;
    input.dataset.saving = "true";
    show(wanted);
    try {
      await save(wanted);
    } catch (error) {
      show((input.checked = !wanted));
      throw error;
    } finally {
      delete input.dataset.saving;
    }
  });
}

export function sendOnEnter(textarea) {
  on(textarea, "keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    textarea.form.requestSubmit();
  });
}

export function localTimes() {
  for (const time of document.querySelectorAll("time:not([title])")) {
    time.title = time.textContent;
    time.textContent = new Date(time.dateTime).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
  }
}

let listed, asked = 0;
export async function refreshSidebar() {
  const mine = ++asked;
  const query = new URLSearchParams({ q: $("#search").value, archived: $("#archived").checked, current: document.body.dataset.current });
  const html = await fetch(`/parts/sidebar?${query}`).then((each) => each.ok && each.text(), () => null);
  if (!html || html === listed || mine !== asked) return;
  const focused = document.activeElement.closest("#threads a")?.href;
  $("#threads").innerHTML = listed = html;
  [...$("#threads").querySelectorAll("a")].find((each) => each.href === focused)?.focus();
}

on($("#search"), "input", refreshSidebar);
on($("#archived"), "change", refreshSidebar);
setInterval(() => document.hidden || refreshSidebar(), 3000);
on(document, "keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea")) return;
  event.preventDefault();
  $("#search").focus();
});
on($("#sign-out"), "click", async () => {
  await api("POST", "/sign-out");
  location.assign("/sign-in");
});
on($("#open-thread"), "submit", async () => {
  location.assign(`/threads/${(await api("POST", "/threads", { ref: $("#ref").value })).id}`);
});
localTimes();
