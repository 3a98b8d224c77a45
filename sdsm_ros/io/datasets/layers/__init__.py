"""What is put over a source: labels, thinning, odometry and earlier sweeps."""
