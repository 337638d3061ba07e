import { diffArrays } from "diff";

/** Text as a text area holds it: with no byte-order mark, and one kind of line end. */
export const asTyped = (text: string) => text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");

const linesOf = (text: string) => text.match(/[^\r\n]*(\r\n|\r|\n)|[^\r\n]+/g) ?? [];

/** Gives edited text the original's byte-order mark and line ends. New lines end as its first does. */
export function likeOriginal(original: string, edited: string) {
  const mark = original.startsWith("\uFEFF") ? "\uFEFF" : "";
  if (!original.includes("\r")) return mark + edited;
  const old = linesOf(original.slice(mark.length));
  const ending = original.match(/\r\n|\r|\n/)![0];
  let text = mark;
  for (const { added, removed, value } of diffArrays(linesOf(asTyped(original)), linesOf(edited))) {
    const lines = added ? value.map((line) => line.replace("\n", ending)) : old.splice(0, value.length);
    if (!removed) text += lines.join("");
  }
  return text;
}
