# Tool Guardian's config for this project. `tool-guardian start` in this folder loads it.
# `tool-guardian validate` checks it. After you change `servers`, run `tool-guardian init` again.
version: 2

# To switch a rule on, take the # from its lines. A tool is named server.tool or server_tool.

# tools:
#   allow: ["*"]
#   deny: ["*delete*"]
#   require_approval: true

# ssrf:
#   mode: block
#   allow_domains: []
#   block_domains: []

# rate_limit:
#   default: "60/min"

# injection_detection:
#   sensitivity: medium
#   mode: log

# audit:
#   output: file
#   filePath: audit.log

servers:
