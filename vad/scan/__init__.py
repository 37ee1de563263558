"""The driver of a scan: it plans the work, hands it to an executor and commits the results."""
