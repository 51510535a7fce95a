"""How feeling moves through a conversation."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Protocol

import numpy as np

from fondly._base.values import Emotion, Role
from fondly.recall.emotion.families import AROUSAL, VALENCE, Locate, feeling, listed_family
from fondly.recall.types import EmotionPoint, Trajectory


class MessageWithEmotions(Protocol):
    @property
    def id(self) -> str: ...
    @property
    def seq(self) -> int: ...
    @property
    def role(self) -> Role: ...
    @property
    def created_at(self) -> datetime: ...
    @property
    def emotions(self) -> Sequence[Emotion]: ...


def trajectory(messages: Iterable[MessageWithEmotions], locate: Locate = listed_family) -> Trajectory:
    """With `Recall.locate` as `locate`, labels that aren't listed are placed too."""
    points = [_point(message, locate) for message in messages]
    if len(points) < 2:
        return Trajectory(points=points, trend=0.0, volatility=0.0)
    valences = np.array([point.valence for point in points])
    slope = np.polyfit(np.arange(len(points)), valences, 1)[0]
    swing = np.abs(np.diff(valences)).mean()
    return Trajectory(points=points, trend=round(float(slope), 4), volatility=round(float(swing), 4))


def _point(message: MessageWithEmotions, locate: Locate) -> EmotionPoint:
    intensities = feeling(message.emotions, locate)
    # The families are averaged, and the strongest says how far from neutral the whole is.
    weights = intensities * intensities.max() / max(float(intensities.sum()), 1e-9)
    return EmotionPoint(
        message_id=message.id,
        seq=message.seq,
        role=message.role,
        created_at=message.created_at,
        labels=[emotion.label for emotion in message.emotions],
        emotions=list(message.emotions),
        valence=round(float(weights @ VALENCE), 3),
        arousal=round(float(weights @ AROUSAL), 3),
    )
