// The lab's page. Every control changes `state`, and `update` brings the page into line with it.
// A control reads `state` too, since what is drawn may be a reply or two behind.

import { anchored, moved } from "../lab/cuts.js";
import { Form, offer, sameTexts } from "../lab/form.js";
import { Guide } from "../lab/guide.js";
import { Latest, abandonAllBut, ask, askOnce, failure, pause } from "../lab/requests.js";
import { SourcePane } from "../lab/source.js";
import { FIELDS, experimentOf, keepInAddress, stateInAddress, textsOf } from "../lab/state.js";
import { Sweep } from "../lab/sweep.js";
import { data, download, element, find } from "../pages/dom.js";
import { Explorer, NO_NOTES, mapOf, spotFor } from "../pages/explorer.js";
import { placesOf } from "../pages/values.js";

const TYPING_PAUSE = 350; // milliseconds
const ARROW_PAUSE = 120; // milliseconds before the arithmetic is asked for, so that walking the cells stays quick
const RETRY_PAUSE = 2000;
const PATIENCE = 3000; // with an edited source that has been replaced, and still runs

let state;
let shown = null; // the reply whose result is on show, with its `experiment` and that one's `key`
let drawn = null; // the reply whose maps are on show, which may be an earlier one
let asked = null; // the request for a view that is on its way: { key, reply }
let typing = null; // the field that is being typed in: a run of keystrokes there is one step for Back
let drawing; // resolves when the latest update has drawn its maps, or has failed to
let problem = null; // the error whose message is on show
let retry;
const sentences = new Map(); // of the edits, for while the server has given none
const updates = new Latest();
const explorer = new Explorer((choice) => change(choice, { newEntry: false }), isUpToDate);
const sweep = new Sweep(explorer);
const form = new Form(change);
const pane = new SourcePane(change);
const guide = new Guide(form, pane, change);
const page = find(".lab").classList;
find("#heads-title").after(find("#grid-tools"));
find("#map-about").after(find(".toolbox"));

const keyOf = (state) => JSON.stringify(experimentOf(state));
const currentReply = () => (shown?.key === keyOf(state) ? shown : null);
// Gradients take longer, so the result does not wait for them. They also pick the first map.
const lacksGradients = () => (state.gradient || state.map === null) && shown.view.maps[0].effects === null;
const nameOf = ({ kind, map, words }) => JSON.stringify([kind, map, words]);

// `typed` is the field in which the change was a keystroke.
function change(changes, { typed = null, newEntry = !typed || typed !== typing } = {}) {
  const before = keyOf(state);
  state = { ...state, source: (changes.model ?? state.model) === state.model ? state.source : null, ...changes };
  if (keyOf(state) !== before) state.sweep = false;
  typing = typed;
  keepInAddress(state, newEntry);
  update(typed ? TYPING_PAUSE : 0);
}

async function update(wait = 0) {
  const isLatest = updates.begin();
  find(".lab").setAttribute("aria-busy", true);
  abandonAllBut(state.source, PATIENCE);
  form.show(state);
  pane.show(state);
  showResult();
  try {
    await (drawing = fetchAndDraw(wait, isLatest));
    if (isLatest()) await showArithmeticOfLink(isLatest);
    // The notes come last, since a large model takes some seconds over them, once.
    const notes = isLatest() && (state.source ? NO_NOTES : await askOnce("notes", { model: state.model }));
    if (isLatest()) explorer.showNotes(notes);
  } catch (error) {
    if (isLatest()) showFailure(error);
  } finally {
    if (isLatest()) find(".lab").setAttribute("aria-busy", false);
  }
}

async function fetchAndDraw(wait, isLatest) {
  if (!currentReply()) {
    sweep.stop();
    page.add("waiting");
  }
  if (!currentReply() || lacksGradients()) {
    // The old maps go on following your choice, so that you see what the next edit applies to.
    page.add("stale");
    find("#attention").inert = drawn?.experiment.model !== state.model;
    if (!find("#attention").inert) await showMaps(drawn, isLatest);
    if (wait) await pause(wait);
    if (!isLatest()) return;
  }
  if (!currentReply()) {
    const reply = await viewOf(experimentOf(state));
    if (!isLatest()) return;
    accept(reply);
  }
  if (lacksGradients()) {
    const { view } = await viewOf({ ...shown.experiment, gradient: true });
    if (!isLatest()) return;
    shown = { ...shown, view };
  }
  if (drawn?.experiment.model !== state.model) explorer.notes = NO_NOTES;
  if (await showMaps(shown, isLatest)) showTools();
}

