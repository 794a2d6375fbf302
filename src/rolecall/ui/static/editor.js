// One document: its marked text, its events, and every way to correct them.

import { get, post, project, refreshProject, typeNamed } from "./api.js";
import { badge, button, count, empty, fill, h, percent, pick, quoted, toast } from "./dom.js";
import { hueOf, markedText } from "./marked.js";
import { TextSelection } from "./selection.js";
import { createWhy } from "./why.js";

export function createEditor({ onChange, onDone, goTo, inTurn }) {
  // A stop is a row that can be current: an event, one of its values, or one of its empty roles.
  let shown, stops = [], at = {}, justFinished;
  const head = h("header.head"), notices = h(".notices"), bar = h(".selection-bar"), cards = h(".events");
  const text = h(".text", { dir: "auto", tabindex: -1, "aria-label": "Document text" });
  const selection = new TextSelection(text), why = createWhy();
  const element = h(".workspace", h("section.reader", head, notices, h(".sheet", text, bar), cards), why.element);

  const events = () => shown.document.events ?? [];
  const rolesOf = (event) => [...new Set([...Object.keys(typeNamed(event.type).roles), ...event.arguments.map((a) => a.role)])];
  const spanAt = ({ event, role, value }) => (role == null ? undefined : events()[event].arguments[value]) ?? events()[event]?.trigger;
  const act = (label, action, options) => button(label, (click) => { click.stopPropagation(); inTurn(action); }, options);

  async function open(id) {
    const isOther = id !== shown?.document.id;
    shown = await get("document", { document: id });
    if (isOther) justFinished = null;
    selection.span = null;
    draw(isOther ? leastCertain() : at);
    if (isOther) element.firstChild.scrollTop = 0;
    text.querySelector(".current")?.scrollIntoView({ block: "nearest" });
    if (document.activeElement.matches("a")) text.focus({ preventScroll: true });
  }

  function leastCertain() {
    const values = events().flatMap((found, event) => found.arguments
      .map(({ role, confidence }, value) => ({ event, role, value, rank: found.review ? 2 : confidence ?? 1 })));
    return values.sort((a, b) => a.rank - b.rank)[0] ?? { event: 0 };
  }

  async function edit(action, parameters, then = at) {
    try {
      shown = await post("edit", { document: shown.document.id, version: shown.version, action, arguments: parameters });
    } catch (error) {
      if (error.status === 409) await open(shown.document.id);
      throw error;
    }
    selection.span = justFinished = null;
    draw(then);
    onChange(shown);
    refreshProject();
  }

  function selected() {
    const span = selection.span;
    if (!span) throw new Error("Select some words first, with the mouse or the arrow keys.");
    return [span.start, span.end];
  }

  function currentEvent() {
    if (at.event == null) throw new Error("There is no event yet. Select its trigger and press e.");
    return events()[at.event];
  }

  const add = (role, where = selected()) => edit("add_value", { event: at.event, role, where },
    { event: at.event, role, value: currentEvent().arguments.length });
  const pickType = (title) => pick(title, Object.keys(project.types), (name) => typeNamed(name).description);

  function fix() {
    const { event, role, value } = (currentEvent(), at);
    if (role == null) return edit("fix_event", { event, trigger: selected() });
    return value == null ? add(role) : edit("fix_value", { event, value, where: selected() });
  }

  async function chooseRole() {
    const event = currentEvent(), where = at.value == null || selection.span ? selected() : null;
    const { roles } = typeNamed(event.type);
    const role = await pick(where ? "Add as" : "Change the role to", rolesOf(event), (name) => roles[name]?.description);
    if (role) await (where ? add(role, where) : edit("fix_value", { event: at.event, value: at.value, role }, { ...at, role }));
  }

  async function addEvent() {
    const trigger = selection.span && selected();
    const event_type = await pickType(trigger ? "New event" : "New event, with no trigger");
    if (event_type) await edit("add_event", { event_type, trigger }, { event: events().length });
  }

  async function retype(event = at.event) {
    const event_type = currentEvent() && await pickType("Change the type to");
    if (event_type) await edit("fix_event", { event, event_type }, { event });
  }

  async function remove({ event, role, value } = at) {
    if (currentEvent() && role != null && value == null) return;
    await (role == null ? edit("delete_event", { event }, { event }) : edit("delete_value", { event, value }, { event, role }));
    toast(`Deleted the ${role == null ? "event" : "value"}. Press u to undo.`);
  }

  async function undo() {
    if (justFinished) await goTo(justFinished);
    const action = shown.last_edit;
    if (action) await edit("undo", {});
    toast(action ? `Undid: ${action}.` : "Nothing to undo in this document.");
  }

  const accept = (event = at.event) => currentEvent() && edit("accept", { event }, { event: event + 1 });

  // Finishing moves on, so the next undo has to come back.
  async function finish() {
    const { document, state } = shown;
    await edit("accept", {});
    await onDone();
    justFinished = state === "done" ? null : document.id;
    drawHead();
  }

  function step(by) {
    draw(stops[stops.indexOf(at) + by] ?? at);
    cards.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    if (!selection.span) text.querySelector(".current")?.scrollIntoView({ block: "nearest" });
  }

  /** Draws everything, with the stop that is most like `wanted` as the current one. */
  function draw(wanted) {
    stops = events().flatMap((found, event) => [{ event }, ...rolesOf(found).flatMap((role) => {
      const values = found.arguments.flatMap((argument, value) => (argument.role === role ? [{ event, role, value }] : []));
      return values.length ? values : [{ event, role }];
    })]);
    const ofEvent = stops.filter(({ event }) => event === Math.min(wanted.event ?? 0, events().length - 1));
    const ofRole = ofEvent.filter(({ role }) => role === wanted.role);
    at = ofRole.find(({ value }) => value === wanted.value) ?? ofRole[0] ?? ofEvent[0] ?? {};
    const kept = selection.span;
    fill(text, markedText(shown.document.text, stops.flatMap(markOf)));
    selection.text = shown.document.text;
    if (kept) selection.span = kept;
    drawHead();
    drawBar();
    fill(cards, events().map(card), events().length ? h(".row", act("Add an event", addEvent, { key: "e" }))
      : empty(shown.state === "done" ? "You marked this text as having no event" : "No event here yet",
        "Select the word that signals an event, and press e. If there is none, press Enter.", act("Add an event", addEvent, { key: "e" })));
    why.show(shown, at);
  }

  function markOf(stop) {
    const event = events()[stop.event], span = spanAt(stop), isTrigger = stop.role == null;
    if (!span || (!isTrigger && stop.value == null)) return [];
    const title = isTrigger ? event.type : `${stop.role} of ${event.type}`;
    const mark = { start: span.start, end: span.end, title, isCurrent: stop === at, onclick: () => draw(stop) };
    if (isTrigger) return { ...mark, kind: "trigger", label: event.type };
    if (stop.event !== at.event) return { ...mark, kind: "other" };
    return { ...mark, kind: "value", label: stop.role, hue: hueOf(rolesOf(event).indexOf(stop.role)) };
  }

  function drawHead() {
    const { document, state, last_edit, earlier_texts, deleted } = shown;
    fill(head, h("a.back", { href: "#documents" }, "‹ List"), h("h1", document.id),
      state !== "new" && badge(state, state === "done" ? "good" : "warn"), h("span.spacer"),
      act("Undo", undo, { key: "u", disabled: !last_edit && !justFinished, title: last_edit }),
      act("Done", finish, { key: "Enter", kind: "primary", title: "Accept every event here, and go on" }));
    fill(notices, document.status === "failed" && h("p.notice.bad", `Extraction failed: ${document.error}`),
      earlier_texts > 0 && h("p.notice.warn", "This document's text has changed since you reviewed it. Your "
        + "corrections of the earlier text still count as labels, and are not applied to this one."),
      deleted.length > 0 && h("p.notice", `You deleted ${count(deleted.length, "event")} here: ${deleted.map((e) => e.type).join(", ")}.`));
  }

  function drawBar() {
    const span = selection.span, event = events()[at.event];
    if (!span) return fill(bar, h("span.quiet", "Select words with the mouse or ← → to fix or add a value."));
    const roles = event ? rolesOf(event) : [];
    fill(bar, h("strong", quoted(span.text, 30)),
      event && act(at.role == null ? "Set as trigger" : `${at.value == null ? "Set as" : "Fix"} ${at.role}`, fix, { key: "f", kind: "primary" }),
      roles.slice(0, 9).map((role, index) => act(`+ ${role}`, () => add(role), { key: String(index + 1) })),
      roles.length > 9 && act("Other role", chooseRole, { key: "r" }), act("New event", addEvent, { key: "e" }));
  }

  function card(found, event) {
    const [first, ...rows] = stops.filter((stop) => stop.event === event);
    const focus = (stop) => ({ onclick: () => draw(stop), "aria-current": stop === at && "true" });
    const row = (stop) => {
      const value = found.arguments[stop.value], position = rolesOf(found).indexOf(stop.role);
      return h(".value-row", focus(stop),
        h("span.role", { style: { "--hue": hueOf(position) } }, h("kbd", position < 9 ? position + 1 : "r"), stop.role),
        value ? h("bdi.words", value.text) : h("span.words.quiet", "none"),
        value?.source === "user" ? badge("yours", "good") : value?.confidence != null && meter(value.confidence),
        value && act("×", () => remove(stop), { kind: "plain", "aria-label": `Delete ${stop.role} ${value.text}` }));
    };
    return h("article.event", h("header", focus(first), h("strong", found.type), found.trigger && quoted(found.trigger.text),
      found.review ? badge(found.review, "good") : found.confidence != null && h("span.quiet", percent(found.confidence)),
      h("span.spacer"), !found.review && act("Accept", () => accept(event)),
      act("Type", () => retype(event), { kind: "plain" }), act("Delete", () => remove(first), { kind: "plain" })), rows.map(row));
  }

  document.addEventListener("selectionchange", () => shown && element.isConnected && drawBar());
  const keys = {
    ArrowDown: () => step(1), ArrowUp: () => step(-1), "[": () => selection.jump(-1), "]": () => selection.jump(1),
    Escape: () => { selection.span = null; }, f: fix, r: chooseRole, e: addEvent, t: () => retype(), x: () => remove(),
    Delete: () => remove(), u: undo, "Ctrl+z": undo, a: () => accept(), Enter: finish,
  };
  for (const [arrow, direction] of [["ArrowLeft", -1], ["ArrowRight", 1]]) {
    for (const [held, unit] of [["", "word"], ["Alt+", "grapheme"]]) {
      keys[held + arrow] = () => selection.step(unit, direction, spanAt(at));
      keys[`${held}Shift+${arrow}`] = () => selection.grow(unit, direction, spanAt(at));
    }
  }
  for (let digit = 1; digit <= 9; digit++) {
    keys[digit] = () => rolesOf(currentEvent())[digit - 1] && add(rolesOf(currentEvent())[digit - 1]);
  }
  return { element, open, keys, get id() { return shown?.document.id; } };
}

const meter = (share) => h("span.meter", { title: "Confidence", style: { "--share": percent(share) } }, percent(share));
