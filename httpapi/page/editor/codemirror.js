// The editor's surface on CodeMirror. bundle.js turns this file into static/bundle/codemirror.js.
/** @import { Surface, SurfaceOptions } from "../static/js/lib/editor.js" */
import { autocompletion, closeBrackets, closeBracketsKeymap, completeFromList } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { javascript, javascriptLanguage } from "@codemirror/lang-javascript";
import { json } from "@codemirror/lang-json";
import { bracketMatching, HighlightStyle, indentOnInput, syntaxHighlighting } from "@codemirror/language";
import { Compartment, Transaction } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const colours = HighlightStyle.define([
  { tag: tags.propertyName, color: "var(--code-key)" },
  { tag: [tags.string, tags.regexp], color: "var(--code-string)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--code-number)" },
  { tag: [tags.keyword, tags.self], color: "var(--code-keyword)" },
  { tag: tags.comment, color: "var(--muted)", fontStyle: "italic" },
]);

const theme = EditorView.theme({
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "inherit" },
  ".cm-content": { padding: "10px 0", caretColor: "var(--text)" },
  ".cm-content, .cm-gutter": { minHeight: "var(--editor-height)" },
  ".cm-line": { padding: "0 12px" },
  ".cm-gutters": { background: "var(--sunken)", color: "var(--muted)", border: "none", borderRadius: "7px 0 0 7px" },
  ".cm-lineNumbers .cm-gutterElement": { padding: "0 10px", minWidth: "40px" },
  ".cm-placeholder": { color: "var(--muted)" },
  ".cm-tooltip": { background: "var(--surface)", border: "1px solid var(--line)" },
  ".marked": { background: "var(--bad-soft)", boxShadow: "inset 3px 0 var(--bad)" },
});

// Left to join lines itself, Chromium keeps their looks in style attributes, which the policy reports.
const typingOverLines = EditorView.domEventHandlers({
  beforeinput({ inputType, data }, view) {
    const { from, to } = view.state.selection.main;
    if (inputType !== "insertText" || !data || view.state.doc.lineAt(from).to >= to) return false;
    view.dispatch(view.state.replaceSelection(data), { userEvent: "input.type", scrollIntoView: true });
    return true;
  },
});

const scriptNames = ["emit", "result", "api.getDocument", "api.forEachDocument", "api.getProp", "api.mqttWildcard"];
const languages = {
  json: json(),
  script: [javascript(), javascriptLanguage.data.of({ autocomplete: completeFromList(scriptNames) }), autocompletion({ icons: false })],
};

/**
 * @param {SurfaceOptions} options
 * @param {string} text
 * @returns {Surface}
 */
export function codeMirror(options, text) {
  const element = document.createElement("div");
  // In a shadow root CodeMirror adopts its style sheets. Elsewhere it would add a <style>, which the policy forbids.
  const root = element.attachShadow({ mode: "open" });
  const marks = new Compartment();
  const view = new EditorView({
    root,
    parent: root,
    doc: text,
    extensions: [
      [lineNumbers(), history(), indentOnInput(), bracketMatching(), closeBrackets(), EditorView.lineWrapping, typingOverLines],
      keymap.of([...closeBracketsKeymap, ...defaultKeymap, ...historyKeymap]),
      [theme, syntaxHighlighting(colours), languages[options.language], placeholder(options.placeholder ?? ""), marks.of([])],
      EditorView.contentAttributes.of({ "aria-label": options.label }),
      EditorView.updateListener.of(({ docChanged, transactions }) => {
        if (docChanged && !transactions.some((t) => t.annotation(Transaction.remote))) options.onInput();
      }),
    ],
  });
  options.signal.addEventListener("abort", () => view.destroy());
  return {
    element,
    read: () => view.state.doc.toString(),
    focus: () => view.focus(),
    replace: (from, to, insert) =>
      view.dispatch({ changes: { from, to, insert }, annotations: [Transaction.remote.of(true), Transaction.addToHistory.of(false)] }),
    mark(line) {
      const mark = EditorView.decorations.compute(["doc"], ({ doc }) =>
        Decoration.set(Decoration.line({ class: "marked" }).range(doc.line(Math.min(line, doc.lines)).from)),
      );
      view.dispatch({ effects: marks.reconfigure(line ? mark : []) });
    },
  };
}
