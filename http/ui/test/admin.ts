import assert from "node:assert/strict";
import { test } from "node:test";
import { button, clipboard, confirm, inspect, open, openAt, phone, see, signIn, visit } from "./browser";
import { api, home, mint, stage } from "./cluster";

test("a secret goes to the owner that is shown, exactly as it was pasted, and the audit log says so", async (t) => {
  const page = await openAt(t, "secrets", (await mint("olga's laptop")).secret);
  const pem = "-----BEGIN SAMPLE-----\r\nnot a key\r\n-----END SAMPLE-----\r\n";
  await page.getByLabel("Owner").fill("globex");
  await button(page, "Set a secret").click();
  await page.getByLabel("Name").fill("SIGNING_KEY");
  await page.evaluate((text) => navigator.clipboard.writeText(text), pem);
  await page.getByLabel("Value").press("ControlOrMeta+V");
  const [sent] = await Promise.all([page.waitForRequest((request) => request.method() === "PUT"), confirm(page, "Set a secret")]);
  assert.equal(sent.postDataJSON().value, pem);
  assert.match(JSON.stringify(await api("GET", "secrets?owner=globex")), /SIGNING_KEY/);
  assert.doesNotMatch(JSON.stringify(await api("GET", "secrets")), /SIGNING_KEY/);

  await visit(page, "audit");
  await see(page, "token.created");
  await page.getByLabel("Subject").selectOption("Secrets");
  await page.getByText("token.created").first().waitFor({ state: "detached" });
  await see(page, "SIGNING_KEY · of globex · by deployment · with the token olga's laptop");
});

test("a token's patterns are corrected, and its holder is told what it lacks", async (t) => {
  await mint("misaimed", { resources: ["acme/support", "acme/billing/*"] });
  const page = await openAt(t, "tokens");
  for (const meant of ["support", "billing"]) await see(page, `reaches nothing. A token for it takes acme/agent/${meant}.`);
  await button(page, "Create a token").click();
  await page.getByLabel("Name").fill("builder");
  await page.getByLabel("definer").check();
  await page.getByLabel("Resources").fill("globex, acme/triage");
  await page.keyboard.press("Enter");
  await see(page.getByRole("alert"), "No token was made, since globex would reach nothing");
  await button(page, "Use globex/*").click();
  await button(page, "Use acme/agent/triage").click();
  await confirm(page, "Create a token");
  await button(page, "Copy").click();

  const holder = await openAt(t, "settings", await clipboard(page));
  await see(holder, "Settings takes the role owner on deployment");
  await visit(holder, "agents?new=1");
  await holder.getByLabel("ID", { exact: true }).fill("acme/other");
  await button(holder, "Create agent").click();
  await see(holder, "your token reaches only globex/*, acme/agent/triage");
});

test("a phone shows all that a token has, under the names of the columns", async (t) => {
  await mint("pocket", { principal: "umbrella/@alice", roles: ["reader", "approver"], resources: ["umbrella/*", "umbrella/agent/a-long-name-for-a-narrow-screen"] });
  const page = await openAt(t, "tokens");
  await page.setViewportSize(phone);
  const cells = page.getByRole("row", { name: "pocket" }).locator("td");
  await cells.first().waitFor();
  const titles = await cells.evaluateAll((all) => all.filter((cell) => cell.checkVisibility()).map((cell) => getComputedStyle(cell, "::before").content.match(/"(.*?)"/)?.[1]));
  assert.deepEqual(titles.filter(Boolean), ["Acts as", "Roles", "Resources", "Expires"]);
  await inspect(page, "tokens-in-full");
});

test("an org's owner makes and revokes the tokens of that org", async (t) => {
  const page = await openAt(t, "tokens", (await mint("initech's", { principal: "initech/@bill", resources: ["initech/*"] })).secret);
  await button(page, "Create a token").click();
  await page.getByLabel("Name", { exact: true }).fill("for peter");
  await page.getByLabel("Resources").fill("initech/*");
  await page.getByLabel("Acts as").fill("initech/@peter");
  await confirm(page, "Create a token");
  await button(page.getByRole("row", { name: "initech/@peter" }), "Revoke").click();
  await confirm(page, "Revoke");
  await page.getByRole("row", { name: "initech/@peter" }).waitFor({ state: "detached" });
  assert.deepEqual(await page.locator("td .name").allInnerTexts(), ["initech's"]);
});

test("signing out signs out the device, and a revocation only its own tab", async (t) => {
  const { token, secret } = await mint("one tab");
  const revoked = await signIn(await open(t), secret);
  const device = revoked.context();
  const unremembered = await signIn(await open(t, home, device));
  const remembered = await open(t, home, device);
  await remembered.getByLabel("Stay signed in").check();
  await signIn(remembered, stage.token);

  await api("DELETE", `tokens/${token.id}`);
  await see(revoked, "expired, or was revoked");
  await remembered.reload();
  await button(remembered, "Sign out").click();
  await button(unremembered, "Sign in").waitFor();
  await unremembered.reload();
  await button(unremembered, "Sign in").waitFor();
});
