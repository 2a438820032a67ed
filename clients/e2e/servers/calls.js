// The servers that compare.js runs, and the calls that it makes on each. `@HOME@` stands for a fresh folder, and `@WEB@`
// for a server on loopback that answers each request with what it was sent.

import { here } from "../connect.js";

/**
 * @typedef {object} Call
 * @property {string} tool
 * @property {object} args What is sent to the server directly, and through the router unless there is a `slip`.
 * @property {object} [slip] What a model might write instead. Through the router it must give the result of `args`.
 * @property {object} [doubtful] Arguments with two readings, which are tried first and must not be sent.
 * @property {boolean} [insists] The router may refuse the call once.
 * @property {boolean} [fails] The server itself reports a failure.
 * @property {boolean} [isFromApp] An app makes the call, so it is left out where no app can come up.
 *
 * @typedef {object} Server
 * @property {string} command
 * @property {string[]} [args]
 * @property {Record<string, string>} [env]
 * @property {string} [prepare] A shell command that fills the folder.
 * @property {RegExp} [varies] The parts of a result that differ from run to run.
 * @property {string} [page] The URI of an app's page, which is read after the calls.
 * @property {Call[]} calls
 */

/** @type {(name: string) => string} */
const fromNpm = (name) => here(`servers/node_modules/.bin/${name}`);
/** @type {(name: string) => string} */
const official = (name) => here(`node_modules/.bin/mcp-server-${name}`);
/** @type {(name: string) => string} */
const fromPypi = (name) => here(`../../target/servers/${name}/bin/${name}`);
/** @type {(properties: object) => object} */
const likeSchema = (properties) => ({ type: "object", properties });

const sheet = { path: "@HOME@/a.xlsx", sheet: "S" };
const repo = { repo_path: "@HOME@" };
const note = { path: "@HOME@/note.txt" };
const ada = { name: "Ada", entityType: "person", observations: ["likes tea"] };
const page = "0123456789abcdef0123456789abcdef";

