"""Has a local agent answer a question of the server's, such as for a summary."""

from collections.abc import Mapping
from typing import Any

from agent_recall.device import headless
from agent_recall.device.headless.asking import Question, Unanswered
from agent_recall.device.home import DeviceError
from agent_recall.device.runner.work import Work
from agent_recall.kernel.wire import OWN_MODEL

_LONGEST_SECONDS = 300


def handle(work: Work) -> Mapping[str, Any]:
    match work.arguments:
        case {
            "client": str(client),
            "model": str(model),
            "system": str(system),
            "prompt": str(prompt),
            "maxTokens": int(most),
            "seconds": int(seconds) | float(seconds),
        }:
            model, seconds = "" if model == OWN_MODEL else model, min(seconds, _LONGEST_SECONDS)
            question = Question(system, prompt, most, seconds, model, lambda: work.tell(""))
        case _:
            raise DeviceError("A question has a client, model, system, prompt, maxTokens and seconds.")
    try:
        return headless.ask(client, question)._asdict()
    except Unanswered as error:
        return {"problem": str(error), "cause": error.cause, "tokens": error.tokens}
