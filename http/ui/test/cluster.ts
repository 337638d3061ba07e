import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";

type Stage = { token: string; nodes: Record<string, { url: string; pid: number }>; prefixed: string };

assert(process.env.WARDRIK_STAGE, "run these tests with `make ui-test`, which starts their cluster");
export const stage: Stage = JSON.parse(process.env.WARDRIK_STAGE);

/** The node that serves the page, and is never killed. `stage.prefixed` is the same one, under a prefix. */
export const home = stage.nodes.c!.url;
export const model = "anthropic:claude-haiku-4-5";
export const patience = Number(process.env.PATIENCE ?? 60_000);

export async function api(method: string, path: string, body?: unknown): Promise<any> {
  const response = await fetch(`${home}/v1/${path}`, {
    method,
    headers: { Authorization: `Bearer ${stage.token}` },
    body: typeof body === "string" ? body : JSON.stringify(body),
  });
  const text = await response.text();
  assert(response.ok, `${method} ${path}: ${text}`);
  return text && JSON.parse(text);
}

export const define = (agent: string, definition: object) => api("PUT", `agents/${encodeURIComponent(agent)}`, definition);
export const reply = (agent: string, content: string, query = "") => api("POST", `agents/${encodeURIComponent(agent)}/reply${query}`, { content });

export const mint = async (name: string, grant: object = {}) => api("POST", "tokens", { name, roles: ["owner"], resources: ["*"], ...grant });

export async function until(what: string, holds: () => Promise<unknown>) {
  for (const limit = Date.now() + patience; !(await holds()); await pause(50)) assert(Date.now() < limit, `gave up waiting for ${what}`);
}
