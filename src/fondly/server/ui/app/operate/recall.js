// Tries a query against a person's memory.

import { api, chattingAs, everyPage } from "../account.js";
import { memoryList } from "../memory/recalled.js";
import { fill, h, icon } from "../ui/dom.js";
import { count } from "../ui/format.js";
import { field, form, select, submit } from "../ui/forms.js";
import { card, page } from "../ui/frame.js";
import { empty } from "../ui/states.js";
import { nameOf } from "./people.js";

const STRATEGIES = ["hybrid", "semantic", "keyword", "temporal", "emotional", "recent"];

/** An agent recalls from within a conversation, so its latest one with the person is used. */
async function askingFrom(person, agentId) {
  const path = `/v1/end-users/${person.id}`;
  if (!agentId) return path;
  const latest = (await everyPage(`${path}/conversations`)).find((each) => each.agent_id === agentId);
  if (!latest) throw new Error(`${nameOf(person)} has no conversation with that agent.`);
  return `/v1/conversations/${latest.id}`;
}

export async function recallPage(personId) {
  const [agents, known] = await Promise.all([
    everyPage("/v1/agents"),
    personId && api("GET", `/v1/end-users/${personId}`),
  ]);
  const results = h(
    "div",
    { role: "status" },
    empty("Ask something, and see what would be remembered and why. Nothing is stored."),
  );

  async function act({ query, user, agent, strategy, max_tokens }) {
    const person = await api("GET", `/v1/end-users/${encodeURIComponent(user)}`);
    const body = { query, strategy: strategy || null, max_tokens: Number(max_tokens) };
    const context = await api("POST", `${await askingFrom(person, agent)}/context`, { body });
    if (!context.memories.length) return fill(results, empty("Nothing that is remembered bears on that."));
    const block = h(
      "details.more",
      null,
      h("summary", null, icon("chevron-right"), "As the model would see it"),
      h("pre.command", null, context.text),
    );
    const size = `${count(context.memories.length, "memory", "memories")} in ${count(context.token_count, "token")}, best first, by the ${context.strategy} strategy.`;
    fill(results, card("Recalled", size, h("div", null, memoryList(context.memories, nameOf(person))), block));
  }

  const query = h("input", {
    name: "query",
    required: true,
    dir: "auto",
    "aria-label": "Query",
    placeholder: "What did I tell you last week?",
  });
  const options = h(
    "div.columns.narrow",
    null,
    field(
      "Person's id",
      h("input", { name: "user", required: true, spellcheck: "false", value: known?.external_id ?? chattingAs() }),
    ),
    field("Recalled by", select("agent", [["", "Your app"], ...agents.map((agent) => [agent.id, agent.name])])),
    field("Strategy", select("strategy", [["", "Automatic"], ...STRATEGIES.map((name) => [name, name])])),
    field("Token budget", h("input", { name: "max_tokens", type: "number", min: 1, required: true, value: 1024 })),
  );
  return page(
    { title: "Try recall" },
    form("card.stack", act, h("div.inline", null, query, submit("Recall")), options),
    results,
  );
}
