// Why the current value is there, or why its role is empty.

import { get, typeNamed } from "./api.js";
import { fill, folded, h, latestOnly, link, percent, quoted } from "./dom.js";
import { ORIGINS, ruleText } from "./rules.js";

const SOURCES = { llm: "the LLM", mile: "MILE", user: "you" };
const part = (title, ...body) => h("section", h("h3", title), body);

export function createWhy() {
  const element = h("aside.why", { "aria-label": "Why" });
  const explain = latestOnly((question) => question && get("why", question).catch((error) => ({ error })));

  async function show({ document, is_extracted }, { event, role, value }) {
    const found = document.events?.[event], argument = found?.arguments[value];
    const explanation = await explain(role != null && is_extracted ? { document: document.id, event, role } : null);
    if (explanation === undefined) return;
    if (!explanation) return fill(element, found ? aboutType(found.type) : aboutLabelling());
    const title = h("h2", argument ? ["Why ", quoted(argument.text), "?"] : `Why no ${role}?`);
    fill(element, title, explanation.error ? h("p.notice.bad", explanation.error.message) : reasons(explanation, argument));
  }

  return { element, show };
}

function aboutLabelling() {
  return [h("h2", "How to label"), h("ol.steps",
    h("li", "Select the word that signals an event, and press ", h("kbd", "e"), "."),
    h("li", "Select each participant, and press its role's number."),
    h("li", "Press ", h("kbd", "Enter"), " when nothing is missing."),
    h("li", "With about five events of each type, go to ", h("a", { href: "#learn" }, "Learn"), "."))];
}

function aboutType(name) {
  const { description, roles } = typeNamed(name);
  const described = Object.entries(roles).filter(([, about]) => about.description);
  return [h("h2", name), description && h("p", description),
    described.map(([role, about]) => part(role, h("p", about.description))),
    h("p.quiet", "Choose a value to see why it is there. Once you accept or correct an event, all its values count as a label.")];
}

function reasons(explanation, argument) {
  const { values, empty_because, changes, instances, rules, llm, run, type, role } = explanation;
  const value = argument && values.find(({ start, end }) => start === argument.start && end === argument.end);
  const alternatives = explanation.alternatives.filter(({ text }) => !changes.some(({ before }) => before.includes(text)));
  const [rule] = rules, list = (items) => h("ul", items.map((item) => h("li", item)));
  const words = (texts) => (texts.length ? texts.map((text, index) => [index ? ", " : "", quoted(text)]) : "nothing");
  const source = value?.source === "llm" && llm ? llm : SOURCES[value?.source] ?? value?.source;
  return [
    h("p", value ? [
      value.source === "user" ? "You set this value." : ["Given by ", source, " in ", h("a", { href: link("trace", { run }) }, `run ${run}`), "."],
      value.confidence != null && ` Confidence ${percent(value.confidence)}, ${
        explanation.calibrated.includes(value.source) ? "calibrated on held-out labels" : "not calibrated"}.`,
      value.mile_probability != null && ` MILE's own probability is ${percent(value.mile_probability)}.`,
    ] : `It is empty because ${empty_because}.`),
    (value ?? explanation).sentence && part("Evidence", h("blockquote", { dir: "auto" }, (value ?? explanation).sentence)),
    changes.length > 0 && part("Checks that changed it",
      list(changes.map(({ check, before, after }) => [h("code", check), " ", words(before), " → ", words(after)]))),
    alternatives.length > 0 && part("Rejected", list(alternatives.map(({ text, reason, probability }) =>
      [quoted(text), h("span.quiet", ` ${reason}${probability == null ? "" : ` (${percent(probability)})`}`)]))),
    rule && part(["Rule ", h("a", { href: link("rules", { type, role }) }, `v${rule.version}`)], ruleText(rule.rule),
      rules.filter(({ feedback }) => feedback).map(({ version, origin, feedback }) =>
        folded(`v${version}, ${ORIGINS[origin]}`, () => h("pre", feedback)))),
    instances.length > 0 && part("Similar labelled events", list(instances.map(({ text, values: labelled, document_id }) =>
      [h("span.quiet", `${document_id}: `), quoted(text, 110), h(".quiet", `${role}: `, words(Object.hasOwn(labelled, role) ? labelled[role] : []))]))),
  ];
}
