"""Pictures, HTML and tables."""
