"""What the household world and the bridge to Unity share: configuration, tasks and actions."""
