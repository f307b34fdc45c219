"""The three doors. All are public, and our own token is the guard."""

import json

from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_lambda as lambda_
from aws_cdk.aws_apigatewayv2_integrations import HttpLambdaIntegration
from constructs import Construct

from infra.emulator import unless_emulated
from infra.functions import Functions, log_group
from infra.nag import excuse

#: Requests a second, and at once.
_RATE, _BURST = 50, 100
#: No path and no query: they hold sign-in codes and search words.
_LOGGED = ("requestId", "requestTime", "routeKey", "status", "responseLatency", "integrationErrorMessage")


class Api(Construct):
    def __init__(self, scope: Construct, functions: Functions, name: str) -> None:
        super().__init__(scope, "Api")
        self.gateway = gateway.HttpApi(
            self,
            "Gateway",
            api_name=name,
            default_integration=HttpLambdaIntegration("Rest", functions["api"]),
            create_default_stage=False,
        )
        hooks = HttpLambdaIntegration("Hooks", functions["hooks"])
        for path in ("/api/hooks/events", "/api/hooks/context"):
            self.gateway.add_routes(path=path, methods=[gateway.HttpMethod.POST], integration=hooks)
        gateway.CfnStage(
            self,
            "Stage",
            api_id=self.gateway.api_id,
            stage_name="$default",
            auto_deploy=True,
            default_route_settings=gateway.CfnStage.RouteSettingsProperty(
                throttling_rate_limit=_RATE, throttling_burst_limit=_BURST
            ),
            access_log_settings=gateway.CfnStage.AccessLogSettingsProperty(
                destination_arn=log_group(self, "AccessLog").log_group_arn,
                format=json.dumps({field: f"$context.{field}" for field in _LOGGED}),
            ),
        )
        function_url = functions["mcp"].add_function_url(auth_type=lambda_.FunctionUrlAuthType.NONE)
        self.url = unless_emulated(self, self.gateway.api_endpoint, "http://localhost")
        self.mcp_url = unless_emulated(self, function_url.url, "http://localhost/") + "mcp"
        streaming = functions["proxy"].add_function_url(
            auth_type=lambda_.FunctionUrlAuthType.NONE, invoke_mode=lambda_.InvokeMode.RESPONSE_STREAM
        )
        self.proxy_url = unless_emulated(self, streaming.url, "http://localhost/") + "proxy"
        excuse(
            self,
            "APIG4",
            "The functions check our own token or cookie. An authoriser would add a second cold start.",
        )
