"""The HTTP connection. All that depends on uvicorn's internals is here."""
