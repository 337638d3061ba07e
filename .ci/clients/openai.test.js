import assert from "node:assert/strict";
import test from "node:test";
import OpenAI from "openai";
import { zodResponseFormat } from "openai/helpers/zod";
import { z } from "zod";
import { chatter, guardedCall, picture, read, token, urls } from "./cluster.js";

const client = new OpenAI({ baseURL: `${urls[1]}/v1`, apiKey: token });
const say = (content) => ({ model: "acme/support", messages: [{ role: "user", content }] });

test("agents are models", async () => {
  assert.deepEqual((await client.models.list()).data.map((model) => model.id), ["acme/support"]);
});

test("a stream joins to a completion, with usage", async () => {
  const request = { ...say("/slow 5\none two"), stream_options: { include_usage: true } };
  const completion = await client.chat.completions.stream(request).finalChatCompletion();
  assert.equal(completion.choices[0].message.content, "/slow 5\none two");
  assert.equal(completion.choices[0].finish_reason, "stop");
  assert.ok(completion.usage.total_tokens > 0);
});

test("response_format gives a checked value, streamed or not", async () => {
  const response_format = zodResponseFormat(z.object({ city: z.string() }), "place");
  const request = { ...say('{"city": "Oslo"}'), response_format };
  assert.deepEqual((await client.chat.completions.parse(request)).choices[0].message.parsed, { city: "Oslo" });
  const streamed = await client.chat.completions.stream(request).finalChatCompletion();
  assert.deepEqual(streamed.choices[0].message.parsed, { city: "Oslo" });
});

test("a failed run is an error, and is not run again", async () => {
  const request = { ...say("no JSON"), response_format: { type: "json_object" } };
  const options = { headers: { "Wardrik-Conversation": "fails" } };
  await assert.rejects(client.chat.completions.create(request, options), { status: 502, code: "invalid_output" });
  assert.equal((await read("fails", "runs")).totals.runs, 1);
  await assert.rejects(client.chat.completions.stream(request).finalChatCompletion(), /output/);
});

test("an image reaches the conversation", async () => {
  const content = [{ type: "text", text: "what is it?" }, { type: "image_url", image_url: { url: picture } }];
  const completion = await client.chat.completions.create(say(content));
  const { items } = await read(completion.wardrik.conversation, "timeline");
  assert.equal(items[0].parts[1].mime_type, "image/png");
});

test("a chatter is told that the run waits, and not on what or at what cost", async () => {
  const browser = client.withOptions({ apiKey: chatter });
  const whole = await browser.chat.completions.create(say(guardedCall));
  const streamed = await browser.chat.completions.stream(say(guardedCall)).finalChatCompletion();
  for (const completion of [whole, streamed]) {
    assert.match(completion.choices[0].message.content, /^This is waiting for a person/);
    assert.equal(completion.usage, undefined);
  }
});

test("errors have their classes", async () => {
  await assert.rejects(client.chat.completions.create({ ...say("hi"), model: "nobody" }), OpenAI.NotFoundError);
  await assert.rejects(client.withOptions({ apiKey: "sk-1" }).models.list(), OpenAI.AuthenticationError);
  const tools = [{ type: "function", function: { name: "f" } }];
  await assert.rejects(client.chat.completions.create({ ...say("hi"), tools }), { status: 400, message: /tools:/ });
});
