"""What can be asked of a state: summaries, predictions, scores and decisions."""
