import assert from "node:assert/strict";
import test from "node:test";
import { Chat } from "./chat.js";
import { chatter, decider, guardedCall, picture, read, token, urls } from "./cluster.js";

test("a chat keeps its conversation, with files and regenerated answers", async () => {
  const chat = new Chat("ui-talk", chatter, () => urls[0]);
  await chat.sendMessage({ text: "hello" });
  assert.equal(chat.answer, "hello");
  await chat.sendMessage({ text: "look", files: [{ type: "file", mediaType: "image/png", url: picture }] });
  await chat.regenerate();
  assert.ifError(chat.error);
  assert.match(chat.answer, /look/);
  const { items } = await read("ui-talk", "timeline");
  assert.equal(items.length, 6);
  assert.equal(items[2].parts[0].mime_type, "image/png");
  assert.equal(items[5].id, chat.lastMessage.id);
  await chat.resumeStream();
  assert.equal(chat.messages.length, 4);
});

test("a page that is reloaded gets the answer so far, from another node", async () => {
  const text = "/slow 600000\nnever ends";
  const before = new Chat("ui-reload", chatter, () => urls[0]);
  void before.sendMessage({ text });
  await before.until(() => before.answer !== "");
  await before.stop();

  const after = new Chat("ui-reload", chatter, () => urls[1]);
  const resumed = after.resumeStream();
  await after.until(() => after.answer !== "");
  assert.equal(after.answer, before.answer);
  const cancel = `${urls[2]}/v1/agents/acme/support/conversations/ui-reload/cancel`;
  await fetch(cancel, { method: "POST", headers: { authorization: `Bearer ${chatter}` } });
  await resumed;
  assert.equal(after.lastMessage.metadata.status, "cancelled");
});

test("a chatter sees no tool, and is told to wait", async () => {
  const chat = new Chat("ui-waits", chatter, () => urls[0]);
  await chat.sendMessage({ text: guardedCall });
  assert.equal(chat.tool, undefined);
  assert.match(chat.answer, /waiting for a person/);
});

for (const [who, key, approved, state] of [
  ["root", token, true, "output-available"],
  ["root", token, false, "output-denied"],
  ["decider", decider, true, "output-available"],
]) {
  test(`${who} decides an approval in the chat: ${approved}`, async () => {
    const chat = new Chat(`ui-${who}-${approved}`, key, () => urls[2]);
    await chat.sendMessage({ text: guardedCall });
    assert.equal(chat.tool.state, "approval-requested");
    assert.deepEqual(chat.tool.input, { prompt: "later", every: "1d" });
    await chat.addToolApprovalResponse({ id: chat.tool.approval.id, approved });
    await chat.until(() => chat.lastMessage.metadata.status === "completed");
    assert.equal(chat.tool.state, state);
    assert.equal(Boolean(chat.tool.output), who === "root" && approved);
    assert.equal(chat.messages.length, 2);
    assert.equal(chat.lastMessage.parts.filter((part) => part.type === "dynamic-tool").length, 1);
  });
}
