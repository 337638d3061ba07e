import { isOutage, WardrikError } from "./errors.js";

const defaultRetryFor = 30;
/** A cluster that has never answered is more often a wrong address. */
const firstRetryFor = 2;

/** The addresses of a cluster, and which to try first. */
export class Nodes {
  /** Whether any has ever answered. */
  reached = false;
  #preferred = 0;

  constructor(
    private readonly urls: string[],
    private readonly retryFor?: number,
  ) {}

  get triesOnce(): boolean {
    return this.retryFor === 0 && this.urls.length === 1;
  }

  /** Tries each node in turn, round after round, until one ends in anything but an outage or the time is spent. */
  async failover<T>(attempt: (url: string) => Promise<T>, signal?: AbortSignal): Promise<T> {
    let since: number | undefined; // of the first failure, since the wait before it may have been a healthy one
    for (let round = 0; ; round++) {
      const failures: string[] = [];
      let status = 0;
      for (const url of [...this.urls.slice(this.#preferred), ...this.urls.slice(0, this.#preferred)]) {
        try {
          return await attempt(url);
        } catch (error) {
          signal?.throwIfAborted();
          if (!isOutage(error)) throw error;
          this.passOver(url);
          since ??= Date.now();
          status = error.status;
          failures.push(`${url} (${error.message})`);
          if (this.triesOnce) throw error;
        }
      }
      const limit = this.retryFor ?? (this.reached ? defaultRetryFor : firstRetryFor);
      if (Date.now() - (since ?? 0) >= limit * 1000) {
        throw new WardrikError("unavailable", `no node could serve the request; tried ${failures.join(", ")}`, status);
      }
      await pause(round, signal);
    }
  }

  /** Makes the node after this one the first to be tried. */
  passOver(url: string): void {
    if (this.urls[this.#preferred] === url) this.#preferred = (this.#preferred + 1) % this.urls.length;
  }
}

/** Waits longer after each failure, up to a second, and by chance so that clients spread out. */
export function pause(failures: number, signal?: AbortSignal): Promise<void> {
  const longest = Math.min(50 * 2 ** failures, 1000);
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, (longest * (1 + Math.random())) / 2);
    signal?.addEventListener("abort", abort, { once: true });
  });
}

/** Aborts its signal when the caller's is, or after a silence. */
export class Watchdog {
  readonly signal: AbortSignal;
  #own = new AbortController();
  #timer?: ReturnType<typeof setTimeout>;

  constructor(caller?: AbortSignal) {
    this.signal = caller ? AbortSignal.any([caller, this.#own.signal]) : this.#own.signal;
  }

  /** Waits for work, for that many seconds at most. The work must end when the signal is aborted. */
  async within<T>(seconds: number, work: Promise<T>): Promise<T> {
    this.#timer = setTimeout(() => this.#own.abort(new Error("no answer in time")), seconds * 1000);
    try {
      return await work;
    } finally {
      clearTimeout(this.#timer);
    }
  }

  /** Closes whatever still holds the signal. */
  end(): void {
    this.#own.abort();
  }
}
