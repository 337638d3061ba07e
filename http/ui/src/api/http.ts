import { token, tokenRefused } from "../state/token";
import type { Problem, Target } from "./types";

/** The folder above /ui/, so that the API is found under any prefix. */
export const apiRoot = new URL("../v1/", location.href).href;

const patience = 30_000;

export type Query = Record<string, string | number | null | undefined>;
type Options = { method?: string; body?: string; headers?: Record<string, string>; signal?: AbortSignal };

/** A refusal by the API or, with the status 0, no answer from it. */
export class Failure extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  /** Whether the same request may work in a moment. */
  get passing() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

export const asFailure = (cause: unknown) => (cause instanceof Failure ? cause : new Failure(0, "This node does not answer."));

export function withQuery(path: string, query: Query) {
  const given = Object.entries(query).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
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

export async function request(path: string, { headers, signal = AbortSignal.timeout(patience), ...options }: Options = {}) {
  const secret = token.value;
  const response = await fetch(apiRoot + path, {
    ...options,
    signal,
    cache: "no-store",
    headers: { ...(secret && { Authorization: `Bearer ${secret}` }), ...headers },
  }).catch((cause) => Promise.reject(asFailure(cause)));
  if (response.ok) return response;
  // A proxy in between may answer with a page of its own.
  const problem: Problem | undefined = (await response.json().catch(() => null))?.error;
  if (response.status === 401) tokenRefused(secret);
  throw new Failure(response.status, problem?.message ?? `The server answered ${response.status}.`);
}

export const getText = async (path: string, signal?: AbortSignal) => (await request(path, { signal })).text();
export const get = async <T>(path: string, signal?: AbortSignal) => parse<T>(await getText(path, signal));

export async function send<T>(method: string, path: string, body?: unknown) {
  const response = await request(path, { method, body: JSON.stringify(body) });
  return parse<T>((await response.text()) || "null");
}
