//! Where each check comes from: a part of a specification, or a public report of the fault in some MCP program.

// The Model Context Protocol.
pub(super) const ARCHITECTURE: &str = "https://modelcontextprotocol.io/specification/2025-11-25/architecture";
pub(super) const LIFECYCLE: &str = "https://modelcontextprotocol.io/specification/2025-11-25/basic/lifecycle";
pub(super) const TRANSPORTS: &str = "https://modelcontextprotocol.io/specification/2025-11-25/basic/transports";
pub(super) const CANCELLATION: &str =
    "https://modelcontextprotocol.io/specification/2025-11-25/basic/utilities/cancellation";
pub(super) const PING: &str = "https://modelcontextprotocol.io/specification/2025-11-25/basic/utilities/ping";
pub(super) const PROGRESS: &str = "https://modelcontextprotocol.io/specification/2025-11-25/basic/utilities/progress";
pub(super) const TASKS: &str = "https://modelcontextprotocol.io/specification/2025-11-25/basic/utilities/tasks";
pub(super) const ELICITATION: &str = "https://modelcontextprotocol.io/specification/2025-11-25/client/elicitation";
pub(super) const ROOTS: &str = "https://modelcontextprotocol.io/specification/2025-11-25/client/roots";
pub(super) const TOOLS: &str = "https://modelcontextprotocol.io/specification/2025-11-25/server/tools";
pub(super) const OLDER_TOOLS: &str = "https://modelcontextprotocol.io/specification/2025-06-18/server/tools";
pub(super) const PAGINATION: &str =
    "https://modelcontextprotocol.io/specification/2025-11-25/server/utilities/pagination";
pub(super) const VERSIONING: &str = "https://modelcontextprotocol.io/specification/2026-07-28/basic/versioning";
pub(super) const INPUT_REQUESTS: &str = "https://modelcontextprotocol.io/specification/2026-07-28/basic/patterns/mrtr";
pub(super) const CACHING: &str = "https://modelcontextprotocol.io/specification/2026-07-28/server/utilities/caching";
pub(super) const COSTLY_SCHEMAS: &str =
    "https://modelcontextprotocol.io/specification/2026-07-28/basic#composition-keyword-resource-use";
pub(super) const APPS: &str = "https://modelcontextprotocol.io/extensions/apps/overview";
pub(super) const TASKS_EXTENSION: &str = "https://modelcontextprotocol.io/extensions/tasks/overview";

// Other specifications.
pub(super) const JSON_RPC: &str = "https://www.jsonrpc.org/specification";
pub(super) const JSON_TEXT: &str = "https://www.rfc-editor.org/rfc/rfc8259";
pub(super) const TOO_MANY_REQUESTS: &str = "https://www.rfc-editor.org/rfc/rfc6585#section-4";
pub(super) const HTTP_REDIRECTS: &str = "https://www.rfc-editor.org/rfc/rfc9110#section-15.4";
pub(super) const EVENT_STREAMS: &str = "https://html.spec.whatwg.org/multipage/server-sent-events.html";

// Kinds of weakness in software.
pub(super) const UNBOUNDED_RESOURCES: &str = "https://cwe.mitre.org/data/definitions/770.html";
pub(super) const UNBOUNDED_RECURSION: &str = "https://cwe.mitre.org/data/definitions/674.html";
pub(super) const SECRETS_IN_LOGS: &str = "https://cwe.mitre.org/data/definitions/532.html";
pub(super) const OPEN_PERMISSIONS: &str = "https://cwe.mitre.org/data/definitions/276.html";

// Reports about processes.
pub(super) const ORPHANED_SERVERS: &str = "https://github.com/anthropics/claude-code/issues/76306";
pub(super) const DEATH_UNNOTICED: &str = "https://github.com/MoonshotAI/kimi-code/issues/2109";
pub(super) const UNREAD_STDERR: &str = "https://github.com/mark3labs/mcp-go/issues/956";
pub(super) const ONE_BLOCKS_ALL: &str = "https://github.com/avelino/mcp/issues/45";
pub(super) const HIDDEN_START_FAILURE: &str = "https://github.com/PrefectHQ/fastmcp/pull/4227";
pub(super) const FATAL_PROBE: &str = "https://github.com/modelcontextprotocol/go-sdk/issues/1177";
pub(super) const WRITE_RUNS_TWICE: &str = "https://github.com/QwenLM/qwen-code/issues/5381";
pub(super) const NO_RESTART: &str = "https://github.com/PrefectHQ/fastmcp/issues/1908";
pub(super) const STOPPED_BY_TERMINAL: &str = "https://github.com/ljtn/epiq/issues/80";

