// The attention maps of a view (view.py): the grid of heads, the chosen map, and the key.
//
// What is on show follows from a "choice", which the page keeps in its address:
// { map: an id, word: a place, target: the place at the link's other end, gradient: the switch }.

import { headingOf, showArithmetic } from "../pages/arithmetic.js";
import { element, find, shaded } from "../pages/dom.js";
import { showEffects } from "../pages/effects.js";
import { HeadGrid } from "../pages/heads.js";
import { Panel, isLive } from "../pages/panel.js";
import { Tokens } from "../pages/tokens.js";
import { fixed, largest, placesOf, signed, size, unpack, within } from "../pages/values.js";

export const NO_NOTES = { heads: {}, key: [] };

export function choiceIn({ map, word, target, gradient }) {
  const place = (text) => (/^\d+$/.test(text) ? Number(text) : null);
  return { map: map ?? null, word: place(word), target: place(target), gradient: `${gradient}` === "true" };
}

export const mapOf = (view, choice) => view.maps.find(({ id }) => id === choice.map) ?? view.maps[view.main];
const valuesOf = (map, packed) => unpack(packed, size(map.rows), size(map.columns));

// Without a target, the link is the word's strongest.
function spotOf({ rows, columns }, weights, word, target) {
  const strongest = (values) => values.map(Math.abs).indexOf(largest(values));
  if (rows === null) return { word, row: null, column: word };
  if (!within(rows, word)) {
    const row = within(rows, target ?? -1) ? target : rows[0] + strongest(weights.map((row) => row[word - columns[0]]));
    return { word, row, column: word };
  }
  const column = within(columns, target ?? -1) ? target : columns[0] + strongest(weights[word - rows[0]]);
  return { word, row: word, column };
}

function heldSpot(view, choice, weights) {
  const [map, last] = [mapOf(view, choice), view.words.length - 1];
  const word = [choice.word ?? -1, size(view.marked) ? view.marked[0] : last, map.columns[0]].find((place) => isLive(map, place));
  return spotOf(map, weights, word, word === choice.word ? choice.target : null);
}

// The spot that a choice stands for, whether or not it has been drawn yet.
export async function spotFor(view, choice) {
  const map = mapOf(view, choice);
  return heldSpot(view, choice, (await valuesOf(map, map.weights)).rows);
}

export class Explorer {
  turn = 0;
  effects = null;
  notes = NO_NOTES;

  // `choose(change)` hears what the user wants of the choice, and is to call `show`.
  // A picture is saved only once `isUpToDate()` has resolved to true.
  constructor(choose, isUpToDate = () => true) {
    this.choose = choose;
    this.grid = new HeadGrid(find("#heads"), (map) => choose({ map }));
    const events = {
      point: (word, target) => isLive(this.map, word) && this.point(spotOf(this.map, this.panels[0].rows, word, target)),
      hold: (word, target = null) => isLive(this.map, word) && choose({ word, target }),
      leave: () => this.point(this.spot),
      isUpToDate,
    };
    const effect = (value, _, most) => signed(value, most);
    this.panels = [new Panel("Weight", fixed, events), new Panel("Weight × gradient", effect, events)];
    this.panels[1].root.hidden = true;
    this.events = events;
    find("#show-effect").onchange = ({ target }) => choose({ gradient: target.checked });
    find("#why button").onclick = () => find("#arithmetic").scrollIntoView({ block: "nearest" });
  }

  // Resolves to false if a later call has overtaken this one.
  async show(view, choice) {
    const turn = ++this.turn;
    const map = mapOf(view, choice);
    const packed = [map.weights, choice.gradient && map.effects, map.original]; // for each panel
    find("#show-effect").checked = choice.gradient;
    if (map !== this.map || !packed[1] !== this.panels[1].root.hidden) {
      find("#attention").setAttribute("aria-busy", true);
      const values = await Promise.all(packed.map((text) => text && valuesOf(map, text)));
      if (turn !== this.turn) return false;
      if (map.original && !this.panels[2]) this.addOriginal();
      if (view !== this.view) this.loadView(view);
      this.loadMap(map, values);
    }
    this.spot = heldSpot(view, choice, this.panels[0].rows);
    this.point(this.spot);
    find("#attention").setAttribute("aria-busy", false);
    return true;
  }

  addOriginal() {
    this.panels.push(new Panel("Weight with the original source", fixed, this.events));
    this.panels[2].root.classList.add("original");
    this.view = null; // so that it gets the words
  }

