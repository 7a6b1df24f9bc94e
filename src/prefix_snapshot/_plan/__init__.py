"""The audit's plan: finds the agents in a log, and for each the repairs that lower its bill in a replay."""
