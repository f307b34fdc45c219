from agent_recall.features.knowledge.http_tools import HttpTools

tools = HttpTools()
