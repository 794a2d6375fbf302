// A run's steps as a tree: by type, with each step's input, output, tools and prompts.

import { get } from "./api.js";
import { badge, button, count, empty, fill, folded, h, link } from "./dom.js";

const STATUS = { done: "good", failed: "bad" };
const tokens = ({ prompt_tokens, output_tokens }) => prompt_tokens + output_tokens;
const spent = (usage) => usage.calls + usage.cache_hits > 0
  && `${count(usage.calls, "LLM call")}${usage.cache_hits ? `, ${usage.cache_hits} cached` : ""} · ${count(tokens(usage), "token")}`;
const block = (title, value) => Object.keys(value).length > 0 && [h("h3", title), h(".data", outline(value))];

/** JSON as nested lists, in which long texts keep their lines. */
function outline(value) {
  const isPlain = (item) => item === null || typeof item !== "object";
  if (isPlain(value)) return value === "" || value === null ? h("span.quiet", "none") : String(value);
  if (!Object.keys(value).length) return h("span.quiet", "none");
  if (Array.isArray(value) && value.every((item) => isPlain(item) && String(item).length < 40)) return value.join(", ");
  return h("dl.rule", Object.entries(value).map(([name, item]) => [h("dt", name), h("dd", outline(item))]));
}

export function traceView() {
  const element = h(".split");

  async function show(parameters) {
    const runs = await get("runs");
    if (!runs.length) return fill(element, empty("No run yet", "Learning and extraction leave their steps here."));
    const run = runs.find(({ id }) => String(id) === parameters.get("run")) ?? runs.find(({ kind }) => !["chat", "why"].includes(kind)) ?? runs[0];
    const steps = await get("trace", { run: run.id });
    let withPrompts;
    const callsOf = async (position) => (await (withPrompts ??= get("trace", { run: run.id, prompts: true })))[position].calls;
    const groups = Map.groupBy(steps.map((step, position) => ({ ...step, position })), ({ type }) => type);
    fill(element,
      h("nav.index", { "aria-label": "Runs" }, runs.map((other) =>
        h("a", { href: link("trace", { run: other.id }), "aria-current": other === run && "true" },
          `${other.id} · ${other.kind}`, other.status !== "done" && badge(other.status, STATUS[other.status] ?? "warn")))),
      h(".detail", h("header.head", h("h1", `Run ${run.id}: ${run.kind}`), badge(run.status, STATUS[run.status] ?? "warn")),
        h("p.quiet", [run.settings.llm, spent(run.usage), run.usage.cost > 0 && `$${run.usage.cost.toFixed(4)}`].filter(Boolean).join(" · ")),
        !steps.length && h("p.quiet", "It has not finished a step yet."),
        [...groups].map(([type, ofType]) => h("section.card.steps",
          groups.size > 1 && h("h2", type ?? "All types"), ofType.map((step) => stepOf(step, callsOf))))));
  }

  return { element, show };
}

function stepOf({ node, round, summary, seconds, usage, input, output, tools, position }, callsOf) {
  const cost = [tools.length && count(tools.length, "tool call"), spent(usage), `${seconds.toFixed(1)} s`].filter(Boolean).join(" · ");
  return folded([round != null && badge(`round ${round}`), h("code", node), h("span.summary", summary), h("span.quiet", cost)], () => {
    const prompts = h("div", spent(usage) && button("Show prompts", async () => fill(prompts, (await callsOf(position)).map(callOf))));
    return [block("Input", input), tools.length > 0 && h("h3", "Tools"),
      tools.map((call) => folded([h("code", call.tool), h("span.quiet", `${call.seconds.toFixed(1)} s`)],
        () => [block("Arguments", call.arguments), h("h3", "Result"), h("pre", call.result)])),
      block("Output", output), prompts];
  });
}

function callOf({ document, model, messages, reply }, position) {
  return folded([`Call ${position + 1}`, h("span.quiet", [model, document].filter(Boolean).join(" · "))],
    () => [...messages, { role: "reply", content: reply ?? "None yet." }].map(({ role, content }) => [h("h3", role), h("pre", content)]));
}
