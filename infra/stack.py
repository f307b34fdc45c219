"""The parts, in one stack: with several, `cdk deploy` would need `--all`, and a change of engine two runs."""

import sys

from aws_cdk import App, ArnFormat, CfnOutput, Stack, Validations
from cdk_nag import AwsSolutionsChecks

from infra import costs
from infra.alarms import Alarms
from infra.api import Api
from infra.choices import TITAN, Choices
from infra.functions import Functions
from infra.permissions import grant
from infra.pipelines import Pipelines
from infra.schedules import Schedules
from infra.search import OpenSearch, S3Vectors
from infra.storage import Storage


class AgentRecall(Stack):
    def __init__(self, app: App, choices: Choices) -> None:
        super().__init__(app, choices.name, description="Agent Recall: memory for coding agents")
        storage = Storage(self, choices)
        search = (OpenSearch if choices.search == "opensearch" else S3Vectors)(self, choices)
        functions = Functions(self, choices)
        # Spelt out, since the machine calls a function whose settings name the machine.
        machine_name = f"{choices.name}-flows"
        machine_arn = self.format_arn(
            service="states",
            resource="stateMachine",
            resource_name=machine_name,
            arn_format=ArnFormat.COLON_RESOURCE_NAME,
        )
        pipelines = Pipelines(self, functions, machine_name)
        api = Api(self, functions, choices.name)
        Schedules(self, functions)
        Alarms(self, functions, api, pipelines, choices)
        grant(functions, storage, search, pipelines, choices, machine_arn)
        functions.tell(
            {
                "table": storage.table.table_name,
                "bucket": storage.bucket.bucket_name,
                "key_secret": storage.key_secret_arn,
                "queue_url": pipelines.queue.queue_url,
                "dead_queue_url": pipelines.dead.queue_url,
                "state_machine": machine_arn,
                "indexer": functions.indexer_name,
                "search": choices.search,
                "search_address": search.address,
                "gather_seconds": 60 * choices.gather_minutes if choices.search == "opensearch" else 0,
                "embedder": choices.embedder,
                "embedder_model": choices.embedder_model or TITAN,
                "embedder_secret": choices.embedder_secret,
                "dimensions": choices.width,
                "public_url": choices.public_url,
                "signup": choices.signup,
                "skills_url": choices.skills_url,
                "idle_seconds": 300,
                "mcp_url": None,
                "proxy_url": None,
                "proxy_seconds": None,
                "upstream_anthropic": None,
                "upstream_openai": None,
            }
        )
        functions.tell({"mcp_url": api.mcp_url, "proxy_url": api.proxy_url}, "api")
        url = (choices.public_url or api.url).rstrip("/")
        outputs = {
            "Url": url,
            "McpUrl": api.mcp_url,
            "ProxyUrl": api.proxy_url,
            "CreateOwner": f"agent-recall token create owner --aws {functions['owner'].function_arn}",
            "Login": f"agent-recall login {url}",
            "Table": storage.table.table_name,
            "Bucket": storage.bucket.bucket_name,
            "KeySecret": storage.key_secret_arn,
        }
        for name, value in outputs.items():
            CfnOutput(self, name, value=value)


def synthesise(app: App) -> None:
    choices = Choices.of(app.node.get_all_context())
    print(costs.advice(choices.search), file=sys.stderr)
    if choices.table and not choices.key_secret:
        print("Without -c keySecret=ARN, model keys in this table must be given again.", file=sys.stderr)
    AgentRecall(app, choices)
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    app.synth()
