"""Plays Lambda for a deployed stack: runs the real handlers in this process, and audits what they do."""

import importlib
import json
import os
import sys
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from botocore.client import BaseClient
from botocore.signers import RequestSigner
from moto.awslambda_simple.models import LambdaSimpleBackend
from opensearchpy import Urllib3HttpConnection

from agent_recall.backends.aws.clients import client
from tests.support.gateway import Context, deliver, sqs_event, through_door
from tests.support.services import serving
from tests.support.template import name_of, needs, needs_of_opensearch
from tests.support.tools import eventually


def _caller(skipped):
    """The top-level package of the nearest frame that is not a library passing the call on."""
    frame = sys._getframe(2)
    while frame and skipped(package := frame.f_globals.get("__name__", "").partition(".")[0]):
        frame = frame.f_back
    return package


@dataclass(frozen=True)
class _Invocation:
    name: str
    variables: dict
    thread: threading.Thread


def _flows_have_ended():
    flows = client("stepfunctions")
    return not any(
        flows.list_executions(stateMachineArn=machine["stateMachineArn"], statusFilter="RUNNING")[
            "executions"
        ]
        for machine in flows.list_state_machines()["stateMachines"]
    )


class Cloud(ExitStack):
    def __init__(self, template, monkeypatch, overrides):
        super().__init__()
        self.template, self._overrides = template, overrides
        #: Of each: the function, and the action and resource, or the variable.
        self.calls, self.variables_read = set(), set()
        self.failed_messages, self.crashes = [], []
        self._handlers, self._started, self._is_closed = {}, [], False
        #: Other threads change it, so whoever needs it reads it once.
        self._running = None
        self._alone, self._noting, self._stopping = threading.Lock(), threading.Lock(), threading.Event()
        self._watch(monkeypatch)
        self._lend_variables(monkeypatch)
        monkeypatch.setattr(LambdaSimpleBackend, "invoke", self._invoked_through_moto)
        self.callback(self._wind_down)
        self.url = self._door(self._route)
        (buffered,) = (url for url in template.all("Lambda::Url") if "InvokeMode" not in url)
        self.function_url = self._door(lambda *_: self._name_of(buffered["TargetFunctionArn"]))
        self._overrides["AGENT_RECALL_MCP_URL"] = f"{self.function_url}/mcp"
        pump = threading.Thread(target=self._pump)
        pump.start()
        self.callback(pump.join)
        self.callback(self._stopping.set)

    @contextmanager
    def running(self, name, **more):
        """What our code does meanwhile has this function's variables, and is held to its role."""
        variables = self.template.function(name)["Environment"]["Variables"]
        given = {key: value and self._overrides.get(key, value) for key, value in variables.items()}
        given |= more
        with self._alone:
            assert not self._is_closed, f"{name} was invoked after its test."
            self._running = _Invocation(name, given, threading.current_thread())
            try:
                yield
            except Exception as error:
                self.crashes.append(error)
                raise
            finally:
                self._running = None

    def invoke(self, name, event):
        function = self.template.function(name)
        with self.running(name):
            if name not in self._handlers:
                module, _, attribute = function["Handler"].rpartition(".")
                sys.modules.pop(module, None)
                self._handlers[name] = getattr(importlib.import_module(module), attribute)
            return json.loads(json.dumps(self._handlers[name](event, Context(seconds=function["Timeout"]))))

    def fire(self, task):
        """Send a schedule's event to its target."""
        targets = (target for rule in self.template.all("Events::Rule") for target in rule["Targets"])
        (target,) = (target for target in targets if json.loads(target["Input"]) == {"task": task})
        self.invoke(self._name_of(target["Arn"]), json.loads(target["Input"]))

    def breaches(self):
        denied = {call for call in self.calls if not self.template.allows(*call)}
        unset = {
            (name, key)
            for name, key in self.variables_read.copy()
            if key not in self.template.function(name)["Environment"]["Variables"]
        }
        return denied | unset

    def _wind_down(self):
        """moto runs flows in threads of its own, which would go on to call the next test's functions."""
        try:
            eventually(_flows_have_ended, 90)
        finally:
            with self._alone:
                self._is_closed = True

    def _name_of(self, arn):
        function = self.template.resources("Lambda::Function")[arn.removesuffix(".Arn")]
        return name_of(function["Properties"])

    def _route(self, method, path):
        routes = {route["RouteKey"]: route["Target"] for route in self.template.all("ApiGatewayV2::Route")}
        target = routes.get(f"{method} {path}", routes["$default"]).removeprefix("integrations/")
        integration = self.template.resources("ApiGatewayV2::Integration")[target]["Properties"]
        assert integration["PayloadFormatVersion"] == "2.0"
        return self._name_of(self.template.resolve(integration["IntegrationUri"]))

    def _door(self, route):
        cloud = self

        class Door(BaseHTTPRequestHandler):
            timeout = 60

            def do_GET(self):
                handler = partial(cloud.invoke, route(self.command, self.path.partition("?")[0]))
                body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
                status, headers, reply = through_door(
                    handler, self.command, self.path, self.headers.items(), body, "127.0.0.1"
                )
                self.send_response(status)
                for name, value in headers:
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply)

            do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Door)
        server.daemon_threads = False  # Closing then waits for a request that a hook left behind.
        self.enter_context(serving(server))
        return f"http://127.0.0.1:{server.server_port}"

    def _pump(self):
        """Lambda's pollers: one for the queue, and one for functions that were started and not waited for."""
        source = self.template.one("Lambda::EventSourceMapping")
        url = client("sqs").get_queue_url(QueueName=source["EventSourceArn"].rpartition(":")[2])["QueueUrl"]
        worker = partial(self.invoke, self._name_of(source["FunctionName"]))
        while not self._stopping.wait(0.2):
            if event := sqs_event(client("sqs"), url):
                self.failed_messages += deliver(client("sqs"), url, worker, event)
            while self._started:
                self.invoke(self._started.pop(), {})

    def _invoked_through_moto(self, function_name, qualifier, body, headers, response_headers):
        name = function_name.rpartition("-")[2]
        if headers.get("X-Amz-Invocation-Type") == "Event":
            self._started.append(name)
            return b""
        try:
            return json.dumps(self.invoke(name, json.loads(body))).encode()
        except Exception as error:
            response_headers["x-amz-function-error"] = "Unhandled"
            return json.dumps({"errorMessage": str(error), "errorType": type(error).__name__}).encode()

    def _watch(self, monkeypatch):
        def is_ours():
            telling = ("agent_recall", "moto", "concurrent", "threading")
            return self._running and _caller(lambda name: name not in telling) == "agent_recall"

        def note(pairs):
            running, thread = self._running, threading.current_thread()
            # What the test itself calls meanwhile is no function's doing.
            if running and (thread is running.thread or thread is not threading.main_thread()):
                with self._noting:  # A new set each time, as the test may be going through the last.
                    self.calls = self.calls | {(running.name, *pair) for pair in pairs}

        def wrap(owner, name, before):
            real = getattr(owner, name)

            def wrapped(*arguments, **options):
                before(*arguments, **options)
                return real(*arguments, **options)

            monkeypatch.setattr(owner, name, wrapped)

        def on_call(caller, operation, request):
            if is_ours():
                note(needs(caller.meta.service_model.service_name, operation, request))

        def on_link(_, request_dict, operation_name, **__):
            """A link carries the rights of whoever signed it."""
            bucket, _, key = request_dict["auth_path"].lstrip("/").partition("/")
            note(needs("s3", operation_name, {"Bucket": bucket, "Key": key}))

        def on_search(_, method, path, *__, **___):
            if is_ours():
                note(needs_of_opensearch(method, path))

        wrap(BaseClient, "_make_api_call", on_call)
        wrap(RequestSigner, "generate_presigned_url", on_link)
        wrap(Urllib3HttpConnection, "perform_request", on_search)

    def _lend_variables(self, monkeypatch):
        """A function's lie over the real ones: unsetting them would fail a thread that lists them."""
        real = type(os.environ).__getitem__

        def read_variable(environment, key):
            if not (running := self._running):
                return real(environment, key)
            passing_on = ("os", "collections", "_collections_abc", "tests")
            is_in_handler = threading.current_thread() is running.thread
            if is_in_handler and _caller(passing_on.__contains__) in ("agent_recall", "functions"):
                self.variables_read.add((running.name, key))
            return running.variables[key] if key in running.variables else real(environment, key)

        monkeypatch.setattr(type(os.environ), "__getitem__", read_variable)