// Waits for the maps of every press and keystroke so far. False if they did not come.
async function isUpToDate() {
  await pressed;
  for (let awaited; awaited !== drawing; ) await (awaited = drawing).catch(() => {});
  return !page.contains("stale");
}

// Choosing a head while a reply is on its way does not ask for it again.
function viewOf(request) {
  // The server would close the connection on a very large request, with no word of why.
  const field = FIELDS.find((name) => request[name]?.length > data.mostCharacters);
  if (field) throw failure(`the ${field} is too long for the lab; shorten it`, true);
  const key = JSON.stringify(request);
  if (asked?.key !== key) asked = { key, reply: ask("view", request).finally(() => asked?.key === key && (asked = null)) };
  return asked.reply;
}

function accept(reply) {
  state.edits = state.edits.map((edit, k) => (reply.edits[k].fits ? anchored(edit, reply.anchors) : edit));
  state.edits.forEach((edit, k) => sentences.set(nameOf(edit), reply.edits[k].sentence));
  shown = { ...reply, experiment: experimentOf(state), key: keyOf(state) };
  say(null);
  if (reply.printed) pane.showPrinted(reply.printed);
  showResult();
}

// What is on show

function say(error) {
  problem = error;
  find("#message").textContent = find("#pinned p").textContent = error?.message ?? "";
  clearTimeout(retry);
  if (error?.refused === false) retry = setTimeout(update, RETRY_PAUSE);
}

function showResult() {
  const reply = currentReply();
  guide.show(state, reply);
  showEdits(reply?.edits ?? state.edits.map((edit, k) => ({ sentence: sentences.get(nameOf(edit)) ?? `Edit ${k + 1}`, fits: true })));
  if (!reply || !page.contains("waiting")) return;
  page.remove("waiting");
  find("#result").innerHTML = reply.result; // the server has escaped every text
  find("#pinned div").replaceChildren(reply.view.edits.length ? find("#result .pair").cloneNode(true) : "");
  for (const { name, direction } of reply.view.texts) find(`#${name}`).dir = direction;
}

// Without a result, all that can be done is to change the text or to undo.
function showFailure(error) {
  if (error.place) {
    keepInAddress(Object.assign(state, { file: error.place[0] }), false);
    pane.show(state);
    pane.showError(error);
  }
  if (error.printed) pane.showPrinted(error.printed);
  say(error);
  for (const part of ["#attention", "#arithmetic"]) find(part).setAttribute("aria-busy", false);
  if (currentReply()) return;
  for (const part of ["#result", "#pinned div"]) find(part).replaceChildren();
  find("#attention").inert = find("#exports").inert = true;
}

function showEdits(edits) {
  const list = find("#edits ol");
  const focused = [...find("#edits").querySelectorAll("button")].indexOf(document.activeElement);
  // An item stays while there is an edit for it, or a reply could take a button from under a click.
  while (list.children.length > edits.length) list.lastChild.remove();
  edits.forEach(({ sentence, fits }, k) => {
    const item = list.children[k] ?? list.appendChild(element("li", element("span"), element("button", "Undo")));
    const text = fits ? [sentence] : [element("s", sentence), element("small", "Left out: it does not fit this text or model.")];
    item.firstChild.replaceChildren(...text);
    item.lastChild.setAttribute("aria-label", `Undo: ${sentence}`);
    item.lastChild.onclick = () => change({ edits: state.edits.toSpliced(k, 1) });
  });
  find("#edits").hidden = !edits.length;
  if (focused > edits.length || (focused === 0 && !edits.length)) (list.lastChild?.lastChild ?? find("#save-page")).focus();
}

