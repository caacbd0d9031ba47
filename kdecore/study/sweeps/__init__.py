"""The one runner under every study: seeds, workers and resuming, for any trial function."""
