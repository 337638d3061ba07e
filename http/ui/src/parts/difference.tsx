import { diffLines } from "diff";
import { useMemo } from "preact/hooks";

const contextLines = 3;
const patience = 500;

/** The lines that differ between two texts, with a few around them. */
export function Difference({ from, to }: { from: string; to: string }) {
  const changes = useMemo(() => diffLines(from, to, { timeout: patience, ignoreNewlineAtEof: true }), [from, to]);
  if (!changes) return <p class="notice warn">They differ too much to show.</p>;
  if (!changes.some((change) => change.added || change.removed)) return <p class="hint">Nothing differs.</p>;
  return (
    <div class="code difference" role="group" aria-label="Difference" tabIndex={0}>
      {changes.map(({ added, removed, value }) => {
        const lines = value.replace(/\n$/, "").split("\n");
        if (added) return <ins>{marked("+", lines)}</ins>;
        if (removed) return <del>{marked("-", lines)}</del>;
        if (lines.length > 2 * contextLines + 1) lines.splice(contextLines, lines.length - 2 * contextLines, "…");
        return <div>{marked(" ", lines)}</div>;
      })}
    </div>
  );
}

const marked = (sign: string, lines: string[]) => lines.map((line) => `${sign} ${line}`).join("\n");
