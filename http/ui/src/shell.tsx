import { useLayoutEffect, useRef } from "preact/hooks";
import type { InboxCount } from "./api/shapes";
import { Icon } from "./parts/marks";
import { Page } from "./parts/page";
import { Empty } from "./parts/states";
import { type Section, sections } from "./sections";
import { useAccess } from "./state/access";
import { useStale } from "./state/connection";
import { useGet } from "./state/resource";
import { link, useRoute } from "./state/route";
import { useStore } from "./state/store";
import { nextTheme, theme } from "./state/theme";
import { signOut } from "./state/token";
import { Reconnecting } from "./views/reconnecting";

export function Shell() {
  const access = useAccess();
  const { segments, query } = useRoute();
  const offered = sections.filter((section) => section.allowed(access));
  const current = segments[0] ? offered.find((section) => section.path === segments[0]) : offered[0];
  const main = useRef<HTMLElement>(null);
  // As on a new page, the keyboard and screen readers start from the top.
  useLayoutEffect(() => main.current?.focus({ preventScroll: true }), [segments[0], segments[1]]);
  // On a phone the sections are a strip that scrolls sideways.
  useLayoutEffect(() => void document.querySelector(".side [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" }), [current]);
  useLayoutEffect(() => void scrollTo(0, 0), [segments[0], segments[1], query.page]);

  const entry = (section: Section) => (
    <a href={link(section.path)} aria-current={section === current ? "page" : undefined}>
      <Icon name={section.path} />
      {section.title}
      {section.path === "approvals" && <Waiting />}
    </a>
  );
  const admin = offered.filter((section) => section.admin);
  return (
    <div class="shell">
      <header class="side">
        <button class="skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <a class="brand" href={link("")}>
          <img src="icon.svg" alt="" />
          Wardrik
        </a>
        <nav aria-label="Sections">
          {offered.filter((section) => !section.admin).map(entry)}
          {admin.length > 0 && <p>Administration</p>}
          {admin.map(entry)}
        </nav>
        <Account />
      </header>
      <main ref={main} class={useStale() ? "stale" : undefined} tabIndex={-1}>
        <Reconnecting />
        {current ? <current.view /> : <Unavailable known={sections.find((section) => section.path === (segments[0] || "agents"))} />}
      </main>
    </div>
  );
}

function Waiting() {
  const { waiting, more } = useGet<InboxCount>("inbox/count", 5000).data ?? {};
  return waiting ? <span class="count">{waiting}{more && "+"}</span> : null;
}

function Account() {
  const { caller } = useAccess();
  return (
    <div class="account">
      <p>
        <strong>{caller.principal.id}</strong>
        <span class="muted">{caller.roles.join(", ")}</span>
      </p>
      <div class="row">
        <button class="small" onClick={nextTheme}>
          Theme: {useStore(theme)}
        </button>
        {caller.token && (
          <button class="small" onClick={signOut}>
            Sign out
          </button>
        )}
      </div>
    </div>
  );
}

function Unavailable({ known }: { known?: Section }) {
  const { caller } = useAccess();
  return (
    <Page title={known ? "Not allowed" : "Not found"}>
      <Empty title={known ? "Your token cannot open this" : "There is no such page"}>
        {known && <p>It is {caller.roles.join(", ")} on {caller.resources.join(", ")}. {known.title} takes the role {known.needs}.</p>}
      </Empty>
    </Page>
  );
}
