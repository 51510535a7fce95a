// The conversations, the operator's pages and the account.

import { asPerson, chatAs, chattingAs, meet, signOut } from "./account.js";
import { go, startChat } from "./chat/starting.js";
import { avatar, button, fill, h, icon, iconButton, logo } from "./ui/dom.js";
import { day } from "./ui/format.js";
import { ask, field } from "./ui/forms.js";
import { closeButton, closeDrawers, drawer } from "./ui/frame.js";
import { load, pagedList, reporting } from "./ui/states.js";

const link = (href, symbol, label, attributes) =>
  h(
    "a.nav-link",
    { href, onclick: closeDrawers, ...attributes },
    symbol && icon(symbol),
    h("span", { dir: "auto" }, label),
  );

// The second click of a double click would start a second chat.
const newChat = ({ detail: clicks }) => clicks < 2 && startChat();

function switchTheme() {
  const dark = getComputedStyle(document.documentElement).colorScheme === "dark";
  localStorage.setItem("fondly.theme", (document.documentElement.dataset.theme = dark ? "light" : "dark"));
}

function switchPerson() {
  const id = h("input", {
    name: "external_id",
    required: true,
    maxlength: 128,
    value: chattingAs(),
    spellcheck: "false",
  });
  ask({
    title: "Chat as someone else",
    body: field(
      "Their id",
      id,
      "A new id is a stranger. With a known one, what you say goes into that person's memory.",
    ),
    action: "Switch",
    act: async ({ external_id }) => {
      chatAs((await meet(external_id)).external_id);
      go("#/chat");
    },
  });
}

export class Sidebar {
  #conversations = h("div.conversations");
  #person = h("button.person", { type: "button", title: "Chat as someone else", onclick: switchPerson });

  constructor() {
    this.element = drawer(
      "nav",
      "sidebar",
      "Fondly",
      h("div.brand", null, h("a", { href: "#/chat" }, logo(), "Fondly"), closeButton()),
      button("New chat", reporting(newChat), { symbol: "square-pen" }),
      this.#conversations,
      h(
        "div.pages",
        null,
        link("#/agents", "bot", "Agents"),
        link("#/people", "users", "People"),
        link("#/recall", "search", "Try recall"),
        link("docs", "book-open", "API reference", { target: "_blank" }),
      ),
      h(
        "div.account",
        null,
        this.#person,
        iconButton("moon", "Switch between light and dark", switchTheme),
        iconButton("log-out", "Sign out", reporting(signOut)),
      ),
    );
    this.showPerson();
  }

  showPerson() {
    const label = h("span", null, h("small", null, "Chatting as"), h("b", { dir: "auto" }, chattingAs()));
    fill(this.#person, avatar(chattingAs()), label);
    fill(this.#conversations);
    this.refresh();
  }

  async refresh() {
    let lastDay = null;
    const row = (session) => {
      const heading = day(session.updated_at) !== lastDay && h("h2", null, (lastDay = day(session.updated_at)));
      return h("li", null, heading, link(`#/chat/${session.id}`, null, session.title || "New chat"));
    };
    const getPage = (cursor) => asPerson().request("GET", "/v1/agent/sessions", { query: { cursor } });
    let focused;
    await load(this.#conversations, async () => {
      const list = await pagedList(getPage, row, "No conversations yet.");
      focused = this.#conversations.querySelector("a:focus")?.href;
      return list;
    });
    // The list is drawn afresh after each reply, which must not throw the keyboard out of it.
    [...this.#conversations.querySelectorAll("a")].find((each) => each.href === focused)?.focus();
    this.markCurrent();
  }

  markCurrent() {
    for (const each of this.element[0].querySelectorAll(".nav-link")) {
      each.ariaCurrent = `${location.hash}/`.startsWith(`${each.getAttribute("href")}/`) ? "page" : null;
    }
  }
}
