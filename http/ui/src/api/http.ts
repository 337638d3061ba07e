import { Client, WardrikError } from "../../../sdk/typescript/src/index";
import { token, tokenRefused } from "../state/token";
import type { Target } from "./types";

/** The folder above /ui/, so that the API is found under any prefix. */
export const node = new URL("..", location.href).href.replace(/\/$/, "");
export const apiRoot = `${node}/v1/`;

/** It tries nothing twice, because the page says when its node is silent. */
export const api = new Client({ url: node, retryFor: 0, token: () => token.value, parse, onUnauthorized: (secret) => tokenRefused(secret ?? "") });

const patience = 30_000;

export type Query = Record<string, string | string[] | number | null | undefined>;
type Options = { method?: string; body?: string | Blob; headers?: Record<string, string>; signal?: AbortSignal };

/** A refusal by the API or, with the status 0, no answer from it. */
export class Failure extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly type?: string,
  ) {
    super(message);
  }

  /** Whether the same request may work in a moment. */
  get passing() {
    return [0, 429, 502, 503, 504].includes(this.status) && !this.needsUpgrade;
  }

  /** Whether the node is well, but its cluster's capability level is too low for this. */
  get needsUpgrade() {
    return this.type === "upgrade_needed";
  }
}

export function asFailure(cause: unknown) {
  if (cause instanceof Failure) return cause;
  const answered = cause instanceof WardrikError && (cause.status !== 0 || cause.type !== "unavailable");
  return answered ? new Failure(cause.status || 400, cause.message, cause.type) : new Failure(0, "This node does not answer.");
}

export function withQuery(path: string, query: Query) {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [value].flat().map((one) => [key, String(one)]) : []));
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export function agentPath({ agent, conversation }: Target, route = "", query: Query = {}) {
  return withQuery(`agents/${encodeURIComponent(agent)}${route}`, { conversation, ...query });
}

/** Keeps the digits of a number that a double would round: an approver must see the order ID that will be sent. */
export function parse<T>(text: string): T {
  return JSON.parse(text, (_key: string, value: unknown, { source }: { source?: string } = {}) => {
    const rounded = typeof value === "number" && source && String(value) !== source && (source.length > 15 || !Number.isFinite(value));
    return rounded ? JSON.rawJSON(source) : value;
  });
}

/** Sends a body exactly as it is given. */
export function request(path: string, { method = "GET", body, headers, signal = AbortSignal.timeout(patience) }: Options = {}) {
  return api.open({ method, path: `/v1/${path}`, body, header: headers, slow: true }, { signal }).catch((cause) => Promise.reject(asFailure(cause)));
}

export const getText = async (path: string, signal?: AbortSignal) => (await request(path, { signal })).text();
export const get = async <T>(path: string, signal?: AbortSignal) => parse<T>(await getText(path, signal));

export async function send<T>(method: string, path: string, body?: unknown) {
  const response = await request(path, { method, body: JSON.stringify(body) });
  return parse<T>((await response.text()) || "null");
}
