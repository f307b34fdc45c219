"""Sends what the status line has noted."""

from agent_recall.device import home, status_line
from agent_recall.device.client import Client


def send_quota(client: Client) -> None:
    if report := home.read_or_empty(*status_line.QUOTA):
        client.request("PUT", "/api/history/quota/claude-code", report)
