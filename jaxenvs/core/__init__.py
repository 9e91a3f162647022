"""What every family shares: the registry, autoreset, rollouts, batching and input checks."""
