// How an event looks in the log.
import { avatar, element, tinted } from "./dom.js";

const clock = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const calendar = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });

export function rowOf(event, you) {
  const row = event.from ? spoken(event, you) : element("p", event.kind, event.text);
  if (event.time) Object.assign(row.dataset, { time: event.time, id: event.id ?? 0 });
  if (event.kind === "notice" && event.text.startsWith("/")) row.classList.add("help");
  return row;
}

function spoken({ kind, from, to, text, time }, you) {
  const date = new Date(time);
  const stamp = element("time", "", (date.toDateString() === new Date().toDateString() ? clock : calendar).format(date));
  stamp.dateTime = date.toISOString();
  const author = tinted(element("bdi", "author", from), from);
  const body = element("p", "text", text);
  body.dir = "auto";
  if (kind === "acted") body.prepend(element("bdi", "", from), " ");

  const heading = element("p", "heading", kind === "private" ? replyButton(author, to === you ? "you" : to) : author, " ", stamp);
  const row = element("div", `spoken ${kind}`, avatar(from), heading, body);
  row.classList.toggle("mention", from !== you && mentions(text, you));
  return row;
}

function replyButton(author, to) {
  const button = element("button", "reply", author, " ", element("span", "tag", "private, to ", element("bdi", "", to)));
  button.title = "Reply in private";
  return button;
}

function mentions(text, name) {
  return text.toLowerCase().split(/[\s@:,]+/).some((word) => [word, word.replace(/[.!?]+$/, "")].includes(name.toLowerCase()));
}
