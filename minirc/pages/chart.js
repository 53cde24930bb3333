// A matrix as an SVG picture with its axes: the same drawing serves the page and a saved file.
//
// A chart is { shares(i, j), rows, columns }, where a share is a colour from -1 to 1.
// An axis is { title, labels, parts }, and a part, such as the question, is { name, first }.

import { download, element } from "../pages/dom.js";
import { characters } from "../pages/tokens.js";
import { MINUS, PLUS, largest, paint } from "../pages/values.js";

export const LEGIBLE = 0.9; // the side, in em, of a cell whose words are easy to read
const FAMILY = "system-ui, sans-serif";
const ruler = element("canvas").getContext("2d");

export function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const widthOf = (text) => ruler.measureText(text).width;
const lengthOf = (title) => 1.2 * widthOf(title); // with a margin at each end

function shortened(text, room) {
  if (widthOf(text) <= room) return text;
  const kept = characters(text.slice(0, 200));
  while (kept.length > 1 && widthOf(`${kept.join("")}…`) > room) kept.pop();
  return `${kept.join("")}…`;
}

// Where everything goes, in pixels. Without a `width`, it grows until every word fits.
// The rows share out `depth` if there is one, and else stay within `limit`.
// A cell's sides are at `least` so many em.
export function layOut({ rows, columns }, em, { width, depth, limit = Infinity, least = 0 } = {}) {
  ruler.font = `${em}px ${FAMILY}`;
  const [height, count] = [rows.labels.length, columns.labels.length];
  const [longestRow, longestColumn] = [rows, columns].map(({ labels }) => largest(labels.map(widthOf)));
  const titles = (axis) => (axis.parts.length > 1 ? 2.8 : axis.title ? 1.5 : 0) * em;
  const room = width ? Math.min(8 * em, width / 4) : 14 * em;

  const left = titles(rows) + Math.min(longestRow, room) + 6;
  const roomy = Math.max(3 * em, Math.min(longestColumn, room) + em / 2);
  const fitted = width ? Math.min((width - left - 2) / count, roomy) : count <= 12 ? roomy : 1.3 * em;
  const across = Math.max(fitted, least * em);
  const upright = longestColumn + 4 <= across;
  const numbered = columns.labels.every((label, j) => label === `${j}`);
  const top = titles(columns) + (upright || numbered ? 1.3 * em : Math.min(longestColumn, room) + 6);
  const usual = !width || height <= 24 ? 1.45 * em : height <= 64 ? 1.1 * em : (48 * em) / height;
  const down = Math.max(depth ? Math.min((depth - top - 3) / height, 3 * em) : Math.min(usual, (limit - top - 3) / height), least * em);
  return { em, room, left, top, across, down, upright: upright || numbered, numbered,
           right: left + across * count, bottom: top + down * height };
}

export function rowLabel(text, i, { em, room, left, top, down }) {
  ruler.font = `${em}px ${FAMILY}`;
  const where = { x: left - 4, y: top + (i + 0.5) * down + 0.35 * em, "text-anchor": "end" };
  return shape("text", where, shortened(text, room));
}

export function columnLabel(text, j, { em, room, left, top, across, upright }) {
  ruler.font = `${em}px ${FAMILY}`;
  const [x, y] = [left + (j + 0.5) * across, top - 5];
  const turned = { transform: `translate(${x + 0.35 * em} ${y}) rotate(-90)` };
  return shape("text", upright ? { x, y, "text-anchor": "middle" } : turned, shortened(text, room));
}

// Words stand on an axis only if all of them fit. Where they do, they may be set a little smaller.
export const fits = (step, { em }) => step >= 0.72 * em;

