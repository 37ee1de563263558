"""The default detector: each view's routine, and the cues that something has broken it."""
