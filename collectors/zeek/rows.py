"""The columns of the Zeek package's logs, and the records that they stand for."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from corrobot.collectors.table import Table
from corrobot.collectors.traffic import (
    Blindness,
    BlindSpot,
    ControlCall,
    Effect,
    Flow,
    GraphChange,
    Notice,
    NoticeKind,
    Role,
    StreamSlice,
    Traffic,
)

MAX_NAMED_WRITERS = 100_000
LAST_SECOND = 9e9  # in the year 2255: a later stamp is in milliseconds, or would not fit 64 bits

Count = Annotated[int, Meta(ge=0)]
Seconds = Annotated[float, Meta(ge=-LAST_SECOND, le=LAST_SECOND)]


class Row(Struct, kw_only=True, omit_defaults=True, gc=False):
    """A line of any of the logs. Columns that a site has added are ignored."""

    ts: float | str
    ruid: str
    uid: str = ""
    proto: Literal["tcp", "udp", ""] = ""
    src: str
    src_port: Count = 0
    src_mac: str = ""
    dst: str = ""
    dst_port: Count = 0
    dst_mac: str = ""
    protocol: str = ""
    domain: Count | None = None
    node: str = ""
    topic: str = ""
    msg_type: str = ""
    # ros_stream
    writer: str | None = None
    duration: Annotated[float, Meta(ge=0, le=86_400)] = 0.0
    messages: Count = 0
    bytes: Count = 0
    published: Count = 0
    spacing_mean: Seconds | None = None
    spacing_max: Seconds | None = None
    delay_mean: Seconds | None = None
    delay_max: Seconds | None = None
    gaps: Count = 0
    repeats: Count = 0
    encrypted: bool = False
    # ros_graph
    role: Role | None = None
    present: bool = False
    endpoint: str = ""
    # ros_call
    effect: Effect | None = None
    method: str = ""
    # ros_notice
    kind: NoticeKind | None = None
    msg: str = ""
    victim: str = ""
    # ros_blind
    reason: Blindness | None = None
    detail: str = ""
    # Only in recordings, which keep both clocks to the nanosecond.
    version: Literal[1] | None = None
    seen_ns: Count | None = None
    time_ns: Count | None = None


def nanoseconds(stamp: float | str) -> int:
    """Read a time in any of Zeek's styles: epoch seconds, epoch milliseconds or ISO 8601."""
    if isinstance(stamp, str):
        try:
            stamp = float(stamp)
        except ValueError:
            moment = datetime.fromisoformat(str(stamp))
            stamp = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    if not 0 <= stamp < LAST_SECOND * 1000:
        raise ValueError(f"{stamp} is not a time")
    return round(stamp * (1e6 if stamp < LAST_SECOND else 1e3)) * 1000


def to_record(row: Row, arrival: int | None = None) -> Traffic | BlindSpot:
    """Raises ValueError for a row that fits none of the logs."""
    seen = nanoseconds(row.ts) if row.seen_ns is None else row.seen_ns
    flow = Flow(
        source=row.src,
        destination=row.dst,
        source_port=row.src_port,
        destination_port=row.dst_port,
        source_mac=row.src_mac,
        destination_mac=row.dst_mac,
        transport=row.proto,
        uid=row.uid,
    )
    if row.reason is not None:
        return BlindSpot(seen=seen, flow=flow, protocol=row.protocol, reason=row.reason, detail=row.detail)
    time = row.time_ns if arrival is None else arrival
    common: dict[str, Any] = {
        "time": seen + round(row.duration * 1e9) if time is None else time,
        "seen": seen,
        "flow": flow,
        "protocol": row.protocol,
        "topic": row.topic,
        "node": row.node,
        "domain": row.domain,
    }
    if row.writer is not None:
        return StreamSlice(
            **common,
            duration=row.duration,
            writer=row.writer,
            type=row.msg_type,
            messages=row.messages,
            bytes=row.bytes,
            published=row.published,
            spacing_mean=row.spacing_mean,
            spacing_max=row.spacing_max,
            delay_mean=row.delay_mean,
            delay_max=row.delay_max,
            gaps=row.gaps,
            repeats=row.repeats,
            encrypted=row.encrypted,
        )
    if row.role is not None:
        return GraphChange(
            **common, role=row.role, present=row.present, type=row.msg_type, endpoint=row.endpoint
        )
    if row.effect is not None:
        return ControlCall(**common, method=row.method, effect=row.effect)
    if row.kind is not None:
        return Notice(**common, kind=row.kind, message=row.msg, victim=row.victim)
    raise ValueError("the columns are those of none of the ros_ logs")


def to_row(record: Traffic, ruid: str) -> Row:
    columns = structs.asdict(record)
    flow = columns.pop("flow")
    for field, column in ("type", "msg_type"), ("message", "msg"), ("seen", "seen_ns"), ("time", "time_ns"):
        if field in columns:
            columns[column] = columns.pop(field)
    return Row(
        **columns,
        version=1,
        ts=record.seen / 1e9,
        ruid=ruid,
        uid=flow.uid,
        proto=flow.transport,
        src=flow.source,
        src_port=flow.source_port,
        src_mac=flow.source_mac,
        dst=flow.destination,
        dst_port=flow.destination_port,
        dst_mac=flow.destination_mac,
    )


class WriterNames:
    """Names travel only when a stream begins, so a restarted Zeek lacks those that it gave before."""

    def __init__(self) -> None:
        self._named: Table[str, StreamSlice] = Table(MAX_NAMED_WRITERS)

    def restore(self, record: Traffic) -> Traffic:
        if not isinstance(record, StreamSlice):
            return record
        if not record.topic:
            known = self._named.get(record.writer)
            if known is None:
                return record
            record = structs.replace(
                record, topic=known.topic, type=known.type, node=known.node, domain=known.domain
            )
        return self._named.put(record.writer, record)
