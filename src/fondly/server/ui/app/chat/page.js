// The chat page: a conversation, and beside it what the agent knows.

import { api, asPerson, dropLocal, everyPage } from "../account.js";
import { MemoryPanel } from "../memory/panel.js";
import { avatar, button, fill, h, icon, iconButton, logo } from "../ui/dom.js";
import { shorten } from "../ui/format.js";
import { ask, field } from "../ui/forms.js";
import { openDrawer, setTitle, topBar } from "../ui/frame.js";
import { skeleton } from "../ui/states.js";
import { Voice } from "../voice/voice.js";
import { Composer } from "./composer.js";
import { connectionNotice, modelNotice } from "./notices.js";
import { conversationsChanged, freshSession, go, latestSession } from "./starting.js";
import { Transcript } from "./transcript.js";

const TITLE_CHARACTERS = 48;

const blank = (title, text, action) =>
  h("div.page", null, topBar(), h("div.welcome", null, logo(), h("h1", null, title), h("p", null, text), action));

export async function resumeChat(left) {
  let session = await latestSession();
  if (!session) {
    const [agent] = await everyPage("/v1/agents");
    const create = h("a.button.primary", { href: "#/agents/new" }, "Create an agent");
    if (!agent) return blank("Nobody to talk to yet", "An agent needs only a name.", create);
    session = await freshSession(agent.id);
  }
  if (!left.aborted) go(`#/chat/${session.id}`, { replace: true });
  return skeleton();
}

export async function chatPage(left, sessionId, messageId) {
  let session;
  try {
    session = await asPerson().readSession(sessionId);
  } catch (error) {
    if (error.status !== 404) throw error;
    const back = h("a.button.primary", { href: "#/chat" }, "Go to your latest chat");
    return blank(
      "This conversation isn't here",
      "It was deleted, or it isn't one of this person's chats with an agent.",
      back,
    );
  }
  const agent = await api("GET", `/v1/agents/${session.agent_id}`);
  return left.aborted ? null : new ChatPage(left, session, agent, messageId).element;
}

class ChatPage {
  #title = h("button.title", { type: "button", dir: "auto", title: "Rename", onclick: () => this.#rename() });
  #session;

  constructor(left, session, agent, messageId) {
    this.#session = session;
    const chat = asPerson().connect(session.id, { storage: localStorage });
    left.addEventListener("abort", () => chat.close());

    const memory = new MemoryPanel(left, chat, session, agent);
    const voice = new Voice(left, chat);
    const composer = new Composer(left, chat, session.id, agent, voice);
    const transcript = new Transcript(left, chat, session, agent, {
      inspect: (message) => memory.inspect(message),
      edit: (text) => composer.restore(text),
      retried: () => composer.open(),
      deleted: async (message) => {
        memory.refresh();
        // The words would otherwise live on in the title.
        if (this.#session.title === shorten(message.content, TITLE_CHARACTERS)) await this.#saveTitle(null);
      },
    });
    chat.on("outbox", ({ outbox }) => outbox.length && this.#entitle(outbox[0].text));
    chat.on("transcript", ({ text }) => this.#entitle(text));
    chat.on("turn.end", conversationsChanged);

    const bar = topBar(
      avatar(agent.name),
      h("div.who", null, h("h1", { dir: "auto" }, agent.name), this.#title),
      h(
        "div.actions",
        null,
        voice.speakerButton,
        iconButton("trash-2", "Delete this conversation", () => this.#delete()),
        button([h("span", null, "Memory"), memory.badge], () => openDrawer("memory"), {
          symbol: "notebook-text",
          class: "open-memory",
        }),
      ),
    );
    const notices = h("div.notices", null, connectionNotice(chat), !agent.model && modelNotice(left, chat));
    const column = h(
      "section.chat.behind-drawers",
      null,
      bar,
      transcript.element,
      h("div.dock", null, notices, composer.element),
    );
    this.element = h("div.chat-page", null, column, memory.element);
    this.#showTitle();
    // Scrolling and focusing need the page to be in the document, which is when it first has a size.
    const shown = new ResizeObserver(() => {
      shown.disconnect();
      transcript.open(messageId);
      composer.open();
    });
    shown.observe(this.element);
  }

  #showTitle() {
    fill(this.#title, h("span", null, this.#session.title || "New chat"), icon("pencil"));
    setTitle(this.#session.title || "New chat");
  }

  async #saveTitle(title) {
    this.#session = await asPerson().request("PATCH", `/v1/agent/sessions/${this.#session.id}`, { body: { title } });
    if (this.element.isConnected) this.#showTitle();
    conversationsChanged();
  }

  /** A conversation is named after the first thing said in it. If that fails, the next message tries again. */
  #entitle(text) {
    if (this.#session.title || !text.trim()) return;
    this.#session.title = shorten(text, TITLE_CHARACTERS);
    this.#saveTitle(this.#session.title).catch(() => (this.#session.title = null));
  }

  #rename() {
    ask({
      title: "Rename this conversation",
      body: field("Title", h("input", { name: "title", required: true, maxlength: 255, value: this.#session.title })),
      action: "Rename",
      act: ({ title }) => this.#saveTitle(title),
    });
  }

  #delete() {
    ask({
      title: "Delete this conversation?",
      body: "Its messages go, and can't be recalled again. Facts learnt from it stay until you forget them.",
      action: "Delete",
      danger: true,
      act: async () => {
        await asPerson().request("DELETE", `/v1/agent/sessions/${this.#session.id}`);
        dropLocal((name) => name.includes(this.#session.id));
        conversationsChanged();
        go("#/chat", { replace: true });
      },
    });
  }
}
