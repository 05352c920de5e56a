"""One attempt at a request, written once as coroutines over a backend that either blocks or awaits."""
