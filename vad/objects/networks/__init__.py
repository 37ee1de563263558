"""Runs object models: with ONNX Runtime on CPUs, and with torch on GPUs."""
