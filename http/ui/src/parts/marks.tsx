import { fromNow, moment } from "../text/format";

const tones = {
  good: ["alive", "idle", "completed", "ok"],
  busy: ["running"],
  warn: ["parked", "waiting", "suspect", "draining", "denied"],
  bad: ["dead", "failed", "error", "expired"],
};

export const toneOf = (status: string) => Object.entries(tones).find(([, all]) => all.includes(status))?.[0] ?? "quiet";

export const Status = ({ is }: { is: string }) => <span class={`status ${toneOf(is)}`}>{is}</span>;

export const Dot = ({ is }: { is: string }) => <span class={`status ${toneOf(is)}`} role="img" aria-label={is} title={is} />;

export function Tags({ of }: { of: string[] }) {
  return (
    <span class="tags">
      {of.map((name) => (
        <span class="tag">{name}</span>
      ))}
    </span>
  );
}

export function Time({ at, relative }: { at?: string | null; relative?: boolean }) {
  if (!at) return <span class="muted">–</span>;
  return (
    <time dateTime={at} title={at}>
      {relative ? fromNow(at) : moment(at)}
    </time>
  );
}

const icons = {
  cluster: "M6 2h4v4H6zM1.5 10h4v4h-4zM10.5 10h4v4h-4zM8 6v2M3.5 10V8h9v2",
  agents: "M2 3h12v8H7l-3 3v-3H2zM5 6h6M5 8.5h3",
  approvals: "M8 1.5l5.5 2v4c0 3.5-2.5 6-5.5 7-3-1-5.5-3.5-5.5-7v-4zM5.5 8l2 2 3-4",
  templates: "M5 5h9v9H5zM2 11V2h9",
  usage: "M2 14h12M4 11.5V8M8 11.5v-9M12 11.5v-6",
  workers: "M5.5 2v3M10.5 2v3M3.5 5h9v2.5a4.5 4.5 0 01-9 0zM8 12v2.5",
  channels: "M6.5 2L5 14M11 2L9.5 14M2.5 5.5H14M2 10.5h11.5",
  tokens: "M8 10.5a3 3 0 11-6 0 3 3 0 016 0zM7.2 8.3L13 2.5M11 4.5l2 2",
  secrets: "M3 7h10v7H3zM5 7V5a3 3 0 016 0v2M8 10v1.5",
  settings: "M2 4.5h12M2 11.5h12M6 2.5v4M10.5 9.5v4",
  erasure: "M2.5 4h11M6 4V2h4v2M4 4l.7 10h6.6L12 4",
  audit: "M3 1.5h10v13H3zM5.5 5h5M5.5 8h5M5.5 11h3",
};

export type IconName = keyof typeof icons;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={icons[name]} />
    </svg>
  );
}
