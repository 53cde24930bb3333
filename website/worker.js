// The site's web worker. It loads Pyodide (Python as WebAssembly) from the files beside it, and
// then hands each request of static/python.js to the function `reply` of one Python module.

import { loadPyodide } from "./pyodide.js";
import createPyodideModule from "./pyodide.asm.js";

// Pyodide fetches its own files, and reports no progress. So every fetch counts its bytes here.
// It also gets WebAssembly's media type, which not every web server knows.
const plainFetch = fetch;
self.fetch = async (address, options) => {
  const response = await plainFetch(address, options);
  if (!response.ok) throw new Error(`${address} gave status ${response.status}`);
  const counter = new TransformStream({
    transform(chunk, stream) {
      postMessage({ received: chunk.length });
      stream.enqueue(chunk);
    },
  });
  const headers = `${address}`.endsWith(".wasm") ? { "Content-Type": "application/wasm" } : {};
  return new Response(response.body.pipeThrough(counter), { headers });
};

function fail(error) {
  console.error(error);
  postMessage({ failed: `${error.message}`.trim().split("\n").at(-1) });
}

// If its WebAssembly does not arrive or does not compile, Pyodide only logs that, and waits for ever.
const { instantiateStreaming } = WebAssembly;
WebAssembly.instantiateStreaming = (...parts) => {
  const instance = instantiateStreaming(...parts);
  instance.catch(fail);
  return instance;
};

async function start(wanted) {
  const [pyodide, ...archives] = await Promise.all([
    loadPyodide({ indexURL: new URL(".", location).href, createPyodideModule }),
    ...wanted.getAll("archive").map(async (name) => (await fetch(name)).arrayBuffer()),
  ]);
  for (const archive of archives) pyodide.unpackArchive(archive, "zip"); // where Python imports from
  return pyodide.pyimport(wanted.get("module")).reply;
}

try {
  const reply = await start(new URLSearchParams(location.search));
  onmessage = ({ data: { action, request } }) => {
    try {
      postMessage({ reply: reply(action, request) });
    } catch (error) {
      fail(error);
    }
  };
  postMessage({ ready: true });
} catch (error) {
  fail(error);
}
