"""Lambda handlers, with Powertools around them. No event is logged: events hold people's work."""

import gc
import json
import logging
from collections.abc import Callable
from functools import cache
from typing import Any

from aws_lambda_powertools import Logger, Metrics

from agent_recall.kernel.errors import AppError
from agent_recall.server.aws.deployment import Deployment

Event = dict[str, Any]
Entry = Callable[[Deployment, Event, Any], Any]
Handler = Callable[[Event, Any], Any]

logger = Logger(service="agent-recall")
metrics = Metrics(namespace="AgentRecall", service="agent-recall")


def start_up() -> None:
    """Once a function's code is imported."""
    gc.freeze()
    gc.enable()
    ours = logging.getLogger("agent_recall")
    ours.handlers, ours.propagate = [logger.registered_handler], False
    ours.setLevel(logging.INFO)


def handler_for(entry: Entry, *, traced: bool = False) -> Handler:
    """Lambda traces every invocation. `traced` adds each AWS call, at the price of importing X-Ray's SDK."""
    start_up()
    deployment = cache(Deployment.from_environment)

    def handle(event: Event, context: Any) -> Any:
        try:
            return entry(deployment(), event, context)
        finally:
            if metrics.metric_set:
                metrics.flush_metrics()

    handler: Handler = logger.inject_lambda_context(handle, log_event=False)
    if traced:
        from aws_lambda_powertools import Tracer

        tracer = Tracer(service="agent-recall", patch_modules=["botocore"])
        handler = tracer.capture_lambda_handler(handler, capture_response=False, capture_error=False)
    return handler


def count(name: str) -> None:
    metrics.add_metric(name, "Count", 1)


def response(status: int, body: str) -> dict[str, Any]:
    """JSON, as API Gateway and a Function URL take it."""
    return {"statusCode": status, "headers": {"content-type": "application/json"}, "body": body}


def refusal(error: AppError) -> dict[str, Any]:
    return response(error.status, json.dumps(error.body()))
