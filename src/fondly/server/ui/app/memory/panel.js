// Beside the chat: the facts, what a reply recalled, the relation and the mood over time.

import { api, asPerson } from "../account.js";
import { fill, h } from "../ui/dom.js";
import { count, when } from "../ui/format.js";
import { closeButton, drawer, openDrawer } from "../ui/frame.js";
import { empty, load, problem } from "../ui/states.js";
import { Facts } from "./facts.js";
import { memoryList } from "./recalled.js";
import { relationCard } from "./relation.js";
import { trajectoryPlot } from "./trajectory.js";

const READ_AFTER_MS = 600;
const BUSY_RETRY_MS = 3000;
// Facts also come from other tabs, other doors and the server's own reading.
const POLL_MS = 10000;
const MEMORIES_AT_FIRST = 2;

const section = (title, aside, ...content) =>
  h("section", { "aria-label": title, tabindex: -1 }, h("header", null, h("h3", null, title), aside), content);

export class MemoryPanel {
  badge = h("span.badge");
  #left;
  #session;
  #agent;
  #facts;
  #reply;
  #timer;
  #recallSection;
  #reading = h("span.reading", { role: "status" });
  #readingTrouble = h("div.trouble");
  #recallAbout = h("small");
  #recalled = h("div.recalled");
  #relation = h("div");
  #plot = h("div");

  constructor(left, chat, session, agent) {
    [this.#left, this.#session, this.#agent] = [left, session, agent];
    this.#facts = new Facts(session.end_user_id, {
      agent,
      changed: () => this.refresh(),
      counted: (number) => fill(this.badge, number || null),
    });
    this.#recallSection = section("Recalled for a reply", this.#recallAbout, this.#recalled);
    this.element = drawer(
      "aside",
      "memory",
      "Memory",
      h("header.top-bar", null, h("h2", { dir: "auto" }, `What ${agent.name} knows`), closeButton()),
      h(
        "div.sections",
        null,
        section("Facts", this.#reading, this.#readingTrouble, this.#facts.element),
        this.#recallSection,
        section("Relation", null, this.#relation),
        section("Emotional trajectory", null, this.#plot),
      ),
    );
    this.#reply = session.messages.data.findLast((each) => each.role === "assistant");
    this.refresh();

    chat.on("turn.start", () => clearTimeout(this.#timer));
    chat.on("turn.end", ({ message }) => {
      this.#reply = message ?? this.#reply;
      this.refresh();
      if (agent.extract_facts && message?.seq !== 1) this.#readSoon(READ_AFTER_MS);
    });
    chat.on("message.updated", () => this.refresh());
    chat.on("compacted", () => this.#facts.refresh());
    let connected = false;
    chat.on("ready", () => (connected ? this.refresh() : (connected = true)));
    const lookAgain = () => chat.status === "open" && !document.hidden && this.#facts.refresh();
    const polling = setInterval(lookAgain, POLL_MS);
    for (const type of ["focus", "facts-read"]) addEventListener(type, lookAgain, { signal: left });
    left.addEventListener("abort", () => clearInterval(polling));
  }

  /** Resolves once the facts are shown. */
  refresh() {
    const path = `/v1/agent/sessions/${this.#session.id}`;
    const facts = this.#facts.refresh();
    this.#showRecall();
    load(this.#relation, async () => {
      const { relation } = await asPerson().readSession(this.#session.id, { limit: 1 });
      return relation
        ? relationCard(relation)
        : empty("This agent keeps no relation. It can be turned on in its settings.");
    });
    load(this.#plot, async () => trajectoryPlot(await asPerson().request("GET", `${path}/emotions`), this.#agent.name));
    return facts;
  }

  async inspect(reply) {
    this.#reply = reply;
    openDrawer("memory");
    await this.#showRecall();
    this.#recallSection.focus({ preventScroll: true });
    this.#recallSection.scrollIntoView({ block: "nearest" });
    this.#recallSection.animate({ backgroundColor: ["var(--glow)", "transparent"] }, 1200);
  }

  #showRecall() {
    const reply = this.#reply;
    return load(this.#recalled, async () => {
      const path = `/v1/agent/sessions/${this.#session.id}/messages/${reply?.id}/recall`;
      const orDeleted = (error) => (error.status === 404 ? null : Promise.reject(error));
      const past = reply && (await asPerson().request("GET", path).catch(orDeleted));
      if (reply === this.#reply)
        fill(this.#recallAbout, past?.strategy && [`${past.strategy} · `, when(reply.created_at)]);
      if (!past?.strategy) return empty("When earlier words bear on a reply, they show here with how they were found.");
      if (!past.memories.length && !past.gone)
        return empty("Nothing was needed beyond the facts and the recent messages.");
      const gone =
        past.gone > 0 &&
        empty(
          `${count(past.gone, "memory", "memories")} recalled then ${past.gone > 1 ? "are" : "is"} no longer remembered.`,
        );
      return [past.memories.length > 0 && memoryList(past.memories, "You", MEMORIES_AT_FIRST), gone];
    });
  }

  /** The server would wait for the conversation to go quiet, but here the point is to watch it learn. */
  #readSoon(delay) {
    clearTimeout(this.#timer);
    if (!this.#left.aborted) this.#timer = setTimeout(() => this.#read(), delay);
  }

  async #read() {
    if (this.#reading.hasChildNodes()) return this.#readSoon(READ_AFTER_MS);
    fill(this.#reading, h("i.spinner"), "Taking notes");
    fill(this.#readingTrouble);
    try {
      await api("POST", `/v1/conversations/${this.#session.id}/read-facts`);
      // By now the page may be showing another conversation.
      dispatchEvent(new CustomEvent("facts-read"));
    } catch (error) {
      if (error.status === 409) this.#readSoon(BUSY_RETRY_MS);
      else if (error.code !== "unreachable")
        fill(this.#readingTrouble, problem({ message: `Nothing could be learnt just now. ${error.message}` }));
    }
    fill(this.#reading);
  }
}