  loadView(view) {
    this.view = view;
    this.effects = null; // they were another view's
    this.tokens = new Tokens(view);
    this.noun = view.maps.some(({ head }) => head !== null) ? "head" : "map";
    this.grid.load(view.maps);
    find("#heads-title").textContent = `Choose a ${this.noun}`;
    for (const panel of this.panels) panel.setTokens(this.tokens);
    find(".panels").classList.toggle("crowded", view.words.length > 150);
    find("#outcome").textContent = view.outcome;
  }

  loadMap(map, values) {
    this.map = map;
    this.shown = this.panels.filter((_, k) => values[k]);
    this.panels.forEach((panel, k) => (panel.root.hidden = !values[k]));
    find("#effect-hint").hidden = !values[1];
    this.grid.check(map.id);
    find("#map-title").textContent = map.name + (this.view.edited.includes(map.id) ? " (edited)" : "");
    find("#map-about").textContent = map.about;
    this.showNotes(this.notes);
    this.showEffects(this.effects);
    this.showMostAttended();
    // The weights and the original's share one scale of colours.
    const [weights, effects, original] = [0, 1, 2].map((k) => (values[k] ? largest(values[k].rows.map(largest)) : 0));
    const leads = original ? ["With your edits: ", "With your edits: ", "The original: "] : [];
    values.forEach((each, k) => each && this.panels[k].load(map, each, k === 1 ? effects : Math.max(weights, original), leads[k]));
  }

  // What is known of the model's heads, whatever the text. See lab/known_heads.py.
  showNotes(notes) {
    const { view, map } = this;
    this.notes = notes;
    this.grid.mark(view.edited, notes.heads);
    find("#head-note").textContent = map.id in notes.heads ? `${map.name} ${notes.heads[map.id].text}` : "";
    const marks = notes.key.map(([letter, meaning]) => [element("b", letter), meaning]);
    if (view.edited.length) marks.push([element("mark", "✎"), `An edited ${this.noun}.`]);
    const entries = marks.flatMap(([sign, meaning]) => [element("dt", sign), element("dd", meaning)]);
    find("#key").replaceChildren(...entries, ...this.tokens.key());
  }

  point(spot) {
    for (const panel of this.shown) panel.show(spot, this.spot.word);
  }

  showMostAttended() {
    const { view, tokens } = this;
    const map = [this.map, view.maps[view.main], ...view.maps].find(({ mostAttended }) => mostAttended.length);
    find("#most-attended").hidden = !map;
    if (!map) return;
    const strongest = new Map(); // of each word's tokens
    for (const [place, asked, weight] of map.mostAttended) {
      const word = tokens.wordAt[place];
      if (weight >= (strongest.get(word)?.weight ?? 0)) strongest.set(word, { asked, weight });
    }
    const pairs = [...strongest].map(([word, { asked, weight }]) => {
      const name = weight < 0.005 ? "–" : tokens.name(tokens.wordAt[asked]);
      const pair = element("span", tokens.element(word), shaded(element("small", name), weight));
      return Object.assign(pair, { title: `weight ${weight}` });
    });
    find("#most-attended .hint").textContent =
      `${map.name}. A deeper blue is a larger weight, and – means that none reaches 0.005.`;
    find("#most-attended div").dir = view.texts.at(-1).direction;
    find("#most-attended div").replaceChildren(...pairs);
  }

  // `effects` are those of knocking out each map, as effects.js takes them, or null.
  showEffects(effects) {
    const { maps } = this.view;
    this.effects = effects;
    find("#effects").hidden = !effects;
    if (effects) showEffects(find("#effects"), effects, this.view, this.map.id, (map) => this.choose({ map }));
    const estimates = this.shown.includes(this.panels[1]) ? maps.map(({ estimate }) => estimate) : null;
    this.grid.tint(effects?.measured ?? estimates ?? []);
    const frames = effects
      ? `the effect of knocking it out: red makes ${this.view.outcome} less likely, and blue more`
      : estimates && `the sum of its weight × gradient: blue supports ${this.view.outcome}, and red works against it`;
    find("#heads-hint").textContent =
      (this.noun === "head" ? "A row is a layer, and each picture is one of its heads." : "Each picture is an attention map.") +
      (frames ? ` Its frame shows ${frames}.` : "");
  }

  // `arithmetic` is that of the link that is held, as arithmetic.js takes it, or null.
  showArithmetic(arithmetic) {
    find("#arithmetic").hidden = find("#why").hidden = !arithmetic;
    if (!arithmetic) return;
    find("#why button").textContent = headingOf(arithmetic);
    const from = this.spot.row === null ? "(all)" : this.tokens.counted(this.spot.row);
    const labels = placesOf(this.map.columns).map((place) => this.tokens.counted(place));
    showArithmetic(find("#arithmetic"), arithmetic, from, labels);
  }
}
