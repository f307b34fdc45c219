from agent_recall.features.faces.tools import ToolSet

tools = ToolSet()
