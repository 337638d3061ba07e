export { Client, type Message, type ReplyOptions } from "./client.js";
export { type ErrorType, RunError, WardrikError } from "./errors.js";
export type { StreamedEvent } from "./events.js";
export { resultOf } from "./result.js";
export type { CallOptions, ClientOptions, Request as HttpRequest, Versioned } from "./transport.js";
export type * from "./types.js";
