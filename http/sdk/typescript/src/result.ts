import type { CallResult } from "./types.js";

/** The node cuts a result at half of this, and says so. Far more could pass its limit on frames. */
const longestText = 256 << 10;

/**
 * The result of a tool that returned this value, or threw this error, for agent.finish.
 * A string reaches the model as it is, and anything else as JSON.
 */
export function resultOf(value: unknown): CallResult {
  const failed = value instanceof Error;
  const text = failed ? value.message : typeof value === "string" ? value : (JSON.stringify(value) ?? "");
  const result: CallResult = { content: [{ type: "text", text: text.slice(0, longestText) }] };
  if (failed) return { ...result, isError: true };
  const structured = typeof value !== "string" && text.startsWith("{") && text.length <= longestText / 2;
  return structured ? { ...result, structuredContent: value } : result;
}
