// Puts an editor in the place of each exercise of a lesson.

import { data, find, make } from "./dom.js";
import { showExercise } from "./exercise.js";

for (const exercise of data.exercises) {
  const place = find(`.exercise[data-name="${exercise.name}"]`);
  place.replaceChildren();
  showExercise(place, exercise, "Copy it into a file.");
  const all = make("a", { href: "../exercises.html" }, "Your progress, and your work as a file");
  place.querySelector(".tools").append(all);
}
