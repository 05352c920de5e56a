"""What changes estimators: counting rows, deduplication, their lifecycle, templates and rejects."""
