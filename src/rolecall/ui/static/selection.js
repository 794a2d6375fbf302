// The browser's own selection within one element, in code points, and moving it by keyboard.

const length = (text) => [...text].length;

export class TextSelection {
  #element; #text = ""; #units = new Map(); #growsLeft = false;

  constructor(element) {
    this.#element = element;
  }

  set text(text) {
    if (text !== this.#text) this.#units.clear();
    this.#text = text;
  }

  /** `{ start, end, text }` without spaces at its edges, or null. */
  get span() {
    const selection = getSelection(), range = selection.rangeCount ? selection.getRangeAt(0) : null;
    if (!range?.intersectsNode(this.#element)) return null;
    const offset = (node, place, otherwise) => {
      if (!this.#element.contains(node)) return otherwise;
      const before = new Range();
      before.setStart(this.#element, 0);
      before.setEnd(node, place);
      return before.toString().length;
    };
    const from = offset(range.startContainer, range.startOffset, 0);
    const words = this.#text.slice(from, offset(range.endContainer, range.endOffset, this.#text.length));
    const start = length(this.#text.slice(0, from + words.length - words.trimStart().length)), text = words.trim();
    return text ? { start, end: start + length(text), text } : null;
  }

  set span(span) {
    if (!span) return getSelection().removeAllRanges();
    getSelection().setBaseAndExtent(...this.#place(span.start), ...this.#place(span.end));
  }

  /** Selects the next unit in that direction. With nothing selected, the first one of `origin`. */
  step(unit, direction, origin) {
    const units = this.#split(unit), now = this.span;
    let found = units.find(({ end }) => end > (origin?.start ?? 0));
    if (now) found = direction > 0 ? units.find((u) => u.start >= now.end) : units.findLast((u) => u.end <= now.start);
    this.#growsLeft = false;
    this.#show(found);
  }

  jump(direction) {
    const sentences = this.#split("sentence"), start = this.span?.start ?? -1;
    const next = sentences[sentences.findLastIndex((sentence) => sentence.start <= start) + direction];
    if (next) this.#show(this.#split("word").find(({ end }) => end > next.start));
  }

  /** Moves the loose end, as Shift and an arrow do in an editor. */
  grow(unit, direction, origin) {
    const now = this.span ?? origin, units = this.#split(unit);
    if (!now) return this.step(unit, direction);
    let { start, end } = now;
    if (!this.span) this.#growsLeft = false;
    if (direction > 0) {
      const inner = this.#growsLeft && units.find((u) => u.start > start && u.start < end);
      if (inner) start = inner.start;
      else end = units.find((u) => u.end > end)?.end ?? end;
      this.#growsLeft = Boolean(inner);
    } else {
      const inner = !this.#growsLeft && units.findLast((u) => u.end < end && u.end > start);
      if (inner) end = inner.end;
      else start = units.findLast((u) => u.start < start)?.start ?? start;
      this.#growsLeft = !inner;
    }
    this.#show({ start, end });
  }

  #show(span) {
    if (!span) return;
    this.span = span;
    const box = this.#element.getBoundingClientRect(), shown = getSelection().getRangeAt(0).getBoundingClientRect();
    if (shown.top < box.top || shown.bottom > box.bottom) this.#element.scrollTop += shown.top - box.top - box.height / 2;
  }

  #split(granularity) {
    if (!this.#units.has(granularity)) {
      const counts = granularity === "grapheme" ? /\S/u : /[^\s\p{P}]/u, units = [];
      let end = 0;
      for (const { segment } of new Intl.Segmenter(undefined, { granularity }).segment(this.#text)) {
        const start = end;
        end += length(segment);
        if (counts.test(segment)) units.push({ start, end });
      }
      this.#units.set(granularity, units);
    }
    return this.#units.get(granularity);
  }

  #place(offset) {
    let left = [...this.#text].slice(0, offset).join("").length;
    const walker = document.createTreeWalker(this.#element, NodeFilter.SHOW_TEXT);
    while (walker.nextNode() && left > walker.currentNode.length) left -= walker.currentNode.length;
    return [walker.currentNode, left];
  }
}
