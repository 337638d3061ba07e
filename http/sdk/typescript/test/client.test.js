import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, resultOf, RunError } from "wardrik";
import { deferred, serve, tool } from "wardrik/worker";
import { z } from "zod";
import { calling, client, killFirstNode, restartFirstNode, stage } from "./stage.js";

const echo = { model: "test:echo" };
const input = z.object({ order: z.string() });

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

function signalled() {
  let resolve;
  return Object.assign(new Promise((given) => (resolve = given)), { resolve });
}

/** Serves tools until the test ends, to an agent that may call them unasked. */
async function shop(t, agent, ...tools) {
  const [api, stop] = [client(), new AbortController()];
  const serving = serve(client(), tools, { signal: stop.signal });
  t.after(() => (stop.abort(), serving));
  const options = Object.fromEntries(tools.map(({ name }) => [`workers/${name}`, { required: true }]));
  await api.agent.define(agent, { ...echo, tools: Object.keys(options), tool_options: options, policy: { allow: ["workers/*"] } });
  return api;
}

test("an empty ID is no ID, so a long wait sends its message once", async () => {
  await client().agent.define("ts/once", echo);
  const reply = await client().reply("ts/once", { id: "", content: "hi" });
  assert.match(reply.message, /^msg_[0-9a-f]{32}$/); // a node's own are shorter
});

test("errors have their type and status", async () => {
  await assert.rejects(client().agent.read("ts/none"), { type: "not_found", status: 404 });
  await assert.rejects(client().agent.define("ts/bad", { model: 7 }), { type: "invalid_request", message: /model/ });
  await assert.rejects(client().files.read("ts/none", ".."), { type: "invalid_request" });
  await assert.rejects(client({ token: "wrk_wrong" }).caller.read(), { type: "unauthorized" });
  await assert.rejects(serve(client({ token: "wrk_wrong" }), [tool({ name: "a", description: "", input }, () => "")]), {
    type: "unauthorized",
  });
  assert.throws(() => new Client({ url: "localhost:4747" }), /must begin with http/);

  await client().agent.define("ts/refused", { model: stage.model });
  await assert.rejects(client().reply("ts/refused", "refuse"), (error) => error instanceof RunError && !!error.reply);
  await assert.rejects(all(client().stream("ts/refused", "refuse", { conversation: "streamed" })), RunError);
});

test("lists are iterated page after page", async () => {
  const [api, ids] = [client(), ["tspage/a", "tspage/b", "tspage/c"]];
  for (const id of ids) await api.agent.define(id, echo);
  const listed = await all(api.agents.listAll({ resources: ["tspage/*"], limit: 2 }));
  assert.deepEqual(listed.map(({ id }) => id), ids);

  for (const id of ["m1", "m2", "m2", "m3"]) assert.equal((await api.reply(ids[0], { id, content: id })).text, id);
  assert.equal((await all(api.agent.runsAll(ids[0], { limit: 1 }))).length, 3);
  assert.equal((await all(api.agent.eventsAll(ids[0], { types: ["wardrik.run.completed"], limit: 2 }))).length, 3);
});

test("files keep their bytes, and versions guard a write", async () => {
  const [api, bytes] = [client(), new Uint8Array([0xef, 0xbb, 0xbf, 0, 255])];
  await api.agent.define("ts/files", echo);
  const { etag } = await api.files.write("ts/files", "a b/ü?.bin", bytes);
  assert.deepEqual(await api.files.read("ts/files", "a b/ü?.bin"), { value: bytes, etag });
  await api.files.write("ts/files", "a b/ü?.bin", "new", { ifMatch: etag });
  await assert.rejects(api.files.write("ts/files", "a b/ü?.bin", "late", { ifMatch: etag }), { type: "conflict" });
  await api.agent.forget("ts/files");
});

test("a worker's tools report, fail, defer and are cancelled", async (t) => {
  const [key, started, aborted] = [signalled(), signalled(), signalled()];
  const api = await shop(
    t,
    "ts/shop",
    tool({ name: "look", description: "", input, readOnly: true }, ({ order }, call) => ({ order, by: call.agent })),
    tool({ name: "fail", description: "", input }, () => Promise.reject(new Error("out of stock"))),
    tool({ name: "later", description: "", input }, (_, call) => (key.resolve(call.idempotencyKey), deferred)),
    tool({ name: "slow", description: "", input }, (_, call) => {
      call.signal.addEventListener("abort", aborted.resolve);
      call.progress(1, 4);
      started.resolve();
      return aborted;
    }),
  );
  assert.match((await api.reply("ts/shop", calling("look", { order: "A1" }))).text, /"by":"ts\/shop"/);
  assert.match((await api.reply("ts/shop", calling("fail", { order: "A1" }))).text, /out of stock/);

  const answer = api.reply("ts/shop", calling("later", { order: "A1" }));
  await api.agent.finish("ts/shop", await key, resultOf("exported"));
  assert.match((await answer).text, /exported/);

  for await (const { type, data } of api.replyEvents("ts/shop", calling("slow", { order: "A1" }))) {
    if (type !== "wardrik.tool_call.progress") continue;
    assert.deepEqual([data.progress, data.total], [1, 4]);
    await api.agent.cancel("ts/shop");
  }
  await started;
  await aborted;
});

test("a stream outlives its node, and a follower misses nothing", async (t) => {
  t.after(restartFirstNode);
  const { cursor } = await client().agent.define("ts/story", { model: stage.model });
  const following = client().follow("ts/story", { after: cursor });
  const sequences = [following.next()];
  let text = "";
  for await (const piece of client().stream("ts/story", "story")) {
    if (!text) await killFirstNode();
    text += piece;
  }
  assert.equal(text, stage.story);

  sequences[0] = Number((await sequences[0]).value.sequence);
  for await (const event of following) {
    if (event.sequence) sequences.push(Number(event.sequence));
    if (event.type === "wardrik.run.completed") break;
  }
  assert.deepEqual(sequences, sequences.map((_, i) => sequences[0] + i));
});

test("a call and its reply outlive their node", async (t) => {
  t.after(restartFirstNode);
  const keys = [];
  const refund = tool({ name: "refund", description: "", input, idempotent: true }, async (_, call) => {
    if (keys.push(call.idempotencyKey) === 1) await killFirstNode();
    return "refunded";
  });
  const api = await shop(t, "ts/refunds", refund);
  assert.match((await api.reply("ts/refunds", calling("refund", { order: "A1" }))).text, /refunded/);
  assert.deepEqual(keys, [keys[0], keys[0]]);
  assert.equal((await api.agent.runs("ts/refunds")).runs.length, 1);
});
