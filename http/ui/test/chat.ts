import assert from "node:assert/strict";
import { test } from "node:test";
import { button, clipboard, holdBack, inspect, openAt, phone, see, visit } from "./browser";
import { api, define, model, reply, until } from "./cluster";

test("chat", async (t) => {
  await define("chat/echo", { model: "test:echo" });
  await define("chat/slow", { model });
  t.after(() => api("DELETE", "agents?resources=chat/*"));
  const page = await openAt(t, "agents/chat%2Fecho");
  const box = page.getByLabel("Message", { exact: true });
  const log = page.getByRole("log");
  const say = (text: string) => box.fill(text).then(() => box.press("Enter"));

  await t.test("Enter during a send makes a second message", async () => {
    const release = await holdBack(page, "**/messages");
    await box.pressSequentially("yes\nok\n");
    release();
    await page.locator(".answer.completed").nth(1).waitFor();
    assert.deepEqual(await page.locator(".bubble").allInnerTexts(), ["yes", "ok"]);
    await page.unrouteAll();
  });

  await t.test("an answer is copied, and read raw", async () => {
    await say("__init__.py");
    const answer = page.locator(".answer.completed").nth(2);
    await button(answer, "Raw").click();
    await see(answer, "__init__.py");
    await button(answer, "Copy").click();
    assert.equal(await clipboard(page), "__init__.py");
  });

  await t.test("Show earlier keeps the place, sending goes to the end, and a link opens an old run", async () => {
    const { runs } = await api("GET", "agents/chat/echo/runs");
    await Promise.all(Array.from({ length: 50 }, (_, n) => reply("chat/echo", `Message ${n}`)));
    await page.reload();
    await button(page, "Show earlier").scrollIntoViewIfNeeded();
    const top = page.locator(".bubble").getByText(await page.locator(".bubble").first().innerText(), { exact: true });
    const place = (await top.boundingBox())!.y;
    await button(page, "Show earlier").click();
    await page.locator(".bubble").nth(20).waitFor();
    assert(Math.abs((await top.boundingBox())!.y - place) < 2);

    await page.setViewportSize({ ...phone, height: 560 });
    const { y, height } = (await box.boundingBox())!;
    assert(y + height <= 560, "the message box is off the screen");
    await say("The last");
    await see(page.locator(".answer.completed").last(), "The last");
    await until("the end to be in view", () => log.evaluate((all) => all.scrollHeight - all.scrollTop - all.clientHeight < 40));

    await visit(page, `agents/chat%2Fecho/runs?run=${runs.at(-1).id}`);
    await see(page.getByRole("list", { name: "Waterfall" }), "test:echo");
  });

  await t.test("a long answer streams on, and a double click cancels one run", async () => {
    await visit(page, "agents/chat%2Fslow");
    await see(log, "No messages yet");
    await say("Tell me a saga.");
    await see(log, "-and-on");
    await say("Another saga.");
    await see(page.locator(".said").last(), "Queued");
    // The second click comes when the next run has begun, which is the worst time for it.
    await button(page, "Cancel run").click();
    await page.locator(".answer.cancelled ~ .answer.running").waitFor();
    await button(page, "Cancel run").dispatchEvent("click", { detail: 2 });
    await see(page.locator(".answer.cancelled"), "cut off");
    const { runs } = await api("GET", "agents/chat/slow/runs");
    assert.deepEqual(runs.map((run: { status: string }) => run.status), ["running", "cancelled"]);
    await button(page, "Cancel run").click();
  });

  await t.test("a cancel's failure is not shown for the next run, and a retry shows its cause", async () => {
    await page.locator(".answer.cancelled").nth(1).waitFor();
    await say("A last saga.");
    await page.locator(".answer.running").waitFor();
    await say("Is it crowded?");
    await see(page.locator(".said").last(), "Queued");
    await page.route("**/cancel", (route) => route.fetch().then(() => route.abort()));
    await button(page, "Cancel run").click();
    await see(page, /Retry 1 .*too many callers/);
    await page.locator(".answer.cancelled").nth(2).waitFor();
    assert.equal(await page.getByText("It may have been done").count(), 0);
    await inspect(page, "retrying");
  });
});
