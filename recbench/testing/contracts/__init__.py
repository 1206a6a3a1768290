"""What `check` asks of each kind of plugin."""