// Resolves to false if a later update has overtaken this one.
async function showMaps(reply, isLatest) {
  if (!(await explorer.show(reply.view, state))) return false;
  drawn = reply;
  if (!isLatest()) return false;
  const { map, spot, tokens } = explorer;
  const options = (range) => placesOf(range).map((place) => new Option(tokens.counted(place), place));
  offer(find("#from"), map.rows ? options(map.rows) : [new Option("(all)", "")], spot.row ?? "");
  offer(find("#to"), options(map.columns), spot.column);
  return true;
}

function showTools() {
  page.remove("stale");
  if (problem?.refused) say(null);
  find("#attention").inert = find("#exports").inert = false;
  if (state.map !== explorer.map.id) keepInAddress(Object.assign(state, { map: explorer.map.id }), false);
  sweep.show(shown, state.sweep).catch(say);
}

const heldLink = () => ({ map: explorer.map.id, row: explorer.spot.row, column: explorer.spot.column });

async function showArithmeticOfLink(isLatest) {
  const section = find("#arithmetic");
  section.setAttribute("aria-busy", true);
  await pause(ARROW_PAUSE);
  if (!isLatest()) return;
  const arithmetic = await ask("arithmetic", { ...shown.experiment, link: heldLink() }).catch((error) => {
    if (isLatest()) say(error);
    return null;
  });
  if (!isLatest()) return;
  if (arithmetic && !problem?.refused) say(null); // the lab answers again
  explorer.showArithmetic(arithmetic);
  section.setAttribute("aria-busy", false);
}

// The controls

// Presses take effect in their order, each on the map and the link that were chosen at its moment.
let pressed = Promise.resolve();

function addEdit(editFor) {
  const [{ view, anchors, experiment }, choice] = [drawn, state];
  find(".lab").setAttribute("aria-busy", true);
  pressed = pressed.then(async () => {
    const { word, row, column } = await spotFor(view, choice);
    const words = [row, column].map((place) => view.words[place] ?? "");
    let edit = anchored(editFor(mapOf(view, choice).id, { row, column, words }), anchors);
    for (const [field, text] of Object.entries(textsOf(experiment))) edit = moved(edit, field, text, state[field]);
    const isRepeat = JSON.stringify(state.edits.at(-1)) === JSON.stringify(edit);
    if (isRepeat && edit.kind !== "sharpen") return void update();
    // The link is held, so that you see what became of it.
    const held = state === choice && sameTexts(experiment, state) ? { word, target: word === row || row === null ? column : row } : {};
    change({ edits: [...state.edits, edit], ...held });
  });
}

async function save(action, name, type, more = () => ({})) {
  try {
    if (!(await isUpToDate())) return;
    const { text } = await ask(action, { ...experimentOf(state), ...more() });
    download(name, new Blob([text], { type }));
    say(null);
  } catch (error) {
    say(error);
  }
}

// These buttons make way for others, on which the second click of a double click would land.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("aside button, #guide button") && event.stopPropagation(), true);

for (const button of find("#head-tools").children) {
  button.onclick = () => addEdit((map) => ({ kind: button.value, map }));
}
const chooseLink = () => {
  const [from, to] = [find("#from").value, Number(find("#to").value)];
  explorer.choose(from === "" ? { word: to, target: null } : { word: Number(from), target: to });
};
find("#from").onchange = find("#to").onchange = chooseLink;
find("#cut").onclick = () => addEdit((map, link) => ({ kind: "cut", map, ...link }));
find("#cut-everywhere").onclick = () => addEdit((_, link) => ({ kind: "cut", map: null, ...link }));
find("#undo-all").onclick = () => change({ edits: [] });
find("#sweep").onclick = () => change({ sweep: !sweep.running }, { newEntry: false });

find("#save-program").onclick = () => save("program", "edits.py", "text/x-python");
find("#save-page").onclick = () =>
  save("page", "attention.html", "text/html", () => {
    const { map, word, target, gradient } = state;
    return { choice: { map, word, target, gradient }, link: heldLink(), effects: explorer.effects };
  });

function followAddress() {
  const given = stateInAddress();
  state = given.model === state?.model ? { ...given, source: state.source } : given;
  typing = null;
  keepInAddress(state, false);
  update();
}

addEventListener("popstate", followAddress);
followAddress();
