"""What cache misses cost over a production log, and why."""
