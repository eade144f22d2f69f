// What every page has: handlers that act once, messages, local times, and the sidebar.
import { api, part } from "./api.js";

export const $ = (selector) => document.querySelector(selector);
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
export const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
const localTime = (time) => new Date(time).toLocaleString([], { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
const withLocalTimes = (message) => message.replace(/\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)/g, localTime);

let toastTimer;
export function toast(message) {
  $("#toast").textContent = withLocalTimes(message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").textContent = ""), 8000);
}

function clearError(form) {
  form.querySelector(".field-error")?.remove();
  for (const field of form.querySelectorAll("[aria-invalid]")) field.ariaInvalid = null;
}

function showError(form, error) {
  form.append(element("p", { className: "field-error bad", role: "alert", textContent: withLocalTimes(error.message) }));
  if (error.status !== 400) return;
  const field = form.elements[error.field] ?? form.querySelector("input:not([type=hidden], [type=checkbox]), textarea");
  if (!(field instanceof Element)) return;
  field.ariaInvalid = "true";
  field.closest("label")?.append(form.lastElementChild);
  field.focus();
}

// A button or a form acts once at a time. A form does not leave the page, and shows its failure beside its field.
export function on(target, type, handler) {
  target?.addEventListener(type, async (event) => {
    const form = type === "submit" ? event.target : null;
    const actor = form ?? (type === "click" ? event.target.closest("button") : null);
    if (form) event.preventDefault();
    if (actor?.ariaBusy) return;
    if (actor) actor.ariaBusy = "true";
    if (form) clearError(form);
    try {
      await handler(event);
    } catch (error) {
      if (form) showError(form, error);
      else toast(error.message);
    } finally {
      if (actor) actor.ariaBusy = null;
    }
  });
}

// The second click of a double click may land on another row's button, so it is dropped before anything sees it.
// A button that cannot act says why, and one whose action cannot be undone asks first.
function screenClick(event) {
  const button = event.target.closest("button");
  if (!button) return;
  const { whyNot, confirm: question } = button.dataset;
  if (whyNot) toast(whyNot);
  if (whyNot || event.detail > 1 || (question && !confirm(question))) {
    event.preventDefault();
    event.stopPropagation();
  }
}

export function setWhyNot(button, why) {
  if (!button) return;
  button.dataset.whyNot = button.title = why ?? "";
  button.ariaDisabled = why ? "true" : null;
}

// Leave the page. The promise never settles, so whatever was pressed stays busy until the next page is there.
export function leave(url) {
  if (url) location.assign(url);
  else location.reload();
  return new Promise(() => {});
}

// The switch flips at once, and falls back if the server refuses.
export async function saveSwitch(input, save, show = () => {}) {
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
    time.textContent = localTime(time.dateTime);
  }
}

let listed, asked = 0;
export async function refreshSidebar() {
  const mine = ++asked;
  const query = new URLSearchParams({ q: $("#search").value, archived: $("#archived").checked, current: document.body.dataset.current });
  const html = await part(`/sidebar?${query}`).catch(() => null);
  if (!html || html === listed || mine !== asked) return;
  const focused = document.activeElement.closest("#threads a")?.href;
  $("#threads").innerHTML = listed = html;
  [...$("#threads").querySelectorAll("a")].find((link) => link.href === focused)?.focus();
}

function restoreSearch() {
  const { words = "", archived = false } = JSON.parse(sessionStorage.search ?? "{}");
  [$("#search").value, $("#archived").checked] = [words, archived];
  if (!words && !archived) return;
  $("#threads").replaceChildren();
  refreshSidebar();
}

document.addEventListener("click", screenClick, { capture: true });
document.addEventListener("input", ({ target }) => target.form && clearError(target.form));
on($(".filter"), "input", () => {
  sessionStorage.search = JSON.stringify({ words: $("#search").value, archived: $("#archived").checked });
  return refreshSidebar();
});
setInterval(() => document.hidden || refreshSidebar(), 3000);
on(document, "keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea")) return;
  event.preventDefault();
  $("#search").focus();
});
on($("#sign-out"), "click", async () => {
  await api("POST", "/sign-out");
  sessionStorage.clear();
  await leave("/sign-in");
});
on($("#open-thread"), "submit", async () => leave(`/threads/${(await api("POST", "/threads", { ref: $("#ref").value })).id}`));
restoreSearch();
localTimes();
