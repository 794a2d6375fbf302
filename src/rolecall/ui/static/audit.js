// Checking a random sample of the models' values, one at a time.

import { get, post } from "./api.js";
import { button, count, field, fill, h, link, quoted } from "./dom.js";
import { hueOf, markedText } from "./marked.js";

export function auditView() {
  const element = h(".page");
  let audit, pending = false;

  async function mark(correct) {
    if (!audit?.item || pending) return;
    pending = true;
    try {
      draw(await post("audit/mark", { audit: audit.report.audit, number: audit.item.number, correct }));
    } finally {
      pending = false;
    }
  }

  async function back() {
    const number = audit && (audit.item?.number ?? audit.report.size + 1) - 1;
    if (number) draw(await get("audit", { number }));
  }

  function draw(latest) {
    audit = latest;
    const size = h("input", { type: "number", min: 1, value: 100, required: true });
    const onsubmit = async (event) => { event.preventDefault(); draw(await post("audit/draw", { size: Number(size.value) })); };
    fill(element, audit?.item && question(audit), audit && summary(audit.report), h("form.card", { onsubmit },
      !audit && [h("h1", "How many of the values are right?"), h("p", "Check a random sample of what the models gave, "
        + "and get their precision with an interval. 100 values pin it down to within 10 points either way.")],
      h(".row.ends", field("Values", size), h(audit ? "button" : "button.primary", audit ? "Draw a new sample" : "Draw a sample"))));
    element.querySelector("mark.value")?.scrollIntoView({ block: "nearest" });
  }

  function question({ item: { number, document: id, text, type, trigger, value, correct }, report }) {
    const marks = [{ ...value, kind: "value", hue: hueOf(0), label: value.role, isCurrent: true }, trigger && { ...trigger, kind: "trigger", label: type }];
    return h("section.card",
      h("header.head", h("h1", "Is ", quoted(value.text), ` the ${value.role} of this ${type} event?`), h("span.spacer"),
        h("span.quiet", `${number} of ${report.size}`)),
      h(".text", { dir: "auto" }, markedText(text, marks.filter(Boolean))),
      h(".row", button("Right", () => mark(true), { key: "y" }), button("Wrong", () => mark(false), { key: "n" }),
        button("Back", back, { key: "←", kind: "plain", disabled: number === 1 }),
        correct != null && h("span.quiet", `You said ${correct ? "right" : "wrong"}.`), h("span.spacer"),
        h("a", { href: link("documents", { id }) }, `Open ${id}`)));
  }

  const keys = new Map([["y", () => mark(true)], ["n", () => mark(false)], ["ArrowLeft", back]]);
  return { element, keys, show: async () => draw(await get("audit")) };
}

function summary({ precision, interval, checked, correct, size, population, seed, outdated }) {
  return h("section.card", h("h2", checked < size ? "Precision so far" : "Precision"),
    checked > 0 && [
      h("p", h("span.figure", `${precision.toFixed(1)}%`), ` 95% interval ${interval[0].toFixed(1)} to ${interval[1].toFixed(1)}`),
      h(".interval", { style: { "--low": `${interval[0]}%`, "--high": `${interval[1]}%`, "--at": `${precision}%` } }),
    ],
    h("p.quiet", `${correct} right of ${checked} checked, from a sample of ${size} among ${count(population, "value")} (seed ${seed}). `
      + "It judges the models' own answers, not your corrections, and does not count what they missed."),
    outdated && h("p.notice.warn", "Something has been extracted since this sample was drawn. It describes the results as they were."));
}
