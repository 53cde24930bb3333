// The page "Check any backward". Its two editors are stored as one answer.

import { Checking, causeIn } from "./checking.js";
import { data, find } from "./dom.js";
import { Editor } from "./editor.js";
import { Answer, work } from "./work.js";

const VERDICTS = { passed: "The gradients agree", wrong: "The check failed", error: "The code cannot be checked" };
const answer = new Answer({ key: "any backward", starter: JSON.stringify(data.example) });
let last = { ...data.finding, text: answer.fresh.text }; // a finding, and what it is about

function check() {
  const { text } = answer;
  checking.run(JSON.parse(text), (finding) => {
    last = { ...finding, text };
    show();
  });
}

const onChange = () => (answer.text = JSON.stringify({ code: editors.code.text, inputs: editors.inputs.text }));
const editorOf = (name, label) => new Editor(find(`#${name}`), { text: JSON.parse(answer.text)[name], label, onChange, onRun: check });
const editors = { code: editorOf("code", "The primitive"), inputs: editorOf("inputs", "Its inputs") };
const checking = new Checking(find("#finding"), {
  onCheck: check,
  onAfresh: () => answer.replace(answer.fresh.text),
  onBack: () => answer.bringBack(),
  advice: "Copy it into a file.",
});

let shown = null;
function show() {
  for (const [name, editor] of Object.entries(editors)) editor.text = JSON.parse(answer.text)[name];
  checking.showButtons({ isFresh: answer.isFresh, hasEarlier: answer.earlier.length > 0, isKept: work.isKept });
  const finding = last.text === answer.text ? last : null;
  if (finding === shown) return;
  shown = finding;
  const verdict = VERDICTS[last.status];
  if (!finding) return checking.show({ ...last, status: "old", verdict: `Before your last change: ${verdict.toLowerCase()}` });
  checking.show({ ...last, verdict });
  for (const [name, editor] of Object.entries(editors)) {
    editor.mark(last.place === data.places[name] ? last.line : null, causeIn(last.hint), { scroll: false });
  }
}
answer.watch(() => queueMicrotask(show)); // an editor takes no change while it reports one
show();
