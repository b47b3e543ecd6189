"""The httpx transport under a turn's SDK client. Sync and async, it only carries out the gate's steps."""

from dataclasses import dataclass

import httpx

from guard.gate import Gate
from guard.patch import BoundTransport
from guard.policy import Bounds
from guard.refusal import Refused


@dataclass(frozen=True)
class GuardTransport(BoundTransport):
    gate: Gate
    bounds: Bounds

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        steps = self.gate.conduct(request, self.bounds)
        try:
            step = next(steps)
            while True:
                response = self.gate.upstream.pool.send(step.request)
                if not (step.stream and response.is_success):
                    response.read()
                step = steps.send(response)
        except StopIteration as end:
            answer: httpx.Response = end.value
            return answer

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await request.aread()
        steps = self.gate.conduct(request, self.bounds)
        try:
            step = next(steps)
            while True:
                response = await self.gate.upstream.pool.asend(step.request)
                if not (step.stream and response.is_success):
                    await response.aread()
                step = steps.send(response)
        except StopIteration as end:
            answer: httpx.Response = end.value
            return answer

    def note_refusal(self, refusal: Refused, operation: str) -> None:
        self.gate.recorder.refused(refusal, operation, self.bounds)
