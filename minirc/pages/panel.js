// One kind of value of the chosen map, its weights or weight × gradient: as shaded words, and whole.
//
// A "spot" is what is chosen in a map: { word, row, column }, each a place. The word is the one
// that shades the others. In a map of one row, `row` is null.

import { saveChart } from "../pages/chart.js";
import { element, find, neighbour, shaded } from "../pages/dom.js";
import { Matrix } from "../pages/matrix.js";
import { depth, largest, placesOf, sum, within } from "../pages/values.js";
import { addZoom } from "../pages/zoom.js";

export const isLive = (map, place) => within(map.rows, place) || within(map.columns, place);

export class Panel {
  // `format(value, digits, most)` prints a value, given the sound decimals and the largest beside it.
  // `point(word, target)` and `hold(word, target)` hear of a word, and perhaps of the link's other end.
  constructor(title, format, { point, hold, leave, isUpToDate }) {
    Object.assign(this, { title, format, point, hold });
    this.root = find("#panel").content.firstElementChild.cloneNode(true);
    find("h4", this.root).textContent = title;
    const link = (i, j) => [(this.map.rows?.[0] ?? this.map.columns[0] + j) + i, this.map.columns[0] + j];
    this.matrix = new Matrix(find("figure", this.root), {
      point: (i, j) => point(...link(i, j)),
      hold: (i, j) => hold(...link(i, j)),
      leave,
    });
    addZoom(find("figure", this.root), this.matrix);
    const texts = find(".texts", this.root);
    texts.onpointerleave = leave;
    texts.onkeydown = (event) => {
      const next = neighbour(event, [...texts.querySelectorAll(".word:not(.idle)")]);
      next?.click();
      next?.focus();
    };
    for (const button of this.root.querySelectorAll(".saving button")) {
      button.onclick = async () => (await isUpToDate()) && this.save(button.value);
    }
    find(".panels").append(this.root);
  }

  setTokens(tokens) {
    this.tokens = tokens;
    this.spans = new Map();
    const paragraphs = tokens.texts.map(({ name, direction, words }) => {
      const paragraph = element("p.words", ...words.flatMap((word) => [this.addWord(word), " "]));
      paragraph.dir = direction;
      paragraph.dataset.name = name;
      return paragraph;
    });
    find(".texts", this.root).replaceChildren(...paragraphs);
  }

  addWord(word) {
    const span = this.tokens.element(word);
    // Not pointerenter, which also fires when the arrow keys scroll a word under a resting pointer.
    span.onpointermove = () => span.classList.contains("current") || this.point(word.places[0]);
    span.onclick = () => this.hold(word.places[0]);
    this.spans.set(word, span);
    return span;
  }

  // The deepest colour stands for `most`, and a cell's readout begins with `lead`.
  load(map, { rows, digits }, most, lead = "") {
    const more = most && most < 0.1 ? Math.min(-Math.ceil(Math.log10(most)), 5) : 0; // decimals, for a faint map
    Object.assign(this, { map, rows, more });
    for (const [word, span] of this.spans) span.classList.toggle("idle", !isLive(map, word.places[0]));
    const [down, across] = [map.rows, map.columns].map((range, k) => this.axis(range, map.axes[k]));
    this.matrix.load({
      rows: down,
      columns: across,
      shares: (i, j) => depth(rows[i][j], most),
      describe: (i, j) => [
        lead,
        element("bdi", down.labels[i]),
        " → ",
        element("bdi", across.labels[j]),
        ": ",
        element("b", this.format(rows[i][j], digits + more, rows[i][j])),
      ],
    });
    this.scale = most ? `The deepest colour stands for ${most.toPrecision(2)}.` : "Every value is 0.";
    if (rows.some((row) => row.some((value) => value < 0))) this.scale += " Red is negative.";
    find(".scale", this.root).textContent = this.scale;
  }

  axis(range, title) {
    if (range === null) return { title, labels: ["(all)"], parts: [] };
    const parts = this.tokens.texts
      .filter(({ places }) => within(range, places[0]))
      .map(({ name, places }) => ({ name, first: places[0] - range[0] }));
    return { title, labels: placesOf(range).map((place) => this.tokens.label(place)), parts };
  }

  // Shade the words for `spot`. The Tab key stops at the word `held`.
  show(spot, held) {
    const { map, tokens } = this;
    const chosen = tokens.wordAt[spot.word];
    const receives = map.rows !== null && !within(map.rows, spot.word);
    const others = tokens.words.filter(({ places }) => within(receives ? map.rows : map.columns, places[0]));
    const values = new Map(
      others.map((other) => [other, receives ? this.value(other, chosen) : this.value(chosen, other)]),
    );
    const most = largest([...values.values()]) || 1;
    for (const [word, span] of this.spans) {
      shaded(span, (values.get(word) ?? 0) / most).classList.toggle("current", word === chosen);
      if (isLive(map, word.places[0])) span.tabIndex = word === tokens.wordAt[held] ? 0 : -1;
      else span.removeAttribute("tabindex");
    }

    const magnitude = (word) => Math.abs(values.get(word));
    const strongest = others.filter((word) => magnitude(word) >= most / 20).sort((a, b) => magnitude(b) - magnitude(a));
    // A map of one row is the same for every word, so there the chosen word's value comes first.
    const listed = map.rows ? strongest : [...new Set([chosen, ...strongest])];
    const chips = listed.slice(0, 4).map((word) => {
      const value = values.get(word);
      const chip = element("li", element("bdi", tokens.name(word)), element("span", this.format(value, 2 + this.more, most)));
      return shaded(chip, value / most);
    });
    const verb = receives ? " is attended to by" : " attends to";
    const lead = map.rows ? [element("bdi", tokens.name(chosen)), verb] : ["Its only row attends to"];
    find(".readout p", this.root).replaceChildren(...lead);
    find(".readout ul", this.root).replaceChildren(...(chips.length ? chips : [element("li", "nothing: all are 0")]));
    this.matrix.mark(map.rows ? spot.row - map.rows[0] : 0, spot.column - map.columns[0]);
  }

  // From one word to another. Of a word of several tokens: the mean of rows, and the sum of columns.
  value(from, to) {
    const { rows, columns } = this.map;
    const lines = rows ? from.places.map((place) => this.rows[place - rows[0]]) : this.rows;
    return sum(lines.flatMap((line) => to.places.map((place) => line[place - columns[0]]))) / lines.length;
  }

  save(format) {
    const { model } = this.tokens.view;
    const edits = this.root.matches(".original") ? [] : this.tokens.view.edits;
    const caption = [
      `${this.map.name}: ${this.title.toLowerCase()}${edits.length ? ", after edits" : ""}`,
      `Model: ${model}`,
      ...edits.map((sentence, k) => `Edit ${k + 1}: ${sentence}`),
      this.scale,
    ];
    return saveChart(this.matrix.chart, caption, this.map.id.replace(/[^\w.]/g, "-"), format);
  }
}
