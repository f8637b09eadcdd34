// A draft is { text, to, room }: text together with its audience, which is
// the person `to` if there is one, and else the room. This is what drafts mean.
import * as people from "./people.js";

// Any other command, /me included, could reach the room, so in private it is only text.
const speaksToNobody = /^\s*\/\s*(nick|join|who|rooms|msg|help|quit)(\s|$)/i;
// No command has a second slash, as "// a comment" and "/usr/bin" do.
const onlyLooksLikeACommand = /^\s*\/\S*\//;
const msgCommand = /^\s*\/\s*msg\s+@*(\S+?)[:,]*\s+(\S.*)$/is;

export const sameAudience = (a, b) => (a.to || b.to ? a.to?.id === b.to?.id : a.room === b.room);

export const isCommand = ({ text, to }) =>
  (to ? speaksToNobody.test(text) : /^\s*\//.test(text) && !onlyLooksLikeACommand.test(text));

export const isMsgCommand = ({ text }) => msgCommand.test(text);

// addressed turns "/msg NAME TEXT" into a draft for whoever the page shows under that name now.
export function addressed(draft) {
  const [, name = "", text] = draft.text.match(msgCommand) ?? [];
  const to = people.named(name);
  return to && !speaksToNobody.test(text) ? { ...draft, text, to } : draft;
}

// lineOf returns the line of the protocol that takes a draft to its audience.
export function lineOf(draft) {
  // The server obeys backspaces, so pasted ones could erase the "/msg" in front of them.
  const text = draft.text.replace(/[\b\x7f]/g, "");
  if (isCommand({ ...draft, text })) return text;
  return draft.to ? `/msg #${draft.to.id} ${text}` : text.replace(/^\s*\//, "//");
}
