"""The price of a change: the same traffic is billed under the old prefixes and the new, and the bills are compared."""
