"""What every package uses: errors, options, the registry, seeds and progress."""
