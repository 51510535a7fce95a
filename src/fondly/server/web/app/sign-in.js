// What is shown without a key.

import { h, logo } from "./ui/dom.js";
import { field, form, submit } from "./ui/forms.js";
import { setTitle } from "./ui/frame.js";
import { problem } from "./ui/states.js";

export function signInPage(trouble, useCode) {
  setTitle("Sign in");
  const pasted = h("input", {
    name: "link",
    required: true,
    spellcheck: "false",
    placeholder: `${location.origin}/#code=…`,
  });
  const act = ({ link }, element) => {
    element.parentElement.querySelector(":scope > .problem")?.remove();
    return useCode(link.trim().split("#code=").at(-1));
  };
  return h(
    "main.sign-in",
    null,
    h(
      "div.card.stack",
      null,
      logo(),
      h("h1", null, "Sign in to Fondly"),
      trouble && problem({ message: trouble }),
      h("p", null, "Run this where the server runs, and open the link that it prints."),
      h("pre.command", null, "fondly login"),
      form("stack", act, field("Or paste the link", pasted), h("div.actions", null, submit("Sign in"))),
    ),
  );
}
