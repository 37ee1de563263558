from vad.detectors.fitting.normal_examples import NormalExamples

__all__ = ["NormalExamples"]
