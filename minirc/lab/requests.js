// Asking the server or, on the site, the web worker. See bench.py for what they take and give.

import { data, find } from "../pages/dom.js";

const python = data.worker && import("../_static/python.js").then(({ Python }) => new Python(data.worker, showProgress), () => null);
const unanswered = new Set(); // the requests that the worker has yet to answer
let wanted = "null"; // the edited source that may run, as JSON

// An error whose message is a sentence. If the request was `refused`, asking again would not help.
export const failure = (cause, refused) =>
  Object.assign(new Error(cause.replace(/^\w/, (first) => first.toUpperCase()).replace(/[.?]?$/, (end) => end || ".")), { refused });

export async function ask(action, request) {
  const reply = await (python ? send(action, request) : post(action, request));
  if (reply.error) throw Object.assign(failure(reply.error, true), { place: reply.place, printed: reply.printed });
  return reply;
}

const isAbandoned = ({ source }) => source && JSON.stringify(source) !== wanted;

// An edited source may loop for ever. So once another is wanted, it has only so many milliseconds.
export function abandonAllBut(source, patience) {
  wanted = JSON.stringify(source);
  const abandoned = [...unanswered].filter(isAbandoned);
  setTimeout(async () => abandoned.some((request) => unanswered.has(request)) && (await python).stop(), patience);
}

async function send(action, request) {
  if (!(await python)) {
    const advice = location.protocol === "file:" ? "It needs a web server, such as ./run site serve" : "Reload the page to try again";
    return { error: `Python could not start: its scripts did not load. ${advice}` };
  }
  unanswered.add(request);
  // A view goes first, since someone is waiting to see an edit.
  const reply = await (await python).send(action, request, { urgent: action === "view" });
  unanswered.delete(request);
  return reply.stopped && !isAbandoned(request) ? send(action, request) : reply;
}

function showProgress(progress) {
  find("#loading").hidden = !progress;
  find("#loading span").textContent = progress?.text;
  if (progress?.share == null) find("#loading progress").removeAttribute("value");
  else find("#loading progress").value = progress.share;
}

async function post(action, request) {
  try {
    const headers = { "Content-Type": "application/json" };
    const response = await fetch(action, { method: "POST", headers, body: JSON.stringify(request) });
    return await response.json();
  } catch {
    throw failure("the lab does not answer; start it again with minirc lab, and this page will continue", false);
  }
}

const replies = new Map();

// For a reply that depends on the model alone.
export function askOnce(action, request) {
  const key = JSON.stringify([action, request]);
  if (!replies.has(key)) {
    replies.set(key, ask(action, request));
    replies.get(key).catch(({ refused }) => refused || replies.delete(key));
  }
  return replies.get(key);
}

// Work of one kind, of which only the latest counts. `begin()` gives a function that tells whether
// that work is still the latest: ask it after every wait, and a late reply overwrites nothing.
export class Latest {
  count = 0;

  begin() {
    const own = ++this.count;
    return () => own === this.count;
  }
}

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
