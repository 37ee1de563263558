"""Fits detectors to a frozen encoder's vectors: arrays in, arrays out."""
