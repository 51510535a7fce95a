// The operator's key, and the person whom they chat as.

import { Fondly, request } from "../client/fondly.js";

const SERVER = new URL("..", import.meta.url);
const ACCOUNT = "fondly.account";

const stored = () => JSON.parse(localStorage.getItem(ACCOUNT));
const store = (account) => localStorage.setItem(ACCOUNT, JSON.stringify(account));

export const isSignedIn = () => stored() !== null;

/** Read once, so that a change in another tab doesn't mix two people in this one. */
let person = null;
let client = null;

export const chattingAs = () => (person ??= stored().chatting_as ?? stored().user_id);

export async function signIn(code) {
  store(await request(SERVER, null, "POST", "/v1/login", { body: { code } }));
  person = client = null;
}

export async function signOut() {
  await api("DELETE", "/v1/login");
  dropLocal((name) => name !== "fondly.theme");
  dispatchEvent(new CustomEvent("signed-out"));
}

/** Removes drafts and unsent messages from this browser. */
export function dropLocal(test) {
  for (const name of Object.keys(localStorage))
    if (name.startsWith("fondly.") && test(name)) localStorage.removeItem(name);
}

export async function api(method, path, options) {
  const token = stored()?.token;
  try {
    return await request(SERVER, token, method, path, options);
  } catch (error) {
    if (error.status === 401 && token === stored()?.token) {
      localStorage.removeItem(ACCOUNT);
      dispatchEvent(
        new CustomEvent("signed-out", { detail: "Your sign-in has ended. Drafts are kept for when you're back." }),
      );
    }
    throw error;
  }
}

export async function everyPage(path, query) {
  const rows = [];
  let cursor = null;
  do {
    const page = await api("GET", path, { query: { ...query, limit: 200, cursor } });
    rows.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor);
  return rows;
}

/** With null, the operator is themselves again. */
export function chatAs(userId) {
  store({ ...stored(), chatting_as: userId });
  person = client = null;
  dispatchEvent(new CustomEvent("person-changed"));
}

export function meet(userId) {
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const create = (fields) => api("POST", "/v1/end-users", { body: { external_id: userId, ...fields } });
  return create({ timezone }).catch((error) =>
    error.details?.[0].field === "timezone" ? create() : Promise.reject(error),
  );
}

/** The browser client, with an ephemeral key of the person's, as any other page would use it. */
export function asPerson() {
  const userId = chattingAs();
  const getKey = async () => {
    const body = { end_user_id: (await meet(userId)).id, scopes: ["agents", "memory", "voice", "inspect"] };
    return api("POST", "/v1/ephemeral-keys", { body });
  };
  return (client ??= new Fondly({ getKey }));
}
