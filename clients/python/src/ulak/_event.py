"""An event to publish, and the stack's rules for one. `clients/cases/outbox.json` holds the two together."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from . import _json

_MAX_DATA_BYTES = 256 * 1024
_MAX_VERSION = 2**32 - 1
_MAX_SEQUENCE = 2**53 - 1
_MAX_DELAY = timedelta(days=30)

_NAME = re.compile(r"[A-Za-z0-9_:-]{1,128}")
_NAME_RULE = "must be 1 to 128 of A-Z a-z 0-9 _ : -"
_CHANNEL = re.compile(r"[A-Za-z0-9_.:-]{1,128}")
_TRACEPARENT = re.compile(r"[0-9A-Fa-f]{2}-[!-~]{52,200}")
_TIME = re.compile(
    r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})[T ]([0-9]{1,2}):([0-9]{1,2}):([0-5]?[0-9]|60)(?:\.[0-9]+)?"
    r" *(?:Z|UTC|([+-])([01][0-9]|2[0-3]):?([0-5][0-9]))",
    re.IGNORECASE,
)
# Unicode's White_Space, which is what the stack trims. `str.strip` takes four control characters more.
_WHITE_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


@dataclass(frozen=True, kw_only=True)
class Event:
    """One event for a customer. The fields are those of an outbox row."""

    tenant: str
    """Your name for the customer, or `*` for all."""
    id: str
    """Published once per tenant. Derive it from what happened, and code that runs twice sends once."""
    type: str
    """`resource.action`, such as `order.shipped`."""
    data: Any
    """Up to 256 KiB as JSON. A `JsonText` is sent byte for byte."""
    version: int | None = None
    occurred_at: datetime | str | None = None
    subject: str | None = None
    """The resource that `sequence` counts for, such as an order number."""
    sequence: int | Decimal | None = None
    """Your own counter for the subject, such as its row's version."""
    webhook_url: str | None = None
    channels: Collection[str] | None = None
    tags: Collection[str] | None = None
    deliver_at: datetime | str | None = None
    """Up to 30 days ahead."""
    variants: Mapping[int, Any] | None = None
    """The data in other versions, by version."""
    traceparent: str | None = None
    """The W3C trace context that the event joins, such as a message's. A malformed one is ignored."""


class InvalidEvent(ValueError):
    """An event breaks a rule, so nothing was written."""

    def __init__(self, field: str, reason: str) -> None:
        super().__init__(field, reason)
        self.field = field
        self.reason = reason

    def __str__(self) -> str:
        return f"{self.field}: {self.reason}"


Row = dict[str, str | int | list[str]]


def to_row(event: Event, *, needs_sequence: bool = True) -> Row:
    """The attributes that the event has, with `data` and `variants` as JSON text.

    Only the API can number a subject's events, so only there may `needs_sequence` be false.
    """
    _require(event.tenant == "*" or _is_name(event.tenant), "tenant", _NAME_RULE)
    _require(_is_name(event.id), "id", _NAME_RULE)
    _require(
        isinstance(event.type, str) and len(event.type) <= 128 and all(map(_is_name, event.type.split("."))),
        "type",
        "must be up to 128 of A-Z a-z 0-9 _ : - with dots between the parts, such as order.shipped",
    )
    webhook_url = _text("webhook_url", event.webhook_url, 2048)
    _require(
        not (webhook_url and event.tenant == "*"),
        "webhook_url",
        "cannot be used in a broadcast, which has no tenant's secret to sign with",
    )
    subject = _text("subject", event.subject, 512)
    sequence = _number("sequence", event.sequence, 0, _MAX_SEQUENCE)
    _require(not (needs_sequence and subject and sequence is None), "sequence", "is required with a subject")
    version = _number("version", event.version, 1, _MAX_VERSION)
    data = _as_json("data", event.data)
    room = _MAX_DATA_BYTES - _size("data", data)
    _require(room >= 0, "data", f"is over the limit of 256 KiB ({_MAX_DATA_BYTES} bytes)")
    row = {
        "tenant": event.tenant,
        "id": event.id,
        "type": event.type,
        "data": data,
        "version": version,
        "occurred_at": _time("occurred_at", event.occurred_at),
        "subject": subject,
        "sequence": sequence,
        "webhook_url": webhook_url,
        "channels": _channels(event.channels),
        "tags": _tags(event.tags),
        "variants": _variants(event.variants, version or 1, room),
        "deliver_at": _deliver_at(event.deliver_at),
        "traceparent": _traceparent(event.traceparent),
    }
    return {name: value for name, value in row.items() if isinstance(value, str | int | list)}


def _require(holds: bool, field: str, reason: str) -> None:
    if not holds:
        raise InvalidEvent(field, reason)


