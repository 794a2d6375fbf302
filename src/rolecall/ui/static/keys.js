// The key guide.

import { dialog, h } from "./dom.js";

const GUIDE = {
  "Move": [
    ["j k", "Next and previous document"], ["↓ ↑", "Next and previous value or event"], ["/", "Search"],
  ],
  "Select words": [
    ["← →", "Select the word before or after"], ["Shift+← Shift+→", "Grow or shrink the selection"],
    ["Alt", "With either, a character at a time"], ["[ ]", "Previous and next sentence"], ["Esc", "Select nothing"],
  ],
  "Correct": [
    ["f", "Fix the current value or trigger with the selection"], ["1 – 9", "Add the selection in that role"],
    ["r", "Choose a role for the selection, or for the current value"],
    ["e", "New event, with the selection as its trigger"], ["t", "Change the event's type"],
    ["x", "Delete the current value or event"], ["u", "Undo in this document, or the Enter just before"],
  ],
  "Accept": [["a", "Accept the current event"], ["Enter", "Accept the document, and go on"]],
  "Audit": [["y n", "Right, wrong"], ["←", "Back to the previous value"]],
};

const caps = (keys) => keys.split(" ").map((key) => (key === "–" ? key : h("kbd", key)));

export function keyName(event) {
  const held = [(event.ctrlKey || event.metaKey) && "Ctrl", event.altKey && "Alt", event.shiftKey && "Shift"];
  // Some layouts need Shift or Alt to type a digit or a bracket.
  const isSymbol = /^[^a-z]$/i.test(event.key) && !event.metaKey && (!event.ctrlKey || event.altKey);
  return isSymbol ? event.key : [...held.filter(Boolean), event.key].join("+");
}

export function showKeys() {
  dialog("Keys", h(".guide", Object.entries(GUIDE).map(([title, rows]) => h("section", h("h3", title),
    h("dl", rows.map(([keys, meaning]) => [h("dt", caps(keys)), h("dd", meaning)])))))).classList.add("wide");
}

export function keyStrip() {
  const brief = [["j k", "document"], ["↓ ↑", "value"], ["← →", "select, Shift grows"], ["f", "fix"], ["1 – 9", "add"],
    ["x", "delete"], ["e", "new event"], ["a", "accept event"], ["Enter", "done"], ["u", "undo"], ["?", "all keys"]];
  return h("footer.key-strip", brief.map(([keys, meaning]) => h("span", caps(keys), meaning)));
}
