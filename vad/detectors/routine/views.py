"""Which of its views a camera shows now, and whether somebody has made it show another."""

from dataclasses import dataclass, field, replace

import numpy as np

from vad import wording
from vad.detectors.routine.cue import Cue
from vad.detectors.routine.habits import Habits
from vad.detectors.routine.liveness import Liveness
from vad.motion.frame_stats import FrameStats
from vad.motion.view_signature import SAME_PLACE, SceneDescriptor

MOST_VIEWS = 24
SETTLE_S = 4.0  # A lorry or an infrared filter hides the view for less.
ADAPT_S = 120.0
ESTABLISHED_S = 20.0
ESTABLISHED_ACROSS_FILES_S = 600.0
STEADY = 0.55
ROUTINE_ARRIVALS = 3  # After so many, a view is a patrol's stop or a room with its light off.
FEATURELESS = 1 / 3  # Of the view's detail.
DARK = 40.0
OTHER_LIGHT = 2.0
TAMPER_ODDS, LASTING_ODDS = 3.0, 2.0


@dataclass(eq=False)
class View:
    sight: SceneDescriptor
    habits: Habits = field(default_factory=Habits)
    liveness: Liveness = field(default_factory=Liveness)
    watched_s: float = 0.0
    steadiness: float = 1.0  # How like itself it has lately been.
    arrivals: int = 0


class Views:
    """Is shown a camera's steps in order."""

    def __init__(self) -> None:
        self._views: list[View] = []  # The one that it shows is last.
        self._sight: SceneDescriptor | None = None
        self._strange_s = self._unadapted_s = 0.0
        self._fits = self._may_cut = False
        self._blinded: Cue | None = None

    @property
    def current(self) -> View | None:
        return self._views[-1] if self._views else None

    def begin(self, is_dated: bool) -> None:
        """Files of one folder may show different places, unless a recorder has long dated them."""
        watched_s = self.current.watched_s if self.current else 0.0
        self._may_cut = not is_dated or watched_s < ESTABLISHED_ACROSS_FILES_S

    def see(self, glimpse: FrameStats, moving: float, step_s: float) -> tuple[Cue, float] | None:
        """`moving` is a share of the cells. The cue comes with how many seconds ago it began."""
        if glimpse.thumbnail is not None:
            self._look(SceneDescriptor.of(glimpse.thumbnail, glimpse.colour))
        if not (sight := self._sight):
            return None
        is_cut = self._may_cut and not self._strange_s and not sight.is_blank
        self._may_cut = False
        self._strange_s = 0.0 if self._fits else self._strange_s + step_s
        if not self._fits:
            if self._views and not is_cut and self._strange_s < SETTLE_S:
                return (self._blinded, 0.0) if self._blinded else None
            since_s, cue = self._strange_s, self._switch(sight, is_cut)
            return (cue, since_s) if cue else None
        view = self._views[-1]
        view.watched_s += step_s
        self._unadapted_s += step_s
        if self._blinded:
            return self._blinded, 0.0
        return view.liveness.see(glimpse.grain, moving, sight.brightness, step_s)

    def _look(self, sight: SceneDescriptor) -> None:
        if (view := self.current) and self._sight and self._fits:
            share = self._unadapted_s / (min(view.watched_s, ADAPT_S) + self._unadapted_s + 1e-9)
            view.steadiness += share * (view.sight.similarity(self._sight) - view.steadiness)
            view.sight = view.sight.blended_with(self._sight, share)
        self._sight, self._unadapted_s = sight, 0.0
        self._fits = bool(view and view.sight.is_same_view(sight))

    def _switch(self, sight: SceneDescriptor, is_cut: bool) -> Cue | None:
        left, known = self.current, [view for view in self._views if view.sight.is_same_view(sight)]
        view = max(known, key=lambda view: view.watched_s, default=None) or View(sight)
        others = [other for other in self._views if other is not view]
        if len(others) >= MOST_VIEWS:  # Of the older half, the least watched is forgotten.
            others.remove(min(others[: MOST_VIEWS // 2], key=lambda other: other.watched_s))
        self._views = [*others, view]
        self._fits, self._strange_s, self._blinded = True, 0.0, None
        view.arrivals += 1
        if (
            not left
            or is_cut
            or view.arrivals > ROUTINE_ARRIVALS
            or view.watched_s > left.watched_s
        ):
            return None
        if left.watched_s < ESTABLISHED_S or left.steadiness < STEADY or left.sight.is_blank:
            return None
        return self._tampering(left, sight)

    def _tampering(self, left: View, sight: SceneDescriptor) -> Cue | None:
        before, after = left.sight, f"after {wording.duration(left.watched_s)} of one view"
        is_same_place = before.similarity(sight) >= SAME_PLACE
        if is_same_place and not (before.is_hidden_in(sight) and before.is_same_mode(sight)):
            return None
        detail, former_detail = (np.quantile(each.detail, 0.6) for each in (sight, before))
        if sight.is_blank or is_same_place or detail < FEATURELESS * former_detail:
            is_black = sight.is_blank and sight.brightness < DARK
            what = "the picture is blacked out" if is_black else "the camera is covered or dazzled"
            cue = Cue(TAMPER_ODDS, f"{what}, {after}")
            self._blinded = replace(cue, odds=LASTING_ODDS)
            return cue
        dimmer, brighter = sorted([before.brightness, sight.brightness])
        is_relit = brighter > OTHER_LIGHT * dimmer and not before.is_same_mode(sight)
        return None if is_relit else Cue(TAMPER_ODDS, f"the camera is turned or blocked, {after}")
