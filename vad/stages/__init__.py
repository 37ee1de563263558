"""The parts joined to the store, with no Ray."""
