// The difference between two sentences, word by word.

import { h } from "./dom.js";

export function wordDiff(before, after) {
  const [old, now] = [before, after].map((text) => text.match(/\S+/g) ?? []);
  // shared[i][j] is how many words the rest of each has in common, in order.
  const shared = Array.from({ length: old.length + 1 }, () => new Uint32Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      shared[i][j] = old[i] === now[j] ? shared[i + 1][j + 1] + 1 : Math.max(shared[i + 1][j], shared[i][j + 1]);
    }
  }
  const runs = [];
  for (let i = 0, j = 0; i < old.length || j < now.length;) {
    const isGone = j === now.length || (i < old.length && shared[i + 1][j] >= shared[i][j + 1]);
    const tag = old[i] === now[j] ? "span" : isGone ? "del" : "ins";
    if (runs.at(-1)?.tag !== tag) runs.push({ tag, words: [] });
    runs.at(-1).words.push(tag === "ins" ? now[j] : old[i]);
    if (tag !== "ins") i++;
    if (tag !== "del") j++;
  }
  return runs.map(({ tag, words }) => [h(tag, words.join(" ")), " "]);
}
