import { isOutage, outage, refusal, WardrikError } from "./errors.js";
import { Ended, readEvents, type StreamedEvent } from "./events.js";
import { Nodes, pause, Watchdog } from "./failover.js";

/** Seconds that a node may take over a plain request, and over one that waits for calls or acts on many agents. */
const answerTime = 20;
const slowTime = 180;

export type ClientOptions = {
  /** One node or several. The default is WARDRIK_URL, which may hold several with commas, or else this machine. */
  url?: string | string[];
  /** The default is WARDRIK_TOKEN. A function is asked before each request, so it can renew the token. */
  token?: string | (() => string | undefined | Promise<string | undefined>);
  /** Seconds for which a request goes on trying while no node serves: 30 by default, or 2 before any has. */
  retryFor?: number;
  /** Reads JSON in place of JSON.parse, for instance to keep the digits of large numbers. */
  parse?: (text: string) => unknown;
  /** Is told of a token that a node has refused, so that a page can ask its user to sign in again. */
  onUnauthorized?: (token: string | undefined) => void;
};

export type CallOptions = { signal?: AbortSignal };

/** A document with its version, which ifMatch takes. */
export type Versioned<T> = { value: T; etag: string };

/** One operation, as HTTP. */
export type Request = {
  method: string;
  path: string;
  query?: Record<string, string | number | string[] | undefined>;
  header?: Record<string, string | undefined>;
  json?: unknown;
  body?: string | Uint8Array<ArrayBuffer> | Blob;
  gives?: "none" | "json" | "text" | "bytes";
  /** A repeat could do or answer something else. */
  once?: boolean;
  slow?: boolean;
  versioned?: boolean;
};

/** Sends requests to whichever node serves. */
export class Transport {
  /** @internal */
  readonly nodes: Nodes;
  readonly #token: ClientOptions["token"];
  readonly #onUnauthorized: ClientOptions["onUnauthorized"];
  readonly #parse: (text: string) => unknown;

  constructor(options: ClientOptions = {}) {
    const env = (globalThis as { process?: { env: Record<string, string | undefined> } }).process?.env ?? {};
    const given = options.url ?? (env.WARDRIK_URL || "http://127.0.0.1:4747");
    const urls = (typeof given === "string" ? given.split(",") : given).map((url) => url.trim().replace(/\/+$/, ""));
    if (urls.length === 0 || !urls.every((url) => /^https?:\/\/./.test(url))) {
      throw new WardrikError("invalid_request", "url: each node's address must begin with http:// or https://");
    }
    this.nodes = new Nodes(urls, options.retryFor);
    this.#token = options.token ?? env.WARDRIK_TOKEN;
    this.#onUnauthorized = options.onUnauthorized;
    this.#parse = options.parse ?? JSON.parse;
  }

  /** Makes a request, and reads its answer. */
  async call<T>(request: Request, { signal }: CallOptions = {}): Promise<T> {
    const exchange = (url: string) => this.#exchange<T>(url, request, signal);
    if (!request.once || this.nodes.triesOnce) return this.nodes.failover(exchange, signal);

    // It gets one try, so a read first finds a node that is up and has a quorum.
    const url = await this.nodes.failover(async (next) => {
      await this.#exchange(next, { method: "GET", path: "/v1/caller" }, signal);
      return next;
    }, signal);
    return exchange(url).catch((error) => {
      signal?.throwIfAborted();
      if (!isOutage(error)) throw error;
      const advice = "the request may have taken effect; check before sending it again";
      throw new WardrikError("unavailable", `${url} failed (${error.message}), and ${advice}`, error.status);
    });
  }

