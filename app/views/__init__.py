"""What reads estimators: summaries, search, tables, gauges, history and events."""
