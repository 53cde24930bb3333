// How tokens are written on a page, so that each can be seen and none seems what it is not.

import { element } from "../pages/dom.js";
import { placesOf, within } from "../pages/values.js";

const BLANKS = { " ": "␣", "\n": "↵", "\t": "⇥" };
const ENDINGS = { one: "st", two: "nd", few: "rd", other: "th" };
const ordinals = new Intl.PluralRules("en", { type: "ordinal" });
const graphemes = new Intl.Segmenter();

export const characters = (text) => Array.from(graphemes.segment(text), ({ segment }) => segment);

export function visible(text) {
  const code = (letter) => letter.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
  const hasInk = /[^\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/u.test(text);
  const unseen = hasInk ? /[\p{Cc}\p{Cs}\p{Z}\p{Bidi_Control}\ufffe\uffff]/gu : /[^]/gu;
  return text.replace(unseen, (letter) => BLANKS[letter] ?? `U+${code(letter)}`);
}

// A model may read one character, such as a compound emoji, as several tokens. Those are one
// "word" on the page: { text, places }. A token that is only some bytes of a character is "".
function wordsOf(view, { places, written }) {
  const words = [];
  for (const place of placesOf(places)) {
    const token = view.words[place];
    const last = words.at(-1);
    const rest = token.replace(/^##(?=.)/, "");
    const ending = last && (characters(last.text).at(-1) ?? "");
    const continues =
      last &&
      (view.words[place - 1] === "" ||
        (rest && graphemes.segment(ending + rest).containing(ending.length).index < ending.length &&
          written.includes(ending + rest)));
    if (continues) {
      last.text += rest;
      last.places.push(place);
    } else words.push({ text: token, places: [place] });
  }
  return words;
}

export class Tokens {
  constructor(view) {
    this.view = view;
    this.unknown = new Set(view.unknown);
    this.texts = view.texts.map((text) => ({ ...text, words: wordsOf(view, text) }));
    this.words = this.texts.flatMap(({ words }) => words);
    this.wordAt = this.words.flatMap((word) => word.places.map(() => word));
  }

  // A word's name, in a readout.
  name({ text, places }) {
    return (visible(text) || "�") + (places.some((place) => this.unknown.has(place)) ? " [UNK]" : "");
  }

  // A token's name, on an axis.
  label(place) {
    const word = this.wordAt[place];
    const count = word.places.length;
    return this.name(word) + (count > 1 ? ` ${place - word.places[0] + 1}/${count}` : "");
  }

  // The same away from the text, where "the (2nd)" has to say which "the" it is.
  counted(place) {
    const same = this.words.filter(({ text }) => text === this.wordAt[place].text);
    const number = same.indexOf(this.wordAt[place]) + 1;
    return this.label(place) + (same.length > 1 ? ` (${number}${ENDINGS[ordinals.select(number)]})` : "");
  }

  element({ text, places }) {
    const span = element("span.word", visible(text) || "�");
    span.classList.toggle("answer", places.some((place) => within(this.view.marked, place)));
    span.classList.toggle("unknown", places.some((place) => this.unknown.has(place)));
    if (places.length > 1) span.dataset.tokens = places.length;
    return span;
  }

  // The terms and meanings of a <dl>.
  key() {
    const entries = this.view.key.map(([sample, kind, meaning]) => [
      element(kind ? `span.word.${kind}` : "span.word", sample),
      meaning,
    ]);
    const blanks = { " ": "A space.", "\n": "A line break.", "\t": "A tab." };
    for (const [blank, meaning] of Object.entries(blanks)) {
      if (this.words.some(({ text }) => text.includes(blank))) entries.push([BLANKS[blank], meaning]);
    }
    const compound = this.words.find(({ places }) => places.length > 1);
    if (compound) {
      const meaning =
        `The model reads this as ${compound.places.length} tokens. In the text, the weight on it ` +
        "is their sum, and the weights from it are their mean. The map has a row and a column for each.";
      entries.push([this.element(compound), meaning]);
    }
    return entries.flatMap(([sample, meaning]) => [element("dt", sample), element("dd", meaning)]);
  }
}
