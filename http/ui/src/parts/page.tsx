import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";

type Props = { title: string; beside?: ComponentChildren; about?: ComponentChildren; actions?: ComponentChildren; children: ComponentChildren };

export function Page({ title, beside, about, actions, children }: Props) {
  useEffect(() => void (document.title = `${title} · Wardrik`), [title]);
  return (
    <>
      <header class="page-head">
        <div>
          <div class="row">
            <h1>{title}</h1>
            {beside}
          </div>
          {about && <p class="muted">{about}</p>}
        </div>
        <div class="row">{actions}</div>
      </header>
      {children}
    </>
  );
}

export function Stats({ of }: { of: [label: string, value: string, tone?: string][] }) {
  return (
    <dl class="card stats">
      {of.map(([label, value, tone]) => (
        <div>
          <dt>{label}</dt>
          <dd class={tone}>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
