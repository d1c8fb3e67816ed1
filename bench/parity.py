"""Before anything is timed: do the servers return the same data?"""

from datetime import datetime

from .process import BenchError
from .server import Server
from .workloads import Answer, Workload

CALLS_COMPARED = 200


def check(workload: Workload, servers: list[Server]) -> None:
    """Compares every field, and notes each call's answer for the checks under load."""
    reference, *others = servers
    for call in workload.calls[:CALLS_COMPARED]:
        tickets = reference.ask(call)
        for other in others:
            ours, theirs = _plain(tickets), _plain(other.ask(call))
            if ours != theirs:
                raise BenchError(f"{call.arguments} differs.\n{reference.name}: {ours}\n{other.name}: {theirs}")
        answer = Answer(tickets[0]["id"] if tickets else "", len(tickets))
        if call.answer not in (None, answer):
            raise BenchError(f"{call.arguments} should give {call.answer}, not {answer}")
        call.answer = answer
    if not any(call.answer and call.answer.rows for call in workload.calls):
        raise BenchError(f"no call of {workload.name} finds a ticket")


def _plain(value: object, name: str = "") -> object:
    """Evens out spelling only: null or absent, and `Z` or `+00:00`."""
    if isinstance(value, dict):
        return {key: _plain(item, key) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, str) and name.endswith("_at"):
        return datetime.fromisoformat(value)
    return value
