// Matrices of numbers: unpacking them, printing them and painting them.

export const PLUS = [66, 146, 214];
export const MINUS = [232, 104, 84];

// A range of places is [first, stop]. The rows of a map that has only one are null.
export const within = (range, place) => range !== null && range[0] <= place && place < range[1];
export const size = (range) => (range === null ? 1 : range[1] - range[0]);
export const placesOf = (range) => Array.from({ length: size(range) }, (_, i) => range[0] + i);

export const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const fixed = (value, digits = 3) => value.toFixed(digits).replace(/^-(?=[0.]+$)/, "");

// Numbers that stand together get the same decimals: enough for so many `figures` of the largest.
export function signed(value, most, figures = 2) {
  const decimals = Math.min(Math.max(figures - 1 - Math.floor(Math.log10(Math.abs(most))), figures), 9);
  return value ? `${value > 0 ? "+" : ""}${value.toFixed(decimals)}` : "0";
}

// A value's share of the deepest colour. The root lifts the faint ones.
export const depth = (value, most) => Math.sign(value) * Math.sqrt(Math.abs(value) / (most || 1));

export function bytesOf(base64) {
  const letters = atob(base64);
  return new Uint8Array(letters.length).map((_, i) => letters.charCodeAt(i));
}

// Undoes pack() in view.py. Gives a Float32Array for each row, and the decimals that are sound.
export async function unpack(text, height, width) {
  const stream = new Blob([bytesOf(text)]).stream().pipeThrough(new DecompressionStream("deflate"));
  const buffer = await new Response(stream).arrayBuffer();
  const fine = buffer.byteLength > height * (4 + width);
  const counts = new (fine ? Int16Array : Int8Array)(buffer, 4 * height);
  const rows = Array.from(new Float32Array(buffer, 0, height), (step, i) =>
    new Float32Array(counts.subarray(i * width, (i + 1) * width)).map((count) => count * step),
  );
  return { rows, digits: fine ? 3 : 2 };
}

// A canvas with a pixel for each share, from -1 to 1. The page shows through the faint ones.
export function paint(canvas, height, width, shareAt) {
  const image = new ImageData(width, height);
  const pixels = image.data;
  for (let i = 0, at = 0; i < height; i++) {
    for (let j = 0; j < width; j++) {
      const share = shareAt(i, j);
      const colour = share < 0 ? MINUS : PLUS;
      pixels[at++] = colour[0];
      pixels[at++] = colour[1];
      pixels[at++] = colour[2];
      pixels[at++] = 255 * Math.abs(share);
    }
  }
  Object.assign(canvas, { width, height });
  canvas.getContext("2d", { willReadFrequently: true }).putImageData(image, 0, 0);
  return canvas;
}
