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
let turnedAway = ""; // why the server did not let the latest attempt in
let sent = Date.now(); // the number of the latest line; from the clock, so that a reload uses none again
const unanswered = []; // what to call with each answer

// start connects, and keeps doing so. The owner has query(), connected(view), receive(message) and lost().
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
  turnedAway = "";
  const url = new URL(`ws?${new URLSearchParams({ ...page.query(), answers: 1, sent })}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  socket = new WebSocket(url);
  socket.onclose = disconnect;
  socket.onmessage = ({ data }) => receive(JSON.parse(data));
  expectAnswer(true);
}

function receive(message) {
  if (message.kind === "answer") {
    unanswered.shift()?.(message.accepted);
    expectAnswer(unanswered.length > 0);
  } else if (connected) {
    page.receive(message);
  } else if (message.kind === "you") {
    connected = true;
    failures = 0;
    expectAnswer(false);
    showOffline("");
    page.connected(message);
  } else {
    turnedAway = message.text;
  }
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
  if (onPurpose) unanswered.shift()?.(true); // the close is the answer to /quit
  unanswered.length = 0;
  page.lost();
  if (onPurpose) return showOffline("You are not in the chat.");
  showOffline(`Not connected${turnedAway && `, as ${turnedAway}`}. Trying again…`);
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

// send returns the line's number, or 0 if it did not go out. Unless the link
// is lost first, answered is told whether the server accepted the line.
export function send(line, answered) {
  const size = new TextEncoder().encode(line).length;
  log.follow();
  if (size > maxLine) return refuse(`that line is too long: it has ${size} bytes, and the limit is ${maxLine}`);
  if (!connected) return refuse("not sent, as the page is not connected");
  transmit(line, answered);
  return sent;
}

function transmit(line, answered) {
  socket.send(line);
  sent++;
  unanswered.push(answered);
  if (unanswered.length === 1) expectAnswer(true);
}

function refuse(text) {
  log.add({ kind: "refusal", text });
  return 0;
}
