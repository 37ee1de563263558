"""Videos and labels that exist only as records."""

from vad.labels.records import Labelled, Span, Video


def video(path, duration_s=100.0, content=None, **more):
    return Video(path, path, f"/mnt/archive/{path}", content or path, duration_s, 30.0, **more)


def labelled(path, label, spans=(), group=None, split=None, **more):
    its_spans = tuple(Span(*span, label) for span in spans)
    return Labelled(video(path, **more), label, its_spans, group, split)
