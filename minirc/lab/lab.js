// The lab's page. Every control changes `state`, and `update` brings the page into line with it.

import { Latest, ask, pause } from "../lab/requests.js";
import { FIELDS, NO_CHOICE, examplesOf, experimentOf, fieldsOf, keepInAddress, stateInAddress } from "../lab/state.js";
import { Sweep } from "../lab/sweep.js";
import { data, download, element, find } from "../pages/dom.js";
import { Explorer } from "../pages/explorer.js";
import { placesOf } from "../pages/values.js";

const TYPING_PAUSE = 350; // milliseconds
const ARROW_PAUSE = 120; // before the arithmetic is asked for, so that walking the cells stays quick

let state;
let shown = null; // the reply that is on show, and its experiment as JSON: { key, view, edits }
let typing = false; // a run of keystrokes is one step for Back
const sentences = new Map(); // by an edit's JSON, for while a blank text leaves the server with none
const updates = new Latest();
const explorer = new Explorer((choice) => change(choice, { newEntry: false }));
const sweep = new Sweep(explorer);
const page = find(".lab").classList;

function change(changes, { newEntry = true, wait = 0 } = {}) {
  const before = JSON.stringify(experimentOf(state));
  state = { ...state, ...changes };
  if (JSON.stringify(experimentOf(state)) !== before) state.sweep = false;
  typing = wait > 0;
  keepInAddress(state, newEntry);
  update(wait);
}

async function update(wait = 0) {
  const isLatest = updates.begin();
  const experiment = experimentOf(state);
  const key = JSON.stringify(experiment);
  showForm();
  try {
    if (key !== shown?.key) {
      shown = null;
      sweep.stop();
      page.add("waiting", "stale");
      find("#attention").setAttribute("aria-busy", true);
      if (wait) await pause(wait);
      if (!isLatest()) return;
      checkLengths(experiment);
      const reply = await ask("view", experiment);
      if (!isLatest()) return;
      shown = { key, ...reply };
      showResult(reply);
    }
    // Gradients take longer, so the result does not wait for them. They also pick the first map.
    if ((state.gradient || state.map === null) && shown.view.maps[0].effects === null) {
      page.add("stale");
      const { view } = await ask("view", { ...experiment, gradient: true });
      if (shown?.key === key) shown.view = view;
      if (!isLatest()) return;
    }
    if (!(await explorer.show(shown.view, state)) || !isLatest()) return;
    showTools(experiment);
    await showArithmeticOfLink(experiment, isLatest);
  } catch (error) {
    if (isLatest()) showFailure(error);
  }
}

// The server would close the connection on a very large request, with no word of why.
function checkLengths(experiment) {
  const field = FIELDS.find((name) => experiment[name]?.length > data.mostCharacters);
  if (field) throw new Error(`the ${field} is too long for the lab; shorten it`);
}

// What is on show

function showForm() {
  const examples = examplesOf(state.model) ?? [];
  find("#model").value = state.model;
  for (const field of FIELDS) {
    const box = find(`#${field}`);
    box.parentNode.hidden = !fieldsOf(state).includes(field);
    if (box.value !== (state[field] ?? "")) box.value = state[field] ?? "";
    box.style.height = "";
    box.style.height = `${box.scrollHeight + 2}px`;
  }
  const matches = ([, texts]) => Object.entries(texts).every(([field, text]) => state[field] === text);
  const own = Object.assign(new Option("Your own text", -1), { disabled: true });
  offer(find("#example"), [...examples.map(([title], k) => new Option(title, k)), own], examples.findIndex(matches));
}

// The options stay while they are the same, or an open list would close.
function offer(select, options, value) {
  const signature = (all) => JSON.stringify(Array.from(all, (option) => [option.text, option.value]));
  if (signature(options) !== signature(select.options)) select.replaceChildren(...options);
  select.value = value;
}

function say(error) {
  find("#message").textContent = error ? `${error.message.replace(/^\w/, (first) => first.toUpperCase())}.` : "";
}

function showResult({ result, edits, view }) {
  say(null);
  page.remove("waiting");
  find("#result").innerHTML = result; // the server has escaped every text
  find("#pinned").replaceChildren(edits.length ? find("#result .pair").cloneNode(true) : "");
  for (const { name, direction } of view.texts) find(`#${name}`).dir = direction;
  edits.forEach(({ sentence }, k) => sentences.set(JSON.stringify(state.edits[k]), sentence));
  showEdits(edits);
}

// Without a result, all that can be done is to change the text or to undo.
function showFailure(error) {
  say(error);
  for (const part of ["#attention", "#arithmetic"]) find(part).setAttribute("aria-busy", false);
  if (shown) return;
  for (const part of ["#result", "#pinned"]) find(part).replaceChildren();
  find("main").inert = find("#exports").inert = true;
  showEdits(state.edits.map((edit, k) => ({ sentence: sentences.get(JSON.stringify(edit)) ?? `Edit ${k + 1}`, fits: true })));
}

