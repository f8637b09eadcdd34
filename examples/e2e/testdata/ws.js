// The peer of the WebSocket tests, on the package ws.
//
//   node ws.js server OPTIONS   echoes, and prints its address
//   node ws.js URL OPTIONS      has messages echoed, and prints what was agreed and the bytes that came
//
// OPTIONS is the package's perMessageDeflate, as JSON.
const assert = require("node:assert");
const { once } = require("node:events");
const { WebSocket, WebSocketServer } = require("ws");

const [role, options] = process.argv.slice(2);
// zlib notices a reference beyond its window only if that also lies outside the chunk that it is filling.
const perMessageDeflate = { threshold: 0, zlibInflateOptions: { chunkSize: 256 }, ...JSON.parse(options) };

// Numbers that repeat every few thousand bytes, which is further than a small window reaches.
const text = (size) => Array.from({ length: size }, (_, i) => (i * i) % 1009).join("é").slice(0, size);

function serve() {
  const server = new WebSocketServer({ host: "127.0.0.1", port: 0, perMessageDeflate });
  server.on("listening", () => console.log(`listening on 127.0.0.1:${server.address().port}`));
  server.on("connection", (ws) => ws.on("message", (data, binary) => ws.send(data, { binary })));
}

async function talk() {
  const ws = new WebSocket(role, { perMessageDeflate });
  let socket;
  ws.on("upgrade", (reply) => (socket = reply.socket));
  await once(ws, "open");
  let sent = 0;
  for (const size of [0, 16, 300, 300, 5000, 5000, 40000, 150000, 300]) {
    for (const fragments of [1, 3]) {
      const message = text(size);
      for (let i = 1; i <= fragments; i++) {
        ws.send(message.slice(((i - 1) * size) / fragments, (i * size) / fragments), { fin: i === fragments });
      }
      const [echo] = await once(ws, "message");
      assert.ok(echo.toString() === message, `the echo of ${size} characters differs`);
      sent += echo.length;
    }
  }
  ws.close(4001);
  const [code] = await once(ws, "close");
  console.log(`${ws.extensions}, closed with ${code}, ${socket.bytesRead < 0.6 * sent ? "compressed" : "plain"}`);
}

role === "server" ? serve() : talk();
