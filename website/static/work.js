// A student's work, kept in the browser and the same in all its tabs.
//
// It is in IndexedDB, which reaches the disk at once. localStorage may wait for a minute, and would
// lose that minute in a crash. Format 1 has these entries, where KEY names an exercise:
//   student      the ID
//   text/KEY     { text, version }: the answer, and the version of the task that it began from
//   earlier/KEY  a list of such answers, which were replaced by starting afresh or by a file
//   grade/KEY    the last check's reply, with the `text` and the `version` that were checked

const FORMAT = 1;
const NAME = `minirc ${new URL("..", import.meta.url).pathname}`; // a host may have several courses

const entries = new Map();
const unsaved = new Set(); // keys that the browser refused
const listeners = [];
const tell = (key) => listeners.forEach((listener) => listener(key));

const tabs = new BroadcastChannel(NAME);
tabs.onmessage = ({ data: [key, value] }) => {
  entries.set(key, value);
  tell(key);
};

const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

async function open() {
  const opening = indexedDB.open(NAME, FORMAT);
  opening.onupgradeneeded = () => opening.result.createObjectStore("work");
  const opened = await finished(opening);
  opened.onversionchange = () => opened.close(); // for a newer format, in another tab
  const store = opened.transaction("work").objectStore("work");
  const [keys, values] = await Promise.all([store.getAllKeys(), store.getAll()].map(finished));
  keys.forEach((key, i) => entries.has(key) || entries.set(key, values[i]));
  return opened;
}
const database = await open().catch(() => null);

// What was refused before is tried again.
function save(key) {
  const keys = [key, ...unsaved];
  const refuse = () => (unsaved.add(key), tell());
  try {
    const writing = database.transaction("work", "readwrite", { durability: "strict" });
    writing.onabort = refuse;
    writing.oncomplete = () => keys.filter((key) => unsaved.delete(key)).length && tell();
    for (const key of keys) writing.objectStore("work").put(entries.get(key), key);
    writing.commit();
  } catch {
    refuse();
  }
}

addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());

export const work = {
  get: (key) => entries.get(key),
  set(key, value) {
    entries.set(key, value);
    save(key);
    tabs.postMessage([key, value]);
    tell(key);
  },
  // The listener gets the key that changed, here or in another tab; or none, if `isKept` did.
  watch: (listener) => listeners.push(listener),
  get isKept() {
    return database !== null && !unsaved.size;
  },
  get texts() {
    const answers = [...entries].filter(([key]) => key.startsWith("text/"));
    return Object.fromEntries(answers.map(([key, { text }]) => [key.slice("text/".length), text]));
  },
};

// One exercise's entries.
export class Answer {
  constructor({ key, starter, version }) {
    Object.assign(this, { key, fresh: { text: starter, version } });
  }

  get current() {
    return work.get(`text/${this.key}`) ?? this.fresh;
  }

  get text() {
    return this.current.text;
  }

  set text(text) {
    work.set(`text/${this.key}`, { ...this.current, text });
  }

  get isFresh() {
    return this.text === this.fresh.text;
  }

  get isOutdated() {
    return !this.isFresh && this.current.version !== this.fresh.version;
  }

  get earlier() {
    return work.get(`earlier/${this.key}`) ?? [];
  }

  // What it replaces can be brought back.
  replace(text) {
    if (text === this.text) return;
    if (!this.isFresh) work.set(`earlier/${this.key}`, [...this.earlier, this.current]);
    work.set(`text/${this.key}`, { ...this.fresh, text });
  }

  // The present text goes to the other end of the list, so that this loses nothing either.
  bringBack() {
    const earlier = this.isFresh ? [...this.earlier] : [this.current, ...this.earlier];
    work.set(`text/${this.key}`, earlier.pop());
    work.set(`earlier/${this.key}`, earlier);
  }

  watch(listener) {
    work.watch((key) => (!key || key.slice(key.indexOf("/") + 1) === this.key) && listener());
  }
}
