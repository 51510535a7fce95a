// Loading, empty and failed states, and short notices.

import { button, fill, h, icon, withCode } from "./dom.js";

const TOAST_MS = 6000;
const latestLoad = new WeakMap();

export const skeleton = () =>
  h("div.skeleton", { role: "progressbar", "aria-label": "Loading" }, h("i"), h("i"), h("i"));

export const empty = (text) => h("p.empty", null, text);

export const problem = (error, ...actions) =>
  h("div.problem", { role: "alert" }, icon("circle-alert"), h("span", null, withCode(error.message)), actions);

export function toast(text, kind = "done") {
  const note = h(
    `div.toast.${kind}`,
    null,
    icon(kind === "done" ? "check" : "circle-alert"),
    h("span", null, withCode(text)),
  );
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), TOAST_MS);
}

/** An event handler whose failure is shown. */
export const reporting = (act) => async (event) => {
  try {
    await act(event);
  } catch (error) {
    toast(error.message, "failed");
  }
};

/** Shows what `make` resolves to. What is there stays meanwhile, and an overtaken answer is dropped. */
export async function load(element, make) {
  const ticket = {};
  latestLoad.set(element, ticket);
  if (!element.hasChildNodes()) fill(element, skeleton());
  let shown;
  try {
    shown = await make();
  } catch (error) {
    const again = () => {
      fill(element);
      load(element, make);
    };
    shown = problem(error, button("Try again", again));
  }
  if (latestLoad.get(element) === ticket) fill(element, shown);
}

/** A list of `getPage(cursor)`'s rows, which grows a page at a time. */
export async function pagedList(getPage, row, whenEmpty) {
  const list = h("ul.rows");
  let cursor = null;
  const extend = async () => {
    more.disabled = true;
    const page = await getPage(cursor).finally(() => (more.disabled = false));
    list.append(...page.data.map(row));
    cursor = page.next_cursor;
    more.hidden = !cursor;
  };
  const more = button("Show more", reporting(extend), { kind: "quiet" });
  await extend();
  return list.hasChildNodes() ? [list, more] : empty(whenEmpty);
}
