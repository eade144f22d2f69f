// Calling the server.
let csrf;
// A change keeps its key until the server has answered, so one that is tried again is still made once.
const keys = new Map();

export class Refusal extends Error {
  constructor(status, answer) {
    super(answer?.message ?? `The server answered ${status}.`);
    Object.assign(this, { status, code: answer?.error, field: answer?.field });
  }
}

async function reach(url, options) {
  const response = await fetch(url, options).catch(() => null);
  // A proxy answers for a server that is down. Our own errors are JSON.
  const isDown = !response || (response.status >= 502 && !response.headers.get("content-type")?.includes("json"));
  document.body.classList.toggle("offline", isDown);
  document.querySelector("#offline").hidden = !isDown;
  if (isDown) throw new Error("The server cannot be reached.");
  if (response.status === 401) location.assign("/sign-in");
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => null));
  return response;
}

export const part = async (path) => (await reach(`/parts${path}`)).text();

export async function api(method, path, body) {
  const headers = { "content-type": "application/json" };
  const send = async () => (await reach(`/api${path}`, { method, headers, body: JSON.stringify(body) })).json().catch(() => null);
  if (method === "GET") return send();

  const change = JSON.stringify([method, path, body]);
  if (!keys.has(change)) keys.set(change, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  headers["idempotency-key"] = keys.get(change);
  const sendWithToken = async () => {
    headers["x-csrf-token"] = csrf ??= (await api("GET", "/csrf-token")).token;
    return send();
  };
  const answer = await sendWithToken().catch((error) => {
    if (error.code !== "csrf_invalid") throw error;
    csrf = null;
    return sendWithToken();
  });
  keys.delete(change);
  return answer;
}
