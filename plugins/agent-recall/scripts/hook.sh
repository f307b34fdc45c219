# Usage: sh hook.sh CLIENT < hook.json. Agents are often started without the shell's PATH.
PATH="${AGENT_RECALL_HOME:-$HOME/.agent-recall}/bin:$PATH:$HOME/.local/bin"
if command -v agent-recall-hook >/dev/null; then
  agent-recall-hook "$1" --plugin 2>/dev/null
else
  cat >/dev/null # Or the agent would write into a closed pipe.
fi
exit 0
