// The editor of Python that the exercises and the lab share. downloads.py bundles it with CodeMirror.

import { defaultKeymap, history, historyKeymap, indentWithTab, isolateHistory } from "@codemirror/commands";
import { pythonLanguage } from "@codemirror/lang-python";
import { HighlightStyle, bracketMatching, indentOnInput, indentUnit, syntaxHighlighting } from "@codemirror/language";
import { Annotation, EditorState, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, WidgetType, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";

// light-dark() follows the page's color-scheme.
const COLOURS = HighlightStyle.define([
  { tag: [tags.keyword, tags.meta], color: "light-dark(#8a1fa8, #dcb0ff)" },
  { tag: tags.string, color: "light-dark(#0a6b3d, #8fdba9)" },
  { tag: [tags.number, tags.bool, tags.null], color: "light-dark(#9a4a00, #ffc680)" },
  { tag: tags.comment, color: "light-dark(#56606b, #a3aeb9)", fontStyle: "italic" },
  { tag: [tags.definition(tags.variableName), tags.className], color: "light-dark(#1358a0, #8cc4f7)" },
]);
const FAULT = "light-dark(#a8260f, #ffab9c)";
const LOOK = EditorView.theme({
  "&": {
    border: "1px solid light-dark(#aab4be, #56606b)",
    color: "light-dark(#1b1f24, #eef2f6)",
    background: "light-dark(white, #14181d)",
    fontSize: "12px",
  },
  "&.cm-focused": { outline: "2px solid light-dark(#1f66a8, #7db9f0)" },
  ".cm-scroller": { overflow: "auto", fontFamily: "ui-monospace, Menlo, Consolas, monospace" },
  "& .cm-content": { caretColor: "currentColor", outline: "none", boxShadow: "none" },
  "& .cm-gutters": { border: "none", color: "light-dark(#56606b, #a3aeb9)", background: "light-dark(#f1f4f7, #212830)" },
  ".cm-faulty": { background: "light-dark(#ffe3de, #4d1f18)", boxShadow: `inset 3px 0 ${FAULT}` },
  ".cm-fault": { padding: "0 6px 2px", color: FAULT, fontFamily: "system-ui, sans-serif", whiteSpace: "pre-wrap" },
  ".cm-keys": { padding: "0 6px", color: "light-dark(#56606b, #a3aeb9)", fontSize: "12px" },
  "&:not(.cm-focused) .cm-keys": { opacity: 0 },
});
const KEYS = "Ctrl+Enter runs the code. To leave the editor, press Esc and then Tab.";

class Message extends WidgetType {
  constructor(text) {
    super();
    this.text = text;
  }

  toDOM() {
    return Object.assign(document.createElement("div"), { className: "cm-fault", textContent: `↑ ${this.text}` });
  }
}

const byThePage = Annotation.define();
const setMark = StateEffect.define();
const marked = StateField.define({
  create: () => Decoration.none,
  update: (marks, change) =>
    change.effects.find((effect) => effect.is(setMark))?.value ?? (change.docChanged ? Decoration.none : marks),
  provide: (field) => EditorView.decorations.from(field),
});

export class Editor {
  // `onChange` hears of what the user types. `firstLine` is the number of the text's first line.
  constructor(parent, { text, label, onChange, onRun, firstLine = 1 }) {
    this.firstLine = firstLine;
    const extensions = [
      keymap.of(["Ctrl-Enter", "Meta-Enter"].map((key) => ({ key, run: () => (onRun?.(), true) }))),
      keymap.of([indentWithTab, ...defaultKeymap, ...historyKeymap]),
      lineNumbers({ formatNumber: (number) => `${number + this.firstLine - 1}` }),
      [history(), pythonLanguage, indentUnit.of("    "), EditorState.tabSize.of(4), indentOnInput(), bracketMatching()],
      [syntaxHighlighting(COLOURS), LOOK, EditorView.lineWrapping, marked],
      EditorView.contentAttributes.of({ "aria-label": label, "aria-description": KEYS }),
      EditorView.updateListener.of(({ docChanged, transactions }) => {
        if (docChanged && !transactions.some((change) => change.annotation(byThePage))) onChange?.(this.text);
      }),
    ];
    this.view = new EditorView({ parent, doc: text, extensions });
    this.view.dom.append(Object.assign(document.createElement("div"), { className: "cm-keys", textContent: KEYS }));
  }

  get text() {
    return this.view.state.doc.toString();
  }

  // One change, which Ctrl+Z undoes.
  set text(text) {
    if (text === this.text) return;
    const changes = { from: 0, to: this.view.state.doc.length, insert: text };
    this.view.dispatch({ changes, annotations: [byThePage.of(true), isolateHistory.of("full")] });
  }

  // Until the next edit. A line that the text does not have, such as null, clears the mark.
  mark(number, message = "", { scroll = true } = {}) {
    const { doc } = this.view.state;
    const place = (number ?? NaN) - this.firstLine + 1;
    if (!(place >= 1 && place <= doc.lines)) return this.view.dispatch({ effects: setMark.of(Decoration.none) });
    const { from, to } = doc.line(place);
    const marks = [Decoration.line({ class: "cm-faulty" }).range(from)];
    if (message) marks.push(Decoration.widget({ widget: new Message(message), block: true, side: 1 }).range(to));
    const effects = [setMark.of(Decoration.set(marks, true))];
    if (scroll) effects.push(EditorView.scrollIntoView(from, { yMargin: 80 }));
    this.view.dispatch({ effects });
  }

  focus() {
    this.view.focus();
  }
}
