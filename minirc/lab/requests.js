// Asking the server. See bench.py for what it takes and gives.

export async function ask(action, request) {
  let response, reply;
  try {
    const headers = { "Content-Type": "application/json" };
    response = await fetch(action, { method: "POST", headers, body: JSON.stringify(request) });
    reply = await response.json();
  } catch {
    throw new Error("the lab does not answer; start it again with minirc lab, and reload this page");
  }
  if (!response.ok) throw Object.assign(new Error(reply.error), { refused: true });
  return reply;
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
