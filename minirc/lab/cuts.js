// A cut stays with its two words while the text around them changes.
// Each of its ends is an anchor, [a field, an offset in its text, a count]: see anchors.py.

const ENDS = ["row", "column"];
const pasts = new WeakMap(); // for each anchor, where it stood in earlier versions of its text

// A cut's ends may also be places in a view, as in an address of version 1.
export function anchored(edit, anchors) {
  const places = ENDS.filter((end) => Number.isInteger(edit[end]));
  return { ...edit, ...Object.fromEntries(places.map((end) => [end, anchors[edit[end]]])) };
}

// The edit, once the text of `field` has gone from `before` to `after`.
export function moved(edit, field, before, after, caret = after.length) {
  const follow = (anchor, word = "") => {
    const [, offset, count] = anchor;
    const past = (pasts.get(anchor) ?? new Map()).set(before, offset);
    const isTyped = offset !== null && offset >= 0;
    const now = isTyped ? offsetAfter(offset, word.replace(/^##(?=[^#])/, "").trim(), before, after, caret) : offset;
    const next = [field, now ?? past.get(after) ?? null, count]; // undoing a deletion brings it back
    pasts.set(next, past);
    return next;
  };
  const ends = ENDS.filter((end) => edit[end]?.[0] === field);
  return { ...edit, ...Object.fromEntries(ends.map((end) => [end, follow(edit[end], edit.words?.[ENDS.indexOf(end)])])) };
}

// Where the word at `offset` has gone, or null if it was deleted.
function offsetAfter(offset, word, before, after, caret) {
  const [growth, shorter] = [after.length - before.length, Math.min(before.length, after.length)];
  let [head, tail] = [0, 0]; // how many letters at each end are as they were
  while (head < shorter && before[head] === after[head]) head++;
  while (tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;

  if (head + tail >= shorter) {
    // One piece came or went. Typing "Tom " before "Tom" looks like typing it after, so ask the caret.
    const start = caret - Math.max(growth, 0);
    head = shorter - tail <= start && start <= head ? start : head < tail ? shorter - tail : head;
    tail = shorter - head;
  }
  if (offset < head) return offset;
  if (offset >= before.length - tail) return offset + growth;

  // The text changed on both sides of it. Of the copies of the word between the two changes, take
  // the one with the most letters around it as they were.
  let [best, most] = [null, 0];
  for (let at = head; at < after.length - tail; at++) {
    let [left, right] = [0, 0];
    while (offset + right < before.length && before[offset + right] === after[at + right]) right++;
    if (right < Math.max(word.length, 1)) continue;
    while (left < offset && before[offset - left - 1] === after[at - left - 1]) left++;
    if (left + right > most) [best, most] = [at, left + right];
  }
  return best;
}
