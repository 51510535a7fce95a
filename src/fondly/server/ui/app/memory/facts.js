// A person's facts, to add, correct, trace and forget.

import { api, everyPage } from "../account.js";
import { arrange, button, fill, h, iconButton } from "../ui/dom.js";
import { when } from "../ui/format.js";
import { ask, form, submit } from "../ui/forms.js";
import { empty, load, problem, skeleton, toast } from "../ui/states.js";

const SHOWN_AT_FIRST = 8;
const LONGEST_FACT = 500;

function knows(agent, fact) {
  if (!agent || fact.agent_id === agent.id) return true;
  return fact.scope === "person" && (agent.facts_scope === "person" || fact.source === "customer");
}

export class Facts {
  #path;
  #options;
  #input;
  #list = h("ul.facts");
  #note = h("div", null, skeleton());
  #rows = null;
  #showAll = false;
  #asked = 0;
  #latest = null;
  #newest = 0;

  /** With an `agent`, only what that agent knows, and each source leads to its message. */
  constructor(personId, options = {}) {
    [this.#path, this.#options] = [`/v1/end-users/${personId}/facts`, options];
    const add = async ({ text }, element) => {
      await api("POST", this.#path, { body: { text } });
      element.reset();
      await this.refresh();
    };
    const input = h("input", {
      name: "text",
      required: true,
      maxlength: LONGEST_FACT,
      dir: "auto",
      "aria-label": "A new fact",
      placeholder: "Add a fact",
    });
    this.#input = input;
    this.element = [
      this.#list,
      this.#note,
      form("add-fact", add, input, iconButton("plus", "Add", null, { type: "submit" })),
    ];
  }

  /** Resolves once the facts are shown, even if a later refresh overtakes this one. */
  refresh() {
    return (this.#latest = this.#fetch());
  }

  async #fetch() {
    const ticket = ++this.#asked;
    try {
      const all = await everyPage(this.#path, { include_replaced: true });
      if (ticket === this.#asked) this.#show(all.filter((fact) => knows(this.#options.agent, fact)).reverse());
    } catch (error) {
      if (ticket === this.#asked)
        fill(
          this.#note,
          problem(
            error,
            button("Try again", () => this.refresh()),
          ),
        );
    }
    if (ticket !== this.#asked) await this.#latest;
  }

  #show(facts) {
    const ids = new Set(facts.map((fact) => fact.id));
    const bySuccessor = Map.groupBy(facts, (fact) => fact.replaced_by);
    const before = (fact) => (bySuccessor.get(fact.id) ?? []).flatMap((old) => [old, ...before(old)]);
    const standing = facts.filter((fact) => !fact.replaced_at);
    const heads = [...standing, ...facts.filter((fact) => fact.replaced_at && !ids.has(fact.replaced_by))];
    const shown = this.#showAll ? heads : heads.slice(0, SHOWN_AT_FIRST);
    // An unchanged fact keeps its row, and with it a correction that is being typed.
    const rows = new Map();
    for (const fact of shown) {
      const state = JSON.stringify([
        fact.id,
        fact.text,
        fact.source,
        fact.replaced_at,
        before(fact).map((old) => old.id),
      ]);
      const isNew = this.#rows && Date.parse(fact.updated_at) > this.#newest;
      rows.set(state, this.#rows?.get(state) ?? this.#row(fact, before(fact), isNew));
    }
    this.#rows = rows;
    this.#newest = facts.reduce((newest, fact) => Math.max(newest, Date.parse(fact.updated_at)), 0);
    arrange(this.#list, [...rows.values()]);
    const showAll = () => {
      this.#showAll = true;
      this.#show(facts);
    };
    const nothing = this.#options.agent?.extract_facts
      ? "Nothing yet. Say something about yourself, and watch it appear here."
      : "No facts yet.";
    const more =
      heads.length > shown.length && button(`Show ${heads.length - shown.length} more`, showAll, { kind: "quiet" });
    fill(this.#note, heads.length ? more : empty(nothing));
    this.#options.counted?.(standing.length);
  }

  #changed() {
    return this.#options.changed ? this.#options.changed() : this.refresh();
  }

  #row(fact, replaced, isNew) {
    const origin = h("div.origin", { hidden: true });
    const trace = ({ currentTarget }) => {
      origin.hidden = !origin.hidden;
      currentTarget.ariaExpanded = String(!origin.hidden);
      if (!origin.hidden) load(origin, () => this.#sources(fact));
    };
    const how = fact.replaced_at ? "No longer true" : fact.source === "customer" ? "Stated" : "Learnt";
    const correct =
      !fact.replaced_at && iconButton("pencil", "Correct", () => this.#correct(fact, row, parts, correct));
    const parts = [
      h(fact.replaced_at ? "s.text" : "p.text", { dir: "auto" }, fact.text),
      replaced.map((old) =>
        h(
          "p.replaced",
          null,
          "Replaced ",
          h("s", { dir: "auto" }, old.text),
          iconButton("x", "Forget what it replaced", () => this.#forget(old)),
        ),
      ),
      h(
        "footer",
        null,
        h(
          "small",
          null,
          `${how} · `,
          when(fact.replaced_at ?? fact.said_at),
          fact.topic && ` · ${fact.topic}`,
          fact.pinned && " · pinned",
          fact.disputed_by && " · contradicted since",
          fact.scope === "agent" && " · private to one agent",
        ),
        fact.source === "conversation" &&
          iconButton("quote", "Where it came from", trace, { "aria-expanded": "false" }),
        correct,
        iconButton("trash-2", "Forget", () => this.#forget(fact)),
      ),
      origin,
    ];
    const row = h("li.fact", { class: isNew ? "new" : null }, parts);
    return row;
  }

  async #sources(fact) {
    const { data } = await api("GET", `/v1/facts/${fact.id}/sources`);
    const quote = ({ text, created_at, conversation_id, message_id }) => {
      const link = this.#options.agent &&
        fact.agent_id && [" · ", h("a", { href: `#/chat/${conversation_id}/${message_id}` }, "Show in the chat")];
      return h("blockquote", null, h("p", { dir: "auto" }, text), h("small", null, when(created_at), link));
    };
    return data.length ? data.map(quote) : empty("The message that it came from is gone.");
  }

  #correct(fact, row, parts, opener) {
    const leave = () => {
      fill(row, parts);
      opener.focus();
    };
    const save = async ({ text }) => {
      if (text.trim() === fact.text) return leave();
      await api("PATCH", `/v1/facts/${fact.id}`, { body: { text } });
      this.#input.focus();
      await this.#changed();
    };
    const onkeydown = (event) => {
      if (event.key !== "Escape") return;
      event.stopPropagation();
      leave();
    };
    const input = h("input", {
      name: "text",
      required: true,
      maxlength: LONGEST_FACT,
      dir: "auto",
      value: fact.text,
      "aria-label": "The corrected fact",
      onkeydown,
    });
    fill(row, form("stack", save, input, h("div.actions", null, button("Cancel", leave), submit("Save"))));
    input.select();
  }

  #forget(fact) {
    ask({
      title: "Forget this?",
      body: [
        h("blockquote", { dir: "auto" }, fact.text),
        h(
          "p",
          null,
          "No agent will know it, or recall the words that it came from. Transcripts stay as they were written.",
        ),
      ],
      action: "Forget",
      danger: true,
      act: async () => {
        await api("DELETE", `/v1/facts/${fact.id}`);
        toast("Forgotten.");
        await this.#changed();
      },
    });
  }
}
