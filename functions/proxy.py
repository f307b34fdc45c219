"""The Function URL for the proxy. `proxy.sh` runs this."""

from agent_recall.server.aws import proxy

if __name__ == "__main__":
    proxy.serve()
