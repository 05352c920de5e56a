"""JSON and JSON Lines, in the shapes that senders use."""
