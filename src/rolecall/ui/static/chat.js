// Questions about the project. A proposed change of rule waits for a click.

import { get, post } from "./api.js";
import { wordDiff } from "./diff.js";
import { button, empty, fill, h, link } from "./dom.js";

const STARTERS = ["Which role is weakest?", "What changed in round 1?"];

export function chatView() {
  let turns = [];
  const log = h(".log", { "aria-live": "polite" }), send = h("button.primary", "Ask");
  const input = h("input", { placeholder: "Ask about a value, a rule or a run", "aria-label": "Question", maxlength: 2000 });
  const onsubmit = (event) => { event.preventDefault(); ask(input.value.trim()); };
  const clear = button("Clear", async () => { await post("chat/clear"); await show(); });
  const element = h(".page.chat", log, h("form.row", { onsubmit }, input, send, clear));

  async function ask(question) {
    if (!question || send.disabled) return;
    send.disabled = true;
    input.value = "";
    draw([h("p.question", question), h("p.answer.quiet", "Looking it up…")]);
    try {
      turns = await post("chat", { question });
      draw();
    } catch (error) {
      input.value ||= question;
      draw(h("p.notice.bad", error.message));
    } finally {
      send.disabled = false;
    }
  }

  function turnOf({ question, answer: { text, documents, versions, proposal } }, turn) {
    const confirm = async () => { turns = await post("chat/confirm", { turn }); draw(); };
    return [question && h("p.question", question), h(".answer", h("p", text),
      proposal && h(".proposal", h("a", { href: link("rules", { type: proposal.type, role: proposal.role }) }, `${proposal.type} / ${proposal.role}`),
        h("dl.rule", h("dt", proposal.level), h("dd", wordDiff(proposal.before, proposal.after))),
        turn === turns.length - 1 && button("Apply this change", confirm, { kind: "primary" })),
      documents.length + versions.length > 0 && h(".row", documents.map((id) => h("a.chip", { href: link("documents", { id }) }, id)),
        versions.map((version) => h("a.chip", { href: link("rules", { version }) }, `rule v${version}`))))];
  }

  function draw(pending) {
    fill(log, turns.map(turnOf), pending, !turns.length && !pending && empty("Ask about this project",
      "Answers come from the project's record, and cite documents and rule versions. A rule changes only if you confirm.",
      STARTERS.map((question) => [button(question, () => ask(question)), " "])));
    log.scrollTop = log.scrollHeight;
  }

  async function show() {
    if (!send.disabled) {
      turns = await get("chat");
      draw();
    }
    input.focus();
  }

  return { element, show };
}
