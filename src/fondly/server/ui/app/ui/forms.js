// Forms, and the dialogs that hold them.

import { button, fill, h } from "./dom.js";
import { problem } from "./states.js";

let hints = 0;

function described(control, hint) {
  if (!hint) return null;
  control.setAttribute("aria-describedby", `hint-${++hints}`);
  return h("small", { id: `hint-${hints}` }, hint);
}

export const field = (label, control, hint) =>
  h("div.field", null, h("label", null, h("span", null, label), control), described(control, hint));

export function toggle(label, name, checked, hint) {
  const control = h("input", { type: "checkbox", role: "switch", name, checked });
  return h("div.toggle", null, h("label", null, h("span", null, label), control), described(control, hint));
}

export const select = (name, choices, chosen) =>
  h(
    "select",
    { name },
    choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );

export const submit = (label, kind = "primary") => button(label, null, { kind, type: "submit" });

/** Runs `act` with the form's fields. A refusal is shown in the form, which keeps what was typed. */
export function form(className, act, ...children) {
  const trouble = h("div.trouble");
  const element = h(`form.${className}`, { onsubmit, autocomplete: "off" }, children);
  element.insertBefore(trouble, element.querySelector(":scope > .actions"));

  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    fill(trouble);
    for (const control of element.elements) control.ariaInvalid = null;
    try {
      await act(Object.fromEntries(new FormData(element)), element);
    } catch (error) {
      fill(trouble, problem(error));
      const control = element.elements.namedItem(error.details?.[0]?.field.split(".")[0] ?? "");
      if (control) {
        control.ariaInvalid = "true";
        control.closest("details")?.setAttribute("open", "");
        control.focus();
      }
    } finally {
      element.ariaBusy = null;
    }
  }
  return element;
}

/** A dialog that stays open until `act` succeeds or it is dismissed. */
export function ask({ title, body, action, danger = false, act }) {
  const around = document.activeElement?.closest("section, [role=region]");
  const done = async (fields) => {
    await act(fields);
    dialog.close();
    // The button that opened the dialog may have gone with what it removed.
    if (around?.isConnected && (document.activeElement === document.body || dialog.contains(document.activeElement)))
      around.focus({ preventScroll: true });
  };
  const cancel = button("Cancel", () => dialog.close(), { autofocus: danger });
  const actions = h("div.actions", null, cancel, submit(action, danger ? "danger" : "primary"));
  const dialog = h(
    "dialog",
    { "aria-label": title, onclose: () => dialog.remove() },
    form("stack", done, h("h2", null, title), typeof body === "string" ? h("p", null, body) : body, actions),
  );
  document.body.append(dialog);
  dialog.showModal();
}
