"""A scripted model and a settable clock, for Fondly's tests and for yours."""

from fondly.models.chat import ChatRequest, Finished, ToolRequest, Usage
from fondly.testing.clock import SettableClock
from fondly.testing.scripted import Gate, ScriptedModel

__all__ = ["ChatRequest", "Finished", "Gate", "ScriptedModel", "SettableClock", "ToolRequest", "Usage"]
