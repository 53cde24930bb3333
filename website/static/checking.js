// What an exercise and "Check any backward" have under their editors: the buttons, Python's
// progress, and the finding.

import { button, data, make, setShown } from "./dom.js";
import { Python } from "./python.js";

const waiting = new Set(); // each Wait whose reply has not come
let loading = null;
const python = new Python(data.worker, (progress) => {
  loading = progress;
  for (const wait of waiting) wait.show();
});

// A request to Python, with its progress and a button that stops it.
export class Wait {
  constructor(focusAfterwards) {
    this.focusAfterwards = focusAfterwards;
    this.stop = button("stop", "Stop", () => python.stop());
    [this.bar, this.words] = [make("progress", { ariaLabel: "Python's progress" }), make("span")];
    this.element = make("span", { className: "wait", hidden: true }, this.stop, this.bar, this.words);
    this.open = 0;
  }

  async send(action, request, doing) {
    this.doing = doing;
    this.open += 1;
    waiting.add(this);
    this.show();
    const reply = await python.send(action, request);
    if (!(this.open -= 1)) waiting.delete(this);
    this.show();
    return reply;
  }

  show() {
    setShown(this.stop, this.open > 0, this.focusAfterwards);
    this.element.hidden = !this.open;
    this.element.ariaBusy = this.open > 0;
    this.words.textContent = loading?.text ?? this.doing;
    if (loading?.share == null) this.bar.removeAttribute("value");
    else this.bar.value = loading.share;
  }
}

export class Checking {
  // `advice` says what to do if the work cannot be stored.
  constructor(parent, { onCheck, onAfresh, onBack, advice }) {
    this.check = button("check main", "Check", onCheck);
    this.wait = new Wait(this.check);
    this.afresh = button("afresh", "Start afresh", onAfresh);
    this.back = button("back", "Bring back my earlier work", onBack);
    this.result = make("div", { className: "result", role: "status" });
    this.unkept = make("p", { className: "warning unkept", role: "alert" }, "This browser refuses to store your work, so it is lost when you leave the page. ", advice);
    parent.append(make("div", { className: "tools" }, this.check, this.wait.element, this.afresh, this.back), this.unkept, this.result);
  }

  // `onFinding` may be called twice: the search for the faulty line can outlast the verdict.
  async run(request, onFinding) {
    if (this.isAsking) return;
    this.isAsking = true;
    const first = await this.wait.send("hurried_check", request, "Checking…");
    this.isAsking = false;
    if (first.error) return this.show({ status: "error", verdict: first.error });
    onFinding(first);
    if (!first.mayFindMore) return;
    const whole = await this.wait.send("check", request, "Looking closer at the mistake…");
    if (!whole.error) onFinding(whole);
  }

  showButtons({ isFresh, hasEarlier, isKept }) {
    setShown(this.back, hasEarlier, this.check);
    setShown(this.afresh, !isFresh, hasEarlier ? this.back : this.check);
    this.unkept.hidden = isKept;
  }

  show({ status, verdict, hint, repair, printed }) {
    this.result.dataset.status = status;
    this.result.replaceChildren(
      make("p", { className: "verdict" }, verdict[0].toUpperCase() + verdict.slice(1)),
      ...(hint ? [make("pre", { className: "hint" }, hint)] : []),
      ...(repair ? [make("details", {}, make("summary", {}, "Show the repair"), make("pre", { className: "repair" }, repair))] : []),
      ...(printed ? [make("p", { className: "note" }, "It printed:"), make("pre", { className: "printed" }, printed)] : []),
    );
  }
}

// The words under a marked line.
export const causeIn = (hint) => /Likely cause: (.+?)\.(\s|$)/.exec(hint)?.[1] ?? "The finding below is about this line.";
