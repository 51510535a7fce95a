// Recalled memories, each with what every channel added to its score.

import { h, styled } from "../ui/dom.js";
import { signed, when } from "../ui/format.js";

const COLOURS = 7;

/** `person` is what to call whoever the memories belong to. */
export function memoryList({ memories, strategy }, person) {
  const added = (memory) => Object.entries(memory.channels).filter(([, value]) => Math.abs(value) >= 0.005);
  const names = [...new Set(memories.flatMap((memory) => Object.keys(memory.channels)))].sort();
  const tinted = (element, name) => styled(element, { tint: `var(--channel-${names.indexOf(name) % COLOURS})` });
  const gain = (memory) => added(memory).reduce((sum, [, value]) => sum + Math.max(0, value), 0);
  const longest = Math.max(...memories.map(gain));

  function row(memory) {
    const channels = added(memory).sort((a, b) => b[1] - a[1]);
    const who = memory.kind === "fact" ? "Fact" : (memory.name ?? (memory.role === "user" ? person : "The agent"));
    const segment = ([name, value]) => value > 0 && tinted(styled(h("i"), { share: value / longest }), name);
    const label = ([name, value]) => tinted(h("li", null, name.replaceAll("_", " "), " ", h("b", null, signed(value))), name);
    return h(
      "li.memory",
      null,
      h("p.text", { dir: "auto" }, memory.content),
      h("small", null, `${who} · `, when(memory.created_at), ` · score ${memory.score.toFixed(2)}`),
      h("div.shares", { "aria-hidden": "true" }, channels.map(segment)),
      h("ul.channels", { "aria-label": "Channels" }, channels.map(label)),
    );
  }
  return [h("ol.memories", null, memories.map(row)), h("p.strategy", null, "Strategy ", h("span.chip", null, strategy))];
}
