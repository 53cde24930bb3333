// One exercise: its editor, and the result of its last check.

import { Checking, causeIn } from "./checking.js";
import { make } from "./dom.js";
import { Editor } from "./editor.js";
import { Answer, work } from "./work.js";

const CHANGED = "The task has changed since you began. Start afresh to see it; you can bring your work back.";

// The last check's result, and whether it is that of the present text and task.
export function gradeOf(answer, { points }) {
  const grade = work.get(`grade/${answer.key}`);
  const isCurrent = grade?.text === answer.text && grade.version === answer.fresh.version && grade.most === points;
  return { grade, isCurrent };
}

// `advice` says what to do if the work cannot be stored.
export function showExercise(parent, exercise, advice) {
  const { name, version, points, student = "" } = exercise;
  const answer = new Answer(exercise);

  function check() {
    const { text } = answer;
    checking.run({ name, text, student }, (grade) => work.set(`grade/${answer.key}`, { ...grade, text, version, most: points }));
  }

  parent.classList.add("coding");
  const changed = make("p", { className: "warning changed" }, CHANGED);
  parent.append(changed);
  const editor = new Editor(parent, { text: answer.text, label: `Your answer to ${name}`, onChange: (text) => (answer.text = text), onRun: check });
  const checking = new Checking(parent, {
    onCheck: check,
    onAfresh: () => answer.replace(exercise.starter),
    onBack: () => answer.bringBack(),
    advice,
  });

  let shown = {};
  function show() {
    editor.text = answer.text;
    changed.hidden = !answer.isOutdated;
    checking.showButtons({ isFresh: answer.isFresh, hasEarlier: answer.earlier.length > 0, isKept: work.isKept });
    const { grade, isCurrent } = gradeOf(answer, exercise);
    if (grade === shown.grade && isCurrent === shown.isCurrent) return;
    shown = { grade, isCurrent };
    if (!grade) return;
    if (!isCurrent) return checking.show({ ...grade, status: "old", verdict: `Before your last change: ${grade.verdict}` });
    const verdict = grade.status === "passed" ? `Passed: ${+points.toFixed(2)} of ${+points.toFixed(2)} points` : grade.verdict;
    checking.show({ ...grade, verdict });
    editor.mark(grade.status === "not started" ? null : grade.line, causeIn(grade.hint), { scroll: false });
  }
  answer.watch(() => queueMicrotask(show)); // an editor takes no change while it reports one
  show();
}
