// Each role's rule, to edit and lock, and every version that it has had.

import { get, post, project } from "./api.js";
import { wordDiff } from "./diff.js";
import { badge, button, empty, field, fill, folded, h, link, pick, toast } from "./dom.js";

const LEVELS = { semantics: "What the role means", validity: "When a candidate counts", span: "Where a value starts and ends" };
const BLANK = { semantics: "", validity: "", span: "", checks: [], locked: false };
export const ORIGINS = {
  seed: "the first draft", refine: "rewritten after errors", checks: "checks learned", best: "the run's best", user: "edited by hand",
};

const parts = (rule) => ({ ...Object.fromEntries(Object.keys(LEVELS).map((level) => [level, rule[level]])), checks: rule.checks.join(" ") });

/** The rule's parts; or, given the one before it, those that differ. */
export function ruleText(rule, before) {
  const old = before && parts(before);
  const rows = Object.entries(parts(rule)).filter(([name, text]) => (old ? old[name] !== text : text));
  if (!rows.length) return h("p.quiet", old ? "No change." : "It is blank.");
  return h("dl.rule", rows.map(([name, text]) => [h("dt", name), h("dd", old ? wordDiff(old[name], text) : text)]));
}

export function rulesView() {
  const index = h("nav.index", { "aria-label": "Roles" }), detail = h(".detail"), element = h(".split");
  let chosen;

  async function show(parameters) {
    const { current, checks } = await get("rules");
    const roles = Object.entries(project.types).flatMap(([type, about]) => Object.keys(about.roles).map((role) =>
      ({ type, role, version: current.find((v) => v.type === type && v.role === role) })));
    if (!roles.length) return fill(element, empty("No rules yet", ["A schema, or a first ", h("code", "rolecall optimize"), ", gives the project its roles."]));
    const cited = parameters.has("version") && await get("rules/version", { version: parameters.get("version") });
    const wanted = cited || (parameters.has("type") ? Object.fromEntries(parameters) : chosen);
    chosen = roles.find(({ type, role }) => type === wanted?.type && role === wanted?.role) ?? roles[0];
    const { type, role, version } = chosen;
    const history = version ? await get("rules/history", { event_type: type, role }) : [];
    fill(index, roles.map((entry, position) => [
      entry.type !== roles[position - 1]?.type && h("h3", entry.type),
      h("a", { href: link("rules", { type: entry.type, role: entry.role }), "aria-current": entry === chosen && "true" },
        entry.role, entry.version?.rule.locked && badge("locked")),
    ]));
    fill(detail, form(chosen, checks, () => show(parameters)), history.length > 0 && h("h2", "History"),
      history.toReversed().map((old) => entryOf(old, history, version)));
    if (!index.isConnected) fill(element, index, detail);
  }

  return { element, show };
}

function form({ type, role, version }, vocabulary, reload) {
  const rule = version?.rule ?? BLANK, { locked } = rule, place = { event_type: type, role };
  const inputs = Object.entries(LEVELS).map(([level, meaning]) =>
    field([level, h("span.quiet", ` ${meaning}`)], h("textarea", { name: level, rows: 2, disabled: locked }, rule[level])));
  const kindOf = (check) => vocabulary.find(({ name }) => name === check.split("=")[0]);
  const chips = h(".row");
  let checks = [...rule.checks];

  function drawChecks() {
    const without = (check) => () => { checks = checks.filter((other) => other !== check); drawChecks(); };
    fill(chips, checks.map((check) => h("span.chip", { title: kindOf(check).meaning }, h("code", check),
      !locked && button("×", without(check), { kind: "plain", "aria-label": `Remove ${check}` }))),
    locked ? !checks.length && h("span.quiet", "none") : button("Add a check", async () => {
      const names = vocabulary.flatMap(({ name, limits }) => (limits.length ? limits.map((limit) => `${name}=${limit}`) : name));
      const added = await pick("Add a check", names, (check) => kindOf(check).meaning);
      if (added) checks = [...checks.filter((other) => kindOf(other) !== kindOf(added)), added];
      drawChecks();
    }));
  }

  const save = () => post("rules/edit", { ...place, changes: { ...Object.fromEntries(new FormData(element)), checks } });
  const onsubmit = async (event) => {
    event.preventDefault();
    toast(await save() ? "Saved. The next extraction uses it." : "Nothing had changed.");
    await reload();
  };
  const toggleLock = async () => {
    if (!locked) await save();
    await post("rules/lock", { ...place, locked: !locked });
    await reload();
  };
  const element = h("form.card", { onsubmit },
    h("header.head", h("h1", `${type} / ${role}`), version && badge(`v${version.version}`), locked && badge("locked", "warn")),
    inputs, h(".field", h("span", "checks", h("span.quiet", " What code enforces on every answer")), chips),
    h(".row", !locked && h("button.primary", "Save"), button(locked ? "Unlock" : "Save and lock", toggleLock),
      h("span.quiet", "Learning never changes a locked rule.")));
  drawChecks();
  return element;
}

function entryOf({ version, origin, round, run, score, model, accepted, feedback, rule, parent, created }, history, current) {
  const facts = [ORIGINS[origin], run != null && `run ${run}`, round != null && `round ${round}`,
    score != null && `F1 ${score.toFixed(1)}`, model, new Date(`${created.replace(" ", "T")}Z`).toLocaleString()];
  return h("article.card.version",
    h("header", h("strong", `v${version}`), version === current.version && badge("current", "good"),
      !accepted && badge("rejected", "bad"), h("span.quiet", facts.filter(Boolean).join(" · "))),
    ruleText(rule, history.find((old) => old.version === parent)?.rule),
    feedback && folded("The errors that the writer saw", () => h("pre", feedback)));
}