function showEdits(edits) {
  const focused = [...find("#edits").querySelectorAll("button")].indexOf(document.activeElement);
  const listed = state.edits;
  const items = edits.map(({ sentence, fits }, k) => {
    const undo = Object.assign(element("button", "Undo"), { type: "button" });
    undo.setAttribute("aria-label", `Undo: ${sentence}`);
    undo.onclick = () => change({ edits: state.edits.filter((edit) => edit !== listed[k]) });
    const text = fits ? [sentence] : [element("s", sentence), element("small", "Left out: it does not fit this text or model.")];
    return element("li", element("span", ...text), undo);
  });
  find("#edits ol").replaceChildren(...items);
  find("#edits").hidden = !edits.length;
  if (focused >= 0) (items[Math.min(focused, items.length) - 1]?.lastChild ?? find("#save-page")).focus();
}

function showTools(experiment) {
  const { map, spot, tokens } = explorer;
  page.remove("stale");
  find("main").inert = find("#exports").inert = false;
  if (state.map !== map.id) keepInAddress((state = { ...state, map: map.id }), false);
  explorer.grid.markEdited(state.edits.filter((_, k) => shown.edits[k].fits).map((edit) => edit.map));
  sweep.show(experiment, state.sweep).catch(say);
  const options = (range) => placesOf(range).map((place) => new Option(tokens.counted(place), place));
  offer(find("#from"), map.rows ? options(map.rows) : [new Option("(all)", "")], spot.row ?? "");
  offer(find("#to"), options(map.columns), spot.column);
}

const heldLink = () => ({ map: explorer.map.id, row: explorer.spot.row, column: explorer.spot.column });

async function showArithmeticOfLink(experiment, isLatest) {
  const section = find("#arithmetic");
  section.setAttribute("aria-busy", true);
  await pause(ARROW_PAUSE);
  if (!isLatest()) return;
  const arithmetic = await ask("arithmetic", { ...experiment, link: heldLink() }).catch((error) => {
    if (isLatest()) say(error);
    return null;
  });
  if (!isLatest()) return;
  explorer.showArithmetic(arithmetic);
  section.setAttribute("aria-busy", false);
}

// The controls

function addEdit(edit) {
  const isRepeat = state.edits.length && JSON.stringify(state.edits.at(-1)) === JSON.stringify(edit);
  if (isRepeat && edit.kind !== "sharpen") return;
  // The link is held, so that you see what became of it.
  change({ edits: [...state.edits, edit], word: explorer.spot.word, target: explorer.spot.column });
}

function cutLink(map) {
  const { row, column } = explorer.spot;
  const words = [row, column].map((place) => explorer.view.words[place] ?? "");
  addEdit({ kind: "cut", map, row, column, words });
}

async function save(action, name, type, more = {}) {
  try {
    const { text } = await ask(action, { ...experimentOf(state), ...more });
    download(name, new Blob([text], { type }));
  } catch (error) {
    say(error);
  }
}

find("#model").append(...data.models.map(({ name }) => new Option(name, name)));
find("#model").onchange = ({ target: { value: model } }) => {
  // Your own text goes along to the new model. An example gives way to one of that model's.
  const [[, example]] = examplesOf(model);
  const samples = data.models.flatMap(({ examples }) => examples.map(([, texts]) => texts));
  const fields = Object.keys(example);
  const isOwn = fields.every((f) => f in state) && !samples.some((texts) => fields.every((f) => texts[f] === state[f]));
  change({ model, ...(isOwn ? {} : example), edits: [], ...NO_CHOICE });
};
find("#example").onchange = ({ target }) =>
  change({ ...examplesOf(state.model)[target.value][1], edits: [], ...NO_CHOICE });
for (const field of FIELDS) {
  find(`#${field}`).oninput = ({ target }) =>
    change({ [field]: target.value, word: null, target: null }, { newEntry: !typing, wait: TYPING_PAUSE });
}
find("#question").onkeydown = (event) => {
  if (event.key === "Enter" && !event.isComposing) event.preventDefault();
};

for (const button of find("#head-tools").children) {
  button.onclick = () => addEdit({ kind: button.value, map: explorer.map.id });
}
const chooseLink = () => {
  const [from, to] = [find("#from").value, Number(find("#to").value)];
  explorer.choose(from === "" ? { word: to, target: null } : { word: Number(from), target: to });
};
find("#from").onchange = find("#to").onchange = chooseLink;
find("#cut").onclick = () => cutLink(explorer.map.id);
find("#cut-everywhere").onclick = () => cutLink(null);
find("#undo-all").onclick = () => change({ edits: [] });
find("#sweep").onclick = () => page.contains("stale") || change({ sweep: !sweep.running }, { newEntry: false });

find("#save-program").onclick = () => save("program", "edits.py", "text/x-python");
find("#save-page").onclick = () => {
  const { map, word, target, gradient } = state;
  const onShow = page.contains("stale") ? {} : { link: find("#arithmetic").hidden ? null : heldLink(), effects: explorer.effects };
  save("page", "attention.html", "text/html", { choice: { map, word, target, gradient }, ...onShow });
};

function followAddress() {
  state = stateInAddress();
  typing = false;
  keepInAddress(state, false);
  update();
}

addEventListener("popstate", followAddress);
followAddress();
