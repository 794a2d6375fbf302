// Learning from corrections, with its progress, and the score by round.

import { get, news, post, refreshProject } from "./api.js";
import { button, count, field, fill, h, link, select, table, toast } from "./dom.js";
import { scorePlot } from "./plot.js";

const FEW = 200;
let status = { state: "idle", notes: [] }, timer;

/** Keeps up with learning whichever view is shown. */
export async function followLearning(latest) {
  const wasRunning = status.state === "running";
  clearTimeout(timer);
  status = latest ?? await get("learn");
  document.getElementById("learning").hidden = status.state !== "running";
  news.dispatchEvent(new Event("learning"));
  if (status.state === "running") timer = setTimeout(followLearning, 500);
  else if (wasRunning) {
    await refreshProject();
    news.dispatchEvent(new Event("learned"));
    if (!location.hash.startsWith("#learn")) {
      toast(status.state === "done" ? "Learning has finished." : "Learning did not finish. See Learn.", status.state !== "done");
    }
  }
}

export function learnView() {
  const start = h("section.card"), progress = h("section.card.progress"), scores = h("section.card");
  const element = h(".page", start, progress, scores);
  const stop = button("Stop", async () => followLearning(await post("learn/stop")));
  const doing = h("span.quiet"), bar = h("progress"), notes = h("pre.notes"), outcome = h("div");
  const running = h("div", h("header.head", h("h2", "Learning"), doing, h("span.spacer"), stop), bar,
    h("p.quiet", "You can go on reviewing. New corrections count the next time."));
  fill(progress, running, outcome, notes);
  let go;

  async function show() {
    drawStatus();
    await Promise.all([drawStart(), drawScores()]);
  }

  async function drawStart() {
    const { plan, llm, address, problem } = await get("learn/plan");
    const { reviewed, given, open, by_type, mile, caution } = plan;
    const scopes = [["", `All ${count(open, "open document")}`], ...(open > FEW ? [[String(FEW), `The ${FEW} least certain`]] : []), ["0", "Nothing"]];
    const limit = select("Then extract again", scopes, open > FEW ? String(FEW) : "");
    const train = h("input", { type: "checkbox", checked: mile });
    const cap = h("input", { type: "number", min: 0, step: "any", placeholder: "No cap" });
    const number = (input) => (input.value === "" ? null : Number(input.value));
    go = button("Learn from my corrections",
      async () => followLearning(await post("learn", { mile: train.checked, limit: number(limit), max_cost: number(cap) })),
      { kind: "primary", disabled: status.state === "running" });
    fill(start, h("h1", "Learn from my corrections"), reviewed + given ? [
      h("p", `Learns from ${count(reviewed, "event")} that you reviewed${given ? ` and ${count(given, "earlier label")}` : ""}. `
        + "The models' unreviewed guesses are left out, and your corrections stay as they are."),
      h(".row", Object.entries(by_type).slice(0, 24).map(([type, events]) => h("span.chip", type, h("strong", events)))),
      problem ? h("p.notice.bad", problem) : h("p.quiet", address ? `Sends documents to ${llm} at ${address}.` : `Uses ${llm}.`),
      caution && h("p.notice.warn", caution),
      h(".row.ends", field("Then extract again", limit), address && field("Cost cap for each step, in US dollars", cap),
        h("label.check", train, "Train the small model (MILE) too")),
      go,
    ] : h("p", "There is nothing to learn from yet. Accept or correct some events in ", h("a", { href: "#documents" }, "Documents"), "."));
  }

  function drawStatus() {
    const { state, update, message } = status;
    progress.hidden = state === "idle";
    running.hidden = state !== "running";
    if (go) go.disabled = state === "running";
    fill(doing, update ? [update.task, update.note, update.total > 1 && `${update.done} of ${update.total}`].filter(Boolean).join(" · ") : "starting");
    if (update?.total) Object.assign(bar, { max: update.total, value: update.done });
    else bar.removeAttribute("value");
    const atEnd = notes.scrollHeight - notes.scrollTop - notes.clientHeight < 8;
    fill(notes, status.notes.join("\n")).hidden = !status.notes.length;
    if (atEnd) notes.scrollTop = notes.scrollHeight;
    fill(outcome, state === "done" && result(status.outcome),
      state === "failed" && [h("h2", "Learning did not finish"), h("p.notice.bad", message)],
      state === "waiting" && [h("h2", "Waiting for a batch"), h("p.notice.warn", message), h("p", "After the import, learn again to go on.")],
      state === "stopped" && [h("h2", "Stopped"), h("p", "Finished work is kept. Learn again to go on.")]);
  }

  async function drawScores(chosen) {
    const runs = (await get("runs")).filter(({ kind }) => kind === "optimize").map(({ id }) => [String(id), `Run ${id}`]);
    const run = chosen ?? runs[0]?.[0], rounds = run ? await get("scores", { run }) : [];
    fill(scores, h("header.head", h("h2", "Score by round"), h("span.spacer"), runs.length > 1 && select("Run", runs, run, drawScores)),
      rounds.length ? scorePlot(rounds) : h("p.quiet", run ? "This run has recorded no score." : "It appears once rules have been learned."));
  }

  news.addEventListener("learning", drawStatus);
  news.addEventListener("learned", () => element.isConnected && show());
  return { element, show };
}

function result({ report, extracted, failed, changed, examples }) {
  const score = ({ f1, interval }) => `${f1.toFixed(1)}${interval ? ` (${interval.map((edge) => edge.toFixed(1)).join(" to ")})` : ""}`;
  const gain = (title, of) => of && [`${title} (${count(of.events, "event")})`, score(of.before), score(of.after)];
  const values = (texts) => texts.join("; ") || h("span.quiet", "none");
  return [
    h("h2", report.repeated ? "No label has changed since the last time" : "Learned"),
    report.problems.map((problem) => h("p.notice.bad", problem)),
    h("p", extracted ? `Extracted ${count(extracted, "document")} again, and ${changed.toLocaleString("en")} changed.` : "Nothing was extracted again."),
    failed > 0 && h("p.notice.bad", `${count(failed, "document")} failed. Documents lists them under Failed.`),
    examples.length > 0 && table(["Document", "Before", "After"], examples.map(({ document: id, before, after }) =>
      [h("a", { href: link("documents", { id }) }, id), h("del", values(before)), h("ins", values(after))])),
    table(["Arg-C F1, with 95% interval", "Before", "After"],
      [gain("On the examples", report.on_examples), gain("On unseen examples", report.held_out)].filter(Boolean)),
    report.no_estimate && h("p.quiet", `No score on unseen events: ${report.no_estimate}.`),
  ];
}
