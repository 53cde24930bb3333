// All that a tab is showing, as its address holds it:
// the model, its texts, the edits (see edits.py), the explorer's choice, whether to `sweep`, the
// `guide` and its `step`, and the `file` in the source pane. The edited `source` is never in an address.
// In an address of version 1, the ends of a cut are places and not anchors.

import { data, readAddress, writeAddress } from "../pages/dom.js";
import { choiceIn } from "../pages/explorer.js";

export const FIELDS = ["passage", "question", "prompt"];
export const NO_CHOICE = { map: null, word: null, target: null };

export const modelOf = (model) => data.models.find(({ name }) => name === model);
export const examplesOf = (model) => modelOf(model)?.examples;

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
  const more = { sweep: given.sweep === "true", file: given.file, guide: given.guide, step: /^\d+$/.test(given.step) ? Number(given.step) : null };
  return { model, ...examplesOf(model)?.[0][1], ...Object.fromEntries(texts), edits, ...choiceIn(given), ...more, source: null };
}

export function keepInAddress(state, newEntry) {
  const { model, edits, passage, question, prompt, source, ...rest } = state;
  writeAddress({ version: 2, model, ...textsOf(state), edits: edits.length ? JSON.stringify(edits) : null, ...rest }, newEntry);
}

// Those that the model reads, and none that is left from another kind of model.
export const textsOf = (state) => Object.fromEntries(fieldsOf(state).map((field) => [field, state[field]]));

// The part of a state on which the numbers depend.
export const experimentOf = (state) => ({ model: state.model, ...textsOf(state), edits: state.edits, source: state.source ?? undefined });
