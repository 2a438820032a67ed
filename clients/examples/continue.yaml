mcpServers:
  - name: tool-guardian
    command: tool-guardian
    args: [start, --mode, router]
