"""A method for each call of the API, by topic. `Client` and `AsyncClient` have them all.

A call is a coroutine under `@call`, or an asynchronous generator under `@iterator`. It awaits only `self._call` and
private methods, since the public ones block in `Client`.
"""
