"""Which server is the primary for each shard, and whether it still is."""

import asyncio
import random
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from redis.exceptions import ResponseError

from app.store.redis.layout import SHARD_SLOTS
from app.store.redis.node import Fault, Misconfigured, Node, Refused, as_mapping, pack
from app.store.redis.url import Address, Location

SILENT_SECONDS = 3
"""A server that has not answered for so long counts as down. Replicas report, and Sentinels ping, every second."""
_SURVEY_SECONDS = 0.5
_REFRESH_WAIT_SECONDS = 0.25
_SENTINEL_POLL_SECONDS = 0.1
_MEMBERS_ASKED = 5


class Topology:
    """A standalone server, which owns everything."""

    fails_over = False
    _node_mode = "standalone"

    def __init__(self, location: Location, slots: Sequence[int]) -> None:
        self.owners = [location.addresses[0]] * len(slots)
        """The primary for each of `slots`."""
        self._location, self._slots = location, slots
        self._nodes: dict[Address, Node] = {}
        self._refreshing: asyncio.Task[None] | None = None
        self._asking: set[asyncio.Task[None]] = set()
        self._silent_until: dict[Address, float] = {}

    def node(self, address: Address) -> Node:
        if address not in self._nodes:
            self._nodes[address] = Node(address, self._node_mode, self._location.login, self._location.tls)
        return self._nodes[address]

    async def open(self, seconds: float) -> None:
        await self.discover(seconds)

    async def discover(self, seconds: float) -> None:
        """Bring `owners` up to date, or raise a `Fault`."""

    async def doubt(self, primary: Address, *, needs_majority: bool) -> str | None:
        """Why `primary` may be deposed or about to be, by answers given from now on. None confirms it."""
        return None

    async def refresh(self) -> None:
        """Look again, waiting only briefly. Callers share one search, which goes on without them."""
        if not self._refreshing or self._refreshing.done():
            self._refreshing = asyncio.create_task(self._discover_quietly())
        await asyncio.wait([self._refreshing], timeout=_REFRESH_WAIT_SECONDS)

    async def close(self) -> None:
        await cancel([self._refreshing, *self._asking])
        await _retire(self._nodes)

    async def _discover_quietly(self) -> None:
        with suppress(Fault):
            await self.discover(_SURVEY_SECONDS)

    async def _ask_each(self, nodes: Iterable[Node], questions: Sequence[bytes]) -> dict[Address, list[Any]]:
        """The replies of those that answer. One that has just failed to is asked again, but not waited for."""
        answers, now = {}, time.monotonic()

        async def ask(node: Node) -> None:
            try:
                answers[node.address] = await _ask(node, questions, _SURVEY_SECONDS)
                self._silent_until.pop(node.address, None)
            except Fault:
                self._silent_until[node.address] = time.monotonic() + 2 * _SURVEY_SECONDS

        tasks = {asyncio.create_task(ask(node)): node.address for node in nodes}
        for task in tasks:
            self._asking.add(task)
            task.add_done_callback(self._asking.discard)
        await asyncio.wait([task for task, at in tasks.items() if self._silent_until.get(at, 0) < now] or tasks)
        return dict(answers)


class _Member(NamedTuple):
    """A line of CLUSTER NODES."""

    address: Address
    flags: set[str]
    follows: str
    has_slots: bool


