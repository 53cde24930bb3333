// The keys that turn the page, and fitting each step's matrices to the screen.

import { element, find, isShortcut } from "../pages/dom.js";

const SIZES = [1.5, 1.4, 1.3, 1.2, 1.1, 1, 0.95, 0.91]; // of the numbers, in rem: the largest that fits
const PHONE_SIZES = [1.1, 1, 0.9, 0.8];
const AIRS = [0.24, 0.18, 0.12, 0.08, 0.04, 0];
const TURNS = { ArrowRight: 1, PageDown: 1, " ": 1, ArrowLeft: -1, PageUp: -1 };

const screenOnShow = () => find(":target")?.closest(".screen") ?? find("#start");
const scrollersOf = (screen) => [...screen.querySelectorAll("figure:not(.away) .scroller")];

// All of a step's matrices at once if they fit, and else one at a time. One that is still too large
// scrolls. A phone's screen scrolls as a whole.
function fit(screen) {
  const maps = find(".maps", screen);
  if (!maps) return;
  const figures = [...maps.children];
  const excess = () => screen.offsetHeight - innerHeight;
  const scrolls = (box) => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight + 1;
  const isUpright = innerWidth <= innerHeight;
  const fits = () => (isUpright || excess() <= 0) && !scrollersOf(screen).some(scrolls);
  const someSizeFits = () =>
    (isUpright ? PHONE_SIZES : SIZES).some((size) => {
      maps.style.setProperty("--size", `${size}rem`);
      return fits();
    });

  find(".tabs", screen)?.remove();
  screen.style = maps.style = "";
  for (const figure of figures) figure.className = "";
  if (!someSizeFits() && !isUpright) {
    if (figures.length > 1) maps.before(tabsFor(figures));
    if (!someSizeFits() && excess() > 0) {
      const height = Math.max(...scrollersOf(screen).map((box) => box.offsetHeight));
      maps.style.setProperty("--room", `${Math.max(height - excess(), innerHeight / 3)}px`);
    }
  }
  // Any height that is left goes between the parts and between the rows.
  for (const air of !isUpright && fits() ? AIRS : []) {
    screen.style = `--air: ${0.35 + 2 * air}rem; --leading: ${0.03 + air}em`;
    if (fits()) break;
  }
  for (const box of scrollersOf(screen)) {
    box.tabIndex = box.parentNode.classList.toggle("scrolls", scrolls(box)) ? 0 : -1;
  }
}

// A link to each figure. Only the one that the address names is shown, or else the first.
function tabsFor(figures) {
  const chosen = figures.find((figure) => figure.matches(":target")) ?? figures[0];
  const links = figures.map((figure) => {
    figure.classList.toggle("away", figure !== chosen);
    const link = Object.assign(element("a", figure.id.split("/")[1]), { href: `#${figure.id}` });
    link.setAttribute("aria-current", figure === chosen);
    return link;
  });
  return element("div.tabs", ...links);
}

// With its sign or a digit covered, a number would read as another. So such a cell is hidden.
function hideCoveredCells() {
  const screen = screenOnShow();
  for (const box of scrollersOf(screen)) {
    const rows = [...find("table", box).rows];
    const [frame, corner, links] = [box, rows[0].cells[0], find("nav", screen)].map((e) => e.getBoundingClientRect());
    const edges = { left: corner.right, right: frame.left + box.clientWidth, top: Math.max(corner.bottom, 0) };
    edges.bottom = Math.min(frame.top + box.clientHeight, links.top);
    const isOutside = (low, high) => (cell, k) => {
      const own = cell.getBoundingClientRect();
      return k > 0 && (own[low] < edges[low] - 1 || own[high] > edges[high] + 1);
    };
    const [across, down] = [[...rows[0].cells].map(isOutside("left", "right")), rows.map(isOutside("top", "bottom"))];
    rows.forEach((row, i) => [...row.cells].forEach((cell, j) => cell.classList.toggle("covered", down[i] || across[j])));
  }
}

// The positions of a table that scrolls, in reading order, which between them show every cell whole.
function stopsOf(box) {
  const [corner, cells] = [find("th", box), [...box.querySelectorAll("thead th, .worked")]];
  const along = (room, all, label, cell) => {
    const stride = Math.max(room - label - cell, cell);
    return Array.from({ length: Math.ceil((all - room - 1) / stride) + 1 }, (_, k) => Math.min(k * stride, all - room));
  };
  const widest = Math.max(...cells.slice(1).map((cell) => cell.offsetWidth));
  const lefts = along(box.clientWidth, box.scrollWidth, corner.offsetWidth, widest);
  const tops = along(box.clientHeight, box.scrollHeight, corner.offsetHeight, find("td", box).offsetHeight);
  return tops.flatMap((top) => lefts.map((left) => ({ top, left })));
}

let stop = -1; // of the table on show. A step opens on its worked entry, which may be between two

// Goes to the table's next stop, or its previous one. False if there is none.
function scrollOn(screen, direction) {
  const box = find(".scrolls:not(.away) .scroller", screen);
  const next = box && stopsOf(box)[(stop += direction)];
  if (!next) return false;
  const isThere = Math.abs(next.top - box.scrollTop) + Math.abs(next.left - box.scrollLeft) < 2;
  box.scrollTo(next);
  return !isThere || scrollOn(screen, direction);
}

function arrive() {
  const screen = screenOnShow();
  stop = -1;
  fit(screen);
  find(".worked", screen)?.scrollIntoView({ block: "center", inline: "center" });
  scrollTo(0, 0);
  if (screen.contains(find("figure:target"))) find(":target").scrollIntoView({ block: "nearest" });
  hideCoveredCells();
  const heading = screen.firstElementChild;
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
}

// The keys go through a large table, and then through a step's tabs, before they leave the step.
// ↑ and ↓ scroll the table, as do ← and → with Shift.
addEventListener("keydown", (event) => {
  const screen = screenOnShow();
  const down = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (down) for (const box of scrollersOf(screen)) box.scrollBy(0, (down * box.clientHeight) / 3);
  if (isShortcut(event) || !(event.key in TURNS)) return;
  event.preventDefault();
  if (event.shiftKey && event.key.startsWith("Arrow")) {
    for (const box of scrollersOf(screen)) box.scrollBy((TURNS[event.key] * box.clientWidth) / 3, 0);
    return;
  }
  const forwards = TURNS[event.key] > 0 && !event.shiftKey;
  if (scrollOn(screen, forwards ? 1 : -1)) return;
  stop = -1;
  const tab = find(".tabs [aria-current=true]", screen)?.[forwards ? "nextSibling" : "previousSibling"];
  (tab ?? find(forwards ? "[rel=next]" : "[rel=prev]", screen))?.click();
});
addEventListener("hashchange", arrive);
addEventListener("load", arrive);
addEventListener("scroll", hideCoveredCells, { capture: true });
addEventListener("resize", () => {
  fit(screenOnShow());
  hideCoveredCells();
});
