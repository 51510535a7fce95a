"""The tools that a turn offers the model, and the running of its calls."""

from collections.abc import Sequence

from fondly.models.chat import ChatMessage, ToolRequest, ToolSpec
from fondly.relations import tool as relation_tool
from fondly.turns.ledger import Begun
from fondly.turns.prompt import tool_result
from fondly.turns.reply import Reply


class Toolbox:
    def __init__(self, begun: Begun, reply: Reply, *, small_model: bool) -> None:
        self._reply = reply
        # The embedded model records its changes after the reply instead, where they delay no word of it.
        self._keeps_relation = begun.agent.relation_enabled and not small_model
        self.specs: list[ToolSpec] = [relation_tool.SPEC] if self._keeps_relation else []

    async def run(self, requests: Sequence[ToolRequest]) -> list[ChatMessage]:
        """A result for each call, in order. A call that fails is a result too."""
        return [self._run(request) for request in requests]

    def _run(self, request: ToolRequest) -> ChatMessage:
        if not (self._keeps_relation and request.name == relation_tool.SPEC.name):
            return tool_result(request.id, None, f"There is no tool called {request.name}.")
        if self._reply.relation_change is not None:
            return tool_result(request.id, None, "One change a turn is recorded.")
        self._reply.relation_change = relation_tool.read_change(request.arguments)
        error = None if self._reply.relation_change else "The arguments don't match the tool's parameters."
        return tool_result(request.id, "Recorded.", error)