// Reports about messages and results.
pub(super) const BANNER_ON_STDOUT: &str = "https://github.com/editor-code-assistant/eca/issues/298";
pub(super) const LINE_LENGTH_CAP: &str = "https://github.com/mark3labs/mcp-go/issues/588";
pub(super) const INVALID_UTF8: &str = "https://github.com/DeusData/codebase-memory-mcp/issues/511";
pub(super) const STRICT_DECODING: &str = "https://github.com/openai/codex/issues/38979";
pub(super) const ABSENT_ARGUMENTS: &str = "https://github.com/atlassian-labs/mcp-compressor/pull/7";
pub(super) const ODD_CURSORS: &str = "https://github.com/MCPJam/inspector/pull/4462";
pub(super) const UNANSWERED_REQUESTS: &str = "https://github.com/PrefectHQ/fastmcp/issues/3169";
pub(super) const STALE_TOOL_LIST: &str = "https://github.com/PrefectHQ/fastmcp/issues/4161";
pub(super) const LOST_META: &str = "https://github.com/atlassian-labs/mcp-compressor/pull/8";
pub(super) const ROUNDED_INTEGERS: &str = "https://github.com/anthropics/claude-code/issues/78762";
pub(super) const DEAD_HANDLE: &str = "https://github.com/smart-mcp-proxy/mcpproxy-go/pull/480";
pub(super) const SMALL_RESULT_CUT: &str = "https://github.com/headroomlabs-ai/headroom/issues/3590";

// Reports about schemas and arguments.
pub(super) const SCHEMA_BLOCKS_CALLS: &str = "https://github.com/nicobailon/pi-mcp-adapter/issues/217";
pub(super) const ONE_TOOL_SPOILS_LIST: &str = "https://github.com/NousResearch/hermes-agent/pull/101804";
pub(super) const TOOL_WITHOUT_SCHEMA: &str = "https://github.com/mastra-ai/mastra/issues/21859";
pub(super) const CHOICE_IN_OTHER_CASE: &str = "https://github.com/basher83/Zammad-MCP/pull/333";
pub(super) const KEY_IN_OTHER_STYLE: &str = "https://github.com/gridbeario/gridbear/pull/31";
pub(super) const WRAPPED_ARGUMENTS: &str = "https://github.com/nicobailon/pi-mcp-adapter/issues/363";
pub(super) const REQUIRED_WITH_DEFAULT: &str = "https://github.com/confluentinc/mcp-confluent/issues/482";
pub(super) const CLOSED_INTERSECTION: &str = "https://github.com/colinhacks/zod/issues/5390";
pub(super) const DECIMAL_MULTIPLES: &str = "https://github.com/xeipuuv/gojsonschema/issues/149";
pub(super) const NULLABLE: &str = "https://spec.openapis.org/oas/v3.0.3#schema-object";
/// Its `firecrawl_search` turns a domain into lower case, and its schema shows only the pattern that applies after that.
pub(super) const FIRECRAWL_SERVER: &str = "https://www.npmjs.com/package/firecrawl-mcp/v/3.22.2";
/// Its `write_range` takes a list of rows, where a flat list could be a row or a column.
pub(super) const EXCEL_SERVER: &str = "https://pypi.org/project/excel-mcp-server/2.2.2/";

// Reports about remote servers.
pub(super) const STICKY_COOKIES: &str = "https://github.com/punkpeye/mcp-remote/issues/168";
pub(super) const COMPRESSED_REPLIES: &str = "https://github.com/tbxark/mcp-proxy/pull/72";
pub(super) const OLDER_REVISION_ONLY: &str = "https://github.com/Graylog2/graylog2-server/issues/24701";
pub(super) const REDIRECTED_POST: &str = "https://github.com/stacklok/toolhive/pull/4454";
pub(super) const STREAM_UNDER_202: &str = "https://github.com/mark3labs/mcp-go/pull/473";
pub(super) const UNANSWERED_NOTIFICATION: &str = "https://github.com/wevm/vocs/issues/484";
pub(super) const LOOPBACK_THROUGH_PROXY: &str = "https://github.com/zed-industries/zed/pull/39100";
