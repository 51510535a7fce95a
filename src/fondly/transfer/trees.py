"""A conversation in which each edit or regenerated answer starts a branch."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fondly._base.values import Role, made_storable, parse
from fondly.conversations.types import NewMessage
from fondly.errors import InvalidInput
from fondly.transfer.dates import Dates
from fondly.transfer.types import Incoming, Report, Thread, digest


@dataclass(frozen=True)
class Node:
    parent: str | None
    role: Role | None = None
    """None for what the page didn't show."""
    text: str = ""
    time: Any = None
    is_message: bool = True


@dataclass(frozen=True)
class Tree:
    product: str
    id: str | None
    title: str | None
    time: Any
    nodes: dict[str, Node]
    current: str | None
    is_remembered: bool = True

    def messages(self, dates: Dates, place: str, report: Report, *, all_branches: bool) -> Iterator[Incoming]:
        every = self._in_order()
        wanted = every if all_branches or not every else self._branch_to(self._end(every))
        others = (self.nodes[key] for key in set(every) - set(wanted))
        report.left_out["on other branches (--all-branches takes them)"] += sum(
            bool(each.role and each.text) for each in others
        )
        thread = Thread(
            digest(self.product, self.id or [every[:2], self.time]),
            made_storable(self.title or "")[:255] or None,
            is_remembered=self.is_remembered,
        )
        time = self.time or next(filter(None, (self.nodes[key].time for key in wanted)), None)
        last_said: dict[str | None, str] = {}
        for key in wanted:
            node = self.nodes[key]
            time, follows = node.time or time, last_said.get(node.parent, "")
            last_said[key] = (node.role and node.text) or follows
            if node.role and node.text:
                created_at = dates.read(time, place) if time else None
                new = parse(NewMessage, role=node.role, content=node.text, created_at=created_at)
                yield Incoming(thread, digest(thread.key, key), new, follows=follows)
            elif node.is_message:
                report.left_out["without text" if node.role else "system, tool or hidden"] += 1

    def _in_order(self) -> list[str]:
        """Every node after its parent, and one branch after another."""
        children: dict[str | None, list[str]] = defaultdict(list)
        for key, node in self.nodes.items():
            children[node.parent if node.parent in self.nodes else None].append(key)
        ordered, waiting = [], children[None][::-1]
        while waiting:
            ordered.append(key := waiting.pop())
            waiting += sorted(children[key], key=self._time_of)[::-1]
        if len(ordered) < len(self.nodes):
            raise InvalidInput.about("mapping", "has messages that are their own ancestors")
        return ordered

    def _time_of(self, key: str) -> float:
        try:
            return float(self.nodes[key].time)
        except (TypeError, ValueError, OverflowError):
            return 0

    def _end(self, every: list[str]) -> str:
        return self.current if self.current and self.current in self.nodes else every[-1]

    def _branch_to(self, end: str) -> list[str]:
        branch = [end]
        while (parent := self.nodes[branch[-1]].parent) is not None and parent in self.nodes:
            branch.append(parent)
        return branch[::-1]
