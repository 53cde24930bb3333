// All that a tab is showing, as its address holds it:
// the model, the texts, the edits (see edits.py), the explorer's choice, and whether to `sweep`.

import { data, readAddress, writeAddress } from "../pages/dom.js";
import { choiceIn } from "../pages/explorer.js";

export const FIELDS = ["passage", "question", "prompt"];
export const NO_CHOICE = { map: null, word: null, target: null };

export const examplesOf = (model) => data.models.find(({ name }) => name === model)?.examples;

// The fields that a model reads. Of one that this lab has not loaded, those that hold something.
export function fieldsOf(state) {
  const examples = examplesOf(state.model);
  return examples ? Object.keys(examples[0][1]) : FIELDS.filter((field) => state[field]);
}

export function stateInAddress() {
  const given = readAddress();
  const model = given.model ?? data.models[0].name;
  const texts = Object.entries(given).filter(([name]) => FIELDS.includes(name));
  let edits;
  try {
    edits = JSON.parse(given.edits ?? "[]").filter((edit) => edit);
  } catch {
    edits = [{ kind: "damaged" }]; // as when a link was cut short. The server will say so.
  }
  const sweep = given.sweep === "true";
  return { model, ...examplesOf(model)?.[0][1], ...Object.fromEntries(texts), edits, ...choiceIn(given), sweep };
}

export function keepInAddress(state, newEntry) {
  writeAddress({ version: 1, ...state, edits: state.edits.length ? JSON.stringify(state.edits) : null }, newEntry);
}

// The part of a state on which the numbers depend.
export function experimentOf(state) {
  const texts = Object.fromEntries(fieldsOf(state).map((field) => [field, state[field]]));
  return { model: state.model, ...texts, edits: state.edits };
}
