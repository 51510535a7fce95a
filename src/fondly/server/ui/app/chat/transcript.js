// The messages of a conversation, kept in step with the server through turns and reconnections.

import { asPerson } from "../account.js";
import { avatar, h } from "../ui/dom.js";
import { ask } from "../ui/forms.js";
import { reporting, toast } from "../ui/states.js";
import { LiveReply, storedMessage, unansweredNote, unsentMessage } from "./messages.js";
import { Scroller } from "./scroller.js";

const LARGEST_PAGE = 200;

export class Transcript {
  messages;
  #chat;
  #session;
  #agent;
  #actions;
  #cursor;
  #scroller;
  #live = null;
  #announcer = h("p.unseen", { "aria-live": "polite" });

  constructor(left, chat, session, agent, actions) {
    [this.#chat, this.#session, this.#agent, this.#actions] = [chat, session, agent, actions];
    ({ data: this.messages, next_cursor: this.#cursor } = session.messages);
    this.#scroller = new Scroller(left, this);
    this.element = [this.#scroller.element, this.#announcer];

    let newest = chat.outbox.at(-1);
    chat.on("outbox", ({ outbox }) => {
      const justWritten = outbox.at(-1)?.written > (newest?.written ?? 0);
      if (justWritten) newest = outbox.at(-1);
      justWritten ? this.#scroller.toEnd() : this.#scroller.draw();
    });
    chat.on("status", ({ status }) => (status === "open" ? this.#catchUp() : this.#endLive()));
    chat.on("transcript", ({ text }) => {
      this.#assumeStored(text);
      this.#scroller.toEnd();
    });
    chat.on("turn.start", (event) => this.#startLive(event));
    for (const type of ["text.delta", "mood", "tool_call"]) chat.on(type, (event) => this.#live?.take(event));
    chat.on("turn.end", ({ message }) => {
      if (message) this.#replace(message.id, message);
      this.#announcer.textContent = message?.content ?? "";
      this.#endLive();
      this.#catchUp();
    });
    for (const type of ["message.added", "message.updated", "message.deleted"]) {
      chat.on(type, ({ message, message_id = message.id }) => {
        this.#replace(message_id, message);
        this.#scroller.draw();
      });
    }
    chat.on("resync", () => this.#catchUp());
    chat.on("error", ({ ends_turn, client_id, observed, code, message }) => {
      // A typed message shows its own failure.
      if (!client_id && !observed) toast(message, "failed");
      // A refusal of this tab's message says nothing of the reply that is being written elsewhere.
      if (ends_turn && code !== "turn_in_progress") this.#endLive();
    });
  }

  open(messageId) {
    this.#scroller.toEnd();
    if (messageId) reporting(() => this.#reveal(messageId))();
  }

  node(message) {
    return storedMessage(message, this.#agent, { inspect: this.#actions.inspect, remove: () => this.#delete(message) });
  }

  /** What follows the stored messages. */
  tail() {
    const waiting = this.#chat.outbox.map((message) => {
      const retry = () => {
        this.#chat.retry(message.id);
        this.#actions.retried();
      };
      const edit = () => {
        this.#actions.edit(message.text);
        this.#chat.discard(message.id);
      };
      if (this.#holds(message.id)) return message.error && unansweredNote(message, { retry });
      return unsentMessage(message, this.#chat.status === "open", { retry, edit });
    });
    // It failed in another tab, or before a reload.
    const last = this.messages.at(-1);
    if (last?.error && !this.#live && !waiting.length) {
      waiting.push(unansweredNote(last, { retry: reporting(async () => this.#chat.regenerate()) }));
    }
    const nodes = [this.#live?.element, ...waiting].filter(Boolean);
    if (nodes.length || this.messages.length || this.#agent.first_message) return nodes;
    const { name } = this.#agent;
    return [
      h(
        "div.welcome",
        null,
        avatar(name),
        h("h2", { dir: "auto" }, `Say hello to ${name}`),
        h("p", null, "What you tell it is remembered from one chat to the next."),
      ),
    ];
  }

  hasOlder() {
    return this.#cursor !== null;
  }

  async loadOlder(limit) {
    const cursor = this.#cursor;
    const { messages: page } = await asPerson().readSession(this.#session.id, { cursor, limit });
    if (cursor !== this.#cursor) return;
    [this.messages, this.#cursor] = [[...page.data, ...this.messages], page.next_cursor];
  }

  async #reveal(id) {
    const find = () => this.messages.find((each) => each.id === id);
    while (!find() && this.hasOlder()) await this.loadOlder(LARGEST_PAGE);
    if (!find()) throw new Error("That message has been deleted.");
    this.#scroller.reveal(find());
  }

  #holds(clientId) {
    return this.messages.findLast((each) => each.client_id === clientId) !== undefined;
  }

  /** Stands in for the person's message until the stored one has been read back. */
  #assumeStored(content, client_id) {
    this.messages.push({ role: "user", content, client_id, seq: (this.messages.at(-1)?.seq ?? 0) + 1 });
  }

  #startLive({ client_id }) {
    const sent = this.#chat.outbox.find((each) => each.id === client_id);
    if (sent && !this.#holds(client_id)) this.#assumeStored(sent.text, client_id);
    this.#live = new LiveReply(this.#agent);
    this.#scroller.draw();
  }

  #endLive() {
    this.#live = null;
    this.#scroller.draw();
  }

  #replace(id, message) {
    this.messages = this.messages
      .filter((each) => (each.id ? each.id !== id : !message?.client_id || each.client_id !== message.client_id))
      .concat(message ?? [])
      .sort((a, b) => a.seq - b.seq);
  }

  async #catchUp() {
    const asked = this.messages.at(-1)?.seq ?? 0;
    // If this fails the socket is down too, and its return brings us back here.
    const page = (
      await asPerson()
        .readSession(this.#session.id)
        .catch(() => null)
    )?.messages;
    if (!page?.data.length) return;
    const [first, last] = [page.data[0].seq, page.data.at(-1).seq];
    const missedSome = page.next_cursor !== null && first > asked + 1;
    if (missedSome) this.#cursor = page.next_cursor;
    const known = new Map(this.messages.map((each) => [each.id, each]));
    const isKnown = (each) => JSON.stringify(known.get(each.id)) === JSON.stringify(each);
    const fresh = page.data.map((each) => (isKnown(each) ? known.get(each.id) : each));
    this.messages = [
      ...this.messages.filter((each) => !missedSome && page.next_cursor !== null && each.seq < first),
      ...fresh,
      ...this.messages.filter((each) => each.seq > last && (each.seq > asked || !each.id)),
    ];
    this.#scroller.draw();
  }

  #delete(message) {
    ask({
      title: "Delete this message?",
      body: "It can't be recalled again. Facts learnt from it stay until you forget them.",
      action: "Delete",
      danger: true,
      act: async () => {
        await asPerson().request("DELETE", `/v1/agent/sessions/${this.#session.id}/messages/${message.id}`);
        this.#replace(message.id, null);
        this.#chat.discard(message.client_id);
        await this.#actions.deleted(message);
      },
    });
  }
}
