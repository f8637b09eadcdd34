// Uses the server at the URL in the first argument through ioredis and node-redis, with their defaults.
import assert from "node:assert/strict";
import { once } from "node:events";
import Redis from "ioredis";
import { createClient } from "redis";

const url = process.argv[2];

const io = new Redis(url), ioListener = new Redis(url);
assert.equal(await io.set("io", "a", "EX", 100), "OK");
assert.deepEqual(await io.pipeline().get("io").get("none").ttl("io").exec(), [[null, "a"], [null, null], [null, 100]]);
assert.equal(await io.blpop("jobs", 0.01), null);
await assert.rejects(io.incr("io"), /not an integer/);
await ioListener.subscribe("news");

const node = await createClient({ url }).connect(), nodeListener = await createClient({ url }).connect();
assert.equal(await node.set("node", "b", { NX: true }), "OK");
assert.deepEqual(await Promise.all([node.get("node"), node.get("none"), node.incr("n")]), ["b", null, 1]);
assert.match(await node.info(), /connected_clients:4/);
const job = node.blPop("jobs", 0);
await io.rpush("jobs", "paint");
assert.deepEqual(await job, { key: "jobs", element: "paint" });

let hear;
const heard = Promise.all([once(ioListener, "message"), new Promise((resolve) => (hear = resolve))]);
await nodeListener.subscribe("news", (message) => hear(message));
assert.equal(await node.publish("news", "hello"), 2);
assert.deepEqual(await heard, [["news", "hello"], "hello"]);

await Promise.all([io.quit(), ioListener.quit(), node.close(), nodeListener.close()]);
console.log("all well");
