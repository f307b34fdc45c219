"""Bedrock's Converse, signed with the server's own AWS credentials."""

import math
import re
import time

from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError, NoRegionError

from agent_recall.backends.aws.clients import client, code_of
from agent_recall.backends.models.chat import Reply, ServiceChat, converse_reply, converse_request
from agent_recall.kernel.errors import Unavailable
from agent_recall.ports.chat import BEDROCK_URL, ModelFailed


class SignedBedrockChat(ServiceChat):
    def _ask(self, system: str, prompt: str, max_tokens: int, deadline: float) -> Reply:
        # Only the region is taken from the URL, so a signed request goes nowhere but to AWS.
        address = re.fullmatch(BEDROCK_URL, self._endpoint.base_url or "")
        seconds = max(math.ceil(deadline - time.monotonic()), 1)
        try:
            runtime = client("bedrock-runtime", seconds, 1, address and address[1])
            reply = runtime.converse(
                modelId=self._endpoint.model, **converse_request(system, prompt, max_tokens)
            )
        except ClientError as error:
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 400)
            raise self._failure(
                status, f"{code_of(error)} {error.response['Error'].get('Message', '')}"
            ) from None
        except (NoCredentialsError, NoRegionError):
            raise ModelFailed(
                "The server has no AWS credentials or region. Give a Bedrock API key."
            ) from None
        except BotoCoreError as error:
            raise Unavailable(f"No answer from Bedrock ({code_of(error)}). Try again.") from None
        return converse_reply(reply)
