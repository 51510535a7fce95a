// Finding a person, and what is held about them.

import { api, chatAs, chattingAs, dropLocal, everyPage } from "../account.js";
import { go } from "../chat/starting.js";
import { Facts } from "../memory/facts.js";
import { relationCard } from "../memory/relation.js";
import { avatar, button, h, icon } from "../ui/dom.js";
import { day, when } from "../ui/format.js";
import { ask, field } from "../ui/forms.js";
import { card, page } from "../ui/frame.js";
import { empty, load, pagedList, reporting, toast } from "../ui/states.js";

const TYPING_PAUSE_MS = 200;

export const nameOf = (person) => person.name || person.external_id;

export function peoplePage() {
  const results = h("div.card.flush");
  const row = (person) =>
    h(
      "li",
      null,
      h(
        "a.row",
        { href: `#/people/${person.id}` },
        avatar(nameOf(person)),
        h(
          "div",
          null,
          h("b", { dir: "auto" }, nameOf(person)),
          h("small", null, person.name && `${person.external_id} · `, "First seen ", when(person.created_at)),
        ),
        person.external_id === chattingAs() && h("span.chip", null, "You"),
        icon("chevron-right"),
      ),
    );
  function find() {
    const search = input.value.trim() || null;
    const getPage = (cursor) => api("GET", "/v1/end-users", { query: { search, cursor } });
    load(results, () =>
      pagedList(getPage, row, search ? "Nobody matches that." : "Nobody has talked to an agent yet."),
    );
  }
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(find, TYPING_PAUSE_MS);
  };
  const input = h("input", {
    type: "search",
    maxlength: 255,
    "aria-label": "Find a person",
    placeholder: "Find by name or id",
    oninput,
  });
  find();
  return page({ title: "People" }, h("div.search", null, icon("search"), input), results);
}

export async function personPage(id) {
  const path = `/v1/end-users/${id}`;
  const person = await api("GET", path);
  const facts = new Facts(person.id);
  facts.refresh();

  const [relations, conversations] = [h("div.columns"), h("div.boxed")];
  load(relations, async () => {
    const all = await everyPage(`${path}/relations`);
    return all.length
      ? all.map((each) => h("div", null, h("h3", { dir: "auto" }, each.agent_name), relationCard(each)))
      : empty("No agent keeps a relation with them.");
  });
  const conversation = ({ title, agent_id, updated_at }) =>
    h(
      "li.row",
      null,
      icon("message-circle"),
      h(
        "div",
        null,
        h("b", { dir: "auto" }, title || "Untitled"),
        h("small", null, agent_id ? "With an agent · " : "From your app · ", when(updated_at)),
      ),
    );
  load(conversations, () =>
    pagedList(
      (cursor) => api("GET", `${path}/conversations`, { query: { cursor, limit: 10 } }),
      conversation,
      "No conversations.",
    ),
  );

  const details = {
    "Id in your app": person.external_id,
    "Fondly's id": person.id,
    "Time zone": person.timezone,
    "First seen": day(person.created_at),
  };
  const actions = [
    h("a.button.plain", { href: `#/recall/${person.id}` }, icon("search"), h("span", null, "Try recall")),
    button(
      h("span", null, "Export"),
      reporting(() => download(person)),
      { symbol: "download" },
    ),
  ];
  return page(
    { title: nameOf(person), back: { href: "#/people", label: "People" }, actions },
    h(
      "dl.card.details",
      null,
      Object.entries(details).map(([term, value]) => h("div", null, h("dt", null, term), h("dd", null, value))),
    ),
    card("Facts", null, h("div", null, facts.element)),
    card("Relations", null, relations),
    card("Conversations", null, conversations),
    card(
      "Forget or erase",
      "Forgetting drops every fact and memory, and keeps the transcripts. Erasing leaves nothing.",
      h(
        "div.inline",
        null,
        button("Forget everything", () => forget(person), { kind: "warning" }),
        button("Erase this person", () => erase(person), { kind: "warning" }),
      ),
    ),
  );
}

async function download(person) {
  const everything = await api("GET", `/v1/end-users/${person.id}/export`);
  const href = URL.createObjectURL(new Blob([JSON.stringify(everything, null, 2)], { type: "application/json" }));
  h("a", { href, download: `${person.id}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function forget(person) {
  ask({
    title: `Forget everything about ${nameOf(person)}?`,
    body: "Every agent starts afresh with them. This can't be undone.",
    action: "Forget everything",
    danger: true,
    act: async () => {
      await api("DELETE", `/v1/end-users/${person.id}/facts`);
      toast("Forgotten.");
      go(location.hash);
    },
  });
}

function erase(person) {
  ask({
    title: `Erase ${nameOf(person)}?`,
    body: [
      h("p", null, "Their conversations, facts, relations and keys all go. This can't be undone."),
      field(
        ["Type ", h("code", null, person.external_id), " to confirm"],
        h("input", { name: "confirmation", required: true, spellcheck: "false" }),
      ),
    ],
    action: "Erase",
    danger: true,
    act: async ({ confirmation }) => {
      if (confirmation.trim() !== person.external_id.trim()) throw new Error("That isn't their id.");
      const theirs = await everyPage(`/v1/end-users/${person.id}/conversations`);
      await api("DELETE", `/v1/end-users/${person.id}`);
      dropLocal((name) => theirs.some(({ id }) => name.includes(id)));
      if (person.external_id === chattingAs()) chatAs(null);
      toast("Erased.");
      go("#/people", { replace: true });
    },
  });
}
