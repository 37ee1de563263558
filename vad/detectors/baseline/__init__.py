"""The default detector's scene baselines, and the cues that score a step against them.

A cue is one kind of evidence for an anomaly, such as sudden speed. Start reading at `scorer`.
"""
