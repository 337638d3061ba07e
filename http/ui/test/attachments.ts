import assert from "node:assert/strict";
import { test } from "node:test";
import { button, download, inspect, open, openAt, see, signIn, visit } from "./browser";
import { define, model } from "./cluster";

test("files go with a message, and come back as they were", async (t) => {
  await define("lab/photos", { model });
  const page = await signIn(await open(t));
  const picture = { name: "screen.png", mimeType: "image/png", buffer: await page.screenshot() };
  const markup = { name: "<b>page.html", mimeType: "text/html", buffer: Buffer.from("<script>alert(1)</script>\r\n") };
  const attach = async (...files: (typeof picture)[]) => page.locator("input[type=file]").setInputFiles(files);
  await visit(page, "agents/lab%2Fphotos");

  await attach({ ...picture, buffer: Buffer.from("not a picture") });
  await button(page, "Remove screen.png").waitFor();
  await page.getByLabel("Message", { exact: true }).fill("Why does this fail?");
  await button(page, "Send").click();
  await see(page.getByRole("alert"), /refused this message: the type of "screen.png" is image\/png/);
  let posts = 0;
  page.on("request", (request) => void (request.method() === "POST" && posts++));
  await page.reload();
  await see(page, "Not sent: Why does this fail?");
  await page.getByLabel("Message", { exact: true }).fill("Hello?");
  await button(page, "Send").click();
  await see(page, "Behind it, 1 message waiting: Hello?");
  assert.deepEqual([posts, await button(page, "Send again").count()], [0, 0]);
  await button(page, "Edit").click();
  await button(page, "Remove screen.png").click();

  await attach(picture, markup);
  await button(page, `Remove ${markup.name}`).waitFor();
  await button(page, "Send").click();
  await see(page, "How can I help");
  await see(page.locator(".bubble"), "Why does this fail?");
  await page.getByRole("img", { name: picture.name }).evaluate((image: HTMLImageElement) => image.decode());
  await inspect(page, "attachments");

  const listed = page.getByRole("listitem").filter({ hasText: markup.name });
  assert.deepEqual(await download(page, button(listed, "Download")), markup.buffer);
});

test("a reload keeps the text, and names an attachment that it could not keep", async (t) => {
  await define("lab/bulky", { model: "test:echo" });
  const page = await openAt(t, "agents/lab%2Fbulky");
  const box = page.getByLabel("Message", { exact: true });
  const attach = () => page.locator("input[type=file]").setInputFiles({ name: "big.txt", mimeType: "text/plain", buffer: Buffer.alloc(6 << 20, "a") });
  await box.fill("Read this");
  await attach();
  await button(page, "Remove big.txt").waitFor();
  await page.reload();
  await see(page, "Lost in the reload: big.txt. Attach it again");
  await button(page, "Send").click();
  assert.equal(await box.inputValue(), "Read this");

  await attach();
  await page.getByRole("alert").waitFor({ state: "detached" });
  await page.evaluate(() => void (window.fetch = () => Promise.reject(new TypeError("no answer"))));
  await button(page, "Send").click();
  await see(page, "Not confirmed: Read this");
  await page.reload();
  await see(page, "Lost in the reload: big.txt. Unless");
  await see(page, "No messages yet");
  await button(page, "Send without it").click();
  await see(page.locator(".bubble"), "Read this");
});
