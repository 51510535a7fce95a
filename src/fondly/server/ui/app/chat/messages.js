// How one message looks: stored, unsent, or being written.

import { avatar, button, fill, h, icon, iconButton, outwardLink } from "../ui/dom.js";
import { count, when } from "../ui/format.js";
import { copyButton, markdown } from "../ui/markdown.js";
import { problem } from "../ui/states.js";

const ENDINGS = { interrupted: "Stopped", length: "Cut at the limit", content_filter: "Filtered" };

const json = (value) => h("pre", { tabindex: 0 }, typeof value === "string" ? value : JSON.stringify(value, null, 2));

const step = (symbol, summary, ...content) =>
  h(
    "details.step",
    null,
    h("summary", null, icon(symbol), h("span", null, summary), icon("chevron-right")),
    h("div", null, content),
  );

function toolCall(call) {
  const [verb, label, outcome] = call.error
    ? ["Couldn't use", "Error", call.error]
    : "result" in call
      ? ["Used", "Result", call.result]
      : ["Using"];
  const parts = [
    h("small", null, "Arguments"),
    json(call.arguments),
    label && [h("small", null, label), json(outcome)],
  ];
  return step("wrench", [`${verb} `, h("code", null, call.name)], parts);
}

function lookup({ query, outcome, entries }) {
  const summary = { found: `Looked up ${count(entries.length, "passage")}`, nothing: "Found nothing in its knowledge" };
  const found = entries.map(({ title, score }) =>
    h("li", null, h("span", null, title), h("small", null, score.toFixed(2))),
  );
  return step(
    "book-open",
    summary[outcome] ?? "Couldn't search its knowledge",
    h("small", null, `For “${query}”`),
    h("ul", null, found),
  );
}

const sources = (pages) =>
  h(
    "ul.sources",
    { "aria-label": "Sources" },
    pages.map(({ url, title }) => h("li", null, outwardLink(url, icon("link"), h("span", null, title || url)))),
  );

const mood = (label, intensity) =>
  label && h("span.chip.mood", { title: intensity == null ? "Mood" : `Mood, at a strength of ${intensity}` }, label);

const theirs = (text, ...below) =>
  h("article.message.user", { "aria-label": "You" }, h("div.bubble", { dir: "auto" }, text), below);

const agents = (name, ...content) =>
  h("article.message.reply", { "aria-label": name }, avatar(name), h("div.content", null, content));

export function storedMessage(message, agent, { inspect, remove }) {
  const extras =
    message.id &&
    h(
      "span.on-hover",
      null,
      when(message.created_at),
      message.role !== "user" && copyButton("Copy this reply", message.content),
      iconButton("trash-2", "Delete this message", () => remove(message)),
    );
  if (message.role === "user") return theirs(message.content, h("footer", null, extras));
  return agents(
    message.name ?? agent.name,
    message.knowledge?.lookups.map(lookup),
    message.tool_calls.map(toolCall),
    h("div.prose", { dir: "auto" }, markdown(message.content)),
    message.sources.length > 0 && sources(message.sources),
    h(
      "footer",
      null,
      mood(message.mood, message.mood_intensity),
      message.finish_reason in ENDINGS && h("span.chip", null, ENDINGS[message.finish_reason]),
      message.seq > 1 &&
        button("Recalled", () => inspect(message), {
          kind: "tiny",
          symbol: "history",
          title: "What was recalled for this reply",
        }),
      extras,
    ),
  );
}

export const unsentMessage = ({ text, error }, connected, { retry, edit }) =>
  error
    ? theirs(text, problem(error, button("Try again", retry), button("Edit", edit)))
    : theirs(text, h("footer", null, connected ? "Sending…" : "Waiting to be sent"));

export const unansweredNote = ({ error }, { retry }) =>
  h("div.message.unanswered", null, problem({ message: `No reply. ${error.message}` }, button("Try again", retry)));

/** The reply in progress. It is drawn at most once a frame, however fast its words come. */
export class LiveReply {
  #text = "";
  #frame = null;
  #steps = h("div");
  #prose = h(
    "div.prose",
    { dir: "auto" },
    h("span.thinking", { role: "img", "aria-label": "Thinking" }, h("i"), h("i"), h("i")),
  );
  #footer = h("footer");

  constructor(agent) {
    this.element = agents(agent.name, this.#steps, this.#prose, this.#footer);
    this.element.ariaBusy = "true";
  }

  take(event) {
    if (event.type === "mood") return fill(this.#footer, mood(event.mood, event.intensity));
    if (event.type === "tool_call") return this.#steps.append(toolCall(event));
    this.#text += event.text;
    this.#frame ??= requestAnimationFrame(() => {
      this.#frame = null;
      fill(this.#prose, markdown(this.#text));
    });
  }
}
