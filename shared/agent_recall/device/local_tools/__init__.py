"""The tools that read and write this device's files, and so run in the stdio bridge."""

from agent_recall.device.local_tools.compressing import memory_compress_file
from agent_recall.device.local_tools.exporting import memory_obsidian_export
from agent_recall.device.local_tools.syncing import memory_claude_bridge_sync
from agent_recall.device.local_tools.tool import LocalTool

_ALL = (
    LocalTool(memory_compress_file),
    LocalTool(memory_claude_bridge_sync),
    LocalTool(memory_obsidian_export),
)
TOOLS = {tool.name: tool for tool in _ALL}
#: In the shape in which the server describes its own tools.
DESCRIPTIONS = [tool.describe() for tool in TOOLS.values()]
