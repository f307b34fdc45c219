"""A deployment on moto, on loopback, with dummy keys."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from moto.server import ThreadedMotoServer

from agent_recall.backends.aws.clients import client
from agent_recall.kernel.clock import Clock
from agent_recall.server.aws.deployment import Deployment
from agent_recall.server.aws.settings import AwsSettings


@contextmanager
def on_moto() -> Iterator[dict[str, str]]:
    """The variables that lead there. They are this process's too, meanwhile."""
    logging.disable(logging.WARNING)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with tempfile.TemporaryDirectory() as home:
        aws = dict.fromkeys(["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "testing") | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "HOME": home,
        }
        others = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        with patch.dict(os.environ, others | aws, clear=True):
            yield aws
    server.stop()


def deploy(name: str = "bench") -> Deployment:
    client("s3").create_bucket(Bucket=name)
    queue = client("sqs").create_queue(QueueName=name)["QueueUrl"]
    names = dict.fromkeys(
        ["table", "bucket", "state_machine", "indexer", "search_address", "key_secret"], name
    )
    rest = {
        "queue_url": queue,
        "dead_queue_url": queue,
        "search": "opensearch",
        "gather_seconds": 0,
        "dimensions": 512,
    }
    deployment = Deployment(AwsSettings.model_validate({**names, **rest, "embedder": "off"}), Clock())
    deployment.table.create()
    return deployment