class ClusterTopology(Topology):
    """A Cluster, whose nodes tell which of them owns each slot."""

    fails_over = True
    _node_mode = "cluster"

    def __init__(self, location: Location, slots: Sequence[int]) -> None:
        super().__init__(location, slots)
        self._members: dict[str, Address] = {}

    async def discover(self, seconds: float) -> None:
        nodes = [self.node(address) for address in {*self._location.addresses, *_some(self._members.values())}]
        await _survey(nodes, [pack(b"CLUSTER", b"SLOTS")], seconds, self._adopt)

    async def doubt(self, primary: Address, *, needs_majority: bool) -> str | None:
        """Asks its replicas, which are the first to know that they have taken over, and a few other primaries."""
        own_view = (await self._views([primary])).get(primary)
        if not own_view:
            return "it does not answer CLUSTER NODES"
        [(its_id, itself)] = [(key, member) for key, member in own_view.items() if "myself" in member.flags]
        if "master" not in itself.flags:
            return "it has become a replica"
        replicas = [member.address for member in own_view.values() if member.follows == its_id]
        if not replicas:
            return None
        voters = _some(member.address for member in own_view.values() if member.has_slots and member is not itself)
        views = await self._views([*replicas, *voters])
        agreeing = {
            address
            for address, view in views.items()
            if (seen := view.get(its_id)) and "master" in seen.flags and seen.has_slots >= itself.has_slots
        }
        if views.keys() - agreeing:
            return "a failover is under way"
        votes = 1 + sum(voter in views and not views[voter][its_id].flags & {"fail", "fail?"} for voter in voters)
        return _minority(votes, 1 + len(voters), "primaries asked") if needs_majority else None

    async def _views(self, addresses: Iterable[Address]) -> dict[Address, dict[str, _Member]]:
        """What each node that answers knows of the members, by their ids."""
        answers = await self._ask_each(map(self.node, addresses), [pack(b"CLUSTER", b"NODES")])
        return {at: dict(map(self._member, text.decode().splitlines())) for at, [text] in answers.items()}

    def _member(self, line: str) -> tuple[str, _Member]:
        member_id, endpoint, flags, follows, _, _, _, _, *slots = line.split()
        host, _, port = endpoint.partition("@")[0].rpartition(":")
        # CLUSTER SLOTS has the name that clients should use, but leaves out some replicas.
        address = self._members.get(member_id) or Address(host, int(port))
        return member_id, _Member(address, set(flags.split(",")), follows, any(slot[0] != "[" for slot in slots))

    def _adopt(self, node: Node, replies: list[Any]) -> bool:
        """Take the owners from one node's view. Any will do, since MOVED corrects an old one."""
        [ranges] = replies
        if not ranges:
            raise Refused(f"the Cluster of {node.address} has no slots assigned")
        self._members = {}
        for first, last, *servers in ranges:
            addresses = [Address((host or b"").decode() or node.address.host, port) for host, port, *_ in servers]
            self._members |= zip((server[2].decode() for server in servers), addresses, strict=True)
            for shard, slot in enumerate(self._slots):
                if first <= slot <= last:
                    self.owners[shard] = addresses[0]
        return True


class _SentinelView:
    """What one Sentinel says of the primary."""

    # MASTER gives the new address only at the end of a failover; the other command gives it from the promotion on.
    QUESTIONS = (b"MASTER", b"GET-MASTER-ADDR-BY-NAME")

    def __init__(self, replies: list[Any]) -> None:
        state, (host, port) = as_mapping(replies[0]), replies[1]
        flags = state[b"flags"].split(b",")
        has_promoted = (state[b"ip"], state[b"port"]) != (host, port)
        self.primary = Address(host.decode(), int(port))
        self.epoch = int(state[b"config-epoch"])
        self.sentinels = 1 + int(state[b"num-other-sentinels"])
        self.is_deposing = b"failover_in_progress" in flags and not has_promoted
        is_heard = b"s_down" not in flags and int(state[b"last-ok-ping-reply"]) < 1000 * SILENT_SECONDS
        self.is_alive = has_promoted or is_heard


