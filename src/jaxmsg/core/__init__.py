"""What every layer shares: settings, errors, files, batching and the interface of a trainer."""
