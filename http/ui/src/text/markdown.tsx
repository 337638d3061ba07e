import MarkdownIt from "markdown-it";
import { type ComponentChildren, h } from "preact";
import { Clipped } from "./clipped";

// Only the parser is used. Its tokens become elements, so no string is ever read as HTML.
const parser = new MarkdownIt({ html: false, breaks: true });
type Token = ReturnType<typeof parser.parse>[number];

export const Markdown = ({ text, open }: { text: string; open?: boolean }) => <Clipped text={text} open={open} render={render} />;

const render = (text: string) => <div class="markdown">{elements(parser.parse(text, {}))}</div>;

/** A link out of the dashboard. Anything but the web or mail stays text. */
export function OutLink({ to, children }: { to: string; children: ComponentChildren }) {
  if (!/^(https?:\/\/|mailto:)/i.test(to)) return <span>{children}</span>;
  return (
    <a href={to} title={to} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

function elements(tokens: Token[]) {
  const root: ComponentChildren[] = [];
  const open: { token: Token; children: ComponentChildren[] }[] = [];
  for (const token of tokens) {
    if (token.nesting === 1) {
      open.push({ token, children: [] });
      continue;
    }
    const closed = token.nesting === -1 ? open.pop() : undefined;
    (open.at(-1)?.children ?? root).push(closed ? container(closed.token, closed.children) : leaf(token));
  }
  return root;
}

const attribute = (token: Token, name: string) => String(token.attrGet(name) ?? "");

function container(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return children;
  switch (token.type) {
    case "link_open":
      return <OutLink to={attribute(token, "href")}>{children}</OutLink>;
    case "heading_open":
      return <p class="heading">{children}</p>; // the page's own outline is not a message's to change
    case "ordered_list_open":
      return <ol start={Number(attribute(token, "start") || 1)}>{children}</ol>;
    case "table_open":
      return <table tabIndex={0}>{children}</table>;
    case "th_open":
    case "td_open":
      return h(token.tag, { class: attribute(token, "style").replace("text-align:", "") }, children);
    default:
      return h(token.tag, null, children);
  }
}

function leaf(token: Token): ComponentChildren {
  switch (token.type) {
    case "inline":
      return elements(token.children ?? []);
    case "code_inline":
      return <code>{token.content}</code>;
    case "fence":
    case "code_block":
      return <pre>{token.content}</pre>;
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    case "image":
      return <OutLink to={attribute(token, "src")}>[image{token.content && `: ${token.content}`}]</OutLink>;
    default:
      return token.content;
  }
}
