// Markdown to DOM nodes. HTML in it is shown as it was written, and an image becomes a link.

import { Lexer } from "../vendor/marked.js";
import { h, iconButton, outwardLink } from "./dom.js";
import { reporting, toast } from "./states.js";

const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'", nbsp: "\u00a0" };
const plain = (text) => text.replace(/&(amp|lt|gt|quot|apos|nbsp);/g, (_, name) => ENTITIES[name]);

const inside = (token) => token.tokens.map(node);
const wrapped = (tag) => (token) => h(tag, null, inside(token));
const cells = (tag, row) =>
  h(
    "tr",
    null,
    row.map((cell) => h(tag, { class: cell.align }, inside(cell))),
  );

/** Nothing on a page served over plain HTTP, which has no clipboard. */
export function copyButton(label, text) {
  const copy = reporting(async () => {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  });
  return navigator.clipboard && iconButton("copy", label, copy);
}

function codeBlock({ text, lang }) {
  const caption = h("figcaption", null, lang || "text", copyButton("Copy code", text));
  return h("figure.code", null, caption, h("pre", { tabindex: 0 }, h("code", null, text)));
}

const RENDERERS = {
  space: () => null,
  def: () => null,
  br: () => h("br"),
  hr: () => h("hr"),
  paragraph: wrapped("p"),
  blockquote: wrapped("blockquote"),
  strong: wrapped("strong"),
  em: wrapped("em"),
  del: wrapped("del"),
  list_item: wrapped("li"),
  code: codeBlock,
  codespan: (token) => h("code", null, token.text),
  escape: (token) => token.text,
  html: (token) => (token.block ? h("p.verbatim", null, token.raw.trim()) : token.raw),
  text: (token) => (token.tokens ? inside(token) : plain(token.text)),
  heading: (token) => h(`h${Math.min(6, token.depth + 2)}`, null, inside(token)),
  list: (token) =>
    token.ordered ? h("ol", { start: token.start }, token.items.map(node)) : h("ul", null, token.items.map(node)),
  checkbox: (token) => h("input", { type: "checkbox", disabled: true, checked: token.checked }),
  link: (token) => outwardLink(plain(token.href), inside(token)),
  image: (token) => outwardLink(plain(token.href), `Image: ${token.text || token.href}`),
  table: (token) =>
    h(
      "div.table",
      { tabindex: 0 },
      h(
        "table",
        null,
        cells("th", token.header),
        token.rows.map((row) => cells("td", row)),
      ),
    ),
};

const node = (token) => (RENDERERS[token.type] ? RENDERERS[token.type](token) : token.raw);

export function markdown(text) {
  try {
    return Lexer.lex(text, { gfm: true, breaks: true }).map(node);
  } catch {
    // Nested too deeply to parse.
    return h("p.verbatim", null, text);
  }
}
