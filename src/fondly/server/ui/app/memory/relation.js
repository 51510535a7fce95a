// How an agent stands with a person.

import { h, styled } from "../ui/dom.js";
import { count, signed } from "../ui/format.js";

const AXES = { warmth: "Warmth", trust: "Trust", disclosure: "Disclosure" };

function axis(label, value) {
  const meter = { role: "meter", "aria-label": label, "aria-valuemin": -1, "aria-valuemax": 1, "aria-valuenow": value };
  const bar = styled(h("i", { class: value < 0 ? "below" : null }), {
    from: Math.min(0, value),
    size: Math.abs(value),
  });
  return h("div.axis", null, h("span", null, label), h("div.track", meter, bar), h("small", null, signed(value)));
}

export function relationCard(relation) {
  const history = `${count(relation.conversations, "conversation")}, ${count(relation.turns, "turn")}`;
  return h(
    "div.relation",
    null,
    h("p.tier", null, h("b", null, relation.tier), h("small", null, history)),
    Object.entries(AXES).map(([name, label]) => axis(label, relation[name])),
    relation.note && h("blockquote", { dir: "auto" }, relation.note),
  );
}
