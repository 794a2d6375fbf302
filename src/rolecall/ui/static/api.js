// Calls to the server, and what every view needs to know about the project.

export const project = { name: "", types: {}, counts: {}, suffixes: [] };
export const news = new EventTarget();

/** Takes the token out of the address. Storage is per port, so another local server cannot read it. */
export async function signIn() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("token") && !given.has("ticket")) return;
  history.replaceState(null, "", "/");
  const token = given.get("token") ?? (await (await send("/ticket", {}, given.get("ticket"))).json()).token;
  localStorage.setItem("token", token);
}

async function send(path, body, secret = localStorage.getItem("token")) {
  const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json" };
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) })
    .catch(() => { throw new Error("The server does not answer. Is `rolecall ui` still running?"); });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  const { status } = response;
  throw Object.assign(new Error(error ?? `The server answered ${status}. Its terminal may say why.`), { status });
}

function address(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value != null && value !== "");
  return `/api/${path}?${new URLSearchParams(given)}`;
}

export const get = async (path, parameters = {}) => (await send(address(path, parameters))).json();
export const post = async (path, body = {}) => (await send(`/api/${path}`, body)).json();
export const download = async (path, parameters) => (await send(address(path, parameters))).blob();

export async function refreshProject() {
  Object.assign(project, await get("project"));
  news.dispatchEvent(new Event("project"));
}

export const typeNamed = (name) => (Object.hasOwn(project.types, name) ? project.types[name] : { roles: {} });
