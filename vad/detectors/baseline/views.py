"""Follows which of its views a camera shows, and gives the cue for tampering with the camera."""

from dataclasses import dataclass, field, replace

import numpy as np

from vad import wording
from vad.detectors.baseline.freezing import FreezeMonitor
from vad.detectors.baseline.scene import SceneBaseline
from vad.detectors.spans import ScoredSpan, last_steps
from vad.motion.frame_stats import FrameStats
from vad.motion.same_view import SceneDescriptor

MOST_VIEWS = 24
SWITCH_AFTER_S = 4.0  # A passing lorry or an infrared filter hides the view for less time.
ADAPT_S = 120.0  # A view's descriptor is a running mean over about this long.
# Leaving a view is tampering only if the view was observed for this long, and was this steady.
ESTABLISHED_S, LEAST_STEADINESS = 20.0, 0.55
ESTABLISHED_ACROSS_FILES_S = 600.0  # The time needed if the change comes between two files.
NORMAL_AFTER_ARRIVALS = 3  # Then a view is a patrol's stop, or a room with its light off.
COVERED_DETAIL = 1 / 3  # A covered camera shows less than this share of the view's detail.
DARK = 40.0  # A grey level.
RELIT_RATIO = 2.0  # A change of mode with this change of brightness is a light being switched.
TAMPERING_LOGIT, STILL_COVERED_LOGIT = 3.0, 2.0


@dataclass(eq=False)
class KnownView:
    """A scene that a camera has been pointed at, with what has been learnt of it."""

    descriptor: SceneDescriptor
    freezing: FreezeMonitor
    baseline: SceneBaseline = field(default_factory=SceneBaseline)
    watched_s: float = 0.0
    steadiness: float = 1.0  # The running mean of its frames' similarity to its descriptor.
    arrivals: int = 0  # How many times the camera has switched to it.


class CameraViews:
    """The views that one camera has shown. It is given the camera's steps in order."""

    def __init__(self, step_s: float) -> None:
        self._step_s = step_s
        self._views: list[KnownView] = []  # In the order of their last use.
        self._frame: SceneDescriptor | None = None  # Of the latest thumbnail.
        self._frame_s = 0.0  # How long that thumbnail has stood for the current view.
        self._matches = False  # Whether it shows the current view.
        self._mismatch_s = 0.0
        self._may_cut = False  # Whether the next step may show another place without tampering.
        self._covered: ScoredSpan | None = None  # What each step scores while the lens is covered.

    @property
    def current(self) -> KnownView | None:
        return self._views[-1] if self._views else None

    def start_video(self, is_dated: bool) -> None:
        """Begin the camera's next video."""
        # The files of one folder may show different places, unless a recorder has long dated them.
        watched_s = self.current.watched_s if self.current else 0.0
        self._may_cut = not is_dated or watched_s < ESTABLISHED_ACROSS_FILES_S

    def update(self, stats: FrameStats, moving_share: float) -> ScoredSpan | None:
        """Take the next step, and return a span that ends with it if there is tampering.

        `moving_share` is the share of the cells in which something moved.
        """
        if stats.thumbnail is not None:
            self._set_frame(SceneDescriptor.of(stats.thumbnail, stats.colour))
        frame = self._frame
        if frame is None:
            return None
        is_cut = self._may_cut and not self._mismatch_s and not frame.is_blank
        self._may_cut = False
        if not self._matches:
            self._mismatch_s += self._step_s
            if self._views and not is_cut and self._mismatch_s < SWITCH_AFTER_S:
                return self._covered
            steps = last_steps(self._mismatch_s, self._step_s)
            span = self._switch_view(frame, is_cut)
            return replace(span, steps=steps) if span else None
        view = self._views[-1]
        view.watched_s += self._step_s
        self._frame_s += self._step_s
        self._mismatch_s = 0.0
        return self._covered or view.freezing.update(stats.grain, moving_share, frame.brightness)

    def _set_frame(self, frame: SceneDescriptor) -> None:
        """Blend the last thumbnail into the view that it showed, and compare the new one."""
        view = self.current
        if view and self._frame and self._matches:
            share = self._frame_s / (min(view.watched_s, ADAPT_S) + self._frame_s + 1e-9)
            view.steadiness += share * (view.descriptor.similarity(self._frame) - view.steadiness)
            view.descriptor = view.descriptor.blended_with(self._frame, share)
        self._frame, self._frame_s = frame, 0.0
        self._matches = bool(view and view.descriptor.is_same_view(frame))

    def _switch_view(self, frame: SceneDescriptor, is_cut: bool) -> ScoredSpan | None:
        """Make the frame's view the current one, and return a span if the change is tampering."""
        previous = self.current
        matching = [view for view in self._views if view.descriptor.is_same_view(frame)]
        if matching:
            view = max(matching, key=lambda view: view.watched_s)
        else:
            view = KnownView(frame, FreezeMonitor(self._step_s))
        others = [other for other in self._views if other is not view]
        if len(others) >= MOST_VIEWS:  # Forget the least observed view of the older half.
            others.remove(min(others[: MOST_VIEWS // 2], key=lambda other: other.watched_s))
        self._views = [*others, view]
        self._matches, self._mismatch_s, self._covered = True, 0.0, None
        view.arrivals += 1
        if previous is None or is_cut or not _is_established(previous):
            return None
        if view.arrivals > NORMAL_AFTER_ARRIVALS or view.watched_s > previous.watched_s:
            return None
        return self._tampering(previous, frame)

    def _tampering(self, previous: KnownView, frame: SceneDescriptor) -> ScoredSpan | None:
        """The span for a change from an established view, or None if only the light changed."""
        before = previous.descriptor
        is_same_place, is_same_mode = before.is_same_place(frame), before.is_same_mode(frame)
        if is_same_place and not (is_same_mode and before.is_hidden_in(frame)):
            return None
        when = f"after {wording.duration(previous.watched_s)} of one view"
        detail, detail_before = np.quantile(frame.detail, 0.6), np.quantile(before.detail, 0.6)
        if frame.is_blank or is_same_place or detail < COVERED_DETAIL * detail_before:
            is_black = frame.is_blank and frame.brightness < DARK
            what = "the picture is blacked out" if is_black else "the camera is covered or dazzled"
            self._covered = ScoredSpan(STILL_COVERED_LOGIT, f"{what}, {when}")
            return replace(self._covered, logit=TAMPERING_LOGIT)
        dimmer, brighter = sorted([before.brightness, frame.brightness])
        if brighter > RELIT_RATIO * dimmer and not is_same_mode:
            return None
        return ScoredSpan(TAMPERING_LOGIT, f"the camera is turned or blocked, {when}")


def _is_established(view: KnownView) -> bool:
    """Whether the camera has shown this view long and steadily enough for a change to matter."""
    is_steady = view.watched_s >= ESTABLISHED_S and view.steadiness >= LEAST_STEADINESS
    return is_steady and not view.descriptor.is_blank
