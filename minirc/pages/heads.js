// Every map as a small picture: a row for each layer with heads, and those without side by side.

import { element, neighbour, shaded } from "../pages/dom.js";
import { bytesOf, depth, largest, paint } from "../pages/values.js";

// The maps in rows. A row of maps without heads has no title.
export function layersOf(maps) {
  const layers = [];
  maps.forEach((map, number) => {
    const title = map.head === null ? null : map.title;
    if (map.head === 0 || layers.at(-1)?.title !== title) layers.push({ title, numbers: [] });
    layers.at(-1).numbers.push(number);
  });
  return layers;
}

export class HeadGrid {
  constructor(root, choose) {
    Object.assign(this, { root, choose, tiles: [] });
    root.onkeydown = (event) => {
      const next = neighbour(event, this.tiles);
      next?.click();
      next?.focus();
    };
  }

  // The tiles stay while the maps are the same ones, so that the focus does.
  load(maps) {
    const ids = maps.map(({ id, name }) => id + name).join();
    if (ids !== this.ids) this.build(maps);
    this.ids = ids;
    maps.forEach(({ thumbnail: [width, text] }, number) => {
      const pixels = new Int8Array(bytesOf(text));
      paint(this.tiles[number].firstChild, pixels.length / width, width, (i, j) => pixels[i * width + j] / 127);
    });
  }

  build(maps) {
    this.tiles = maps.map(({ id, name, title, head }) => {
      const tile = element("button.tile", element("canvas"), element("span", `${head ?? title}`), element("b"));
      tile.setAttribute("role", "radio");
      tile.setAttribute("aria-label", name);
      return Object.assign(tile, { type: "button", title: name, value: id, onclick: () => this.choose(id) });
    });
    const layers = layersOf(maps);
    // In a plain stack of layers, a number at the left is enough of a title.
    const stack = layers.every(({ title }) => /^Layer \d+$/.test(title));
    const heading = (title) => (stack ? [element("span", "Layer "), title.slice(6)] : [title]);
    this.root.classList.toggle("stack", stack);
    const count = Math.max(...maps.map(({ head }) => head + 1));
    this.root.style.setProperty("--across", Math.max(4, count));
    this.root.replaceChildren(
      element("div.tiles.numbers", ...Array.from({ length: count }, (_, head) => element("span", `${head}`))),
      ...layers.map(({ title, numbers }) => {
        const tiles = element(title ? "div.tiles" : "div.tiles.named", ...numbers.map((n) => this.tiles[n]));
        return element("div.layer", title ? element("small", ...heading(title)) : "", tiles);
      }),
    );
  }

  check(id) {
    for (const tile of this.tiles) {
      tile.setAttribute("aria-checked", tile.value === id);
      tile.tabIndex = tile.value === id ? 0 : -1;
    }
    // On a phone the grid scrolls. scrollIntoView() would move the whole page too.
    const [box, grid] = [this.tiles.find(({ value }) => value === id), this.root].map((e) => e.getBoundingClientRect());
    if (box.top < grid.top || box.bottom > grid.bottom) this.root.scrollTop += box.top - grid.top - grid.height / 2;
  }

  // Frame each picture in the colour of its number. Those without one get no frame.
  tint(values) {
    const most = largest(values.map((value) => value ?? 0));
    this.tiles.forEach((tile, number) => shaded(tile, depth(values[number] ?? 0, most)));
  }

  // `notes` has a { letter } for some ids.
  mark(edited, notes) {
    for (const tile of this.tiles) {
      tile.classList.toggle("edited", edited.includes(tile.value));
      tile.lastChild.textContent = notes[tile.value]?.letter ?? "";
    }
  }
}
