"""What is remembered between frames: earlier sweeps, aligned, vetted and merged."""
