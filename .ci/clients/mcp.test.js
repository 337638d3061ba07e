import assert from "node:assert/strict";
import test from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { chatter, read, token, urls } from "./cluster.js";

/** Each request goes to the next node, since no node keeps a session. */
async function connect(t, mode, key, query = "") {
  let turn = 0;
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  const transport = new StreamableHTTPClientTransport(new URL(`${urls[0]}/mcp${query}`), {
    requestInit: { headers: { authorization: `Bearer ${key}` } },
    fetch: (url, init) => fetch(String(url).replace(urls[0], urls[turn++ % urls.length]), init),
  });
  await client.connect(transport);
  t.after(() => client.close());
  return client;
}

const names = async (client) => (await client.listTools()).tools.map((tool) => tool.name).sort();

for (const [era, mode] of Object.entries({ handshake: "legacy", stateless: { pin: "2026-07-28" } })) {
  test(`${era}: the operations are tools`, async (t) => {
    const client = await connect(t, mode, token);
    const nodes = await client.callTool({ name: "deployment_nodes", arguments: {} });
    assert.equal(nodes.structuredContent.nodes.length, 3);
    const where = { agent: "acme/support", conversation: `mcp-${era}` };
    const { structuredContent: reply } = await client.callTool({
      name: "agent_reply",
      arguments: { ...where, content: "hello" },
    });
    const again = await client.callTool({ name: "agent_answer", arguments: { ...where, message: reply.message } });
    assert.equal(again.structuredContent.text, "hello");
    const runs = await client.callTool({ name: "agent_runs", arguments: { ...where, limit: 1 } });
    assert.equal(runs.structuredContent.runs.length, 1);
    assert.ok((await client.callTool({ name: "agent_read", arguments: { agent: "nobody" } })).isError);
    await assert.rejects(client.callTool({ name: "agent_forget", arguments: { agent: "acme/support" } }));
  });

  test(`${era}: ask reports progress, and its answer can be fetched again`, async (t) => {
    const client = await connect(t, mode, chatter, "?agent=acme/support");
    assert.deepEqual(await names(client), ["ask"]);
    const content = "/slow 100\none two";
    const reports = [];
    const onprogress = (report) => reports.push(report);
    const first = await client.callTool({ name: "ask", arguments: { content } }, { onprogress });
    const { message: id, conversation } = first.structuredContent;
    assert.equal(first.content[0].text, content);
    assert.ok(reports[0].message.includes(id));
    const again = await client.callTool({ name: "ask", arguments: { content, id } });
    assert.deepEqual(again.structuredContent, first.structuredContent);
    assert.equal((await read(conversation, "runs")).totals.runs, 1);
  });
}

test("a token is offered only what it may use", async (t) => {
  const own = (await names(await connect(t, "auto", chatter))).filter((name) => name.startsWith("agent"));
  const open = ["answer", "ask", "attachment", "cancel", "cancel_run", "events", "reply", "timeline"];
  assert.deepEqual(own, open.map((name) => `agent_${name}`));
  const all = await names(await connect(t, "auto", token));
  assert.deepEqual(all.filter((name) => /backup|export|authorization|define$|forget|create|approve/.test(name)), []);
});
