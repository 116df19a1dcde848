"""A client of the legacy wire that shares nothing with the daemon, so that the two cannot share a mistake."""
