// The frame: which view is shown, the keys, and exports.

import { download, news, project, refreshProject, signIn } from "./api.js";
import { auditView } from "./audit.js";
import { chatView } from "./chat.js";
import { documentsView } from "./documents.js";
import { button, dialog, empty, field, fill, h, select, toast } from "./dom.js";
import { keyName, showKeys } from "./keys.js";
import { followLearning, learnView } from "./learn.js";
import { rulesView } from "./rules.js";
import { traceView } from "./trace.js";

// A view is `{ element, show(parameters), keys }`, and keeps its state while another is shown.
const makers = new Map(Object.entries({
  documents: documentsView, learn: learnView, rules: rulesView, trace: traceView, chat: chatView, audit: auditView,
}));
const views = new Map();
const main = document.getElementById("view");
let current;

async function route() {
  if (/^#(token|ticket)=/.test(location.hash)) return location.reload();
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = makers.has(wanted) ? wanted : "documents";
  if (!views.has(name)) views.set(name, makers.get(name)());
  for (const tab of document.querySelectorAll(".top nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  const arrived = current !== views.get(name);
  current = views.get(name);
  if (arrived) {
    fill(main, current.element);
    document.activeElement.blur();
    await refreshProject();
  }
  await views.get(name).show(new URLSearchParams(query), arrived);
}

function onKey(event) {
  const name = keyName(event), target = event.target;
  if (document.querySelector("dialog[open]") || event.defaultPrevented) return;
  if (target.matches("input, textarea, select")) return name === "Escape" && target.blur();
  if (name === "Enter" && target.matches("a, button, summary")) return;
  const action = name === "?" ? showKeys : current?.keys?.get(name);
  if (!action) return;
  event.preventDefault();
  // A key that is held down moves on, but does not accept or delete one thing after another.
  if (!event.repeat || /Arrow|^[jk[\]]$/.test(name)) action();
}

function offerExport() {
  const what = select("What", [["", "Results, with corrections"], ["true", "Labels"]]);
  const suffix = select("Format", project.suffixes.map((name) => [name, name]), ".xlsx");
  const save = button("Download", async () => {
    save.disabled = true;
    try {
      const href = URL.createObjectURL(await download("export", { suffix: suffix.value, labels: what.value }));
      h("a", { href, download: `${what.value ? "labels" : "results"}${suffix.value}` }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
    } finally {
      element.close();
    }
  }, { kind: "primary" });
  const element = dialog("Export", h(".row", field("What", what), field("Format", suffix)),
    h("p.quiet", "Results mark what you accepted and corrected. Labels hold only reviewed events and the "
      + "labels that the project was given."), save);
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason.message, true);
});
news.addEventListener("project", () => {
  const { all, done } = project.counts;
  document.title = `${project.name} · Rolecall`;
  fill(document.getElementById("project-name"), project.name);
  fill(document.getElementById("tally"), all > 0 && `${done.toLocaleString("en")} of ${all.toLocaleString("en")} done`);
});
addEventListener("hashchange", route);

try {
  await signIn();
  await refreshProject();
  addEventListener("keydown", onKey);
  document.getElementById("export").addEventListener("click", offerExport);
  document.getElementById("help").addEventListener("click", showKeys);
  followLearning();
  route();
} catch (error) {
  fill(main, empty(error.status === 401 ? "This page is locked" : "The project did not load", error.message));
}
