// The page of all exercises: the student's progress, their ID, and their work as a file.

import { Wait } from "./checking.js";
import { data, find, make } from "./dom.js";
import { gradeOf, showExercise } from "./exercise.js";
import { Answer, work } from "./work.js";

const ADVICE = "Download it before you go.";
const figure = (points) => +points.toFixed(2);
const wait = new Wait(find("#download"));
const unkept = make("p", { className: "warning unkept", role: "alert" }, `This browser refuses to store your work. ${ADVICE}`);
find("#said").before(unkept, wait.element);

function say(text, isError = false) {
  Object.assign(find("#said"), { textContent: text, className: isError ? "warning" : "" });
}

// Resolves to the reply, or to null once its error is shown.
async function ask(action, request, doing) {
  say("");
  const reply = await wait.send(action, request, doing);
  if (reply.error) say(reply.error, true);
  return reply.error ? null : reply;
}

// The list

const rows = new Map(); // by name

function rowFor(exercise) {
  const { name, title, level, points } = exercise;
  const [answer, state] = [new Answer(exercise), make("span", { className: "state" })];
  const about = make("span", { className: "note" }, [title, level, `${figure(points)} points`].filter(Boolean).join(" · "));
  const element = make("details", { id: name }, make("summary", {}, make("code", {}, name), " ", state, " ", about));
  const open = () => {
    const lessons = (data.lessons[name] ?? []).flatMap(([number, href]) => [", ", make("a", { href }, `lesson ${number}`)]);
    if (lessons.length) element.append(make("p", { className: "note" }, "It goes with ", ...lessons.slice(1), "."));
    const place = element.appendChild(make("div", { className: "exercise" }));
    place.dataset.name = name;
    showExercise(place, exercise, ADVICE);
  };
  element.addEventListener("toggle", open, { once: true });
  element.open = location.hash === `#${name}`;
  return { exercise, answer, state, element };
}

function showProgress() {
  unkept.hidden = work.isKept;
  for (const group of document.querySelectorAll(".exercises")) {
    const names = group.dataset.names.split(" ");
    let [passed, earned, most] = [0, 0, 0];
    for (const { exercise, answer, state } of names.map((name) => rows.get(name)).filter(Boolean)) {
      const { grade, isCurrent } = gradeOf(answer, exercise);
      state.textContent = isCurrent ? grade.verdict : answer.isFresh ? "not started" : "not checked yet";
      state.dataset.status = isCurrent ? grade.status : "";
      passed += isCurrent && grade.status === "passed";
      earned += isCurrent ? grade.points : 0;
      most += exercise.points;
    }
    const total = most ? `${passed} of ${names.length} passed, with ${figure(earned)} of ${figure(most)} points. ` : "";
    const absent = names.filter((name) => !rows.has(name));
    group.firstChild.textContent = total + (absent.length ? `With your ID, you get ${absent.join(", ")}.` : "");
  }
}

function showList() {
  for (const group of document.querySelectorAll(".exercises")) {
    const elements = group.dataset.names.split(" ").flatMap((name) => rows.get(name)?.element ?? []);
    group.replaceChildren(make("p", { className: "total" }), ...elements);
  }
  showProgress();
}

// The ID

let listedFor = ""; // whose personal exercises the list has

function listPersonal(student, exercises) {
  for (const [name, { exercise }] of rows) if (exercise.student) rows.delete(name);
  for (const exercise of exercises) rows.set(exercise.name, rowFor({ ...exercise, student }));
  listedFor = student;
  showList();
}

const storedId = () => work.get("student") ?? "";
let latest = 0; // of the IDs that were asked for

// Resolves to whether Python took the ID.
async function useId(student) {
  const turn = ++latest;
  if (student !== listedFor) {
    const reply = student ? await ask("personal_exercises", { student }, "Making your exercises…") : { exercises: [] };
    if (!reply || turn !== latest) return false;
    listPersonal(student, reply.exercises);
    say(student && `The list below has the personal exercises of ${student}.`);
  }
  if (student !== storedId()) work.set("student", student);
  return true;
}

const typedId = () => find("#student").value.trim();
const useStoredId = () => useId((find("#student").value = storedId()));

find("#work form").onsubmit = (event) => {
  event.preventDefault();
  if (!typedId() && !listedFor) say("Type your ID first.", true);
  else useId(typedId());
};

// The file

find("#download").onclick = async () => {
  const student = typedId() || storedId();
  if (!(await useId(student))) return;
  const stored = work.texts;
  const reply = await ask("packed", { stored, student }, "Packing your work…");
  if (!reply) return;
  const content = Uint8Array.from(atob(reply.content), (letter) => letter.charCodeAt(0));
  make("a", { href: URL.createObjectURL(new Blob([content], { type: "application/zip" })), download: reply.name }).click();
  const others = reply.otherIds.join(", ");
  const warning = others ? ` It lacks the personal exercises that were begun here with another ID: ${others}.` : "";
  const unnamed = student ? "" : " To hand it in, type your ID first, and download it again.";
  say(`Your work is in ${reply.name}, among your browser's downloads.${unnamed}${warning}`, Boolean(others));
};

find("#open").onclick = () => find("#file").click();
find("#file").onchange = async ({ target }) => {
  const [file] = target.files;
  if (!file) return;
  const reader = new FileReader();
  await new Promise((resolve) => Object.assign(reader, { onloadend: resolve }).readAsDataURL(file));
  target.value = ""; // so that the same file can be chosen again
  if (reader.error) return say(`${file.name} cannot be read: ${reader.error.message}`, true);
  const request = { name: file.name, content: reader.result.split(",")[1] ?? "", student: listedFor };
  const reply = await ask("unpacked", request, "Opening the file…");
  if (!reply) return;
  const begun = reply.exercises.filter(({ text, starter }) => text !== starter);
  for (const exercise of begun) new Answer(exercise).replace(exercise.text);
  await useId((find("#student").value = reply.student));
  const opened = begun.length ? `has your work on ${begun.map(({ name }) => name).join(", ")}` : "has no exercise that was begun";
  const leftOut = reply.leftOut.map((why) => ` Left out: ${why}.`).join("");
  say(`${file.name} ${opened}. Where that replaced other work, the exercise can bring it back.${leftOut}`);
};

for (const exercise of data.exercises) rows.set(exercise.name, rowFor(exercise));
showList();
work.watch((key) => (key === "student" ? useStoredId() : showProgress()));
useStoredId();
