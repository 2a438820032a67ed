version: 2

servers:
  tickets:
    command: "stub-server"
    args: ["internal-stub","{\"catalogue\":\"tickets.json\",\"probes\":false}"]

tools:
  allow: ["tickets.*_*"]
  deny: ["*delete*"]
  read_only: no
  require_approval: yes
  param_restrictions:
    tickets.open_ticket:
      title: {required: true, max_length: 20, pattern: "^[A-Z]"}

ssrf:
  mode: block
  block_private_ips: true
  allow_domains: [allowed.localhost]
  block_domains: [blocked.localhost]

rate_limit:
  default: 600/min
  servers:
    tickets: {max_requests: 100, window_ms: 60000}
  tools:
    tickets.count_tickets: 1/hour
  per_agent: {}

injection_detection:
  enabled: true
  sensitivity: low
  mode: log
  exempt_tools: [tickets.run_query]
  exempt_arguments: [body]

audit:
  output: file
  filePath: ~/.tool-guardian/audit.jsonl
  maxSize: 1KB
  maxFiles: 3
  compress: false
  maxMemoryEntries: 100

groups:
  desk: [tickets]
pinned: [tickets.list_tickets]
cache: {enabled: false}
x-note: Keys that start with x are for the user.