function axes({ rows, columns }, at) {
  const { em, left, top, right, bottom, across, down } = at;
  const group = (step, labels) => shape("g", { "font-size": Math.min(em, step * 1.05) }, ...labels);
  const middle = { "text-anchor": "middle" };
  const bold = { "font-weight": 600 };
  const sideways = (x, y) => ({ transform: `translate(${x} ${y}) rotate(-90)`, ...middle });
  const half = lengthOf(rows.title) / 2;
  const drawn = [
    shape("text", { x: left, y: em, class: "title", ...bold }, columns.title),
    shape("text", { class: "title", ...bold, ...sideways(em, Math.max(half, Math.min((top + bottom) / 2, bottom - half))) }, rows.title),
  ];
  if (fits(down, at)) drawn.push(group(down, rows.labels.map((text, i) => rowLabel(text, i, at))));
  if (at.numbered) {
    const every = 2 ** Math.max(0, Math.ceil(Math.log2((2.4 * em) / across)));
    drawn.push(...columns.labels.flatMap((text, j) => (j % every ? [] : columnLabel(text, j, at))));
  } else if (fits(across, at)) {
    drawn.push(group(across, columns.labels.map((text, j) => columnLabel(text, j, at))));
  }

  // The names of an axis's parts, and a line where one ends and the next begins
  const line = (d) => shape("path", { d, class: "divider", stroke: "currentColor", "stroke-dasharray": "4 3" });
  const faint = { opacity: 0.75, "font-style": "italic" };
  if (columns.parts.length > 1) {
    const x = left + columns.parts[1].first * across;
    drawn.push(
      line(`M${x} ${1.5 * em}V${bottom}`),
      shape("text", { x: x - 4, y: 2.3 * em, "text-anchor": "end", ...faint }, columns.parts[0].name),
      shape("text", { x: x + 4, y: 2.3 * em, ...faint }, columns.parts[1].name),
    );
  }
  if (rows.parts.length > 1) {
    const y = top + rows.parts[1].first * down;
    drawn.push(
      line(`M${1.5 * em} ${y}H${right}`),
      shape("text", { ...sideways(2.3 * em, y - 4), "text-anchor": "start", ...faint }, rows.parts[0].name),
      shape("text", { ...sideways(2.3 * em, y + 4), "text-anchor": "end", ...faint }, rows.parts[1].name),
    );
  }
  return drawn;
}

// On the page the cells are one image, which is quick to draw.
function cellsAsImage({ shares, rows, columns }, box) {
  const href = paint(element("canvas"), rows.labels.length, columns.labels.length, shares).toDataURL();
  return shape("image", { ...box, href, preserveAspectRatio: "none", style: "image-rendering: pixelated" });
}

// In a file they are shapes, a path for each shade, since some programs would blur an image.
function cellsAsShapes({ shares, rows, columns }, { left, top, across, down }) {
  const paths = new Map();
  rows.labels.forEach((_, i) => {
    columns.labels.forEach((_, j) => {
      const level = Math.round(100 * shares(i, j));
      if (level) paths.set(level, `${paths.get(level) ?? ""}M${j} ${i}h1v1h-1z`);
    });
  });
  const shades = [...paths].map(([level, d]) =>
    shape("path", { d, fill: `rgb(${level < 0 ? MINUS : PLUS})`, "fill-opacity": Math.abs(level) / 100 }),
  );
  const transform = `translate(${left} ${top}) scale(${across} ${down})`;
  return shape("g", { transform, "shape-rendering": "crispEdges" }, ...shades);
}

export function draw(chart, at, asShapes = false) {
  const box = { x: at.left, y: at.top, width: at.right - at.left, height: at.bottom - at.top };
  ruler.font = `bold ${at.em}px ${FAMILY}`;
  const width = Math.ceil(Math.max(at.right + 2, at.left + widthOf(chart.columns.title)));
  const height = Math.ceil(Math.max(at.bottom + 2, lengthOf(chart.rows.title)));
  return shape(
    "svg",
    { width, height, fill: "currentColor", "font-size": at.em, "font-family": FAMILY },
    asShapes ? cellsAsShapes(chart, at) : cellsAsImage(chart, box),
    shape("rect", { ...box, fill: "none", stroke: "currentColor", "stroke-opacity": 0.3 }),
    ...axes(chart, at),
  );
}

// Download a chart as "svg" or "png": black on white, with every word, under the lines of `caption`.
export async function saveChart(chart, caption, name, format) {
  const [em, margin] = [14, 12];
  const inner = draw(chart, layOut(chart, em), true);
  const above = margin + 1.5 * em * caption.length + margin;
  inner.setAttribute("x", margin);
  inner.setAttribute("y", above);
  const width = Math.ceil(Math.max(inner.getAttribute("width"), ...caption.map(widthOf))) + 2 * margin;
  const height = above + Number(inner.getAttribute("height")) + margin;
  const picture = shape(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, color: "#1b1f24", "font-size": em, "font-family": FAMILY },
    shape("rect", { width, height, fill: "white" }),
    ...caption.map((text, k) => shape("text", { x: margin, y: margin + (1.5 * k + 1) * em }, text)),
    inner,
  );
  const text = new XMLSerializer().serializeToString(picture);
  if (format === "svg") return download(`${name}.svg`, new Blob([text], { type: "image/svg+xml" }));

  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const zoom = Math.min(2, 4096 / Math.max(width, height)); // phones allow no larger canvas
  const canvas = Object.assign(element("canvas"), { width: zoom * width, height: zoom * height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return download(`${name}.png`, await new Promise((done) => canvas.toBlob(done)));
}
