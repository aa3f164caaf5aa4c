"""Publishing through `POST /v1/events`."""

import json
import os
import random
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any, Literal

from . import _http, _json
from ._event import Event, InvalidEvent, to_row

MAX_EVENTS = 100
_MAX_REQUEST_BYTES = 1024 * 1024
_FRAME = b'{"events":[%s]}'
_MAX_WAIT_SECONDS = 10


@dataclass(frozen=True)
class Result:
    """What became of one event."""

    id: str
    outcome: Literal["accepted", "refused", "unknown"]
    """An `unknown` event may or may not be stored. Publish it again, and it is still sent once."""
    status: int | None = None
    """The HTTP status, if there was a reply."""
    code: str | None = None
    """The API's error code, such as `id_reused`."""
    detail: str | None = None


class PublishError(Exception):
    """Not every event was accepted. `results` has one entry for each event, in their order."""

    def __init__(self, results: list[Result]) -> None:
        super().__init__(results)
        self.results = results

    def __str__(self) -> str:
        failed = [result for result in self.results if result.outcome != "accepted"]
        first = failed[0]
        count = f"{len(failed)} of {len(self.results)} events were not accepted"
        return f"{count}. The first is {first.id} ({first.outcome}): {reason_of(first)}"


def reason_of(result: Result) -> str:
    return ": ".join(str(part) for part in (result.code or result.status, result.detail) if part)


def publish(
    events: Event | Iterable[Event],
    *,
    url: str | None = None,
    api_key: str | None = None,
    attempts: int = 5,
    timeout: float = 30,
) -> list[Result]:
    """Publishes any number of events, in order, and returns once Ulak has stored them all.

    Args:
        events: A `subject` needs no `sequence` here, since the API can number it.
        url: The stack's output `ApiUrl`. The default is the variable `ULAK_URL`.
        api_key: A key with the role `publisher` or more. The default is the variable `ULAK_API_KEY`.
        attempts: The most tries for an event that gets a 5xx, a 429 or no response, including the first.
        timeout: Seconds to wait for each reply.

    Raises:
        InvalidEvent: An event breaks a rule, and none was sent.
        PublishError: Some events were refused, or are not known to be stored. The others are published.
    """
    publisher = Publisher(url, api_key, attempts, timeout)
    results = publisher.send([_encode(event) for event in ([events] if isinstance(events, Event) else events)])
    if any(result.outcome != "accepted" for result in results):
        raise PublishError(results)
    return results


@dataclass
class Outgoing:
    """An event as the API takes it, and what is known of it so far."""

    id: str
    json: bytes

    def __post_init__(self) -> None:
        self.result = Result(self.id, "unknown", detail="not sent, because an earlier event could not be")


def _encode(event: Event) -> Outgoing:
    if not isinstance(event, Event):
        raise InvalidEvent("event", f"must be a ulak.Event, not {type(event).__name__}")
    row = to_row(event, needs_sequence=False)
    fields = {
        name: _json.JsonText(str(value)) if name in ("data", "variants") else value for name, value in row.items()
    }
    return Outgoing(event.id, _json.dumps(fields).encode())


class Publisher:
    def __init__(self, url: str | None, api_key: str | None, attempts: int, timeout: float) -> None:
        url = (url or os.environ.get("ULAK_URL", "")).strip()
        api_key = (api_key or os.environ.get("ULAK_API_KEY", "")).strip()
        if not re.fullmatch(r"https?://\S+", url, re.IGNORECASE):
            raise ValueError("pass url or set ULAK_URL, to an address that starts with https://")
        # The HTTP client would quote a malformed key in its error.
        if not re.fullmatch("[!-~]+", api_key):
            raise ValueError("pass api_key or set ULAK_API_KEY, to a key with no spaces or line breaks in it")
        if attempts < 1:
            raise ValueError("attempts must be at least 1")
        self._url = url.rstrip("/") + "/v1/events"
        self._api_key = api_key
        self._attempts = attempts
        self._timeout = timeout

    def send(self, events: Sequence[Outgoing]) -> list[Result]:
        for batch in _batches(events):
            self._settle(batch)
            # Going on would let a subject's later events overtake this one.
            if _unknown(batch):
                break
        return [event.result for event in events]

    def _settle(self, batch: list[Outgoing]) -> None:
        for attempt in range(1, self._attempts + 1):
            asked_wait = self._post(batch)
            batch = _unknown(batch)
            if not batch or asked_wait is None or attempt == self._attempts:
                return
            backoff = 0.1 * 2 ** min(attempt, 10) * random.uniform(0.5, 1)
            time.sleep(min(max(backoff, asked_wait), _MAX_WAIT_SECONDS))

    def _post(self, batch: list[Outgoing]) -> float | None:
        """Notes each event's result. Gives the least wait before another try, or `None` if a try would not help."""
        body = _FRAME % b",".join(event.json for event in batch)
        if len(body) > _MAX_REQUEST_BYTES:
            (event,) = batch
            event.result = Result(event.id, "refused", None, "body_too_large", "is over the API's limit of 1 MiB")
            return None
        try:
            reply = _http.request("POST", self._url, self._api_key, body, self._timeout)
        except (OSError, HTTPException) as error:
            for event in batch:
                event.result = Result(event.id, "unknown", detail=f"no response: {error}")
            return 0

        answer = _object_in(reply.body)
        asked_wait = int(reply.retry_after) if re.fullmatch("[0-9]{1,9}", reply.retry_after) else 0
        if reply.status == 200 and _answers_each(answer, batch):
            for event, entry in zip(batch, answer["results"], strict=True):
                event.result = _result(event.id, entry["status"], entry)
            return asked_wait
        if reply.status in (413, 422) and "code" in answer:
            # One event can spoil a whole request, as data that is nested too deeply does. It must fail alone.
            if len(batch) == 1:
                batch[0].result = _result(batch[0].id, reply.status, answer)
            else:
                for event in batch:
                    self._settle([event])
                    if _unknown([event]):
                        break
            return None

        # A wrong key or address is no fault of the events, so they are not refused.
        detail = answer.get("detail", "the response is not from Ulak's batch route")
        for event in batch:
            event.result = Result(event.id, "unknown", reply.status, answer.get("code"), detail)
        return asked_wait if _may_pass(reply.status) else None


def _batches(events: Sequence[Outgoing]) -> Iterator[list[Outgoing]]:
    batch: list[Outgoing] = []
    size = len(_FRAME)
    for event in events:
        if batch and (len(batch) == MAX_EVENTS or size + len(event.json) > _MAX_REQUEST_BYTES):
            yield batch
            batch = []
            size = len(_FRAME)
        batch.append(event)
        size += len(event.json) + len(",")
    if batch:
        yield batch


def _unknown(events: list[Outgoing]) -> list[Outgoing]:
    return [event for event in events if event.result.outcome == "unknown"]


def _object_in(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _answers_each(answer: dict[str, Any], batch: list[Outgoing]) -> bool:
    results = answer.get("results")
    if not isinstance(results, list) or len(results) != len(batch):
        return False
    return all(isinstance(entry, dict) and isinstance(entry.get("status"), int) for entry in results)


def _may_pass(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def _result(event_id: str, status: int, entry: dict[str, Any]) -> Result:
    if status == 202:
        return Result(event_id, "accepted", status)
    is_refused = status >= 400 and not _may_pass(status)
    return Result(event_id, "refused" if is_refused else "unknown", status, entry.get("code"), entry.get("detail"))