class SentinelTopology(Topology):
    """A primary that Sentinels watch. They are asked all the time, as a deposed primary is told only seconds later."""

    fails_over = True

    def __init__(self, location: Location, slots: Sequence[int]) -> None:
        super().__init__(location, slots)
        self._sentinels: dict[Address, Node] = {}
        self._peers: set[Address] = set()
        """The Sentinels that the URL leaves out."""
        self._epoch = -1
        self._watching: asyncio.Task[None] | None = None

    async def open(self, seconds: float) -> None:
        await super().open(seconds)
        self._watching = asyncio.create_task(self._watch())

    async def close(self) -> None:
        await cancel([self._watching])
        await super().close()
        await _retire(self._sentinels)

    async def _watch(self) -> None:
        while True:
            await asyncio.sleep(_SENTINEL_POLL_SECONDS)
            await self.refresh()

    async def discover(self, seconds: float) -> None:
        views: list[_SentinelView] = []
        named = set(self._location.addresses)

        def adopt(_: Node, replies: list[Any]) -> bool:
            views.append(_SentinelView(replies))
            epoch, primary = max((view.epoch, view.primary) for view in views)
            # A Sentinel that missed a failover must not lead back to the old primary. Epochs fall only when all
            # Sentinels were set up anew.
            if epoch >= self._epoch or len(views) == len(named):
                self._epoch, self.owners = epoch, [primary] * len(self._slots)
            return False

        await _survey(map(self._sentinel, named), self._questions(), seconds, adopt)
        for address in self._nodes.keys() - {self.owners[0]}:
            await self._nodes.pop(address).retire()

    async def doubt(self, primary: Address, *, needs_majority: bool) -> str | None:
        """Asks every Sentinel, since a planned failover is known only to the one that runs it."""
        peers = self._peers
        views = await self._views()
        if self._peers - peers:
            views = await self._views()
        if not views:
            return "no Sentinel answers" if needs_majority else None
        epoch = max(self._epoch, *(view.epoch for view in views))
        newest = [view for view in views if view.epoch == epoch]
        if any(view.is_deposing for view in views) or (newest and all(view.primary != primary for view in newest)):
            return "a failover is under way"
        sentinels = max(view.sentinels for view in views)
        return _minority(sum(view.is_alive for view in newest), sentinels, "Sentinels") if needs_majority else None

    async def _views(self) -> list[_SentinelView]:
        """The view of each Sentinel that answers, once however many addresses it has. Also brings peers up to date."""
        named = set(self._location.addresses)
        questions = [*self._questions(b"SENTINELS"), pack(b"SENTINEL", b"MYID")]
        answers = await self._ask_each(map(self._sentinel, named | self._peers), questions)
        named_ids = {answers[address][-1] for address in named & answers.keys()}
        others = [as_mapping(other) for *_, others, _ in answers.values() for other in others]
        if answers:
            peers = {Address(at[b"ip"].decode(), int(at[b"port"])) for at in others if at[b"runid"] not in named_ids}
            self._peers = (peers | answers.keys()) - named
        return list({replies[-1]: _SentinelView(replies) for replies in answers.values()}.values())

    def _questions(self, *more: bytes) -> list[bytes]:
        return [pack(b"SENTINEL", each, self._location.service.encode()) for each in (*_SentinelView.QUESTIONS, *more)]

    def _sentinel(self, address: Address) -> Node:
        if address not in self._sentinels:
            self._sentinels[address] = Node(address, "sentinel", self._location.sentinel_login, self._location.tls)
        return self._sentinels[address]


def topology_of(location: Location, slots: Sequence[int] = SHARD_SLOTS) -> Topology:
    sort = {"standalone": Topology, "cluster": ClusterTopology, "sentinel": SentinelTopology}[location.mode]
    return sort(location, slots)


async def cancel(tasks: Iterable[asyncio.Task[None] | None]) -> None:
    running = [task for task in tasks if task and task.cancel()]
    if running:
        await asyncio.wait(running)


async def _retire(nodes: dict[Address, Node]) -> None:
    while nodes:
        await nodes.popitem()[1].retire()


def _some(addresses: Iterable[Address]) -> list[Address]:
    everyone = list(addresses)
    return random.sample(everyone, min(len(everyone), _MEMBERS_ASKED))


def _minority(votes: int, voters: int, who: str) -> str | None:
    return None if 2 * votes > voters else f"only {votes} of the {voters} {who} confirm it"


async def _ask(node: Node, questions: Sequence[bytes], seconds: float) -> list[Any]:
    replies = await node.send(questions, seconds)
    for reply in replies:
        if isinstance(reply, ResponseError):
            kind = Refused if reply.status_code == "BUSY" else Misconfigured
            raise kind(f"Redis at {node.address} will not name the primaries: {reply}")
    return replies


async def _survey(
    nodes: Iterable[Node], questions: Sequence[bytes], seconds: float, adopt: Callable[[Node, list[Any]], bool]
) -> None:
    """Ask all at once, so that a silent node delays no answer, until `adopt` has enough. Raises if none answers."""
    faults: list[Fault] = []

    async def ask(node: Node) -> None:
        try:
            if adopt(node, await _ask(node, questions, seconds)):
                for other in set(tasks) - {asyncio.current_task()}:
                    other.cancel()
        except Fault as fault:
            faults.append(fault)

    tasks = [asyncio.create_task(ask(node)) for node in nodes]
    try:
        await asyncio.wait(tasks)
    finally:
        await cancel(tasks)
    if len(faults) == len(tasks):
        raise next((fault for fault in faults if isinstance(fault, Misconfigured)), faults[0])
