"""Into and out of the Message API's records."""

from collections.abc import Mapping
from typing import Any

from flwr import app
from flwr.app import ArrayRecord, MetricRecord, RecordDict
from flwr.common.constant import SType
from numpy.typing import NDArray

from strategies.replies.codec import decode, read_header
from strategies.replies.reply import Reply, quote


class Array(app.Array):  # Flower sends an object under the name of its class
    """Validated bytes. Flower's class would parse the same header again for each client."""

    def __init__(self, dtype: str, shape: tuple[int, ...], stype: str, data: bytes) -> None:
        vars(self).update(dtype=dtype, shape=shape, stype=stype, data=data)

    def numpy(self) -> NDArray[Any]:
        return decode(self.data).copy("K")


def record_of(encoded: Mapping[str, bytes], kind: type[app.Array] = app.Array) -> ArrayRecord:
    record = ArrayRecord()
    for key, data in encoded.items():
        header = read_header(data)
        record[key] = kind(header.dtype_name, header.shape, SType.NUMPY, data)
    return record


def bytes_of(arrays: Mapping[str, app.Array]) -> dict[str, bytes]:
    return {key: array.data for key, array in arrays.items()}


def reply_of(node_id: int, content: RecordDict, weight_key: str, *, training: bool) -> Reply:
    metric_records = _of_kind(MetricRecord, content)
    array_records = _of_kind(ArrayRecord, content) if training else {}
    if len(metric_records) != 1:
        return Reply(
            node_id, fault=f"{len(metric_records)} metric records; one must hold the weight"
        )
    if training and len(array_records) != 1:
        return Reply(node_id, fault=f"{len(array_records)} array records, not one")
    (metrics,) = metric_records.values()
    arrays = {key: each for record in array_records.values() for key, each in record.items()}
    return Reply(
        node_id,
        weight=metrics.get(weight_key),
        metrics=dict(metrics.items()),
        arrays=bytes_of(arrays),
        records=(*metric_records, *array_records),
        size=sum(record.count_bytes() for record in content.values()),
        fault=_foreign_format(arrays),
    )


def _of_kind[Record](kind: type[Record], content: RecordDict) -> dict[str, Record]:
    """Flower's own `metric_records` and `array_records` check every record anew."""
    return {name: record for name, record in content.items() if isinstance(record, kind)}


def _foreign_format(arrays: Mapping[str, app.Array]) -> str | None:
    for key, array in arrays.items():
        if array.stype != SType.NUMPY:
            return f"array {quote(key)} cannot be decoded from {quote(array.stype)}"
    return None
