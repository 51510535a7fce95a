// Times and numbers, in words.

import { h } from "./dom.js";

const DAY_MS = 86_400_000;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const both = new Intl.DateTimeFormat(undefined, { dateStyle: "long", timeStyle: "short" });

const midnight = (moment) => new Date(moment).setHours(0, 0, 0, 0);
const daysAgo = (moment) => Math.round((midnight(Date.now()) - midnight(moment)) / DAY_MS);

export const day = (moment) => ["Today", "Yesterday"][daysAgo(moment)] ?? calendar.format(new Date(moment));

export function when(moment) {
  const date = new Date(moment);
  const text = (daysAgo(moment) === 0 ? clock : calendar).format(date);
  return h("time", { datetime: date.toISOString(), title: both.format(date) }, text);
}

export const count = (number, one, many = `${one}s`) => `${number.toLocaleString()} ${number === 1 ? one : many}`;

export const signed = (number) => `${number > 0 ? "+" : number < 0 ? "−" : ""}${Math.abs(number).toFixed(2)}`;

export function shorten(text, most) {
  const line = text.trim().replace(/\s+/g, " ");
  const characters = [...line.slice(0, 2 * most + 2)];
  return characters.length <= most
    ? line
    : `${characters
        .slice(0, most)
        .join("")
        .replace(/ \S{0,12}$/, "")}…`;
}
