import assert from "node:assert/strict";
import test from "node:test";
import { Chat } from "./chat.js";
import { chatter } from "./cluster.js";

test("an answer resumes, once and whole, after the death of the node that ran it and served it", async () => {
  const text = "/slow 200\n" + "word ".repeat(20) + "end";
  let url = process.env.WARDRIK_DOOMED;
  const chat = new Chat("ui-failover", chatter, () => url);
  const sent = chat.sendMessage({ text });
  await chat.until(() => chat.answer !== "");
  url = await (await fetch(process.env.WARDRIK_KILL, { method: "POST" })).text();
  await sent;
  assert.equal(chat.status, "error");

  // A node answers 503 until there is a leader again.
  do await chat.resumeStream();
  while (chat.error?.statusCode === 503);
  assert.ifError(chat.error);
  assert.equal(chat.answer, text);
  assert.equal(chat.messages.length, 2);
});
