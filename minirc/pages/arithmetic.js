// Why one weight is what it is: its vectors, their product, the scale and the softmax.
// lab/arithmetic.py finds the numbers.

import { element, table } from "../pages/dom.js";
import { Matrix } from "../pages/matrix.js";
import { fixed, largest, sum } from "../pages/values.js";

const RIVALS = 5;

// A strip for each vector and one for their product, each on a colour scale of its own.
function strips(vectors) {
  const figure = element("figure");
  const mark = (i, j) => matrix.mark(i, j);
  const matrix = new Matrix(figure, { point: mark, hold: mark, leave: null });
  const scales = vectors.map(({ values }) => largest(values) || 1);
  const products = vectors.at(-1).values;
  matrix.load({
    rows: { title: "", labels: vectors.map(({ name }) => name), parts: [] },
    columns: { title: "", labels: products.map((_, j) => `${j}`), parts: [] },
    shares: (i, j) => vectors[i].values[j] / scales[i],
    describe: (_, j) => {
      const [a, b, c, d] = vectors.map(({ values }) => fixed(values[j]));
      return [`Feature ${j}: `, d === undefined ? `${a} × ${b} = ${c}` : `tanh(${a} + ${b}) × ${c} = ${d}`];
    },
  });
  mark(vectors.length - 1, products.map(Math.abs).indexOf(scales.at(-1)));
  return figure;
}

function termOf({ vectors, scale, value }) {
  if (!vectors.length) return [element("p.sum", `A number that is not a product of two vectors: ${fixed(value)}`)];
  const [a, b, c] = vectors.map(({ name }) => (name.includes(" ") ? `(${name})` : name));
  const products = vectors.at(-1).values;
  const formula = vectors.length === 3 ? `${a} · ${b}` : `tanh(${a} + ${b}) · ${c}`;
  const isRoot = Math.abs(scale * scale * products.length - 1) < 1e-4;
  const scaling = isRoot ? `divided by √${products.length}` : `times ${fixed(scale)}`;
  return [
    strips(vectors),
    element(
      "p.sum",
      `${formula}, the sum of these ${products.length} products, is ${fixed(sum(products))}. `,
      scale === 1 ? "It is not scaled." : `Scaled, ${scaling}, it is ${fixed(value)}.`,
    ),
  ];
}

export function headingOf({ weight, edited }) {
  const ending = fixed(edited) !== fixed(weight) ? `, and ${fixed(edited)} once edited` : "";
  return `Why this weight is ${fixed(weight)}${ending}`;
}

// `from` names the row's word, and `labels` name the columns.
export function showArithmetic(root, { terms, notes, scores, column, weight, edited }, from, labels) {
  const parts = [];
  const [query, key] = [from, labels[column]].map((word) => element("b", element("bdi", word)));
  const has = (role) => terms?.some(({ vectors }) => vectors.some(({ name }) => name.startsWith(role)));
  parts.push(element("p.hint", query, " → ", key, ".",
    has("query") && has("key") ? " A score compares the first word's query with the second's key." : "",
    scores ? " The softmax turns the row's scores into weights." : ""));
  if (scores === null) {
    parts.push(element("p", "This layer's weights do not come straight from a softmax over this row, so there is no score to show."));
  } else if (scores[column] === null) {
    parts.push(element("p", "A mask hides this word from that one, so its weight is 0 whatever its score."));
  } else {
    parts.push(...notes.map((note) => element("p.hint", note)));
    parts.push(...terms.flatMap(termOf));
    if (terms.length > 1) {
      const added = terms.map(({ value }) => fixed(value)).join(" + ").replaceAll("+ -", "- ");
      parts.push(element("p.sum", `The score is their sum: ${added} = ${fixed(scores[column])}.`));
    }
    parts.push(...softmaxOf(scores, column, labels));
  }
  if (Math.abs(edited - weight) > 1e-6 * weight) {
    parts.push(element("p.sum", `The edits then turn ${fixed(weight)} into ${fixed(edited)}.`));
  }
  root.replaceChildren(...parts);
}

function softmaxOf(scores, column, labels) {
  const seen = [...scores.keys()].filter((j) => scores[j] !== null).sort((a, b) => scores[b] - scores[a]);
  const power = (j) => Math.exp(scores[j] - scores[seen[0]]);
  const total = sum(seen.map(power));
  const listed = seen.filter((j, rank) => rank < RIVALS || j === column || j >= labels.length);
  const rest = sum(seen.filter((j) => !listed.includes(j)).map(power));
  const rows = listed.map((j) => [element("bdi", labels[j] ?? "(a sink, not a word)"), fixed(scores[j]), fixed(power(j)), fixed(power(j) / total)]);
  if (seen.length > listed.length) rows.push([`${seen.length - listed.length} more`, "", fixed(rest), fixed(rest / total)]);
  rows.push(["Sum", "", fixed(total), fixed(1)]);
  const numbers = table(["Softmax", "Score", "exp(score − largest)", "Weight"], rows);
  numbers.tBodies[0].rows[listed.indexOf(column)].className = "current";
  const share = `${fixed(power(column))} / ${fixed(total)} = ${fixed(power(column) / total)}`;
  return [numbers, element("p.sum", `The weight is its share of the sum: ${share}.`)];
}
