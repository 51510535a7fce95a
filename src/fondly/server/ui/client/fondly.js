// Fondly's browser client: one module, with no dependencies. Its types are in fondly.d.ts.

const FIRST_DELAY_MS = 250;
const LONGEST_DELAY_MS = 5000;
const SILENCE_MS = 20000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const REFUSED_KEYS = 3;
// The message was fine and the moment wasn't, so it is sent again unasked.
const PASSING = new Set(["turn_in_progress", "rate_limited", "storage_unavailable"]);

export class FondlyError extends Error {
  constructor({ code, message, retryable = false, details = null }, status = null) {
    super(message);
    Object.assign(this, { name: "FondlyError", code, retryable, details, status });
  }
}

const unreachable = () =>
  new FondlyError({ code: "unreachable", message: "The server can't be reached.", retryable: true });

export async function request(base, token, method, path, { query = {}, body, signal } = {}) {
  const url = new URL(path.replace(/^\//, ""), String(base).replace(/\/*$/, "/"));
  for (const [name, value] of Object.entries(query)) if (value != null) url.searchParams.set(name, value);
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  if (body !== undefined && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  let response, answer;
  try {
    response = await fetch(url, { method, headers, body, signal });
    answer =
      response.headers.get("Content-Type")?.includes("json") && response.status !== 204 ? await response.json() : null;
  } catch (error) {
    throw signal?.aborted ? error : unreachable();
  }
  if (response.ok) return answer;
  const { status } = response;
  const fromProxy = { code: "http_error", message: `The server answered ${status}.`, retryable: status >= 500 };
  throw new FondlyError(answer?.error?.code ? answer.error : fromProxy, status);
}

/** Holds one key, and asks for another when that is refused or nearly spent. */
class Keys {
  #getKey;
  #current = null;

  constructor(getKey) {
    this.#getKey = getKey;
  }

  async get() {
    const held = (this.#current ??= this.#fetch());
    try {
      const key = await held;
      if (!key.refused && Date.now() < key.renewAt) return key;
    } catch (error) {
      if (this.#current === held) this.#current = null;
      throw error;
    }
    if (this.#current === held) this.#current = null;
    return (this.#current ??= this.#fetch());
  }

  async #fetch() {
    const given = await this.#getKey();
    const { token, created_at, expires_at } = typeof given === "string" ? { token: given } : (given ?? {});
    if (typeof token !== "string") throw new TypeError("getKey must return a token, or an object with one.");
    // Both times are the server's, so this device's clock may be wrong.
    const lifetime = Date.parse(expires_at) - Date.parse(created_at);
    return { token, refused: false, renewAt: lifetime > 0 ? Date.now() + lifetime * 0.8 : Infinity };
  }
}

export class Fondly {
  #url;
  #keys;

  constructor({ url = new URL("..", import.meta.url), getKey }) {
    this.#url = new URL(url, globalThis.location?.href).href.replace(/\/*$/, "/");
    this.#keys = new Keys(getKey);
  }

  async request(method, path, options) {
    const key = await this.#keys.get();
    try {
      return await request(this.#url, key.token, method, path, options);
    } catch (error) {
      if (error.status !== 401) throw error;
      key.refused = true;
      return request(this.#url, (await this.#keys.get()).token, method, path, options);
    }
  }

  openSession(fields) {
    return this.request("POST", "/v1/agent/sessions", { body: fields });
  }

  readSession(id, query) {
    return this.request("GET", `/v1/agent/sessions/${encodeURIComponent(id)}`, { query });
  }

  connect(sessionId, options = {}) {
    const url = new URL("v1/agent/stream", this.#url.replace(/^http/, "ws"));
    url.searchParams.set("session_id", sessionId);
    return new Chat(url, this.#keys, new Outbox(options.storage, sessionId), options.tools ?? {});
  }
}

/** Messages that have no reply yet. Each has its own entry in storage, so tabs don't overwrite one another. */
class Outbox {
  messages = [];
  #storage;
  #prefix;

  constructor(storage, sessionId) {
    this.#storage = storage;
    this.#prefix = `fondly.outbox.${sessionId}.`;
    const names = Array.from({ length: storage?.length ?? 0 }, (_, at) => storage.key(at));
    for (const name of names.filter((each) => each.startsWith(this.#prefix))) {
      this.messages.push(JSON.parse(storage.getItem(name)));
    }
    this.messages.sort((a, b) => a.written - b.written);
  }

  add(fields) {
    const written = Math.max(Date.now(), (this.messages.at(-1)?.written ?? 0) + 1);
    const message = { ...fields, written, stored: false, error: null };
    this.messages.push(message);
    this.update(message);
    return message;
  }

  update(message, changes) {
    Object.assign(message, changes);
    try {
      if (this.messages.includes(message)) this.#storage?.setItem(this.#prefix + message.id, JSON.stringify(message));
    } catch {
      // Storage is full. The message is still sent, but wouldn't outlive the page.
    }
  }

  remove(test) {
    for (const message of this.messages.filter(test)) this.#storage?.removeItem(this.#prefix + message.id);
    this.messages = this.messages.filter((message) => !test(message));
  }
}

class Chat {
  status = "connecting";
  #url;
  #keys;
  #outbox;
  #tools;
  #listeners = new Map();
  #socket = null;
  #key = null;
  #audio = null;
  // The turns that the server owes us, in order: a message of ours, or null for any other turn of ours.
  #owed = [];
  #attempts = 0;
  #refusals = 0;
  #timers = {};
  #wake = () => this.#timers.reconnect && this.#open();

  constructor(url, keys, outbox, tools) {
    [this.#url, this.#keys, this.#outbox, this.#tools] = [url, keys, outbox, tools];
    globalThis.addEventListener?.("online", this.#wake);
    this.#open();
  }

  get outbox() {
    return [...this.#outbox.messages];
  }

  on(type, listener) {
    if (!this.#listeners.has(type)) this.#listeners.set(type, new Set());
    this.#listeners.get(type).add(listener);
    return () => void this.#listeners.get(type).delete(listener);
  }

  send(text, { id = randomId(), name, emotions } = {}) {
    if (this.status === "closed") throw new FondlyError({ code: "closed", message: "This chat is closed." });
    const known = this.#outbox.messages.find((each) => each.id === id);
    if (known) return known;
    this.#dropMoot();
    const message = this.#outbox.add({ id, text, name, emotions });
    if (this.#owed.length) this.interrupt();
    this.#outboxChanged();
    return message;
  }

  retry(id) {
    for (const each of this.#outbox.messages) if (each.id === id) this.#outbox.update(each, { error: null });
    this.#outboxChanged();
  }

  discard(id) {
    this.#outbox.remove((each) => each.id === id);
    this.#outboxChanged();
  }

  regenerate = () => this.#ask({ type: "regenerate" });
  edit = (messageId, text) => this.#ask({ type: "edit", message_id: messageId, text });

  interrupt(heardSentences) {
    this.#transmit({ type: "interrupt", heard_sentences: heardSentences });
    if (this.#owed.length) this.#expectAnswer();
  }

  configureAudio({ speak = false, listen = null }) {
    this.#transmit((this.#audio = { type: "audio.config", speak, listen }));
  }

  sendAudio(pcm) {
    if (this.status === "open") this.#socket.send(pcm);
  }

  endAudio() {
    this.#transmit({ type: "audio.end" });
  }

  close(error = null) {
    if (this.status === "closed") return;
    this.#drop();
    globalThis.removeEventListener?.("online", this.#wake);
    this.#setStatus("closed", error);
  }

  async #open() {
    this.#drop();
    try {
      this.#key = await this.#keys.get();
    } catch (error) {
      return this.#reconnect(error);
    }
    if (this.status === "closed") return;
    const socket = (this.#socket = new WebSocket(this.#url));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => socket.send(JSON.stringify({ type: "auth", token: this.#key.token }));
    socket.onmessage = ({ data }) =>
      this.#receive(typeof data === "string" ? JSON.parse(data) : { type: "audio", pcm: new Int16Array(data) });
    socket.onclose = (event) => this.#closed(event);
    this.#expectAnswer();
  }

  #closed({ code, reason }) {
    const error = (name) => new FondlyError({ code: name, message: reason }, code - 4000);
    if (code === 4404) this.#outbox.remove(() => true);
    if (code === 4403 || code === 4404) return this.close(error(code === 4403 ? "forbidden" : "not_found"));
    if (code === 4401) {
      this.#key.refused = true;
      if (++this.#refusals > REFUSED_KEYS) return this.close(error("unauthorized"));
    }
    if (code === 1009 && this.#owed[0]) {
      this.#settle({ type: "error", code: "too_large", message: "The message is too long.", retryable: false });
      this.#emit({ type: "outbox", outbox: this.outbox });
    }
    this.#reconnect(code > 4000 ? error("disconnected") : unreachable());
  }

  #reconnect(error) {
    if (this.status === "closed") return;
    this.#drop();
    // Spread out, so that a restarted server isn't met by all its clients at once.
    const delay = Math.min(LONGEST_DELAY_MS, FIRST_DELAY_MS * 2 ** this.#attempts++) * (0.5 + Math.random() / 2);
    this.#after("reconnect", delay, () => this.#open());
    this.#setStatus("reconnecting", error);
  }

  #drop() {
    for (const timer of Object.values(this.#timers)) clearTimeout(timer);
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    [this.#socket, this.#owed, this.#timers] = [null, [], {}];
  }

  #receive(event) {
    clearTimeout(this.#timers.silence);
    if (event.observed && event.type === "turn.end") (this.#dropMoot(), this.#outboxChanged());
    if (event.observed) return this.#emit({ client_id: null, ...(event.code && { ends_turn: true }), ...event });
    if (event.type === "session.deleted") return this.#closed({ code: 4404, reason: "The conversation was deleted." });
    const message = this.#owed[0];
    if (event.type === "ready") {
      this.#attempts = this.#refusals = 0;
      this.#owed = event.greeting ? [null] : [];
      this.status = "open";
      if (this.#audio) this.#transmit(this.#audio);
      this.#renewInTime();
      this.#setStatus("open");
    } else if (event.type === "transcript") this.#owed.push(null);
    else if (event.type === "tool_call") this.#callTool(event);
    else if (event.type === "turn.start" && message) this.#started(message);
    // The socket closes next, and the message is sent again with a new key.
    else if (event.code === "unauthorized") return;
    const ends = event.type === "turn.end" || (event.type === "error" && event.ends_turn !== false);
    if (ends) this.#settle(event);
    const about = ends || event.type === "turn.start" ? { client_id: message?.id ?? null } : {};
    if (event.type === "error") about.ends_turn = ends;
    this.#emit({ ...event, ...about });
    if (ends || event.type === "ready") this.#outboxChanged();
  }

  #started(message) {
    this.#outbox.update(message, { stored: true });
    this.#dropMoot();
  }

  /** A reply that failed is moot once the person has moved on, and the server has their message. */
  #dropMoot() {
    this.#outbox.remove((each) => each.error && each.stored);
  }

  #settle({ type, code, message: problem, retryable, retry_after = 1 }) {
    const message = this.#owed.shift();
    if (!message) return type === "turn.end" && this.#dropMoot();
    if (type === "turn.end") this.#outbox.remove((each) => each === message);
    else if (PASSING.has(code)) this.#after("resend", retry_after * 1000, () => this.#sendNext());
    else this.#outbox.update(message, { error: { code, message: problem, retryable } });
  }

  #outboxChanged() {
    this.#sendNext();
    this.#emit({ type: "outbox", outbox: this.outbox });
  }

  /** One at a time, since a second message would interrupt the reply to the first. */
  #sendNext() {
    const message = this.#outbox.messages.find((each) => !each.error);
    if (!message || this.status !== "open" || this.#owed.length || this.#timers.resend) return;
    const { id, text, name, emotions } = message;
    this.#ask({ type: "message", id, text, name, emotions }, message);
  }

  #ask(frame, message = null) {
    if (this.status !== "open") throw unreachable();
    this.#owed.push(message);
    this.#transmit(frame);
    this.#expectAnswer();
  }

  /** A connection can die unannounced, and starting over is always safe. */
  #expectAnswer() {
    this.#after("silence", SILENCE_MS, () => this.#reconnect(unreachable()));
  }

  #renewInTime(wait = this.#key.renewAt - Date.now()) {
    const socket = this.#socket;
    this.#after("renew", Math.min(wait, LONGEST_TIMER_MS), async () => {
      const key = await this.#keys.get().catch(() => null);
      if (socket !== this.#socket) return;
      if (!key) return this.#renewInTime(LONGEST_DELAY_MS);
      if (key !== this.#key) this.#transmit({ type: "auth", token: (this.#key = key).token });
      this.#renewInTime();
    });
  }

  async #callTool({ id, name, arguments: given }) {
    const socket = this.#socket;
    let outcome;
    try {
      if (!Object.hasOwn(this.#tools, name)) throw new Error(`This page has no tool called ${name}.`);
      outcome = { result: JSON.parse(JSON.stringify((await this.#tools[name](given)) ?? null)) };
    } catch (error) {
      outcome = { error: String(error?.message || error) };
    }
    if (socket === this.#socket) this.#transmit({ type: "tool_result", id, ...outcome });
  }

  #transmit(frame) {
    if (this.status === "open") this.#socket.send(JSON.stringify(frame));
  }

  #after(name, milliseconds, act) {
    clearTimeout(this.#timers[name]);
    this.#timers[name] = setTimeout(() => (delete this.#timers[name], act()), milliseconds);
  }

  #setStatus(status, error = null) {
    this.status = status;
    this.#emit({ type: "status", status, error });
  }

  #emit(event) {
    for (const listener of [...(this.#listeners.get(event.type) ?? [])]) {
      try {
        listener(event);
      } catch (error) {
        // Reported as any uncaught error is, without stopping the chat.
        globalThis.reportError ? reportError(error) : console.error(error);
      }
    }
  }
}

// `crypto.randomUUID` is missing from pages served over plain HTTP.
function randomId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
