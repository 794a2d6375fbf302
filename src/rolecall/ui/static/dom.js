// Builds elements. Strings always become text nodes, so nothing that a document holds is read as markup.

export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  return dress(element, children);
}

export function svg(tag, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), children);
}

function dress(element, children) {
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach(([key, to]) => element.style.setProperty(key, to));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const percent = (share) => `${Math.round(100 * share)}%`;
export const quoted = (text, most = 60) =>
  h("bdi", `“${[...text].slice(0, most).join("")}${[...text].length > most ? "…" : ""}”`);
export const link = (view, parameters) => `#${view}?${new URLSearchParams(parameters)}`;
export const badge = (text, kind = "") => h(`span.badge.${kind}`, text);
export const empty = (title, ...advice) => h(".empty", h("h2", title), advice.map((line) => h("p", line)));
export const field = (label, control) => h("label.field", h("span", label), control);

export function button(label, onclick, { key, kind = "", ...attributes } = {}) {
  // A click must not clear the words that are selected, since many buttons act on them.
  const onmousedown = (event) => event.preventDefault();
  return h(`button.${kind}`, { type: "button", onclick, onmousedown, ...attributes }, label, key && h("kbd", key));
}

export function select(label, options, value, onchange = () => {}) {
  const choices = options.map(([key, text]) => h("option", { value: key, selected: key === value }, text));
  return h("select", { "aria-label": label, onchange: (event) => onchange(event.target.value) }, choices);
}

export function table(headers, rows) {
  const cells = (tag, row) => h("tr", row.map((cell) => h(tag, cell)));
  return h(".scrolls", h("table", h("thead", cells("th", headers)), h("tbody", rows.map((row) => cells("td", row)))));
}

/** A `details` whose body is built when it is first opened. */
export function folded(summary, body) {
  const details = h("details", h("summary", summary));
  details.addEventListener("toggle", async () => details.append(h(".body", await body())), { once: true });
  return details;
}

/** Wraps an async function so that only its latest call gives an answer. The others give undefined. */
export function latestOnly(load) {
  let calls = 0;
  return async (...parameters) => {
    const call = ++calls;
    const answer = await load(...parameters);
    return call === calls ? answer : undefined;
  };
}

let toastTimer;
export function toast(message, isError = false) {
  const element = document.getElementById("toast");
  fill(element, h(isError ? "p.error" : "p", message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), isError ? 8000 : 2500);
}

export function dialog(title, ...children) {
  const close = button("Close", () => element.close(), { key: "Esc", kind: "plain" });
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() },
    h("header", h("h2", title), close), children);
  document.body.append(element);
  element.showModal();
  return element;
}

/** Lets the user choose a name by typing part of it. Gives undefined if they do not. */
export function pick(title, names, describe = () => "") {
  return new Promise((resolve) => {
    let matches = names, at = 0;
    const choose = (name) => { element.close(); resolve(name); };
    const list = h(".choices", { role: "listbox" });
    const draw = () => {
      fill(list, matches.map((name, index) => h(".choice",
        { role: "option", "aria-selected": String(index === at), onclick: () => choose(name) },
        h("strong", name), h("span.quiet", describe(name)))));
      list.children[at]?.scrollIntoView({ block: "nearest" });
    };
    const input = h("input", {
      autofocus: true, placeholder: "Type to narrow, Enter to choose", "aria-label": title,
      oninput() {
        const place = (name) => name.toLowerCase().indexOf(input.value.trim().toLowerCase());
        matches = names.filter((name) => place(name) >= 0).sort((a, b) => place(a) - place(b));
        at = 0;
        draw();
      },
      onkeydown(event) {
        const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
        if (!matches.length || event.isComposing || !(step || event.key === "Enter")) return;
        event.preventDefault();
        if (!step) return choose(matches[at]);
        at = (at + step + matches.length) % matches.length;
        draw();
      },
    });
    const element = dialog(title, input, list);
    element.addEventListener("close", () => resolve());
    draw();
  });
}
