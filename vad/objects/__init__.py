"""Finds people, vehicles and other objects in footage, and follows each through its visit."""
