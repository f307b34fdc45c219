# Usage: sh mcp.sh CLIENT. Codex cannot name this file, so .codex-plugin/mcp.json has the same in one line.
PATH="${AGENT_RECALL_HOME:-$HOME/.agent-recall}/bin:$PATH:$HOME/.local/bin"
command -v agent-recall >/dev/null || exit 0
if [ "$1" = kimi ]; then
  # Kimi Code starts this in the plugin's folder. The project is where Kimi Code itself runs.
  AGENT_RECALL_FOLDER=$(readlink "/proc/$PPID/cwd" || lsof -a -p "$PPID" -d cwd -Fn | sed -n 's/^n//p')
  export AGENT_RECALL_FOLDER
fi 2>/dev/null
exec agent-recall plugin-mcp "$1"
