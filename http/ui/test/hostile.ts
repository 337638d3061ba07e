import assert from "node:assert/strict";
import { test } from "node:test";
import { button, open, see, signIn, visit } from "./browser";
import { define, home, reply } from "./cluster";
import { work } from "./worker";

const markup = "<img src=x onerror=alert(1)><script>alert(2)";
const agent = `odd/${markup}?#%"`;
const address = `agents/${encodeURIComponent(agent)}`;

const markdown = [
  markup,
  "**bold** [script](javascript:alert(3)) [mixed](JaVaScRiPt&colon;alert(4)) [data](data:text/html,x) [inward](#/tokens)",
  `![pixel](${home}/pixel.png) [fine](${home}/healthz)`,
].join("\n\n");

test("markup stays text", async (t) => {
  await work(t, {
    fetch: { description: markup, readOnly: true, run: () => `result ${markup}` },
    fail: { description: markup, readOnly: true, run: () => Promise.reject(new Error(`error ${markup}`)) },
    wire: { description: markup, run: () => "sent" },
  });
  await define(agent, { model: "test:echo", display_name: markup, tools: ["workers/*"] });
  await reply(agent, markdown);
  await reply(agent, "/call workers__fetch {}\n/call workers__fail {}");
  await reply(agent, `/call workers__wire {"account": 12345678901234567891, "to": "a\u202eb ${markup}"}`);

  const page = await signIn(await open(t));
  const noMarkup = async () => assert.equal(await page.locator("main :is(img, script, iframe)").count(), 0);
  await visit(page, "agents?search=odd");
  await page.getByRole("link", { name: agent }).click();
  await page.getByRole("heading", { name: agent }).waitFor();

  const answer = page.locator(".markdown").first();
  await see(answer, markup);
  assert.equal(await answer.locator("strong").innerText(), "bold");
  assert.deepEqual(await answer.locator("a").evaluateAll((all) => all.map((a) => a.getAttribute("href"))), [`${home}/pixel.png`, `${home}/healthz`]);
  for (const [name, text] of [["workers/fetch", "result"], ["workers/fail", "error"]]) {
    const call = page.locator(".call", { hasText: name });
    await call.locator("summary").click();
    await see(call, `${text} ${markup}`);
  }
  await noMarkup();

  await visit(page, "approvals");
  const question = page.getByRole("article", { name: "workers/wire" });
  await see(question, "12345678901234567891");
  await see(question, `a\\u202eb ${markup}`);
  await noMarkup();

  for (const view of [`${address}/events`, "workers", "audit", `agents/${encodeURIComponent(`${markup}*`)}`]) {
    await visit(page, view);
    await page.reload();
    await see(page.locator("main"), markup);
    await noMarkup();
  }
});

test("a message of 1 MB is drawn in part, and whole on request", async (t) => {
  const text = `${"[*a ".repeat(249_000)}the end`;
  await define("odd/long", { model: "test:echo" });
  await reply("odd/long", text);
  const page = await signIn(await open(t));
  await visit(page, "agents/odd%2Flong");
  const answer = page.locator(".answer");
  await answer.waitFor();
  assert((await page.getByRole("log").innerText()).length < 20_000);
  await button(answer, "Show all 996,007 characters").click();
  assert.equal(await answer.locator(".pieces").textContent(), text);
});
