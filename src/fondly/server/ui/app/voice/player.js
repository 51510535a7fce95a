// Plays a reply's sentences one after another, and knows how many were heard.

// Audio is queued a little ahead, so that its first samples aren't clipped.
const LEAD_SECONDS = 0.05;

export class Player {
  #context = null;
  #sources = new Set();
  #starts = [];
  #end = 0;
  #rate = null;
  #changed;

  constructor(changed) {
    this.#changed = changed;
  }

  get playing() {
    return this.#sources.size > 0;
  }

  /** A browser lets sound start only from a click or a key. */
  unlock() {
    (this.#context ??= new AudioContext()).resume();
  }

  beginReply() {
    this.#starts = [];
  }

  beginSentence({ sample_rate }) {
    this.#rate = this.#context && sample_rate;
    this.#starts.push(Math.max(this.#end, this.#context?.currentTime ?? 0));
  }

  play(pcm) {
    if (!this.#rate || !pcm.length) return;
    const buffer = new AudioBuffer({ length: pcm.length, sampleRate: this.#rate });
    buffer.copyToChannel(
      Float32Array.from(pcm, (sample) => sample / 32768),
      0,
    );
    const source = new AudioBufferSourceNode(this.#context, { buffer });
    source.connect(this.#context.destination);
    source.onended = () => this.#sources.delete(source) && this.#changed();
    const start = Math.max(this.#end, this.#context.currentTime + LEAD_SECONDS);
    source.start(start);
    this.#end = start + buffer.duration;
    this.#sources.add(source);
    this.#changed();
  }

  /** Returns how many sentences had begun to play. */
  stop() {
    for (const source of this.#sources) source.stop();
    this.#sources.clear();
    [this.#end, this.#rate] = [0, null];
    this.#changed();
    return this.#starts.filter((start) => start <= this.#context?.currentTime).length;
  }

  close() {
    this.stop();
    this.#context?.close();
  }
}
