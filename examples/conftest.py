# It has a configuration and a store of its own.
collect_ignore = ["fakes"]
