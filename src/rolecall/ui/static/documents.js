// The list of documents, beside the one that is open.

import { get, news, project } from "./api.js";
import { badge, button, count, empty, fill, h, latestOnly, link, percent, select, toast } from "./dom.js";
import { createEditor } from "./editor.js";
import { keyStrip } from "./keys.js";

const PAGE = 50;
const SHOW = [["all", "All"], ["open", "To review"], ["next", "Label these next"], ["corrected", "Corrected"],
  ["done", "Done"], ["failed", "Failed"]];
const ORDER = [["certainty", "Least certain first"], ["input", "Input order"]];

export function documentsView() {
  const query = { search: "", show: "all", event_type: "", order: "certainty", offset: 0, limit: PAGE };
  let page = { total: 0, documents: [] }, pending = Promise.resolve(), typing;
  const editor = createEditor({ onChange: updateRow, onDone: () => move(1), goTo: open, inTurn });
  const list = h("ol.list"), filters = h(".filters"), pager = h("footer.pager");
  const search = h("input", {
    type: "search", placeholder: "Search text and ids", "aria-label": "Search", maxlength: 200,
    oninput() {
      clearTimeout(typing);
      typing = setTimeout(() => narrow({ search: search.value }), 150);
    },
    onkeydown(event) {
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      clearTimeout(typing);
      search.blur();
      inTurn(async () => { await narrow({ search: search.value }); await open(page.documents[0]?.id); });
    },
  });
  const panes = h(".panes", h("aside.finder", h(".search", search), filters, list, pager), editor.element);
  const element = h(".documents");
  const fetchPage = latestOnly(() => get("documents", query));

  /** Keys act in order, each on what the one before it left, however fast they are typed. */
  function inTurn(action) {
    pending = pending.then(action).catch((error) => toast(error.message, true));
    return pending;
  }

  async function load() {
    page = (await fetchPage()) ?? page;
    drawList();
  }

  async function narrow(changes) {
    Object.assign(query, { offset: 0 }, changes);
    await load();
    list.scrollTop = 0;
  }

  function drawFilters() {
    const types = [["", "All types"], ...Object.keys(project.types).map((name) => [name, name])];
    const choose = (label, options, name) => select(label, options, query[name], (value) => {
      document.activeElement.blur();
      narrow({ [name]: value });
      drawFilters();
    });
    search.disabled = query.show === "next";
    fill(filters, choose("Show", SHOW, "show"), search.disabled
      ? h("p.quiet", "Uncertain, varied, and of types with few labels.")
      : [choose("Type", types, "event_type"), choose("Order", ORDER, "order")]);
  }

  function drawList() {
    const { total, documents } = page;
    fill(list, documents.map(row), !documents.length && h("li", empty("No document matches")));
    const turn = (label, by, disabled) => button(label, () => narrow({ offset: query.offset + by }),
      { disabled, kind: "plain", "aria-label": by > 0 ? "Next page" : "Previous page" });
    fill(pager, total <= PAGE ? count(total, "document") : [
      turn("‹", -PAGE, !query.offset),
      `${query.offset + 1}–${query.offset + documents.length} of ${total.toLocaleString("en")}`,
      turn("›", PAGE, query.offset + PAGE >= total),
    ]);
  }

  function row({ id, snippet, types, certainty, state, corrected, failed }) {
    const mark = failed ? badge("failed", "bad") : state === "done" ? badge(corrected ? "corrected" : "done", "good")
      : state === "started" ? badge("started", "warn")
      : certainty != null && h("span.quiet", { title: "The lowest confidence in the document" }, percent(certainty));
    return h("li", h("a", { href: link("documents", { id }), "aria-current": id === editor.id && "true" },
      h(".line", h("strong", id), mark), h(".snippet", { dir: "auto" }, snippet),
      types.length > 0 && h(".types", [...new Set(types)].join(" · "))));
  }

  // The row stays where it is until the list is loaded again, so that j and k keep their order.
  function updateRow({ document, state, deleted }) {
    const events = document.events ?? [];
    Object.assign(page.documents.find(({ id }) => id === document.id) ?? {}, {
      state, types: events.map(({ type }) => type), failed: document.status === "failed",
      corrected: deleted.length > 0 || events.some(({ review }) => review === "corrected"),
    });
    drawList();
  }

  async function open(id) {
    if (id == null) return;
    await editor.open(id);
    if (element.isConnected) history.replaceState(null, "", link("documents", { id }));
    drawList();
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  async function move(by) {
    const seen = page.documents, next = seen[seen.findIndex(({ id }) => id === editor.id) + by];
    if (next) return open(next.id);
    if (by < 0) {
      if (query.offset) await narrow({ offset: query.offset - PAGE }).then(() => open(page.documents.at(-1)?.id));
      return;
    }
    // Finished documents have moved down the list or out of it, so the next may now be on this page.
    const unseen = () => page.documents.find(({ id }) => !seen.some((earlier) => earlier.id === id));
    await load();
    if (!unseen() && query.offset + PAGE < page.total) await narrow({ offset: query.offset + PAGE });
    return unseen() ? open(unseen().id) : toast("That was the last document in this list.");
  }

  async function show(parameters, arrived) {
    if (!project.counts.all) {
      return fill(element, empty("No documents yet",
        ["To review results, run ", h("code", "rolecall extract INPUT"), " and reload."],
        ["To label from nothing, start with ", h("code", "rolecall ui INPUT --schema FILE"), "."]));
    }
    const isFresh = arrived || !panes.isConnected;
    if (!panes.isConnected) fill(element, panes, keyStrip());
    // On a narrow screen only one of the two panes shows.
    panes.classList.toggle("reading", parameters.has("id"));
    await inTurn(async () => {
      if (isFresh) await load().then(drawFilters);
      await open(parameters.get("id") ?? editor.id ?? page.documents[0]?.id);
    });
  }

  news.addEventListener("learned", () => panes.isConnected && inTurn(() => load().then(() => open(editor.id))));
  const queued = Object.entries({ j: () => move(1), k: () => move(-1), ...editor.keys });
  const keys = new Map([...queued.map(([key, action]) => [key, () => inTurn(action)]), ["/", () => search.focus()]]);
  return { element, show, keys };
}
