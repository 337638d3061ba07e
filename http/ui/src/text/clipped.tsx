import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { count } from "./format";

const shownAtFirst = 8000;
const longestStyled = 60_000;

type Props = { text: string; open?: boolean; render?: (text: string) => ComponentChildren };

const plain = (text: string) => <div class="plain">{text}</div>;

/** Text of any length. The rest of a long one comes on request, and a huge one is laid out only where it is in view. */
export function Clipped({ text, open = false, render = plain }: Props) {
  const [whole, setWhole] = useState(open);
  const shown = whole ? text : text.slice(0, shownAtFirst);
  const body = useMemo(() => (shown.length > longestStyled ? inPieces(shown) : render(shown)), [shown]);
  return (
    <>
      {body}
      {text.length > shownAtFirst && (
        <button type="button" class="small more" onClick={() => setWhole(!whole)}>
          {whole ? "Show less" : `Show all ${count(text.length)} characters`}
        </button>
      )}
    </>
  );
}

function inPieces(text: string) {
  // A piece ends at a line's end if it can, and never inside a character.
  const pieces = text.match(/[^]{2000,4000}\n|[^]{1,4000}/gu) ?? [];
  return (
    <div class="pieces" tabIndex={0}>
      {pieces.map(plain)}
    </div>
  );
}