def _is_name(text: object) -> bool:
    return isinstance(text, str) and _NAME.fullmatch(text) is not None


def _size(field: str, text: str) -> int:
    try:
        return len(text.encode())
    except UnicodeEncodeError:
        raise InvalidEvent(field, "has half of a surrogate pair") from None


def _text(field: str, text: object, limit: int) -> str | None:
    if text is None or text == "":
        return None
    if not isinstance(text, str):
        raise InvalidEvent(field, "must be a string")
    _require(_size(field, text) <= limit, field, f"is over the limit of {limit} bytes")
    return text


def _number(field: str, number: object, least: int, most: int) -> int | None:
    if number is None:
        return None
    is_whole_decimal = isinstance(number, Decimal) and number == number.to_integral_value()
    if isinstance(number, int | Decimal) and (type(number) is int or is_whole_decimal) and least <= number <= most:
        return int(number)
    raise InvalidEvent(field, f"must be a whole number from {least} to {most}")


def _as_json(field: str, value: Any) -> str:
    try:
        return _json.dumps(value)
    except (TypeError, ValueError) as error:
        raise InvalidEvent(field, f"is not JSON: {error}") from None
    except RecursionError:
        raise InvalidEvent(field, "is nested too deeply, or contains itself") from None


def _time(field: str, time: datetime | str | None) -> str | None:
    text = _text(field, time.isoformat() if isinstance(time, datetime) else time, 128)
    if text:
        _instant(field, text)
    return text


def _instant(field: str, text: str) -> datetime:
    refusal = InvalidEvent(field, "must be an RFC 3339 time with a zone, such as 2026-01-31T09:30:00Z")
    found = _TIME.fullmatch(text.strip(_WHITE_SPACE))
    if not found:
        raise refusal
    year, month, day, hour, minute, second = map(int, found.groups()[:6])
    sign, offset_hours, offset_minutes = found.groups("0")[6:]
    offset = timedelta(hours=int(offset_hours), minutes=int(offset_minutes))
    try:
        # The seconds are added, because `datetime` has no leap second.
        local = datetime(year, month, day, hour, minute, tzinfo=UTC) + timedelta(seconds=second)
        return local + offset if sign == "-" else local - offset
    except (ValueError, OverflowError):
        raise refusal from None


def _deliver_at(time: datetime | str | None) -> str | None:
    text = _time("deliver_at", time)
    if text and _instant("deliver_at", text) > datetime.now(UTC) + _MAX_DELAY:
        raise InvalidEvent("deliver_at", "must be at most 30 days ahead")
    return text


def _traceparent(given: object) -> str | None:
    text = given.strip() if isinstance(given, str) else ""
    return text if _TRACEPARENT.fullmatch(text) else None


def _distinct(field: str, given: Collection[str], limit: int) -> set[str]:
    # A string is a collection of strings too, and each of its letters would pass for a name.
    is_list = isinstance(given, Collection) and not isinstance(given, str | Mapping)
    _require(is_list and all(isinstance(text, str) for text in given), field, "must be a list of strings")
    trimmed = {text.strip(_WHITE_SPACE) for text in given}
    _require(len(trimmed) <= limit, field, f"are over the limit of {limit}")
    return trimmed


def _channels(given: Collection[str] | None) -> list[str] | None:
    if not given:
        return None
    for name in _distinct("channels", given, 10):
        is_channel = _CHANNEL.fullmatch(name) is not None and name.strip(".") != ""
        _require(is_channel, "channels", "each must be 1 to 128 of A-Z a-z 0-9 _ . : -")
    return list(given)


def _tags(given: Collection[str] | None) -> list[str] | None:
    if not given:
        return None
    for tag in _distinct("tags", given, 5):
        _require(1 <= _size("tags", tag) <= 512, "tags", "each must be 1 to 512 bytes, and not blank")
    return list(given)


def _variants(given: Mapping[int, Any] | None, own_version: int, room: int) -> str | None:
    if not given:
        return None
    _require(isinstance(given, Mapping), "variants", "must map versions to data")
    _require(len(given) <= 10, "variants", "are over the limit of 10")
    by_version = {}
    for key, data in given.items():
        is_version = re.fullmatch("[1-9][0-9]{0,9}", str(key)) is not None and int(key) <= _MAX_VERSION
        _require(is_version, "variants", f"each key must be a version from 1 to {_MAX_VERSION}")
        _require(int(key) != own_version, "variants", f"must not repeat the event's own version, {own_version}")
        _require(int(key) not in by_version, "variants", f"have version {key} twice")
        by_version[int(key)] = data
    text = _as_json("variants", {version: by_version[version] for version in sorted(by_version)})
    _require(_size("variants", text) <= room, "variants", "are over the limit of 256 KiB, together with the data")
    return text
