"""The Lambda functions: one layer, one bundle of code, and for each a role and a log of its own."""

from collections.abc import Mapping

from aws_cdk import Aws, Duration, RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from agent_recall.server.options import PREFIX
from infra.choices import Choices
from infra.emulator import unless_emulated
from infra.nag import excuse
from infra.search import allow
from layers import build

#: Megabytes and seconds. At 1,769 MB a function has a whole core, which is what shortens a cold start.
_SIZES = {
    "api": (1769, 29),
    "mcp": (1769, 60),
    "hooks": (1769, 10),
    "proxy": (1024, 900),
    "worker": (512, 60),
    "steps": (512, 300),
    "upkeep": (512, 300),
    "indexer": (1024, 900),
    "owner": (512, 30),
}
_ADAPTER_ACCOUNT = "753240598075"
_ADAPTERS = {"arm64": "LambdaAdapterLayerArm64:25", "x86_64": "LambdaAdapterLayerX86:25"}
_ADAPTER_SETTINGS = {
    "AWS_LAMBDA_EXEC_WRAPPER": "/opt/bootstrap",
    "AWS_LWA_INVOKE_MODE": "response_stream",
    "AWS_LWA_PORT": "8080",
    "AWS_LWA_READINESS_CHECK_PROTOCOL": "tcp",
}


def log_group(scope: Construct, name: str) -> logs.LogGroup:
    return logs.LogGroup(
        scope, name, retention=logs.RetentionDays.ONE_MONTH, removal_policy=RemovalPolicy.DESTROY
    )


class Functions(Construct):
    def __init__(self, scope: Construct, choices: Choices) -> None:
        super().__init__(scope, "Functions")
        layer_folder, code_folder = build.layer(choices.architecture), build.code()
        if build.size(layer_folder, code_folder) > build.LIMIT_BYTES:
            raise SystemExit("The layer and the code are larger than Lambda allows.")
        # The folders are named for their contents, which spares CDK from hashing thousands of files.
        layer = lambda_.LayerVersion(
            self, "Layer", code=lambda_.Code.from_asset(str(layer_folder), asset_hash=layer_folder.name)
        )
        code = lambda_.Code.from_asset(str(code_folder), asset_hash=code_folder.name)
        #: Known beforehand, since the indexer's own settings name it too.
        self.indexer_name = f"{choices.name}-indexer"
        self.roles: dict[str, iam.IRole] = {}
        self._functions = {}
        for name, (megabytes, seconds) in _SIZES.items():
            log = log_group(self, f"{name}Log")
            role = self.roles[name] = iam.Role(
                self, f"{name}Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com")
            )
            allow(role, "logs:CreateLogStream logs:PutLogEvents", log.log_group_arn)
            self._functions[name] = lambda_.Function(
                self,
                name,
                function_name=f"{choices.name}-{name}",
                handler="functions/proxy.sh" if name == "proxy" else f"functions.{name}.handler",
                code=code,
                layers=[layer],
                runtime=lambda_.Runtime(f"python{build.PYTHON}", lambda_.RuntimeFamily.PYTHON),
                architecture=lambda_.Architecture.ARM_64
                if choices.architecture == "arm64"
                else lambda_.Architecture.X86_64,
                memory_size=megabytes,
                timeout=Duration.seconds(seconds),
                role=role,
                log_group=log,
                tracing=lambda_.Tracing.ACTIVE,
            )
        self._adapt(self["proxy"], choices)
        excuse(
            self,
            "L1",
            "The layer's wheels and bytecode are built for this version of Python.",
        )

    def _adapt(self, function: lambda_.Function, choices: Choices) -> None:
        """Python's runtime cannot stream a response. AWS's Web Adapter can, from a web server."""
        layer = _ADAPTERS[choices.architecture]
        arn = choices.web_adapter or f"arn:aws:lambda:{Aws.REGION}:{_ADAPTER_ACCOUNT}:layer:{layer}"
        function.add_layers(
            lambda_.LayerVersion.from_layer_version_arn(
                self, "Adapter", unless_emulated(self, arn, Aws.NO_VALUE)
            )
        )
        for name, value in _ADAPTER_SETTINGS.items():
            function.add_environment(name, value)

    def __getitem__(self, name: str) -> lambda_.Function:
        return self._functions[name]

    def tell(self, settings: Mapping[str, object], *names: str) -> None:
        """Set `AwsSettings` for these functions, or for all."""
        for name in names or self._functions:
            for setting, value in settings.items():
                self[name].add_environment(PREFIX + setting.upper(), "" if value is None else str(value))
