// On the site, a pane with the source of the model's attention. website/in_browser/lab.py runs it.
//
// `state.file` is the file on show. `state.source` has the edited texts that run: only Run puts a
// text there, and no address holds it. What is typed stays in this browser, as a draft.

import { offer } from "../lab/form.js";
import { abandonAllBut } from "../lab/requests.js";
import { modelOf } from "../lab/state.js";
import { element, find } from "../pages/dom.js";

export class SourcePane {
  editors = new Map(); // by file, so that each has its own undo

  constructor(change) {
    this.change = change;
    find("#open-source").onclick = () => change({ file: this.file ? null : Object.keys(this.files)[0] }, { newEntry: false });
    find("#file").onchange = ({ target }) => change({ file: target.value }, { newEntry: false });
    find("#run").onclick = () => this.run();
    find("#stop").onclick = () => {
      change({ source: null }, { newEntry: false });
      abandonAllBut(null, 0);
    };
    find("#restore").onclick = () => {
      this.write(this.file, this.files[this.file]);
      this.use(Object.entries(this.state.source ?? {}).filter(([file]) => file !== this.file));
    };
  }

  run() {
    this.use(Object.keys(this.files).map((file) => [file, this.draft(file)]).filter(([file, text]) => text !== this.files[file]));
  }

  use(edited) {
    this.change({ source: edited.length ? Object.fromEntries(edited) : null }, { newEntry: false });
  }

  show(state) {
    if (JSON.stringify(state.source) !== JSON.stringify(this.state?.source)) {
      this.showPrinted("");
      for (const editor of this.editors.values()) editor.mark(null);
    }
    this.state = state;
    this.files = modelOf(state.model)?.files ?? {};
    const names = Object.keys(this.files);
    this.file = state.file && (names.includes(state.file) ? state.file : names[0]);
    find("#open-source").hidden = !names.length;
    find("#open-source").textContent = this.file ? "Hide the source" : "Edit the source";
    find("#source").hidden = !this.file;
    if (!this.file) return;
    this.showStatus();
    this.editorOf(this.file).then(() => {
      for (const [file, { view }] of this.editors) view.dom.parentNode.hidden = file !== this.file;
    }, () => (find("#source-status").textContent = "The editor did not load. Reload the page to try again."));
  }

  showStatus() {
    const { files, state } = this;
    const title = (file) => file + (this.draft(file) === files[file] ? "" : " (edited)");
    offer(find("#file"), Object.keys(files).map((file) => new Option(title(file), file)), this.file);
    const isRunning = Object.keys(files).every((file) => this.draft(file) === (state.source?.[file] ?? files[file]));
    find("#source-status").textContent = !isRunning
      ? "Your changes do not run yet. Press Run."
      : state.source ? "The lab now uses your version." : "This is the code that runs. Change a line, and press Run.";
    find("#stop").disabled = !state.source;
  }

  // The editor opens at the softmax, if there is one.
  async editorOf(file) {
    const [{ Editor }, text] = [await import("../_static/editor.js"), this.draft(file)];
    if (!this.editors.has(file)) {
      const parent = find("#editors").appendChild(Object.assign(element("div"), { hidden: file !== this.file }));
      const onChange = (text) => this.write(file, text);
      this.editors.set(file, new Editor(parent, { text, label: `The source of ${file}`, onChange, onRun: () => this.run() }));
      this.reveal(file, 1 + text.split("\n").findIndex((line) => line.includes("tap(softmax")));
    }
    return this.editors.get(file);
  }

  async reveal(file, line) {
    const editor = await this.editorOf(file);
    editor.mark(line);
    editor.mark(null);
  }

  async showError({ message, place: [file, line] }) {
    (await this.editorOf(file)).mark(line, message);
  }

  showPrinted(text) {
    Object.assign(find("#printed"), { textContent: text, hidden: !text });
  }

  draft(file) {
    try {
      return this.editors.get(file)?.text ?? localStorage.getItem(`minirc source 1 ${file}`) ?? this.files[file];
    } catch {
      return this.files[file];
    }
  }

  // It does not run the text.
  write(file, text) {
    if (this.editors.has(file)) this.editors.get(file).text = text;
    try {
      if (text === this.files[file]) localStorage.removeItem(`minirc source 1 ${file}`);
      else localStorage.setItem(`minirc source 1 ${file}`, text);
    } catch {
      find("#not-kept").hidden = false;
    }
    this.showStatus();
  }
}
