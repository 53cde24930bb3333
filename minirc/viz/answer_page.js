// Draws the attention maps. answer_page.py writes `index` and the packed values.
// A "place" is a position in index.words, and a range of places is [first, stop].

const find = (selector, root = document) => root.querySelector(selector);
const index = JSON.parse(find("#index").textContent);
const packed = document.querySelectorAll(".packed");
const PLUS = [66, 146, 214];
const MINUS = [232, 104, 84];

let map; // the entry of index.maps that is on show
let wanted; // the number of the map that was asked for last
let held = index.answer[0]; // the word that stays chosen when the pointer leaves

const within = (range, place) => range !== null && range[0] <= place && place < range[1];
const size = (range) => (range === null ? 1 : range[1] - range[0]);
const isLive = (place) => within(map.rows, place) || within(map.columns, place);
const nameOf = ({ title, head }) => (head === null ? title : `${title}, head ${head}`);
const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
const colour = (share) => `rgb(${(share < 0 ? MINUS : PLUS).join(" ")} / ${Math.abs(share)})`;

// Strings become text nodes, so that no word is ever read as markup.
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function shaded(made, share) {
  made.style.background = share ? colour(share) : "";
  return made;
}

// Undoes pack() in answer_page.py. Returns a Float32Array for each row.
async function unpack(text, height, width) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length).map((_, i) => letters.charCodeAt(i));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer();
  return Array.from(new Float32Array(buffer, 0, height), (step, row) => {
    const counts = new Int8Array(buffer, 4 * height + row * width, width);
    return new Float32Array(counts).map((count) => count * step);
  });
}

// One view of the map on show: its weights, or its weights times their gradients.
class Panel {
  constructor(title, format) {
    this.root = find("#panel").content.firstElementChild.cloneNode(true);
    this.format = format;
    find("h4", this.root).textContent = title;
    this.words = index.words.map((word, place) => this.addWord(word, place));
    const matrix = find(".matrix", this.root);
    matrix.onpointermove = (event) => point(this.placeAt(event));
    matrix.onclick = (event) => hold(this.placeAt(event));
    for (const area of this.root.querySelectorAll(".words, .matrix")) {
      area.onpointerleave = () => point(held);
    }
    find(".panels").append(this.root);
  }

  addWord(word, place) {
    const span = element("span", word);
    span.classList.toggle("answer", within(index.answer, place));
    // Not pointerenter, which also fires when the arrow keys scroll a word under a resting pointer.
    span.onpointermove = () => span.classList.contains("current") || point(place);
    span.onfocus = () => hold(place);
    span.onkeydown = (event) => this.move(event, place);
    find(place < index.passageStart ? ".question" : ".passage", this.root).append(span, " ");
    return span;
  }

  // The word whose row lies under the pointer.
  placeAt(event) {
    if (map.rows === null) return held;
    const row = Math.floor((event.offsetY / event.target.clientHeight) * size(map.rows));
    return map.rows[0] + Math.max(0, Math.min(row, size(map.rows) - 1));
  }

  move(event, place) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const word = this.words[place];
    const live = this.words.filter((_, other) => isLive(other));
    const at = live.indexOf(word);
    const right = getComputedStyle(word).direction === "rtl" ? -1 : 1;
    const target = {
      ArrowRight: () => live[at + right],
      ArrowLeft: () => live[at - right],
      ArrowDown: () => nearestOnNextLine(word, live.slice(at)),
      ArrowUp: () => nearestOnNextLine(word, live.slice(0, at).reverse()),
      Home: () => live[0],
      End: () => live.at(-1),
    }[event.key];
    if (target) {
      event.preventDefault();
      target()?.focus();
    }
  }

  load(rows) {
    this.rows = rows;
    this.words.forEach((word, place) => word.classList.toggle("idle", !isLive(place)));
    const canvas = find("canvas", this.root);
    const image = new ImageData(rows[0].length, rows.length);
    const most = largest(rows.map(largest));
    rows.forEach((row, i) => {
      row.forEach((value, j) => {
        if (!value) return;
        const pixel = 4 * (i * row.length + j);
        image.data.set(value < 0 ? MINUS : PLUS, pixel);
        image.data[pixel + 3] = 255 * Math.sqrt(Math.abs(value) / most); // lifts the faint ones
      });
    });
    [canvas.width, canvas.height] = [image.width, image.height];
    canvas.style.height = `${Math.min(1.2 * rows.length, 16)}rem`;
    canvas.getContext("2d").putImageData(image, 0, 0);
    const axes = map.rows ? "words down the side attend to words across" : "one row";
    const caption = `The whole map: ${axes}. The deepest colour stands for ${most.toPrecision(2)}.`;
    find("figcaption", this.root).textContent = caption;
  }

  show(place) {
    const { values, range, lead, outline } = this.line(place);
    const most = largest(values);
    this.words.forEach((word, other) => {
      shaded(word, within(range, other) ? values[other - range[0]] / most : 0);
      word.classList.toggle("current", other === place);
      if (isLive(other)) word.tabIndex = other === held ? 0 : -1;
      else word.removeAttribute("tabindex");
    });
    const strongest = [...values.keys()]
      .filter((i) => Math.abs(values[i]) >= most / 20 || (!map.rows && range[0] + i === place))
      .sort((i, j) => Math.abs(values[j]) - Math.abs(values[i]));
    // A map of one row is the same for every word, so there the chosen word's value comes first.
    const listed = map.rows ? strongest : [...new Set([place - range[0], ...strongest])];
    const chips = listed.slice(0, 4).flatMap((i) => {
      const word = element("bdi", index.words[range[0] + i]);
      return [shaded(element("span", word, ` ${this.format(values[i])}`), values[i] / most), " "];
    });
    find(".readout", this.root).replaceChildren(...lead, ...(chips.length ? chips : ["all 0"]));
    find(".matrix i", this.root).style.inset = outline;
  }

  // What a word shades: its row or, if it only receives attention, its column.
  line(place) {
    if (map.rows === null) {
      return { values: this.rows[0], range: map.columns, lead: ["Its only row: "], outline: "0" };
    }
    const word = element("b", element("bdi", index.words[place]));
    const own = within(map.rows, place) ? map.rows : map.columns;
    const [before, after] = [place - own[0], own[1] - 1 - place].map((n) => `${(100 * n) / size(own)}%`);
    if (own === map.rows) {
      const values = this.rows[place - own[0]];
      return { values, range: map.columns, lead: [word, " attends to "], outline: `${before} 0 ${after}` };
    }
    const values = this.rows.map((row) => row[place - own[0]]);
    return { values, range: map.rows, lead: [word, " is attended to by "], outline: `0 ${after} 0 ${before}` };
  }
}

