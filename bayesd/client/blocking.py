"""How a call that is written once, as a coroutine, becomes a plain method of `Client` too.

`Client`'s backend blocks and never suspends, so one step runs such a coroutine to its end, with no event loop.
`@call` and `@iterator` only mark a method. To a type checker they are descriptors, whose type follows the client.
"""

import sys
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypeVar, cast, overload

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def run(coroutine: Coroutine[Any, Any, Result]) -> Result:
    try:
        coroutine.send(None)
    except StopIteration as end:
        return cast(Result, end.value)
    raise RuntimeError("a call of the blocking client awaited something other than its backend")


def _iterate(items: AsyncGenerator[Result, None]) -> Generator[Result, None, None]:
    try:
        while True:
            # An event loop that runs in this thread would adopt the generator, and end it when the loop ends.
            hooks = sys.get_asyncgen_hooks()
            sys.set_asyncgen_hooks(None, None)
            try:
                item = run(items.asend(None))
            except StopAsyncIteration:
                return
            finally:
                sys.set_asyncgen_hooks(*hooks)
            yield item
    finally:
        run(items.aclose())


def _as_blocking(method: Any) -> Callable[..., Any]:
    drive = method.drive

    @wraps(method, updated=())
    def blocking(*arguments: Any, **keywords: Any) -> Any:
        return drive(method(*arguments, **keywords))

    return blocking


class Blocking:
    """The base of a class whose marked methods block."""

    def __init_subclass__(cls) -> None:
        for name in dir(cls):
            if hasattr(method := getattr(cls, name), "drive"):
                setattr(cls, name, _as_blocking(method))


if TYPE_CHECKING:

    class call(Generic[Arguments, Result]):
        def __init__(self, method: Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]) -> None: ...
        @overload
        def __get__(self, client: Blocking, owner: Any) -> Callable[Arguments, Result]: ...
        @overload
        def __get__(self, client: object, owner: Any) -> Callable[Arguments, Coroutine[Any, Any, Result]]: ...
        def __get__(self, client: object, owner: Any) -> Any: ...

    class iterator(Generic[Arguments, Result]):
        def __init__(self, method: Callable[Concatenate[Any, Arguments], AsyncGenerator[Result, None]]) -> None: ...
        @overload
        def __get__(self, client: Blocking, owner: Any) -> Callable[Arguments, Generator[Result, None, None]]: ...
        @overload
        def __get__(self, client: object, owner: Any) -> Callable[Arguments, AsyncGenerator[Result, None]]: ...
        def __get__(self, client: object, owner: Any) -> Any: ...

else:

    def call(method):
        method.drive = run
        return method

    def iterator(method):
        method.drive = _iterate
        return method
