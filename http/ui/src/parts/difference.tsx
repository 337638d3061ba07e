import { diffLines } from "diff";
import { useMemo } from "preact/hooks";
import { parse } from "../api/http";
import type { Document } from "../state/document";
import { exact, spelt } from "../text/json";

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

type Instructed = { instructions?: string };

/** How two definitions differ: their instructions as the text that they are, and their other keys as JSON. */
export function DefinitionDifference({ from: { instructions: before, ...from }, to: { instructions: after, ...to } }: { from: Instructed; to: Instructed }) {
  // One more line end makes a change to the last one show.
  const inLines = (text?: string) => (text ? `${spelt(text)}\n` : "");
  return (
    <div class="stack tight">
      <strong>Instructions</strong>
      <Difference from={inLines(before)} to={inLines(after)} />
      <strong>Other keys</strong>
      <Difference from={exact(from)} to={exact(to)} />
    </div>
  );
}

/** How two texts of a document differ. */
export function DocumentDifference({ document, from, to }: { document: Document; from: string; to: string }) {
  return document.kind === "definition" ? <DefinitionDifference from={parse(from)} to={parse(to)} /> : <Difference from={from} to={to} />;
}

const marked = (sign: string, lines: string[]) => lines.map((line) => `${sign} ${line}`).join("\n");