// `others` lead away from `word`, up the page or down it.
function nearestOnNextLine(word, others) {
  const from = word.getBoundingClientRect();
  const boxes = others.map((other) => ({ other, box: other.getBoundingClientRect() }));
  const sameLine = (a, b) => Math.abs(a.top - b.top) < from.height / 2;
  const next = boxes.find(({ box }) => !sameLine(box, from));
  const distance = ({ box }) => Math.abs(box.left + box.right - from.left - from.right);
  const line = boxes.filter(({ box }) => next && sameLine(box, next.box));
  return line.sort((a, b) => distance(a) - distance(b))[0]?.other;
}

function point(place) {
  if (map && isLive(place)) for (const panel of panels) panel.show(place);
}

function hold(place) {
  held = place;
  point(place);
}

function showMostAttended(entry) {
  const pairs = entry.mostAttended.map(([asked, weight], i) => {
    const word = index.words[index.passageStart + i];
    const pair = element("span", element("bdi", word), shaded(element("small", asked), weight));
    pair.title = `weight ${weight}`;
    return pair;
  });
  find("#most-attended .hint").textContent = `${nameOf(entry)}. A deeper blue is a larger weight.`;
  find("#most-attended div").replaceChildren(...pairs);
}

async function showMap(number) {
  wanted = number;
  find("#attention").ariaBusy = "true";
  const entry = index.maps[number];
  const texts = packed[number].textContent.split(" ");
  const views = await Promise.all(texts.map((t) => unpack(t, size(entry.rows), size(entry.columns))));
  if (number !== wanted) return; // another map was chosen meanwhile

  map = entry;
  find("#map-title").textContent = nameOf(map);
  find("#map-about").textContent = map.about;
  panels.forEach((panel, i) => panel.load(views[i]));
  hold([held, index.answer[0], map.columns[0]].find(isLive));
  showMostAttended(map.mostAttended.length ? map : index.maps[index.mainMap]);
  find("#attention").ariaBusy = "false";
}

// One radio button for each map, and one line for each layer.
function buildPicker() {
  const heads = index.maps.filter(({ head }) => head !== null);
  const most = largest(heads.map(({ effect }) => effect));
  find("#heads-hint").hidden = heads.length === 0;
  index.maps.forEach((entry, number) => {
    if (!entry.head) find("#picker").append(element("div"));
    const line = find("#picker").lastElementChild;
    if (entry.head === 0) line.append(element("small", entry.title));
    const input = Object.assign(element("input"), {
      type: "radio",
      name: "map",
      ariaLabel: nameOf(entry),
      checked: number === index.mainMap,
      onchange: () => showMap(number),
    });
    const label = element("label", input, `${entry.head ?? entry.title}`);
    line.append(entry.head === null ? label : shaded(label, entry.effect / most));
  });
}

const panels = [
  new Panel("Weight", (value) => value.toFixed(2)),
  new Panel("Weight × gradient", (value) => (value > 0 ? "+" : "") + value.toPrecision(2)),
];
panels[1].root.hidden = true;
find(".panels").classList.toggle("crowded", index.words.length > 150);
find("#show-effect").onchange = (event) => (panels[1].root.hidden = !event.target.checked);
buildPicker();
showMap(index.mainMap);
