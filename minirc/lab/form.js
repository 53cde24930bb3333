// The model, the example and the texts. No choice from a list loses a text that you typed.

import { moved } from "../lab/cuts.js";
import { FIELDS, NO_CHOICE, examplesOf, experimentOf, fieldsOf, textsOf } from "../lab/state.js";
import { data, find } from "../pages/dom.js";

// The options stay while they are the same, or an open list would close.
export function offer(select, options, value) {
  const signature = (all) => JSON.stringify(Array.from(all, (option) => [option.text, option.value]));
  if (signature(options) !== signature(select.options)) select.replaceChildren(...options);
  select.value = value;
}

export const sameTexts = (texts, state) => FIELDS.every((field) => !(field in texts) || texts[field] === state[field]);

export class Form {
  samples = new Set(data.models.flatMap(({ examples }) => examples.map(([, texts]) => texts))); // not typed
  drafts = []; // your own texts with their edits, the latest first

  // `change(changes, options)` hears what the user wants, and is to call `show`.
  constructor(change) {
    this.change = change;
    find("#model").append(...data.models.map(({ name }) => new Option(name, name)));
    find("#model").onchange = ({ target: { value: model } }) => {
      // The text and the chosen link go along, so that two models can be compared on them.
      // Only an example that the new model lacks gives way to its first.
      const [examples, { state }] = [examplesOf(model).map(([, texts]) => texts), this];
      const isSameKind = fieldsOf({ model }).join() === fieldsOf(state).join();
      if (isSameKind && (this.isOwn() || examples.some((texts) => sameTexts(texts, state)))) {
        return this.replace({ model, map: state.map, word: state.word, target: state.target });
      }
      const [own] = isSameKind ? [] : this.draftsFor(model);
      this.replace({ ...(own ? textsOf(own) : examples[0]), model, edits: own?.model === model ? own.edits : [] });
    };
    find("#example").onchange = ({ target }) => this.replace(this.choices()[target.value][1]);
    for (const field of FIELDS) {
      find(`#${field}`).oninput = ({ target: { value, selectionEnd } }) => {
        const edits = this.state.edits.map((edit) => moved(edit, field, this.state[field], value, selectionEnd));
        change({ [field]: value, edits, word: null, target: null }, { typed: field });
      };
    }
    find("#question").onkeydown = (event) => {
      if (event.key === "Enter" && !event.isComposing) event.preventDefault();
    };
  }

  // Go to another text, and keep the present one in the list of examples if it is your own.
  replace(changes) {
    const own = experimentOf(this.state);
    if (this.isOwn()) this.drafts = [own, ...this.drafts.filter((draft) => !sameTexts(draft, own))];
    this.change({ edits: [], guide: null, step: null, ...NO_CHOICE, ...changes });
  }

  isOwn() {
    const texts = textsOf(this.state);
    return ![...this.samples].some((sample) => sameTexts(texts, sample));
  }

  draftsFor(model) {
    return this.drafts.filter((draft) => fieldsOf({ model }).every((field) => field in draft));
  }

  // Each as a title and a change of state.
  choices() {
    const { model } = this.state;
    const yours = this.draftsFor(model).map((draft) => [
      `Yours: ${(draft.question ?? draft.prompt).slice(0, 40)}`,
      { ...textsOf(draft), edits: draft.model === model ? draft.edits : [] },
    ]);
    return [...(examplesOf(model) ?? []), ...yours];
  }

  show(state) {
    this.state = state;
    find("#model").value = state.model;
    for (const field of FIELDS) {
      const box = find(`#${field}`);
      box.parentNode.hidden = !fieldsOf(state).includes(field);
      if (box.value !== (state[field] ?? "")) box.value = state[field] ?? "";
      box.style.height = "";
      box.style.height = `${box.scrollHeight + 2}px`;
    }
    const choices = this.choices();
    const other = Object.assign(new Option(this.isOwn() ? "Your own text" : "An experiment's text", -1), { disabled: true });
    const chosen = choices.findIndex(([, texts]) => sameTexts(texts, state));
    offer(find("#example"), [...choices.map(([title], k) => new Option(title, k)), other], chosen);
  }
}
