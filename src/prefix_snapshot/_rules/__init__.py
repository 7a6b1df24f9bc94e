"""The rules. Each module in `checks` holds one: its id, severity and text, and the function that finds it."""
