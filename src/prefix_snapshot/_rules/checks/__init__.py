"""One module for each rule that the engine runs. The catalog finds them by itself."""
