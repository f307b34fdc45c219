"""Queued jobs, the steps of flows, and making the owner."""

import logging
from contextlib import suppress
from typing import Any

from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from agent_recall.features.accounts.models import TokenDraft
from agent_recall.features.accounts.service import AccountService
from agent_recall.features.accounts.tokens import TokenService
from agent_recall.kernel.errors import AppError, Unavailable
from agent_recall.ports.orchestrator import Position
from agent_recall.server.aws.deployment import Deployment
from agent_recall.server.aws.edge import Event, count
from agent_recall.server.jobs import Jobs

log = logging.getLogger(__name__)


def run_jobs(deployment: Deployment, event: Event, context: Any) -> Any:
    """Only the messages that failed come back."""
    owners: set[str | None] = set()

    def run(record: SQSRecord) -> None:
        try:
            attempt = record.attributes.approximate_receive_count
            message = deployment.queue.decode(record.body, attempt, record.receipt_handle)
            deployment.services[Jobs].run(message)
            owners.add(message.body.get("owner"))
        except Exception as error:
            # Another library's message may quote the event.
            cause = error if isinstance(error, AppError) else type(error).__name__
            log.error("Message %s failed: %s", record.message_id, cause)
            count("JobsFailed")
            raise

    processor = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
    outcome = process_partial_response(event, run, processor, context)
    with suppress(Unavailable):  # The schedule will see to it.
        for owner in filter(None, owners):
            deployment.wake_distiller(owner)
    return outcome


def run_step(deployment: Deployment, position: Event, _: object) -> Position:
    following = deployment.flows.advance(position)
    deployment.wind_up(position["state"].get("owner"))
    return following


def issue_owner_token(deployment: Deployment, event: Event, _: object) -> dict[str, str]:
    """No URL leads here: only someone whom IAM lets invoke this function can become the owner."""
    owner = deployment.services[AccountService].owner()
    issued = deployment.services[TokenService].issue(owner, TokenDraft.model_validate(event))
    deployment.wake_indexer()
    return {"secret": issued.secret}
