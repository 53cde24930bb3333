// The keys that turn the page, and fitting each step's matrices to the screen.

import { element, find, isShortcut } from "../pages/dom.js";

const SIZES = [1.5, 1.4, 1.3, 1.2, 1.1, 1, 0.95, 0.91]; // of the numbers, in rem: the largest that fits
const PHONE_SIZES = [1.1, 1, 0.9, 0.8];
const AIRS = [0.24, 0.18, 0.12, 0.08, 0.04, 0];
const TURNS = { ArrowRight: "next", PageDown: "next", ArrowLeft: "prev", PageUp: "prev" };

const screenOnShow = () => find(".screen:target") ?? find("#start");

// All of a step's matrices at once if they fit, and else one at a time. One that is still too large
// scrolls. A phone's screen scrolls as a whole.
function fit(screen) {
  const maps = find(".maps", screen);
  if (!maps) return;
  const figures = [...maps.children];
  const scrollers = [...maps.querySelectorAll(".scroller")];
  const excess = () => screen.offsetHeight - innerHeight;
  const scrolls = (box) => box.scrollWidth > box.clientWidth || box.scrollHeight > box.clientHeight + 1;
  const isUpright = innerWidth <= innerHeight;
  const fits = () => (isUpright || excess() <= 0) && !scrollers.some(scrolls);
  const someSizeFits = () =>
    (isUpright ? PHONE_SIZES : SIZES).some((size) => {
      maps.style.setProperty("--size", `${size}rem`);
      return fits();
    });

  find(".tabs", screen)?.remove();
  screen.style = maps.style = "";
  for (const figure of figures) figure.classList.remove("away");
  if (!someSizeFits() && !isUpright) {
    if (figures.length > 1) maps.before(tabsFor(figures));
    if (!someSizeFits() && excess() > 0) {
      const height = Math.max(...scrollers.map((box) => box.offsetHeight));
      maps.style.setProperty("--room", `${Math.max(height - excess(), innerHeight / 3)}px`);
    }
  }
  // Any height that is left goes between the parts and between the rows.
  for (const air of !isUpright && fits() ? AIRS : []) {
    screen.style = `--air: ${0.35 + 2 * air}rem; --leading: ${0.03 + air}em`;
    if (fits()) break;
  }
  for (const box of scrollers) box.tabIndex = scrolls(box) || !box.offsetHeight ? 0 : -1;
}

function tabsFor(figures) {
  const choose = (chosen) =>
    figures.forEach((figure, k) => {
      figure.classList.toggle("away", k !== chosen);
      buttons[k].setAttribute("aria-pressed", k === chosen);
    });
  const buttons = figures.map(({ dataset }, k) => Object.assign(element("button", dataset.name), { onclick: () => choose(k) }));
  choose(figures.findIndex((figure) => find(".worked", figure)));
  return element("div.tabs", ...buttons);
}

function arrive() {
  const screen = screenOnShow();
  fit(screen);
  find(".worked", screen)?.scrollIntoView({ block: "nearest", inline: "center" });
  scrollTo(0, 0);
  const heading = screen.firstElementChild;
  heading.tabIndex = -1;
  heading.focus({ preventScroll: true });
}

addEventListener("keydown", (event) => {
  if (isShortcut(event) || event.target.matches(".scroller[tabindex='0']")) return;
  const link = find(`[rel=${TURNS[event.key]}]`, screenOnShow());
  if (!link) return;
  event.preventDefault();
  link.click();
});
addEventListener("hashchange", arrive);
addEventListener("load", arrive);
addEventListener("resize", () => fit(screenOnShow()));
