// Python in this tab, in a web worker (worker.js). It starts at the first request, and again after
// it has been stopped or has failed.

const megabytes = (bytes) => (bytes / 1e6).toFixed(0);

export class Python {
  #waiting = []; // requests, each with the function that takes its reply
  #running = null; // the one that the worker has
  #worker = null;
  #isReady = false;

  // `address` is the worker's, within the site, and it will fetch so many `bytes`. While it loads,
  // `onProgress` gets { text, share }, where the share is null if it is unknown; and then null.
  constructor({ address, bytes }, onProgress) {
    Object.assign(this, { address: new URL(`../${address}`, import.meta.url), bytes, onProgress });
  }

  // Resolves to the reply, which is { error } if there is no other.
  send(action, request, { urgent = false } = {}) {
    return new Promise((resolve) => {
      this.#waiting.push({ action, request: JSON.stringify(request), urgent, resolve });
      if (!this.#worker) this.#start();
      this.#runNext();
    });
  }

  // Only the end of its worker stops every loop, such as one inside NumPy.
  stop() {
    this.#end({ error: "Stopped.", stopped: true });
  }

  #start() {
    let bytes = 0;
    const fail = (cause) => {
      const error = this.#isReady
        ? `Python has stopped (${cause}). It starts again when you next use it.`
        : `Python could not start: ${cause}. Reload the page to try again.`;
      this.#end({ error });
    };
    const worker = (this.#worker = new Worker(this.address, { type: "module" }));
    worker.onerror = ({ message }) => worker === this.#worker && fail(message ?? "its scripts did not load");
    worker.onmessage = ({ data: { received, failed, ready, reply } }) => {
      if (worker !== this.#worker) return;
      if (failed !== undefined) return fail(failed);
      if (received && !this.#isReady) this.#showProgress((bytes += received));
      if (ready) {
        this.#isReady = true;
        this.onProgress(null);
      }
      if (reply) {
        this.#running.resolve(JSON.parse(reply));
        this.#running = null;
      }
      this.#runNext();
    };
    this.#showProgress(0);
  }

  #runNext() {
    if (!this.#isReady || this.#running || !this.#waiting.length) return;
    const urgent = this.#waiting.findIndex(({ urgent }) => urgent);
    [this.#running] = this.#waiting.splice(Math.max(urgent, 0), 1);
    this.#worker.postMessage({ action: this.#running.action, request: this.#running.request });
  }

  #showProgress(bytes) {
    const text = `Downloading Python: ${megabytes(bytes)} of ${megabytes(this.bytes)} MB`;
    this.onProgress(bytes < this.bytes ? { text, share: bytes / this.bytes } : { text: "Starting Python…", share: null });
  }

  #end(reply) {
    this.#worker?.terminate();
    for (const open of [this.#running, ...this.#waiting.splice(0)]) open?.resolve(reply);
    [this.#worker, this.#running, this.#isReady] = [null, null, false];
    this.onProgress(null);
  }
}
