// A lesson's code and output.

import { byID, html, setText } from "./dom.js";
import { hueOf } from "./phases.js";

const tokens = /(?<comment>\/\/.*)|(?<string>"(?:\\.|[^"\\])*"|`[^`]*`)|\b(?<keyword>func|return|if|else|for|range|defer|go|var|const|type|struct)\b|\w+|./g;

let lines = [], firstLine = 1;

export function showLesson(lesson) {
  document.title = `evloop lesson: ${lesson.title}`;
  setText(byID("title"), lesson.title);
  [lines, firstLine] = [lesson.code.trimEnd().split(/\r?\n/), lesson.firstLine];
  byID("code").replaceChildren(...lines.map((line, i) => html("li", { value: firstLine + i }, ...coloured(line || " "))));
}

function coloured(line) {
  return [...line.matchAll(tokens)].map(({ 0: text, groups }) => {
    const kind = Object.keys(groups).find(name => groups[name]);
    return kind ? html("span", { class: kind }, text) : text;
  });
}

// showWarnings tells, at every step, of the first time that the loop was held, and of a recording that is not whole.
export function showWarnings(steps, loops) {
  const first = steps.findIndex(step => step.held);
  const text = [
    first >= 0 && `${steps[first].held} See step ${first + 1}.`,
    loops.some(loop => loop.earlier > 0) && "The run was longer than the recording, so its first callbacks are missing.",
  ].filter(Boolean).join(" ");
  byID("alert").hidden = !text;
  setText(byID("alert"), text);
}

// lastLineOf finds the end of the function that begins at first, by the indentation that gofmt gives it.
function lastLineOf(first) {
  const start = first - firstLine, indent = line => line.search(/\S|$/);
  if (!/\{\s*(\/\/.*)?$/.test(lines[start])) return first;
  const end = lines.findIndex((line, i) => i > start && line.trim() !== "" && indent(line) <= indent(lines[start]));
  return end < 0 ? first : firstLine + end;
}

// showPlace lights the running callback's lines, and the output up to this step.
export function showPlace(steps, index) {
  const step = steps[index], code = byID("code"), output = byID("output");
  const first = step.site?.line, last = first && lastLineOf(first);
  code.dataset.hue = output.dataset.hue = hueOf(step.phase, step.site);
  for (const item of code.children) {
    item.classList.toggle("running", item.value >= first && item.value <= last);
    item.classList.toggle("printing", step.printed.some(printed => printed.line === item.value));
  }
  // If they do not all fit, the later calls win.
  for (const lit of [".running, .printing", ".printing"]) reveal(code, [...code.querySelectorAll(lit)]);

  output.replaceChildren(...steps.slice(0, index + 1).flatMap(earlier =>
    earlier.printed.map(({ text }) => html("li", { class: earlier === step ? "printing" : "" }, text))));
  output.scrollTop = output.scrollHeight;
}

// reveal scrolls the list alone; scrollIntoView would move the page too. Of too many items it shows the last.
function reveal(list, items) {
  if (items.length === 0) return;
  const bottom = items.at(-1).offsetTop + items.at(-1).offsetHeight, top = Math.max(items[0].offsetTop, bottom - list.clientHeight);
  if (top >= list.scrollTop && bottom <= list.scrollTop + list.clientHeight) return;
  list.scrollTop = top - (list.clientHeight - (bottom - top)) / 2;
}
