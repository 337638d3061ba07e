// What the Go test tells each script about its cluster.
import assert from "node:assert/strict";

/** @type {string[]} */
export const urls = process.env.WARDRIK_URLS.split(",");
export const token = process.env.WARDRIK_TOKEN;
export const chatter = process.env.WARDRIK_CHATTER;
export const decider = process.env.WARDRIK_DECIDER;

/** Makes the agent call a tool that needs an approval. */
export const guardedCall = '/call self_schedule {"prompt": "later", "every": "1d"}';
export const picture =
  "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

/**
 * Reads one of a conversation's own routes, as root.
 * @param {string} conversation
 * @param {string} route
 */
export async function read(conversation, route) {
  const url = `${urls[0]}/v1/agents/acme/support/conversations/${conversation}/${route}`;
  const response = await fetch(url, { headers: { authorization: `Bearer ${token}` } });
  assert.equal(response.status, 200);
  return response.json();
}
