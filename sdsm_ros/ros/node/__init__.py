"""The node: its subscriptions, threads, publishers and diagnostics."""
