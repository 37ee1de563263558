from vad.detectors.fitting.options import Training

__all__ = ["Training"]
