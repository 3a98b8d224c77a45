"""What is put over a source: labels, thinning, hiding and odometry."""