/** @type {Record<string, Server>} */
export const servers = {
  everything: {
    command: official("everything"),
    calls: [
      { tool: "get-sum", args: { a: 1.5, b: 2 }, slip: likeSchema({ a: "1.5", b: 2 }) },
      { tool: "get-annotated-message", args: { messageType: "success" }, slip: { message_type: "Success" } },
      { tool: "get-structured-content", args: { location: "Chicago" } },
      { tool: "get-tiny-image", args: {} },
      { tool: "echo", args: { message: "cut in half \ud83d", spare: 1 } },
      { tool: "simulate-research-query", args: { topic: "python", ambiguous: true } },
    ],
  },
  filesystem: {
    command: official("filesystem"),
    args: ["@HOME@"],
    calls: [
      { tool: "write_file", args: { ...note, content: "None" } },
      {
        tool: "edit_file",
        args: { ...note, edits: [{ oldText: "None", newText: "" }], dryRun: true },
        slip: { ...note, edits: { old_text: "None", new_text: "" }, dry_run: "true" },
      },
      { tool: "read_multiple_files", args: { paths: [note.path] }, slip: { paths: note.path }, doubtful: { paths: "a, b" } },
      { tool: "list_allowed_directories", args: { random_string: "dummy" } },
      { tool: "read_text_file", args: { path: "@HOME@/missing" }, fails: true },
    ],
  },
  memory: {
    command: official("memory"),
    env: { MEMORY_FILE_PATH: "@HOME@/memory.jsonl" },
    calls: [
      { tool: "create_entities", args: { entities: [ada] }, slip: { entities: JSON.stringify([ada]) } },
      { tool: "open_nodes", args: { names: ["Ada"] }, slip: { names: "Ada" }, doubtful: { names: "None" } },
      { tool: "read_graph", args: {} },
    ],
  },
  "sequential-thinking": {
    command: fromNpm("mcp-server-sequential-thinking"),
    env: { DISABLE_THOUGHT_LOGGING: "true" },
    calls: [
      {
        tool: "sequentialthinking",
        args: { thought: "a", nextThoughtNeeded: false, thoughtNumber: 1, totalThoughts: 1 },
        slip: { thought: "a", next_thought_needed: false, thought_number: "1", total_thoughts: 1, isRevision: null },
      },
    ],
  },
  notion: {
    command: fromNpm("notion-mcp-server"),
    env: { BASE_URL: "@WEB@", NOTION_TOKEN: "made-up" },
    calls: [
      { tool: "API-post-search", args: { query: "plan", page_size: 2 }, slip: { query: "plan", pageSize: 2, start_cursor: null } },
      { tool: "API-patch-page", args: { page_id: page, properties: { Due: { date: null } } } },
      { tool: "API-retrieve-a-page", args: { page_id: page } },
    ],
  },
  firecrawl: {
    command: fromNpm("firecrawl-mcp"),
    env: { FIRECRAWL_API_URL: "@WEB@", FIRECRAWL_API_KEY: "made-up" },
    calls: [
      { tool: "firecrawl_search", args: { query: "a", includeDomains: ["Docs.Example.test"] }, insists: true },
      { tool: "firecrawl_search", args: { query: "b", spare: 1 }, insists: true },
      { tool: "firecrawl_search", args: { query: "c", sources: [{ type: "news" }] }, slip: { query: "c", sources: { type: "News" } } },
    ],
  },
  commands: {
    command: fromNpm("mcp-server-commands"),
    calls: [
      { tool: "run_command", args: { command: "cat", stdin: "null" } },
      { tool: "run_command", args: { command: "echo 3 failed; exit 3" }, fails: true },
    ],
  },
  "system-monitor": {
    command: fromNpm("mcp-system-monitor-server"),
    args: ["--stdio"],
    varies: /\d[\d.]*/g,
    page: "ui://system-monitor/mcp-app.html",
    calls: [
      { tool: "get-system-info", args: {}, isFromApp: true },
      { tool: "poll-system-stats", args: {}, isFromApp: true },
    ],
  },
  excel: {
    command: fromPypi("excel-mcp-server"),
    args: ["stdio", "--allow-dir", "@HOME@"],
    calls: [
      { tool: "create_workbook", args: { path: sheet.path, sheets: ["S"] }, slip: { path: sheet.path, sheets: "S" } },
      {
        tool: "write_range",
        args: { ...sheet, at: "A1", rows: [["x", null, "None", 1.5]] },
        doubtful: { ...sheet, at: "A1", rows: ["p", "q", "r"] },
      },
      {
        tool: "format_range",
        args: { ...sheet, range: "A1", style: { border_style: "none" } },
        slip: { ...sheet, range: "A1", style: { border_style: "None" } },
      },
      { tool: "read_range", args: { ...sheet, mode: "formulas" }, slip: { ...sheet, mode: "FORMULAS" } },
    ],
  },
  fetch: {
    command: fromPypi("mcp-server-fetch"),
    args: ["--ignore-robots-txt", "--allow-private-ips"],
    calls: [{ tool: "fetch", args: { url: "@WEB@/a", raw: true, max_length: 50 }, slip: { url: "@WEB@/a", raw: "True", maxLength: "50" } }],
  },
  git: {
    command: fromPypi("mcp-server-git"),
    prepare: "git init -q -b main && echo a > a && git add a && git -c user.name=A -c user.email=a@example.test commit -qm one && echo b > b",
    varies: /[0-9a-f]{40}|\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/g,
    calls: [
      { tool: "git_add", args: { ...repo, files: ["b"] }, slip: { repoPath: "@HOME@", files: "b" } },
      { tool: "git_log", args: { ...repo, max_count: 1, start_timestamp: null } },
      { tool: "git_diff_staged", args: repo, doubtful: { ...repo, context_lines: "None" } },
    ],
  },
  sqlite: {
    command: fromPypi("mcp-server-sqlite"),
    args: ["--db-path", "@HOME@/a.db"],
    calls: [
      { tool: "create_table", args: { query: "CREATE TABLE t (n)" } },
      { tool: "write_query", args: { query: "INSERT INTO t VALUES (9007199254740993)" } },
      { tool: "describe_table", args: { table_name: "t" }, slip: { tableName: "t" } },
      { tool: "read_query", args: { query: "SELECT * FROM t" }, slip: likeSchema({ query: "SELECT * FROM t" }) },
    ],
  },
  time: {
    command: fromPypi("mcp-server-time"),
    calls: [
      {
        tool: "convert_time",
        args: { source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Tokyo" },
        slip: { sourceTimezone: "UTC", time: "12:00", targetTimezone: "Asia/Tokyo" },
      },
      { tool: "get_current_time", args: { timezone: "Nowhere/City" }, fails: true },
    ],
  },
};
