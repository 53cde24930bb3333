// Small helpers for elements, keys, the address and downloads.

export const find = (selector, root = document) => root.querySelector(selector);
export const data = JSON.parse(find("#data").textContent);

// element("p.hint", "text", child). Strings become text nodes, so no word is ever read as markup.
export function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  made.append(...children);
  return made;
}

export function table(headings, rows) {
  const line = ([first, ...rest], tag) =>
    element("tr", element("th", first), ...rest.map((cell) => element(tag, cell)));
  const body = rows.map((row) => line(row, "td"));
  return element("table", element("thead", line(headings, "th")), element("tbody", ...body));
}

// From red at -1 to blue at 1.
export function shaded(made, share) {
  const colour = share < 0 ? "--minus" : "--plus";
  made.style.background = share ? `rgb(var(${colour}) / ${Math.abs(share).toFixed(3)})` : "";
  return made;
}

export const isShortcut = (event) => event.altKey || event.ctrlKey || event.metaKey;

// The one of `all` to which an arrow key, Home or End leads from the element that has the focus.
export function neighbour(event, all) {
  const from = event.target;
  const at = all.indexOf(from);
  const right = getComputedStyle(from.parentNode).direction === "rtl" ? -1 : 1;
  const move = {
    ArrowRight: () => all[at + right],
    ArrowLeft: () => all[at - right],
    ArrowDown: () => nearestOnNextLine(from, all.slice(at)),
    ArrowUp: () => nearestOnNextLine(from, all.slice(0, at).reverse()),
    Home: () => all[0],
    End: () => all.at(-1),
  }[event.key];
  if (!move || at < 0 || isShortcut(event)) return undefined;
  event.preventDefault();
  return move();
}

// `others` lead away from `start`, up the page or down it.
function nearestOnNextLine(start, others) {
  const from = start.getBoundingClientRect();
  const boxes = others.map((other) => ({ other, box: other.getBoundingClientRect() }));
  const sameLine = (a, b) => Math.abs(a.top - b.top) < from.height / 2;
  const next = boxes.find(({ box }) => !sameLine(box, from));
  const distance = ({ box }) => Math.abs(box.left + box.right - from.left - from.right);
  const line = boxes.filter(({ box }) => next && sameLine(box, next.box));
  return line.sort((a, b) => distance(a) - distance(b))[0]?.other;
}

// The address holds a page's state after its #, which a browser sends to no server.
export const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function writeAddress(state, newEntry = false) {
  const given = Object.entries(state).filter(([, value]) => (value ?? false) !== false);
  try {
    history[newEntry ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(given)}`);
  } catch {
    // A notebook's frame has no address, and browsers limit the length of one.
  }
}

export function download(name, blob) {
  const link = Object.assign(element("a"), { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
