// What an agent can look up.

import { api } from "../account.js";
import { button, fill, h, icon, iconButton } from "../ui/dom.js";
import { count, when } from "../ui/format.js";
import { ask, field } from "../ui/forms.js";
import { card } from "../ui/frame.js";
import { load, pagedList, problem } from "../ui/states.js";

export function knowledgeCard(agentId) {
  const path = `/v1/agents/${agentId}/knowledge`;
  const [list, uploads] = [h("div.boxed"), h("div.stack.trouble", { role: "status" })];
  const refresh = () =>
    load(list, () => pagedList((cursor) => api("GET", path, { query: { cursor } }), row, "Nothing to look up yet."));

  function row(entry) {
    const remove = () =>
      ask({
        title: "Remove this entry?",
        body: h("blockquote", { dir: "auto" }, entry.title),
        action: "Remove",
        danger: true,
        act: () => api("DELETE", `${path}/${entry.id}`).then(refresh),
      });
    const about = h("small", null, `${count(entry.passages, "passage")} · `, when(entry.created_at));
    return h(
      "li.row",
      null,
      icon("file-text"),
      h("div", null, h("b", { dir: "auto" }, entry.title), about),
      iconButton("trash-2", "Remove", remove),
    );
  }

  const write = () =>
    ask({
      title: "Add text",
      body: [
        field("Title", h("input", { name: "title", required: true, maxlength: 255, dir: "auto" })),
        field("Text", h("textarea", { name: "text", required: true, rows: 9, dir: "auto" })),
      ],
      action: "Add",
      act: (body) => api("POST", path, { body }).then(refresh),
    });

  async function send(file, encoding = "") {
    const body = new FormData();
    body.set("file", file);
    body.set("encoding", encoding);
    const { unread_pages: unread } = await api("POST", path, { body });
    await refresh();
    if (!unread) return;
    const pages = `${unread.length > 1 ? "pages" : "page"} ${unread.join(", ")}`;
    uploads.append(
      problem({ message: `${file.name} was added. Not read, for holding only pictures: ${pages}. Run it through OCR.` }),
    );
  }

  function refusal(file, error) {
    const choose = () =>
      ask({
        title: "Choose an encoding",
        body: [
          field(
            "Encoding",
            h("input", { name: "encoding", required: true }),
            "How the file was saved, such as cp1252, cp1251, shift_jis or utf-16-le.",
          ),
        ],
        action: "Add",
        act: ({ encoding }) => send(file, encoding).then(() => shown.remove()),
      });
    const shown = problem(
      { message: error.message.includes(file.name) ? error.message : `${file.name}: ${error.message}` },
      error.message.includes("--encoding") && button("Choose an encoding", choose),
    );
    return shown;
  }

  async function upload() {
    const files = [...picker.files];
    picker.value = "";
    fill(uploads);
    for (const file of files) {
      const progress = uploads.appendChild(h("p.reading", null, h("i.spinner"), `Reading ${file.name}`));
      try {
        await send(file);
        progress.remove();
      } catch (error) {
        progress.replaceWith(refusal(file, error));
      }
    }
  }
  const picker = h("input", { type: "file", multiple: true, hidden: true, onchange: upload });

  refresh();
  const adding = h(
    "div.inline",
    null,
    button("Upload files", () => picker.click(), { symbol: "upload" }),
    button("Add text", write, { symbol: "plus" }),
    picker,
  );
  return card(
    "Knowledge",
    "Text, Markdown, HTML or PDF that it looks up when a message calls for it.",
    list,
    uploads,
    adding,
  );
}
