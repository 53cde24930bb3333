// What the pages with editors share of their DOM.

export const find = (selector) => document.querySelector(selector);
export const data = JSON.parse(find("#data").textContent); // from coding.py

// A string among the children stays text.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const button = (className, text, onclick) => make("button", { type: "button", className, onclick }, text);

// A button that disappears must not take the keyboard's focus with it.
export function setShown(element, isShown, next) {
  if (!isShown && element === document.activeElement) next.focus();
  element.hidden = !isShown;
}
