import type { Reply } from "./types.js";

/** The kinds of failure. A later release may add more, and a run has kinds of its own. */
export type ErrorType =
  | "invalid_request"
  | "unauthorized"
  | "forbidden"
  | "not_found"
  | "conflict"
  | "rate_limited"
  | "internal"
  | "not_supported"
  | "unavailable"
  | "upgrade_needed"
  | (string & {});

/** A refusal by the API. The status is 0 if no node gave one. */
export class WardrikError extends Error {
  override name = "WardrikError";

  constructor(
    readonly type: ErrorType,
    message: string,
    readonly status = 0,
  ) {
    super(message);
  }
}

/** A run that failed, was cancelled or outlasted the wait for it. */
export class RunError extends WardrikError {
  override name = "RunError";

  constructor(
    type: ErrorType,
    message: string,
    readonly reply?: Reply,
  ) {
    super(type, message);
  }
}

/** Reads the error in a response's body. A proxy in between may answer with a page of its own. */
export function refusal(status: number, body: string): WardrikError {
  try {
    const { type, message } = JSON.parse(body).error;
    if (typeof type === "string") return new WardrikError(type, message, status);
  } catch {
    // It is not Wardrik's.
  }
  const type = [502, 503, 504].includes(status) ? "unavailable" : "internal";
  return new WardrikError(type, `the server answered ${status}, and not as Wardrik does`, status);
}

/** Whether another node, or a later try, may do better. */
export const isOutage = (error: unknown): error is WardrikError =>
  error instanceof WardrikError && !(error instanceof RunError) && error.type === "unavailable";

/** Turns the failure of a connection into an outage. */
export function outage(cause: unknown): WardrikError {
  if (cause instanceof WardrikError) return cause;
  const inner = cause instanceof Error && cause.cause instanceof Error ? cause.cause : cause;
  return new WardrikError("unavailable", inner instanceof Error ? inner.message : String(inner));
}
