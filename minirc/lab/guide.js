// The guided experiments, a step at a time. guides/ writes them.

import { sameTexts } from "../lab/form.js";
import { askOnce } from "../lab/requests.js";
import { FIELDS, modelOf } from "../lab/state.js";
import { element, find } from "../pages/dom.js";
import { characters, visible } from "../pages/tokens.js";
import { bytesOf } from "../pages/values.js";

const button = (text, onclick) => Object.assign(element("button", text), { type: "button", onclick });
const withCode = (text) => text.split("`").map((part, k) => (k % 2 ? element("code", part) : part));
const line = (lead, text) => element("p", element("b", `${lead} `), ...withCode(text));

export class Guide {
  root = find("#guide");
  reached = null; // the step that has been done. Its text stays while you try other things.

  constructor(form, pane, change) {
    Object.assign(this, { form, pane, change });
  }

  // `reply` is the server's to this very state, or null while there is none.
  async show(state, reply) {
    this.latest = state;
    const titles = modelOf(state.model)?.guides ?? {};
    if (!Object.hasOwn(titles, state.guide)) {
      const buttons = Object.entries(titles).map(([guide, title]) => button(title, () => this.open(state.model, guide)));
      return this.draw([state.model], buttons.length ? [element("p.tools", element("b", "Guided experiments"), ...buttons)] : []);
    }
    const leave = button("Leave", () => this.change({ guide: null, step: null }));
    const heading = (more) => element("h2", element("span", titles[state.guide], element("small", more)), leave);
    const { steps, start, error } = await this.load(state.model, state.guide);
    if (this.latest !== state) return;
    if (error) return this.draw([error], [heading(""), element("p", error)]);

    const number = Math.min(state.step ?? 0, steps.length - 1);
    const step = steps[number];
    const from = (k) => (steps[k - 1]?.goal ?? start).state;
    const go = (to) => this.goTo({ ...from(to), guide: state.guide, step: to });
    const { source } = step.goal;
    // An edit of the source is only typed. Nothing but Run runs it.
    const doIt = async () => {
      this.form.replace({ ...step.goal.state, guide: state.guide, step: number, ...(source ? {} : { source: null }) });
      if (!source) return;
      await this.pane.editorOf(source.file);
      this.pane.write(source.file, source.text);
      await this.pane.reveal(source.file, source.line);
      find("#run").focus();
    };
    if (source && this.revealed !== step) this.pane.reveal(source.file, source.line);
    this.revealed = step;
    const isOnShow = isReached(step, state, reply);
    if (isOnShow) this.reached = step;
    const isDone = this.reached === step;
    const lead = isDone && reply && !isOnShow ? "You saw." : "See.";
    const isOtherEdit = source && reply && state.source && !isReached(steps[number - 1] ?? step, state, reply);
    const astray = sameTexts(from(number), state) ? "" : difference(step.goal.state, state);
    const hint = isDone ? "" : astray || (isOtherEdit ? "Your code runs, but its results are not those of this step's change." : "");
    const onward = number + 1 < steps.length ? button("Next step", () => go(number + 1)) : button("Finish", leave.onclick);
    this.draw([state.model, state.guide, number, isDone], [
      heading(` Step ${number + 1} of ${steps.length}`),
      line("Predict.", step.predict),
      line("Do.", step.do),
      // These two keep their room, or a reply would move the grid from under the pointer.
      element(isDone ? "div" : "div.unseen", line("See.", step.see), line("Why.", step.why), element("p.difference")),
      element("p.tools", number ? button("Back", () => go(number - 1)) : "", isDone ? onward : button(source ? "Type it for me" : "Do it for me", doIt)),
    ]);
    find("#guide > div b").textContent = `${lead} `;
    find(".difference", this.root).textContent = hint;
  }

  goTo(state) {
    this.reached = null;
    this.form.replace(state);
  }

  async open(model, guide) {
    const { start, error } = await this.load(model, guide);
    if (this.latest.model !== model) return;
    if (error) this.change({ guide, step: 0 });
    else this.goTo({ ...start.state, source: null, guide, step: 0 });
  }

  // A large model takes some seconds over its measurements.
  async load(model, guide) {
    this.root.setAttribute("aria-busy", true);
    try {
      const loaded = await askOnce("guide", { model, guide });
      for (const { state } of [loaded.start, ...loaded.steps.map(({ goal }) => goal)]) this.form.samples.add(state);
      return loaded;
    } catch (error) {
      return { error: error.message };
    } finally {
      this.root.setAttribute("aria-busy", false);
    }
  }

  // What has not changed stays, and so does the focus.
  draw(signature, parts) {
    if (this.drawn === JSON.stringify(signature)) return;
    this.drawn = JSON.stringify(signature);
    const hadFocus = this.root.contains(document.activeElement);
    this.root.replaceChildren(...parts);
    if (hadFocus) find(".tools :last-child", this.root)?.focus({ preventScroll: true });
  }
}

// The step's numbers hold only for its very text, so even one space more has to be pointed out.
function difference(goal, state) {
  const field = FIELDS.find((name) => name in goal && goal[name] !== state[name]);
  if (!field) return "";
  const [yours, wanted] = [state[field], goal[field]].map(characters);
  const dropSame = (end) => {
    let count = 0;
    for (; yours.length && yours.at(end) === wanted.at(end); count++) for (const text of [yours, wanted]) text.splice(end, 1);
    return count;
  };
  const [head, tail] = [dropSame(0), dropSame(-1)];
  const quoted = (text) => `“${visible(text.slice(0, 30).join(""))}${text.length > 30 ? "…" : ""}”`;
  const what = !yours.length ? `lacks ${quoted(wanted)}` : !wanted.length ? `has an extra ${quoted(yours)}` : `has ${quoted(yours)} in place of ${quoted(wanted)}`;
  const where = head && !tail ? " at its end" : tail && !head ? " at its start" : "";
  return `Your ${field} is not yet this step's: it ${what}${where}.`;
}

// Whether the page shows what the step says that you will see, whoever made the edits.
function isReached({ goal, maps }, state, reply) {
  const same = (a, b) => JSON.stringify(a.toSorted()) === JSON.stringify(b.toSorted());
  const isLooking = !maps.length || maps.includes(state.map);
  if (reply === null || !sameTexts(goal.state, state) || !isLooking) return false;
  if (!goal.pictures) return same(reply.view.edits, goal.sentences);
  if (Math.abs(goal.probability - reply.probability) > 1e-4) return false;
  const isAlike = (a, b) => a.length === b.length && a.every((pixel, i) => Math.abs(pixel - b[i]) < 2);
  return goal.pictures.every((text, k) => isAlike(bytesOf(text), bytesOf(reply.view.maps[k]?.thumbnail[1] ?? "")));
}
