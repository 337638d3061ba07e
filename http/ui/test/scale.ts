// Fills the node at WARDRIK_URL with many agents, a long log and a huge message, and times the dashboard on them.
// It carries on from what an earlier run left.
import { execFileSync } from "node:child_process";
import { chromium } from "playwright-core";

const { WARDRIK_URL: url, WARDRIK_TOKEN: token = "", AGENTS = "100000", EVENTS = "100000" } = process.env;

async function api(method: string, path: string, body?: object): Promise<any> {
  const response = await fetch(`${url}/v1/${path}`, { method, headers: { Authorization: `Bearer ${token}` }, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function repeat(from: number, to: number, atOnce: number, work: (n: number) => Promise<unknown>) {
  const take = async () => {
    while (from < to) await work(from++);
  };
  await Promise.all(Array.from({ length: atOnce }, take));
}

const name = (n: number) => `many/agent-${String(n).padStart(6, "0")}`;
const conversations = () => api("GET", "deployment/nodes").then((all) => all.running + all.idle + all.parked + all.asleep);
const logged = () => api("GET", "agents/log/events?order=newest&limit=1").then(({ events }) => Number(events[0].sequence));

for (const agent of ["log", "huge"]) await api("PUT", `agents/${agent}`, { model: "test:echo" });
await api("POST", "agents/huge/reply", { id: "huge", content: "Some **bold** words, and `code`.\n".repeat(30_000) });
await repeat(Math.max((await conversations()) - 200, 0), Number(AGENTS), 64, (n) => api("PUT", `agents/${name(n)}`, { model: "test:echo", idle_timeout: 1 }));
// Each call of a tool that does not exist is an event, which makes a long log quickly.
while ((await logged()) < Number(EVENTS)) await repeat(0, 20, 4, () => api("POST", "agents/log/reply", { content: "/call missing {}\n".repeat(50) }));
console.log(`${await conversations()} agents, and a log of ${await logged()} events`);

const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() });
const page = await browser.newPage();
await page.goto(`${url}/ui/`);
await page.getByLabel("Token").fill(token);
await page.keyboard.press("Enter");
await page.getByText("Nodes up").waitFor();
await page.evaluate(`tasks = []; new PerformanceObserver((seen) => tasks.push(...seen.getEntries().map((task) => task.duration))).observe({ type: "longtask" })`);

async function time(what: string, act: string, shown: string) {
  const { took, longest } = await page.evaluate<{ took: number; longest: number }>(`(async () => {
    const began = performance.now();
    ${act};
    do await new Promise(requestAnimationFrame); while (!(${shown}));
    await new Promise((painted) => setTimeout(painted));
    const took = performance.now() - began;
    await new Promise((reported) => setTimeout(reported, 300));
    return { took, longest: Math.max(0, ...tasks.splice(0)) };
  })()`);
  console.log(`${what}: ${took.toFixed()} ms; the tab's longest pause ${longest ? longest.toFixed() : "under 50"} ms`);
}

const at = (address: string) => `location.hash = "#/${address}"`;
const has = (selector: string, text = "") => `document.querySelector("${selector}")?.textContent.includes("${text}")`;
const last = name(Number(AGENTS) - 1);
await time("the list", at("agents"), has("table", name(1)));
await time("a search for the last agent", at(`agents?search=${last}`), has("table", last));
await time("the running agents", at("agents?status=running"), has(".empty"));
await time("the long log's events", at("agents/log/events"), has(".log"));
await time("its chat", at("agents/log"), has(".answer"));
await time("the 1 MB message", at("agents/huge"), has(".answer", "bold"));
await time("all of it", `document.querySelector(".answer .more").click()`, has(".pieces"));
await browser.close();
