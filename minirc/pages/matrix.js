// A chart that fills its element, and whose cells can be pointed at, clicked and walked by key.
// Zoomed in, it scrolls under its words.

import { columnLabel, draw, fits, layOut, rowLabel, shape } from "../pages/chart.js";
import { element, isShortcut } from "../pages/dom.js";

export class Matrix {
  least = 0; // the least side of a cell, in em. At 0, the whole matrix is in sight.

  // `point(i, j)` and `hold(i, j)` hear of a cell, and `leave()` that the pointer has gone.
  constructor(root, { point, hold, leave }) {
    this.readout = element("p.cell");
    this.readout.setAttribute("aria-live", "polite");
    this.sheet = element("div");
    this.area = Object.assign(element("div.matrix", this.sheet), { tabIndex: 0 });
    this.area.setAttribute("role", "application");
    this.area.setAttribute("aria-label", "A matrix. The arrow keys move from cell to cell.");
    this.tip = Object.assign(element("p.tip"), { ariaHidden: true });
    root.append(this.readout, this.area, this.tip);

    // A click's own position is rounded to whole pixels, and so may lie in the next cell.
    let pointed;
    this.sheet.onpointermove = this.sheet.onpointerdown = (event) => {
      point(...(pointed = this.cellAt(event)));
      this.showTip(event, root.getBoundingClientRect());
    };
    this.sheet.onclick = () => pointed && hold(...this.inside(...pointed));
    this.area.onpointerleave = leave;
    this.area.onkeydown = (event) => {
      const [i, j] = this.cell;
      const next = {
        ArrowUp: [i - 1, j],
        ArrowDown: [i + 1, j],
        ArrowLeft: [i, j - 1],
        ArrowRight: [i, j + 1],
        PageUp: [i - 10, j],
        PageDown: [i + 10, j],
        Home: [i, 0],
        End: [i, Infinity],
      }[event.key];
      if (!next || isShortcut(event)) return;
      event.preventDefault();
      hold(...this.inside(...next));
      this.reveal(...this.inside(...next));
    };
    const resized = () => JSON.stringify(this.room()) !== this.drawnFor && this.redraw();
    new ResizeObserver(() => requestAnimationFrame(resized)).observe(this.area);
  }

  // Besides what chart.js needs, a chart has `describe(i, j)`, which gives the readout.
  load(chart) {
    this.chart = chart;
    this.cell = null;
    this.tip.replaceChildren();
    this.redraw();
  }

  zoom(least) {
    this.least = least;
    this.redraw();
    if (this.at && this.cell) this.reveal(...this.cell);
  }

  // Only in a window of its own is a matrix given its height. Elsewhere, its style may limit that.
  room() {
    const limit = (!this.least && parseFloat(getComputedStyle(this.area).maxHeight)) || Infinity;
    return { width: this.area.clientWidth, limit, depth: this.area.closest("dialog") && this.area.clientHeight };
  }

  redraw() {
    this.area.classList.toggle("zoomed", this.least > 0);
    const room = this.room();
    this.drawnFor = JSON.stringify(room);
    this.at = null;
    if (!this.chart || !room.width) return; // while it is hidden
    const em = 0.8 * parseFloat(getComputedStyle(document.documentElement).fontSize);
    this.at = layOut(this.chart, em, { ...room, least: this.least });
    this.marks = shape("g", {});
    const picture = draw(this.chart, this.at);
    picture.setAttribute("width", Math.max(room.width, Math.floor(this.at.right + 2)));
    this.sheet.replaceChildren(picture, ...(this.least ? marginsOf(picture, this.at) : []));
    picture.append(this.marks);
    if (this.cell) this.mark(...this.cell);
    this.onDraw?.();
  }

  // Scroll a cell that is out of sight to the middle.
  reveal(i, j) {
    const { area, at } = this;
    const scrolled = (now, start, side, room) =>
      start >= now && start + side <= now + room ? now : start - (room - side) / 2;
    area.scrollTo(
      scrolled(area.scrollLeft, j * at.across, at.across, area.clientWidth - at.left),
      scrolled(area.scrollTop, i * at.down, at.down, area.clientHeight - at.top),
    );
  }

  // Outline a cell and read it out. An axis whose words do not fit gets this cell's word.
  mark(i, j) {
    this.cell = [i, j];
    this.readout.replaceChildren(...this.chart.describe(i, j));
    if (!this.at) return;
    const { left, top, right, bottom, across, down } = this.at;
    const [x, y] = [left + j * across, top + i * down];
    const outline = (x, y, width, height, strength) =>
      shape("rect", { x, y, width, height, fill: "none", stroke: "currentColor", "stroke-width": strength });
    this.marks.replaceChildren(
      outline(left, y, right - left, down, 0.4),
      outline(x, top, across, bottom - top, 0.4),
      outline(x, y, across, down, 2),
      fits(down, this.at) ? "" : rowLabel(this.chart.rows.labels[i], i, this.at),
      fits(across, this.at) || this.at.numbered ? "" : columnLabel(this.chart.columns.labels[j], j, this.at),
    );
  }

  // The readout again, just above the pointer and within the figure's `box`.
  showTip(event, box) {
    this.tip.replaceChildren(...this.chart.describe(...this.cellAt(event)));
    const room = box.width - this.tip.offsetWidth;
    this.tip.style.left = `${Math.max(0, Math.min(event.clientX - box.left - this.tip.offsetWidth / 2, room))}px`;
    this.tip.style.top = `${event.clientY - box.top - 1.5 * this.tip.offsetHeight}px`;
  }

  cellAt({ clientX, clientY }) {
    const box = this.area.getBoundingClientRect();
    const { left, top, across, down } = this.at;
    const y = Math.max(clientY - box.top - top, 0) + this.area.scrollTop;
    const x = Math.max(clientX - box.left - left, 0) + this.area.scrollLeft;
    return this.inside(y / down, x / across);
  }

  inside(i, j) {
    const clamp = (value, { labels }) => Math.max(0, Math.min(Math.floor(value), labels.length - 1));
    return [clamp(i, this.chart.rows), clamp(j, this.chart.columns)];
  }
}

// Copies of the picture, cropped to the rows' words, the columns' words and the corner between them.
function marginsOf(picture, { left, top }) {
  return [{ width: left }, { height: top }, { width: left, height: top }].map((crop) => {
    const copy = picture.cloneNode(true);
    copy.querySelector("image").remove();
    copy.setAttribute("aria-hidden", true);
    for (const [side, length] of Object.entries(crop)) copy.setAttribute(side, length);
    Object.assign(copy.style, { position: "sticky", left: crop.width && 0, top: crop.height && 0 });
    return copy;
  });
}
