// The microphone's and the speaker's buttons, and what they set going.

import { fill, h, icon, iconButton, styled } from "../ui/dom.js";
import { reporting, toast } from "../ui/states.js";
import { openMicrophone } from "./microphone.js";
import { Player } from "./player.js";

const LISTENING = {
  push_to_talk: "Listening. Press the microphone again to send.",
  hands_free: "Hands-free: speak whenever you like, even over a reply.",
};
// Kept from one conversation to the next, but not across a reload, after which a browser would stay silent.
let speak = false;

/** Fires `change` when it starts or stops speaking. */
export class Voice extends EventTarget {
  indicator = h("div.voice", { role: "status" });
  #chat;
  #player = new Player(() => this.dispatchEvent(new Event("change")));
  #level = h("i.level");
  #listen = null;
  // The server stays in push-to-talk after an utterance, which it may still be working on.
  #idleMode = null;
  #closeMicrophone = null;
  #waitingFor = null;
  #cutOff = false;

  constructor(left, chat) {
    super();
    this.#chat = chat;
    this.speakerButton = iconButton("volume-x", "Read replies aloud", () => this.#setSpeak(!speak));
    this.microphoneButtons = [
      iconButton(
        "audio-lines",
        "Talk hands-free",
        reporting(() => this.#toggle("hands_free")),
        { name: "hands_free" },
      ),
      iconButton(
        "mic",
        "Speak a message",
        reporting(() => this.#toggle("push_to_talk")),
        { name: "push_to_talk" },
      ),
    ];
    if (speak) this.#setSpeak(true);
    this.#show();

    chat.on("turn.start", () => {
      this.#cutOff = false;
      this.#player.beginReply();
    });
    chat.on("sentence", (sentence) => this.#cutOff || this.#player.beginSentence(sentence));
    chat.on("audio", ({ pcm }) => this.#player.play(pcm));
    chat.on("speech.start", () => this.hush());
    chat.on("transcript", () => this.#wait(null));
    chat.on("speech.empty", () => {
      if (this.#listen !== "hands_free") toast("No words were heard.", "failed");
      this.#wait(null);
    });
    chat.on("audio.status", ({ state }) =>
      this.#wait(state === "downloading" ? "Downloading the speech models. This happens once." : null),
    );
    chat.on("error", ({ code, ends_turn }) => {
      if (code === "speech_unavailable") this.#switchOff();
      else if (!ends_turn) this.#wait(null);
    });
    chat.on("status", ({ status }) => {
      if (status === "open") return;
      if (status === "reconnecting" && this.#listen)
        toast("The connection dropped, so the microphone is off.", "failed");
      this.#stopListening();
      this.#wait(null);
    });
    left.addEventListener("abort", () => this.#player.close());
  }

  get speaking() {
    return this.#player.playing;
  }

  /** Stops the speech, and has the reply cut to what was heard. Returns whether there was any. */
  hush() {
    if (!this.speaking) return false;
    this.#cutOff = true;
    this.#chat.interrupt(this.#player.stop());
    return true;
  }

  #setSpeak(on) {
    speak = on;
    on ? this.#player.unlock() : this.#player.stop();
    this.#chat.configureAudio({ speak, listen: this.#listen ?? this.#idleMode });
    this.#show();
  }

  async #toggle(mode) {
    const was = this.#listen;
    this.#stopListening();
    if (was === "push_to_talk") {
      this.#chat.endAudio();
      this.#wait("Working out what you said");
    }
    this.#idleMode = was === "push_to_talk" ? was : null;
    if (was === mode) return this.#setSpeak(speak);
    if (this.#chat.status !== "open") throw new Error("Speaking needs the server, which can't be reached.");
    this.#player.unlock();
    const opening = (this.#closeMicrophone = () => {});
    const close = await openMicrophone((pcm) => this.#hear(pcm));
    // It was switched off, or the page was left, while the browser was asking.
    if (this.#closeMicrophone !== opening) return close();
    [this.#closeMicrophone, this.#listen] = [close, mode];
    if (mode === "push_to_talk") this.hush();
    this.#setSpeak(true);
  }

  #hear(pcm) {
    if (!this.#listen) return;
    this.#chat.sendAudio(pcm);
    styled(this.#level, { level: Math.sqrt(pcm.reduce((peak, sample) => Math.max(peak, sample), 0) / 32768) });
  }

  #stopListening() {
    this.#closeMicrophone?.();
    this.#closeMicrophone = this.#listen = null;
  }

  #switchOff() {
    this.#stopListening();
    this.#idleMode = this.#waitingFor = null;
    this.#setSpeak(false);
  }

  #wait(reason) {
    this.#waitingFor = reason;
    this.#show();
  }

  #show() {
    fill(this.speakerButton, icon(speak ? "volume-2" : "volume-x"));
    this.speakerButton.ariaPressed = String(speak);
    for (const each of this.microphoneButtons) each.ariaPressed = String(each.name === this.#listen);
    fill(
      this.indicator,
      this.#waitingFor ? [h("i.spinner"), this.#waitingFor] : this.#listen && [this.#level, LISTENING[this.#listen]],
    );
  }
}
