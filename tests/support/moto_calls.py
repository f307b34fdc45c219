"""Hands the table's four common calls straight to moto's handler, which checks and answers them as ever.

Signing a request, routing it, and walking the service's model four times costs several times as much as
the answer. tests/contract takes the long way, and so does every call that is refused.
"""

import json
import threading
from contextlib import suppress

from botocore.client import BaseClient
from botocore.validate import validate_parameters
from moto.core import DEFAULT_ACCOUNT_ID
from moto.dynamodb.exceptions import DynamodbException
from moto.dynamodb.responses import DynamoHandler

#: moto's transactions are atomic only while nothing else is running.
ALONE = threading.RLock()
_HANDLERS = {
    "BatchGetItem": "batch_get_item",
    "BatchWriteItem": "batch_write_item",
    "Query": "query",
    "TransactWriteItems": "transact_write_items",
}


def _answer(client, operation, request):
    validate_parameters(request, client.meta.service_model.operation_model(operation).input_shape)
    handler = DynamoHandler()
    handler.current_account, handler.region = DEFAULT_ACCOUNT_ID, client.meta.region_name
    # Through JSON both ways, so that the caller and the table share no object.
    handler.body = handler.params = json.loads(json.dumps(request))
    return json.loads(json.dumps(getattr(handler, _HANDLERS[operation])().result))


def take_short_cut(patch):
    long_way = BaseClient._make_api_call

    def call(client, operation, request):
        if operation not in _HANDLERS or client.meta.service_model.service_name != "dynamodb":
            return long_way(client, operation, request)
        with ALONE:
            with suppress(DynamodbException):  # A refusal changes nothing, and botocore words the error.
                return _answer(client, operation, request)
            return long_way(client, operation, request)

    patch.setattr(BaseClient, "_make_api_call", call)
