// Where a message is written. The draft is kept in the browser until it is sent.

import { h, iconButton } from "../ui/dom.js";
import { reporting } from "../ui/states.js";

const hasKeyboard = () => matchMedia("(hover: hover)").matches || !matchMedia("(pointer: coarse)").matches;

export class Composer {
  #chat;
  #voice;
  #draft;
  #input;
  #send;
  #stop;
  #replying = false;

  constructor(left, chat, sessionId, agent, voice) {
    [this.#chat, this.#voice, this.#draft] = [chat, voice, `fondly.draft.${sessionId}`];
    const submit = reporting((event) => {
      event.preventDefault();
      this.#submit();
    });
    this.#input = h("textarea", {
      rows: 1,
      dir: "auto",
      "aria-label": "Message",
      placeholder: `Message ${agent.name}`,
      oninput: () => this.#changed(),
      // Enter also confirms a word in an input method, which Safari reports only by the key code.
      onkeydown: (event) =>
        event.key === "Enter" &&
        !event.shiftKey &&
        !event.isComposing &&
        event.keyCode !== 229 &&
        hasKeyboard() &&
        submit(event),
    });
    this.#input.value = localStorage.getItem(this.#draft) ?? "";
    this.#send = iconButton("arrow-up", "Send", null, { type: "submit", class: "send" });
    this.#stop = iconButton("square", "Stop", () => this.#stopReply(), { class: "send stop" });
    this.element = h(
      "form.composer",
      { onsubmit: submit },
      voice.indicator,
      h("div.line", null, this.#input, voice.microphoneButtons, this.#send, this.#stop),
    );

    for (const type of ["turn.start", "turn.end", "error", "status"]) {
      chat.on(type, (event) => {
        const isAside = event.ends_turn === false || event.code === "turn_in_progress";
        if (!isAside) this.#replying = type === "turn.start";
        this.#showButtons();
      });
    }
    voice.addEventListener("change", () => this.#showButtons());
    const escape = (event) =>
      event.key === "Escape" && !document.querySelector("dialog, .drawer.open, .fact form") && this.#stopReply();
    addEventListener("keydown", escape, { signal: left, capture: true });
  }

  open() {
    this.#changed();
    if (hasKeyboard()) this.#input.focus();
  }

  restore(text) {
    this.#input.value = [text, this.#input.value].filter(Boolean).join("\n");
    this.#changed();
    this.#input.focus();
  }

  #submit() {
    const text = this.#input.value.trim().toWellFormed();
    if (!text) return;
    this.#voice.hush();
    this.#chat.send(text);
    this.#input.value = "";
    this.#changed();
    this.#input.focus();
  }

  #stopReply() {
    if (!this.#voice.hush() && this.#replying) this.#chat.interrupt();
    if (document.activeElement === this.#stop) this.#input.focus();
  }

  #changed() {
    this.#input.style.height = "auto";
    this.#input.style.height = `${this.#input.scrollHeight}px`;
    this.#showButtons();
    if (this.#input.value) localStorage.setItem(this.#draft, this.#input.value);
    else localStorage.removeItem(this.#draft);
  }

  #showButtons() {
    const blank = !this.#input.value.trim();
    this.#stop.hidden = !(this.#replying || this.#voice.speaking);
    this.#send.hidden = blank && !this.#stop.hidden;
    this.#send.disabled = blank;
  }
}
