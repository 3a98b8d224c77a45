"""What the tests share: the oracle, stand-ins, and small inputs."""
