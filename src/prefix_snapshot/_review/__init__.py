"""What a pull request or a commit did to the stores, as the gate and the log show it."""
