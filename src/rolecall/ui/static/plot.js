// F1 by round: a line for the rules that were kept, and one for each type's drafts.

import { folded, h, svg, table } from "./dom.js";
import { hueOf } from "./marked.js";

const [WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM] = [640, 250, 40, 20, 22, 40];
const MOST_TYPES_NAMED = 9;

export function scorePlot(scores) {
  const last = Math.max(...scores.map(({ round }) => round));
  const x = (round) => LEFT + 16 + (last ? round / last : 0.5) * (WIDTH - LEFT - RIGHT - 32);
  const y = (f1) => TOP + (1 - f1 / 100) * (HEIGHT - TOP - BOTTOM);
  const types = [...new Set(scores.map(({ type }) => type))].filter((type) => type != null).sort();
  const isNamed = types.length <= MOST_TYPES_NAMED;
  const nameOf = (type) => type ?? "All types, after checks";
  const colourOf = (type) => (type == null ? "var(--text)" : isNamed ? `hsl(${hueOf(types.indexOf(type))} var(--ink))` : "var(--edge)");

  function series(type) {
    const points = scores.filter((score) => score.type === type).sort((a, b) => a.round - b.round), colour = colourOf(type);
    return svg("g", { class: type == null ? "pooled" : "type", stroke: colour },
      svg("polyline", { points: points.map(({ round, f1 }) => `${x(round)},${y(f1)}`).join(" ") }),
      points.map(({ round, f1, accepted }) => [
        svg("circle", { cx: x(round), cy: y(f1), r: 4, fill: accepted ? colour : "var(--surface)" },
          svg("title", `${nameOf(type)}, round ${round}: ${f1.toFixed(1)}`)),
        type == null && last < 12 && svg("text", { x: x(round), y: y(f1) - 10, class: "figure" }, f1.toFixed(1)),
      ]));
  }

  const rounds = Array.from({ length: last + 1 }, (_, round) => round).filter((round) => round % Math.ceil((last + 1) / 12) === 0);
  return h("figure.plot",
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": "F1 by round" },
      [0, 25, 50, 75, 100].map((f1) => [svg("line", { x1: LEFT, x2: WIDTH - RIGHT, y1: y(f1), y2: y(f1) }),
        svg("text", { x: LEFT - 16, y: y(f1) + 4 }, String(f1))]),
      rounds.map((round) => svg("text", { x: x(round), y: HEIGHT - BOTTOM + 18 }, String(round))),
      svg("text", { x: WIDTH / 2, y: HEIGHT - 4 }, "Round"), [...types, null].map(series)),
    h("figcaption", h(".row", [null, ...(isNamed ? types : [])].map((type) =>
      h("span.legend", { style: { "--colour": colourOf(type) } }, nameOf(type)))),
    h("p.quiet", "Arg-C F1 on the examples that the rules learn from, so it flatters them. A type's point is its draft, "
      + "before that round's checks are learned, and is hollow if the draft was rejected.")),
    folded("As a table", () => table(["Type", "Round", "F1"], scores.map(({ type, round, f1 }) => [nameOf(type), round, f1.toFixed(1)]))));
}
