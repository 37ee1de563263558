"""Videos and labels that exist only as records."""

from vad.labels.records import LabelledSpan, LabelledVideo, VideoRef


def video(path, duration_s=100.0, content=None, **more):
    return VideoRef(path, path, f"/mnt/archive/{path}", content or path, duration_s, 30.0, **more)


def labelled(path, label, spans=(), group=None, split=None, **more):
    its_spans = tuple(LabelledSpan(*span, label) for span in spans)
    return LabelledVideo(video(path, **more), label, its_spans, group, split)
