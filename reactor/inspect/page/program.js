// Reading from the program, and noticing that it has gone or that another has taken its place.

import { byID, setText } from "./dom.js";

const patience = 10_000, noticeShown = 15_000; // milliseconds

let run, lastAnswer, chosen = 0;

// choose says which loop to read from now on.
export function choose(loop) {
  chosen = loop;
}

// read gives undefined if the program does not answer, or if the answer is about a program or a loop
// that the page is no longer showing.
export async function read(name) {
  const loop = chosen;
  let answer;
  try {
    const response = await fetch(`${name}?loop=${loop}`, { signal: AbortSignal.timeout(patience) });
    if (response.ok) answer = await response.json();
  } catch {
    // The notice says so.
  }
  if (!answer) return showLost();
  if (answer.run !== (run ??= answer.run)) return follow();
  lastAnswer = new Date();
  if (isLost()) showNotice("");
  document.body.classList.remove("lost");
  return loop === chosen ? answer : undefined;
}

export const isLost = () => document.body.classList.contains("lost");

function showLost() {
  document.body.classList.add("lost");
  const since = lastAnswer ? ` What is shown is from ${lastAnswer.toLocaleTimeString()} or earlier.` : "";
  showNotice(`The program is not answering.${since} The page will follow when it is back, or another takes its place.`);
}

// follow loads the page again, so that nothing of the old program stays, not even its version of this page.
function follow() {
  history.replaceState({ followed: true }, "");
  location.reload();
}

function showNotice(text) {
  byID("notice").hidden = !text;
  setText(byID("notice"), text);
}

if (history.state?.followed) {
  history.replaceState(null, "");
  showNotice("The program was restarted, or another has taken its place. This is the new one.");
  setTimeout(() => isLost() || showNotice(""), noticeShown);
}
