// An audio worklet: turns the microphone's samples into 16-bit PCM at 16 kHz.

const RATE = 16000;
const CHUNK_SAMPLES = 1024;

registerProcessor(
  "capture",
  class extends AudioWorkletProcessor {
    #chunk = new Int16Array(CHUNK_SAMPLES);
    #filled = 0;
    #sum = 0;
    #summed = 0;
    #due = 0;

    process([[samples = []]]) {
      // Each sample is the mean of those that it stands for, which keeps out most aliasing.
      for (const sample of samples) {
        this.#sum += sample;
        this.#summed += 1;
        this.#due += RATE;
        if (this.#due < sampleRate) continue;
        for (; this.#due >= sampleRate; this.#due -= sampleRate) this.#add(this.#sum / this.#summed);
        this.#sum = this.#summed = 0;
      }
      return true;
    }

    #add(sample) {
      this.#chunk[this.#filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
      if (this.#filled < CHUNK_SAMPLES) return;
      this.port.postMessage(this.#chunk);
      this.#filled = 0;
    }
  },
);
