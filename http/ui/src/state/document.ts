import { asFailure, type Failure, get, parse, request } from "../api/http";
import type { Ref } from "../api/types";
import { pretty } from "../text/format";

export type Version = { text: string; tag: string };
export type Earlier = { version: number; by?: Ref; at?: string; text: string };

/** A text on the node that others may change too. */
export type Document = {
  /** Where it is written. */
  path: string;
  /** What it holds, if that is JSON. */
  kind?: "definition" | "settings";
  read(signal?: AbortSignal): Promise<Version>;
  /** Whether the node would store one text as the other. */
  same(a: string, b: string): boolean;
  history?(signal: AbortSignal): Promise<Earlier[]>;
};

export const tagOf = (response: Response) => response.headers.get("ETag") ?? "";

/** A JSON document that is read at `from`, under `key` if the answer has more in it. */
export function jsonDocument(path: string, from: string, key: "definition" | "settings"): Document {
  return {
    path,
    kind: key,
    async read(signal) {
      const response = await request(from, { signal });
      const body = parse<Record<string, unknown>>(await response.text());
      return { text: pretty(body[key] ?? body), tag: tagOf(response) };
    },
    same: (a, b) => canonical(a) === canonical(b),
    async history(signal) {
      const { versions } = await get<{ versions: (Earlier & Record<string, unknown>)[] }>(`${from}/versions`, signal);
      return versions.map((earlier) => ({ ...earlier, text: pretty(earlier[key] ?? {}) }));
    },
  };
}

function canonical(json: string) {
  const sorted = (_key: string, value: unknown) =>
    value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return JSON.stringify(parse(json), sorted);
}

export type Outcome = { saved: Version } | { theirs: Version };

/**
 * Writes text over base, unless someone else has changed the document.
 * `unanswered` is an earlier text whose save may have gone through: finding that is no conflict.
 */
export async function save(document: Document, base: Version, text: string, unanswered?: string): Promise<Outcome> {
  let failure: Failure;
  try {
    const response = await request(document.path, { method: "PUT", headers: { "If-Match": base.tag }, body: text });
    const stored = await document.read().catch(() => undefined);
    // The tag is this write's own, so that a change just after it is still a conflict for the next.
    const tag = tagOf(response) || (stored && document.same(stored.text, text) ? stored.tag : base.tag);
    return { saved: { text: stored?.tag === tag ? stored.text : text, tag } };
  } catch (cause) {
    failure = asFailure(cause);
  }
  if (failure.status !== 409 && !failure.passing) throw failure;
  const current = await document.read().catch(() => Promise.reject(failure));
  if (current.tag === base.tag) throw failure;
  if (document.same(current.text, text)) return { saved: current };
  const ours = document.same(current.text, base.text) || (unanswered !== undefined && document.same(current.text, unanswered));
  return ours ? save(document, current, text) : { theirs: current };
}
