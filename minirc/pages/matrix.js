// A chart that fills its element, and whose cells can be pointed at, clicked and walked by key.

import { columnLabel, draw, fits, layOut, rowLabel, shape } from "../pages/chart.js";
import { element, isShortcut } from "../pages/dom.js";

export class Matrix {
  // `point(i, j)` and `hold(i, j)` hear of a cell, and `leave()` that the pointer has gone.
  constructor(root, { point, hold, leave }) {
    this.readout = element("p.cell");
    this.readout.setAttribute("aria-live", "polite");
    this.area = Object.assign(element("div.matrix"), { tabIndex: 0 });
    this.area.setAttribute("role", "application");
    this.area.setAttribute("aria-label", "A matrix. The arrow keys move from cell to cell.");
    this.tip = Object.assign(element("p.tip"), { ariaHidden: true });
    root.append(this.readout, this.area, this.tip);

    this.area.onpointermove = (event) => {
      point(...this.cellAt(event));
      this.showTip(event, root.getBoundingClientRect());
    };
    this.area.onclick = (event) => hold(...this.cellAt(event));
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
    };
    const resized = () => this.width !== this.area.clientWidth && this.redraw();
    new ResizeObserver(() => requestAnimationFrame(resized)).observe(this.area);
  }

  // Besides what chart.js needs, a chart has `describe(i, j)`, which gives the readout.
  load(chart) {
    this.chart = chart;
    this.cell = null;
    this.tip.replaceChildren();
    this.redraw();
  }

  redraw() {
    this.width = this.area.clientWidth;
    this.at = null;
    if (!this.chart || !this.width) return; // while it is hidden
    const em = 0.8 * parseFloat(getComputedStyle(document.documentElement).fontSize);
    this.at = layOut(this.chart, em, this.width);
    this.marks = shape("g", {});
    const picture = draw(this.chart, this.at);
    picture.setAttribute("width", this.width);
    picture.append(this.marks);
    this.area.replaceChildren(picture);
    if (this.cell) this.mark(...this.cell);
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
    return this.inside((clientY - box.top - top) / down, (clientX - box.left - left) / across);
  }

  inside(i, j) {
    const clamp = (value, { labels }) => Math.max(0, Math.min(Math.floor(value), labels.length - 1));
    return [clamp(i, this.chart.rows), clamp(j, this.chart.columns)];
  }
}
