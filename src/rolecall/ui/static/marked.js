// A text with marks that may overlap. Offsets count code points, as the server's do.

import { h } from "./dom.js";

const HUES = [214, 28, 150, 288, 350, 186, 52, 252, 96];
const LANE = 4;

export const hueOf = (position) => HUES[position % HUES.length];

/**
 * Each mark is `{ start, end, kind, hue, label, isCurrent, onclick }`, of kind value, trigger or other.
 * The text is cut at every edge, and each value has its own underline, so that overlapping ones all show.
 */
export function markedText(text, given) {
  const letters = [...text];
  const marks = given.filter((mark) => mark.start < mark.end).sort((a, b) => a.start - b.start || b.end - a.end);
  const lanes = [];
  for (const mark of marks.filter(({ kind }) => kind === "value")) {
    const free = lanes.findIndex((end) => end <= mark.start);
    mark.lane = free < 0 ? lanes.length : free;
    lanes[mark.lane] = mark.end;
  }
  const edges = [...new Set([0, letters.length, ...marks.flatMap(({ start, end }) => [start, end])])];
  edges.sort((a, b) => a - b);
  return edges.slice(1).map((end, index) => {
    const start = edges[index], words = letters.slice(start, end).join("");
    const here = marks.filter((mark) => mark.start <= start && end <= mark.end);
    const ending = here.filter((mark) => mark.label && mark.end === end).reverse();
    return [here.length ? piece(words, here) : words, ending.map(label)];
  });
}

function piece(words, marks) {
  const values = marks.filter(({ kind }) => kind === "value");
  const line = ({ hue, lane }) => `linear-gradient(hsl(${hue} var(--ink)) 0 0) 0 calc(100% - ${
    LANE * (depth - lane)}px) / 100% 2px no-repeat`;
  const depth = Math.max(0, ...values.map(({ lane }) => lane));
  const top = values.find(({ isCurrent }) => isCurrent) ?? values.at(-1);
  const tint = top && `hsl(${top.hue} var(${top.isCurrent ? "--strong-tint" : "--tint"}))`;
  const wash = `linear-gradient(${tint} 0 0) 0 0 / 100% calc(100% - ${LANE * depth}px) no-repeat`;
  const style = top ? { background: [...values.map(line), wash].join(), "padding-bottom": `${2 + LANE * depth}px` } : {};
  const kinds = [...new Set(marks.map(({ kind }) => kind))];
  // Clicking again moves on to the next mark under the pointer.
  const onclick = () => {
    const ordered = [...marks].reverse().sort((a, b) => (a.kind === "other") - (b.kind === "other"));
    if (getSelection().isCollapsed) ordered[(ordered.findIndex((m) => m.isCurrent) + 1) % ordered.length].onclick?.();
  };
  const isCurrent = marks.some((mark) => mark.isCurrent);
  return h(`mark.${kinds.join(".")}${isCurrent ? ".current" : ""}`,
    { style, onclick, title: marks.map((mark) => mark.title).filter(Boolean).join("\n") }, words);
}

// The label is drawn by CSS, so it is no part of the text that is selected or copied.
const label = (mark) => h(`span.tag.${mark.kind}`,
  { "data-label": mark.label, style: { "--hue": mark.hue ?? 0 }, onclick: () => mark.onclick?.() });
