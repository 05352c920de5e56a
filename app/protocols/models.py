"""Which estimator a new series gets: its template's, or else an automatic one while there is room."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial

from msgspec import Struct
from msgspec.structs import replace

from app.engine.record import Blueprint, Metadata
from app.protocols.quota import Quota
from app.protocols.series import Role, Series
from app.service import Service
from app.writes.definition import Template
from estimators.errors import BadSpecification
from estimators.model import Model, encode_specification
from estimators.schema import validate

NO_TEMPLATE = "no template matches it, and max_auto_estimators is 0"
NO_ROOM = "no template matches it, and max_auto_estimators is reached"
_EFFORT_OF_A_CHOICE = 4.0
_UNFIT = "its template's kind cannot take a counter"


@lru_cache(maxsize=256)
def with_cumulative(model: Model, cumulative: bool) -> Model:
    """The same model with that setting. Raises `BadSpecification`."""
    if model.cumulative == cumulative:
        return model
    return Model.decode(encode_specification(model.specification | {"cumulative": cumulative}))


@cache
def _automatic(is_distribution: bool) -> Template:
    definition = {"kind": "quantiles", "window": {"seconds": 300}} if is_distribution else {"kind": "time_series"}
    return validate(Template, {"match": "*", **definition})


def model_for(template: Template | None, role: Role) -> Model:
    """A series' model. Only a gauge's template says whether its values are totals. Raises `BadSpecification`."""
    model = (template or _automatic(role is Role.DISTRIBUTION)).model
    return model if role is Role.GAUGE else with_cumulative(model, role is Role.COUNTER)


class Choice(Struct, gc=False):
    """Stands for a template, and knows the tags."""

    model: Model
    metadata: Metadata

    def blueprint(self, tags: object = None) -> Blueprint:
        return self.model, self.metadata


class NewEstimators:
    """Stands for the templates during one write. `describe` gives each name's series and role, if any is asked for."""

    def __init__(
        self, service: Service, quota: Quota, describe: Callable[[], Mapping[str, tuple[Series, Role]]]
    ) -> None:
        self._service, self._quota, self._describe = service, quota, describe
        self.refused: dict[str, str] = {}
        """The reason for each name that gets no estimator."""

    async def matching(self, names: Sequence[str]) -> dict[str, Choice]:
        templates = await self._service.templates.matching(names)
        admitted = await self._quota.admit([name for name in names if name not in templates])
        choose = partial(self._choose, names, templates, admitted)
        return await self._service.engine.threads.run(_EFFORT_OF_A_CHOICE * len(names), choose)

    def _choose(self, names: Sequence[str], templates: Mapping[str, Template], admitted: set[str]) -> dict[str, Choice]:
        described, choices = self._describe(), {}
        for name in names:
            (series, role), template = described[name], templates.get(name)
            if template is None and name not in admitted:
                self.refused[name] = NO_ROOM if self._quota.limit else NO_TEMPLATE
                continue
            metadata = (template or _automatic(role is Role.DISTRIBUTION)).metadata
            try:
                choices[name] = Choice(model_for(template, role), replace(metadata, tags=metadata.tags | series.tags()))
            except BadSpecification:
                self.refused[name] = _UNFIT
        return choices
