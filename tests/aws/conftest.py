"""Synthesises the stack, and deploys it to moto with the real CDK CLI."""

import json
import logging
import os
import platform
import subprocess
import sys

import boto3
import pytest
from moto.core.config import default_user_config
from moto.moto_api._internal.models import moto_api_backend
from moto.server import ThreadedMotoServer
from moto.sqs.models import sqs_backends
from moto.stepfunctions.models import stepfunctions_backends

from agent_recall.backends.aws.clients import client
from layers import build
from tests.support.backends import new_secret
from tests.support.device import PROGRAMS
from tests.support.moto_calls import take_short_cut
from tests.support.template import ACCOUNT, REGION, Template
from tests.support.tools import program
from tests.support.unmocked import INDEX_ARN

OLD_SECRET = f"arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:old-a1B2c3"
VARIANTS = {
    "s3vectors": {"search": "s3vectors"},
    "keywords": {"embedder": "off", "gatherMinutes": "0"},
    "options": {
        "search": "s3vectors",
        "embedder": "https://embeddings.example.com/v1",
        "embedderModel": "small-512",
        "embedderSecret": "embedder/key",
        "dimensions": "512",
        "email": "me@example.com",
        "budget": "20",
    },
    "adopted": {"table": "old-table", "bucket": "old-bucket", "keySecret": OLD_SECRET},
}
_SYNTHESISE = """
import json, sys
from aws_cdk import App
from infra.stack import synthesise
for name, context in json.loads(sys.argv[2]).items():
    synthesise(App(outdir=f"{sys.argv[1]}/{name}", context=context | {"aws:cdk:disable-asset-staging": True}))
"""


def built_layer(architecture):
    if not (folder := build.layer_folder(architecture)).exists():
        pytest.skip(f"needs the layer for {architecture}: make programs")
    return folder


@pytest.fixture
def layer():
    """For this machine's processor."""
    return built_layer("arm64" if platform.machine() == "aarch64" else "x86_64")


def cdk(*arguments, **variables):
    """With no credentials unless given. It is no Python program, so a dead proxy keeps it on loopback."""
    built_layer("arm64")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    quiet = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "CDK_DISABLE_CLI_TELEMETRY": "true",
        "CDK_DISABLE_VERSION_CHECK": "true",
    }
    closed = {"HTTPS_PROXY": "http://127.0.0.1:9", "NO_PROXY": "localhost,127.0.0.1"}
    path = {"PATH": os.pathsep.join([str(PROGRAMS), os.environ["PATH"]])}
    done = subprocess.run(
        [program("cdk"), "--no-notices", *map(str, arguments)],
        cwd=build.ROOT,
        env=inherited | quiet | closed | path | variables,
        capture_output=True,
        encoding="utf-8",
        timeout=600,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="package")
def assembly(tmp_path_factory):
    """What a plain `cdk synth` writes and says."""
    folder = tmp_path_factory.mktemp("assembly")
    return folder, cdk("synth", "--quiet", "--output", folder).stderr


@pytest.fixture(scope="package")
def template_files(assembly, tmp_path_factory):
    folder, flags = (
        tmp_path_factory.mktemp("variants"),
        json.loads((build.ROOT / "cdk.json").read_bytes())["context"],
    )
    contexts = json.dumps({name: flags | context for name, context in VARIANTS.items()})
    subprocess.run([sys.executable, "-c", _SYNTHESISE, folder, contexts], cwd=build.ROOT, check=True)
    folders = {"default": assembly[0], **{name: folder / name for name in VARIANTS}}
    return {name: path / "AgentRecall.template.json" for name, path in folders.items()}


@pytest.fixture(scope="module")
def moto_server():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://localhost:{server.get_host_and_port()[1]}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", url)
        patch.setenv("AWS_ENDPOINT_URL_S3", url)
        patch.setenv("MOTO_PORT", url.rpartition(":")[2])
        patch.setattr(boto3, "DEFAULT_SESSION", None)
        patch.setitem(default_user_config, "stepfunctions", {"execute_state_machine": True})
        patch.setitem(default_user_config, "lambda", {"use_docker": False})
        take_short_cut(patch)
        client.cache_clear()
        yield {name: value for name, value in os.environ.items() if name.startswith("AWS_")}
        client.cache_clear()
        moto_api_backend.reset()
    server.stop()


@pytest.fixture(scope="module")
def deployed(assembly, moto_server):
    """The stack's outputs, and what its resources are called. moto gives no outputs for a change set."""
    for command in (["bootstrap"], ["deploy", "--require-approval", "never"]):
        cdk(*command, "--app", assembly[0], CDK_S3_FORCE_PATH_STYLE="1", **moto_server)
    # moto would call the worker from inside `send_message`. `Cloud` polls, as Lambda does.
    for queue in sqs_backends[ACCOUNT][REGION].queues.values():
        queue.lambda_event_source_mappings.clear()
    # CloudFormation makes the machine in the half of moto that runs none.
    (machine,) = stepfunctions_backends[ACCOUNT][REGION].state_machines
    client("stepfunctions").create_state_machine(
        name=machine.name, definition=machine.definition, roleArn=machine.roleArn
    )
    template = Template(assembly[0] / "AgentRecall.template.json")
    (table,), (bucket,) = template.resources("DynamoDB::Table"), template.resources("S3::Bucket")
    made = client("cloudformation").list_stack_resources(StackName="AgentRecall")["StackResourceSummaries"]
    names = {resource["LogicalResourceId"]: resource.get("PhysicalResourceId") for resource in made}
    command, _, function = template.resolve(template.body["Outputs"]["CreateOwner"]["Value"]).rpartition(" ")
    arn = client("lambda").get_function(FunctionName=names[function.removesuffix(".Arn")])["Configuration"][
        "FunctionArn"
    ]
    outputs = {"Table": names[table], "Bucket": names[bucket], "CreateOwner": f"{command} {arn}"}
    physical = {
        table: outputs["Table"],
        f"{table}.Arn": f"arn:aws:dynamodb:{REGION}:{ACCOUNT}:table/{outputs['Table']}",
        bucket: outputs["Bucket"],
        f"{bucket}.Arn": f"arn:aws:s3:::{outputs['Bucket']}",
    }
    (secret,) = template.resources("SecretsManager::Secret")
    physical[secret] = new_secret("keys")  # moto's CloudFormation makes none.
    for url in client("sqs").list_queues()["QueueUrls"]:
        (queue,) = (name for name in template.resources("SQS::Queue") if name in url)
        physical |= {queue: url, f"{queue}.Arn": f"arn:aws:sqs:{REGION}:{ACCOUNT}:{url.rpartition('/')[2]}"}
    return outputs, physical


@pytest.fixture
def deployed_template(template_files, deployed):
    """A variant's template over the one deployment: they differ only in what moto does not make."""

    def read(variant):
        template, physical = Template(template_files[variant]), dict(deployed[1])
        physical |= {f"{name}.IndexArn": INDEX_ARN for name in template.resources("S3Vectors::Index")}
        physical |= {
            f"{name}.Arn": "collection" for name in template.resources("OpenSearchServerless::Collection")
        }
        return Template(template_files[variant], physical)

    return read
