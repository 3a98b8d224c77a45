"""One file for each kind of DATA."""
