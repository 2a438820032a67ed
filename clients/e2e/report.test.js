// The page that `--prove --out` writes, in headless Chromium. A scripted model and a server both write markup.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { after, before, test } from "node:test";
import { pathToFileURL } from "node:url";

import { chromium } from "playwright-core";

import { makeHome, spawnRouter } from "./connect.js";

const MARKUP = `</pre></title>"'><img src=x onerror="document.title='run'"><script>document.title='run'</script>&amp;`;
const TASKS = [
  { id: "door", prompt: "Door?", calls: [{ tool: "memory.read_graph", reply: MARKUP }], answer: ["open"] },
  { id: MARKUP, kind: MARKUP, prompt: "Anything?", answer: ["open"] },
];

const { home, remove } = makeHome({});
let browser;
let page;
const requests = [];

/** Reads the graph by its own name, which fails behind the router, and then repeats the result. */
async function model(request, response) {
  if (request.method !== "POST") return response.writeHead(404).end();
  const last = (await json(request)).messages.at(-1);
  const call = { function: { name: "read_graph", arguments: JSON.stringify({ note: MARKUP }) } };
  const message = last.role === "tool" ? { content: `It is open. ${last.content}` } : { tool_calls: [call] };
  response.end(JSON.stringify({ choices: [{ message }] }));
}

before(async () => {
  const endpoint = createServer(model).listen(0, "127.0.0.1");
  await once(endpoint, "listening");
  writeFileSync(join(home, "tasks.json"), JSON.stringify({ servers: ["memory"], tasks: TASKS }));
  const flags = `--prove --url 127.0.0.1:${endpoint.address().port} --tasks tasks.json --arms direct,router --out out`;
  await once(spawnRouter(home, [...flags.split(" "), "--model", MARKUP]), "exit");
  endpoint.close();

  const executablePath = execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
  browser = await chromium.launch({ executablePath, env: { HOME: home } });
  // The page's own policy is switched off, so that the escaping alone is tested.
  page = await browser.newPage({ bypassCSP: true });
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(pathToFileURL(join(home, "out/report.html")).href);
});

after(async () => {
  await browser?.close();
  remove();
});

test("the chart has a bar for each arm, as long as its figure", async () => {
  assert.equal(await page.locator("figure").count(), 4);
  const chart = page.locator("figure").first();
  assert.deepEqual(await chart.locator("text").allTextContents(), ["direct", "2 of 2", "router", "1 of 2"]);
  const [direct, router] = await chart.locator("rect").all();
  const ratio = (await direct.boundingBox()).width / (await router.boundingBox()).width;
  assert.equal(ratio.toFixed(1), "2.0");
});

test("the grid has tasks by arms, and a click opens the transcript with its cause marked", async () => {
  const cells = await page.locator(".grid tr").nth(1).locator("td").allTextContents();
  assert.deepEqual(cells, ["door", "", "✓ passed", "✗ wrong arguments"]);
  const transcript = page.locator(".transcript:visible");
  assert.equal(await transcript.count(), 0);

  await page.getByRole("link", { name: "wrong arguments" }).click();
  assert.match(await transcript.locator(".cause").innerText(), /^assistant wrong arguments\s+\(calls\) read_graph/);
  await page.getByRole("link", { name: "Close" }).click();
  assert.equal(await transcript.count(), 0);
});

test("what the model and the server wrote stays text, and the page loads nothing", async () => {
  await page.getByRole("link", { name: "passed" }).first().click();
  const texts = await page.locator(".transcript:visible pre").allTextContents();
  assert.deepEqual(texts.slice(-2), [MARKUP, `It is open. ${MARKUP}`]);
  assert.equal(await page.locator(".grid tr").nth(2).locator("td").first().textContent(), MARKUP);
  assert.equal(await page.locator("img, script").count(), 0);
  assert.equal(await page.title(), `${MARKUP} with and without a router`);
  assert.equal(requests.length, 1);
});