  /** Makes a request that is safe to repeat, and leaves the response's body for the caller to read. */
  open(request: Request, { signal }: CallOptions = {}): Promise<Response> {
    return this.nodes.failover((url) => this.#send(url, request, new Watchdog(signal), timeLimit(request)), signal);
  }

  /**
   * Yields the events of the stream that next gives, and opens that again whenever it breaks.
   * A finite stream may also end by itself.
   */
  async *resume(next: () => Request, finite: boolean, signal?: AbortSignal): AsyncGenerator<StreamedEvent> {
    for (let breaks = 0; ; breaks++) {
      let url = "";
      const events = await this.nodes.failover((node) => this.listen((url = node), next(), signal), signal);
      try {
        for await (const event of events) {
          breaks = 0;
          yield event;
        }
      } catch (error) {
        signal?.throwIfAborted();
        if (error instanceof Ended && finite) return;
        if (!isOutage(error)) throw error;
      }
      this.nodes.passOver(url);
      await pause(breaks, signal);
    }
  }

  /** Opens one stream on one node. However it ends, iterating it throws. */
  async listen(url: string, request: Request, signal?: AbortSignal): Promise<AsyncGenerator<StreamedEvent>> {
    const watchdog = new Watchdog(signal);
    const streaming = { ...request, header: { ...request.header, Accept: "text/event-stream" } };
    const response = await this.#send(url, streaming, watchdog, answerTime);
    if (!response.body || !response.headers.get("Content-Type")?.startsWith("text/event-stream")) {
      watchdog.end();
      throw refusal(response.status, "");
    }
    return readEvents(response.body, String(request.query?.after ?? ""), watchdog, this.#parse);
  }

  /** @internal */
  async authorization(): Promise<Record<string, string>> {
    const token = (typeof this.#token === "function" ? await this.#token() : this.#token)?.trim();
    if (token && !/^[\x21-\x7e]+$/.test(token)) {
      throw new WardrikError("unauthorized", "token: has a space or a character that no token has", 401);
    }
    return token ? { Authorization: `Bearer ${token}` } : {};
  }

  async #exchange<T>(url: string, request: Request, signal?: AbortSignal): Promise<T> {
    const watchdog = new Watchdog(signal);
    const limit = timeLimit(request);
    const response = await this.#send(url, request, watchdog, limit);
    const bytes = await watchdog.within(limit, response.arrayBuffer()).catch((cause) => Promise.reject(outage(cause)));
    const value = this.#decode(request, response, new Uint8Array(bytes));
    return (request.versioned ? { value, etag: response.headers.get("ETag") ?? "" } : value) as T;
  }

  #decode({ gives = "none" }: Request, response: Response, bytes: Uint8Array): unknown {
    if (gives === "none") return undefined;
    if (gives === "bytes") return bytes;
    const text = new TextDecoder().decode(bytes);
    try {
      return gives === "text" ? text : this.#parse(text);
    } catch {
      throw refusal(response.status, "");
    }
  }

  async #send(url: string, request: Request, watchdog: Watchdog, limit: number): Promise<Response> {
    const headers = new Headers(await this.authorization());
    for (const [name, value] of Object.entries(request.header ?? {})) {
      if (value !== undefined) headers.set(name, value);
    }
    if (request.json !== undefined) headers.set("Content-Type", "application/json");
    const body = request.json === undefined ? request.body : JSON.stringify(request.json);
    const options: RequestInit = { method: request.method, headers, body, cache: "no-store", signal: watchdog.signal };
    try {
      const response = await watchdog.within(limit, fetch(url + request.path + queryOf(request), options));
      this.nodes.reached = true;
      if (response.ok) return response;
      if (response.status === 401) this.#onUnauthorized?.(headers.get("Authorization")?.replace(/^Bearer /, ""));
      throw refusal(response.status, await watchdog.within(limit, response.text()));
    } catch (cause) {
      throw outage(cause);
    }
  }
}

function timeLimit({ path, json, body, gives, slow }: Request): number {
  if (path.endsWith("/reply")) return ((json as { timeout?: number } | undefined)?.timeout ?? 600) + answerTime;
  return slow || gives === "bytes" || (body !== undefined && typeof body !== "string") ? slowTime : answerTime;
}

function queryOf({ query = {} }: Request): string {
  const pairs = Object.entries(query).flatMap(([name, given]) => [given ?? []].flat().map((one) => [name, `${one}`]));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : "";
}

/** Encodes a part of a path. Dots alone would lead to another route, whatever their encoding. */
export function segment(text: string): string {
  if (/^\.{0,2}$/.test(text)) throw new WardrikError("invalid_request", `${JSON.stringify(text)} is not a name`);
  return encodeURIComponent(text);
}

/** Gives a message that has no ID one, so that it can be sent again safely. */
export function identify<T extends { id?: string }>(message: T): T & { id: string } {
  const random = Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0"));
  return { ...message, id: message.id || `msg_${random.join("")}` };
}

/** Yields the items of each page. A log's next never ends, but its page is empty only at its end. */
export async function* pages<Page extends { next: string | null }, Item>(
  first: string | undefined,
  read: (place: string | undefined) => Promise<Page>,
  itemsOf: (page: Page) => Item[],
): AsyncGenerator<Item> {
  for (let place = first; ; ) {
    const page = await read(place);
    yield* itemsOf(page);
    if (!page.next || page.next === place || ("events" in page && itemsOf(page).length === 0)) return;
    place = page.next;
  }
}
