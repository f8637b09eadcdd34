// The connection. The page sends the lines that a terminal would, and the server answers each, in order.
import { $ } from "./dom.js";
import * as log from "./log.js";

const maxLine = 4096;
const patienceMillis = 10_000; // for a connection or an answer; after this long the link is dead
const probeMillis = 20_000; // a script cannot see pings, so an empty line asks whether the server is there
const leftOnPurpose = 1000; // the code with which the server closes after /quit

let page;
let socket;
let connected = false;
let retry;
let failures = 0;
let silence;
const unanswered = [];

// start connects, and keeps doing so. The owner has query(), receive(message) and inDoubt(line).
export function start(owner) {
  page = owner;
  setInterval(probe, probeMillis);
  addEventListener("online", check);
  document.addEventListener("visibilitychange", check);
  connect();
}

// connect gives up an attempt that is under way, as it may never be answered.
export function connect() {
  if (connected) return;
  clearTimeout(retry);
  dropSocket();
  const url = new URL(`ws?${new URLSearchParams({ ...page.query(), answers: 1 })}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  socket = new WebSocket(url);
  socket.onclose = disconnect;
  socket.onmessage = ({ data }) => receive(JSON.parse(data));
  expectAnswer(true);
}

function receive(message) {
  if (message.kind === "answer") {
    unanswered.shift().answered?.(message.accepted);
    return expectAnswer(unanswered.length > 0);
  }
  if (!connected && message.kind === "you") {
    connected = true;
    failures = 0;
    expectAnswer(false);
    showOffline("");
  }
  page.receive(message);
}

function expectAnswer(expected) {
  clearTimeout(silence);
  if (expected) silence = setTimeout(disconnect, patienceMillis);
}

function dropSocket() {
  if (!socket) return;
  socket.onclose = socket.onmessage = null;
  socket.close();
  socket = null;
}

function disconnect(closeEvent) {
  const onPurpose = closeEvent?.code === leftOnPurpose;
  connected = false;
  expectAnswer(false);
  dropSocket();
  if (onPurpose) unanswered.shift(); // the close is the answer to /quit
  for (const { line } of unanswered.splice(0)) if (line) page.inDoubt(line);
  if (onPurpose) return showOffline("You are not in the chat.");
  showOffline("Not connected. Trying again…");
  // At random, so that a restart does not bring everyone back in the same instant.
  retry = setTimeout(connect, Math.min(250 * 2 ** failures++, 4000) * (0.5 + Math.random()));
}

function showOffline(text) {
  $("offline-text").textContent = text;
  $("offline").hidden = !text;
  document.body.classList.toggle("offline", Boolean(text));
}

// check is for the moments when the network may have changed.
function check() {
  if (failures) connect();
  else probe();
}

function probe() {
  if (connected && unanswered.length === 0) transmit("");
}

// send reports whether the line went out. If so, answered is told whether the server
// accepted it; or else the link drops first, and the page's inDoubt gets the line.
export function send(line, answered) {
  const size = new TextEncoder().encode(line).length;
  log.follow();
  if (size > maxLine) return refuse(`that line is too long: it has ${size} bytes, and the limit is ${maxLine}`);
  if (!connected) return refuse("not sent, as the page is not connected");
  transmit(line, answered);
  return true;
}

function transmit(line, answered) {
  socket.send(line);
  if (unanswered.push({ line, answered }) === 1) expectAnswer(true);
}

function refuse(text) {
  log.add({ kind: "refusal", text });
  return false;
}

export const linesInDoubt = () => unanswered.map(({ line }) => line).filter(Boolean);
