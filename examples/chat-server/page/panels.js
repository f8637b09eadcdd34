// The lists of rooms, private conversations and members. On a phone each panel is a modal dialog, so nothing behind it can be reached.
import { $, avatar, element } from "./dom.js";

export function showMembers({ names, total }, you) {
  for (const count of document.querySelectorAll(".who-total")) count.textContent = total;
  showRest("who", total - names.length);
  fill("who", names.map((name) => {
    const button = element("button", "", avatar(name), element("bdi", "label", name));
    if (name === you) button.append(element("span", "count", "you"));
    button.title = name === you ? "Change your name" : `Write to ${name} in private`;
    button.value = name;
    return button;
  }));
}

export function showRooms({ rooms, total }, room) {
  rooms.sort((a, b) => (b.name === "lobby") - (a.name === "lobby") || a.name.localeCompare(b.name));
  showRest("rooms", total - rooms.length);
  fill("rooms", rooms.map(({ name, size }) => {
    const button = element("button", "",
      element("span", "hash", "#"), element("bdi", "label", name), element("span", "count", size));
    button.ariaCurrent = name === room;
    button.value = name;
    return button;
  }));
}

export function showConversations(people) {
  $("conversations-title").hidden = people.length === 0;
  fill("conversations", people.map(({ id, name }) => {
    const button = element("button", "", avatar(name), element("bdi", "label", name));
    button.value = id;
    return button;
  }));
}

// fill replaces a list, and leaves the focus and any click under way with the entries that stay.
function fill(id, buttons) {
  const list = $(id);
  const wanted = new Set(buttons.map((button) => button.value));
  const focused = list.contains(document.activeElement) && document.activeElement.value;
  for (const item of [...list.children]) if (!wanted.has(item.firstChild.value)) item.remove();
  buttons.forEach((button, i) => {
    const item = list.children[i];
    if (item?.firstChild.value !== button.value) list.insertBefore(element("li", "", button), item ?? null);
    else if (!item.firstChild.isEqualNode(button)) redraw(item.firstChild, button);
  });
  while (list.children.length > buttons.length) list.lastChild.remove();
  if (focused) [...list.querySelectorAll("button")].find((button) => button.value === focused)?.focus();
}

// The button itself stays, as a click that began on one element does not end on another.
function redraw(button, fresh) {
  for (const { name, value } of fresh.attributes) button.setAttribute(name, value);
  button.replaceChildren(...fresh.childNodes);
}

function showRest(id, count) {
  $(`${id}-more`).textContent = count > 0 ? `and ${count} more` : "";
}

export function onPick(id, pick) {
  $(id).addEventListener("click", ({ target }) => {
    const button = target.closest("button");
    if (button) pick(button.value);
  });
}

export const closePanel = () => document.querySelector("dialog[open]")?.close();

for (const opener of document.querySelectorAll("button[aria-controls]")) {
  opener.addEventListener("click", () => $(opener.getAttribute("aria-controls")).showModal());
}
for (const panel of document.querySelectorAll("dialog")) {
  // The contents fill the dialog, so a click on the dialog itself is one on its backdrop.
  panel.addEventListener("click", ({ target }) => (target === panel || target.closest(".closer")) && panel.close());
}
matchMedia("(width < 56rem)").addEventListener("change", ({ matches }) => matches || closePanel());
