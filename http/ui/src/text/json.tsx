import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Clipped } from "./clipped";
import { count } from "./format";

const longestUnfolded = 300;

/** Text in which characters that do not show, or that reorder their neighbours, are spelt out. */
export function spelt(text: string) {
  const spell = (hidden: string) => hidden.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu, spell);
}

/** JSON with nothing hidden in it. */
export const exact = (value: unknown, indent = 2) => spelt(JSON.stringify(value, null, indent) ?? "");

export function Json({ value }: { value: unknown }) {
  const text = useMemo(() => exact(value), [value]);
  return (
    <div class="code">
      <Clipped text={text} render={coloured} />
    </div>
  );
}

/** A call's arguments, with every field in sight. Only long values are folded. */
export function Arguments({ value }: { value: unknown }) {
  const text = useMemo(() => exact(value), [value]);
  return <div class="code">{useMemo(() => coloured(text, (piece) => (piece.length > longestUnfolded ? <Folded text={piece} /> : piece)), [text])}</div>;
}

function Folded({ text }: { text: string }) {
  const [whole, setWhole] = useState(false);
  return (
    <>
      {whole ? text : `${text.slice(0, longestUnfolded)}…`}{" "}
      <button type="button" class="small" onClick={() => setWhole(!whole)}>
        {whole ? "Show less" : `Show all ${count(text.length - 2)} characters`}
      </button>
    </>
  );
}

function coloured(text: string, draw = (piece: string): ComponentChildren => piece) {
  const pieces = text.split(/("(?:[^"\\]|\\.)*"?)/);
  const colour = (piece: string, i: number) => (i % 2 ? <span class={pieces[i + 1]?.startsWith(":") ? "key" : "string"}>{draw(piece)}</span> : piece);
  return <div class="plain">{pieces.map(colour)}</div>;
}

/** A tool's result, which is text or JSON. */
export function Value({ value }: { value: unknown }) {
  if (typeof value !== "string") return <Json value={value} />;
  return (
    <div class="code">
      <Clipped text={value} />
    </div>
  );
}
