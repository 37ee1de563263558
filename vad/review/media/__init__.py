"""Reads source footage for review: stills, clips and streams for the browser."""
