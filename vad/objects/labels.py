"""The kinds of object that vad tells apart."""

PERSON, VEHICLE, ANIMAL, ITEM = "person", "vehicle", "animal", "item"
UNKNOWN = "unknown"  # A solid mover that the model could not name.
LABELS = (PERSON, VEHICLE, ANIMAL, ITEM, UNKNOWN)
