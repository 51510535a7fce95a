// What is shown without a key.

import { h, logo, withCode } from "./ui/dom.js";
import { field, form, submit } from "./ui/forms.js";
import { setTitle } from "./ui/frame.js";
import { problem } from "./ui/states.js";

const USUAL_ADDRESS = "http://127.0.0.1:8420";

function command() {
  const address = new URL("..", import.meta.url).href.replace(/\/$/, "");
  return address === USUAL_ADDRESS ? "fondly login" : `fondly login --url ${address}`;
}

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
      h("pre.command", null, command()),
      h("small", null, withCode("After `make run`, the program is `.venv/bin/fondly`.")),
      form("stack", act, field("Or paste the link", pasted), h("div.actions", null, submit("Sign in"))),
    ),
  );
}
