"""OpenTelemetry's metrics against a running service."""

import numpy as np
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, PeriodicExportingMetricReader
from opentelemetry.sdk.metrics.view import ExponentialBucketHistogramAggregation, View
from opentelemetry.sdk.resources import Resource

from tests.protocols.bodies import DELTA, metric, otlp, point
from tests.protocols.support import count_and_mean, dropped, events_and_seconds, export, summary, template
from tests.support import Remote, fresh, ok


@pytest.mark.parametrize("temporality", [AggregationTemporality.CUMULATIVE, AggregationTemporality.DELTA])
def test_the_sdk(service, temporality):
    counts, gauges, timings = (template(service, kind) for kind in ("poisson", "mean", "quantiles"))
    exporter = OTLPMetricExporter(
        f"{service.url}/v1/metrics",
        compression=Compression.Gzip,
        preferred_temporality={Counter: temporality, Histogram: temporality},
    )
    view = View(instrument_name=f"{timings}.fine", aggregation=ExponentialBucketHistogramAggregation())
    resource = Resource.create({"service.name": "shop", "process.pid": 7})
    provider = MeterProvider([PeriodicExportingMetricReader(exporter, 600_000)], resource, views=[view])
    meter, rng, sent = provider.get_meter("tests"), np.random.default_rng(1), []
    histograms = [meter.create_histogram(f"{timings}.{sort}") for sort in ("coarse", "fine")]
    counter, level = meter.create_counter(counts), meter.create_up_down_counter(f"{gauges}.level")
    # The widening range makes the SDK lower its scale.
    for spread in (0.1, 0.5, 1.5):
        for value in rng.lognormal(4, spread, 700).tolist():
            sent.append(value)
            for histogram in histograms:
                histogram.record(value)
        counter.add(5, {"route": "/cart"})
        level.add(-2)
        provider.force_flush()
    provider.shutdown()

    assert events_and_seconds(service, f"{counts};route=~2Fcart;service.name=shop")[0] == 15
    assert summary(service, f"{gauges}.level;service.name=shop")["last"]["value"] == -6
    truth = np.quantile(sent, [0.5, 0.9, 0.95, 0.99])
    for sort, tolerance in (("coarse", 0.3), ("fine", 0.04)):
        found = summary(service, f"{timings}.{sort};service.name=shop")
        quantiles = found["estimates"]["quantiles"]
        assert found["total_weight"] == 2100 and quantiles["value"] == pytest.approx(truth, rel=tolerance)
        assert (quantiles["lower"] <= truth).all() and (truth <= quantiles["upper"]).all()
        if sort == "coarse":
            assert (quantiles["lower"][0], quantiles["upper"][0]) == (50, 75)


def send_totals(service, name, *points, form="protobuf", resource=None):
    for time, start, total in points:
        document = otlp(metric(name, "sum", [point(time, start, asInt=str(total))]), resource=resource)
        assert export(service, document, form) == {}


@pytest.mark.parametrize("form", ["protobuf", "json"])
@pytest.mark.parametrize(
    ("points", "expected"),
    [
        ([(60, 0, 10), (120, 0, 25), (120, 0, 25), (60, 0, 10)], (25, 120)),
        ([(1000, 0, 500), (1060, 0, 507)], (7, 60)),
        ([(60, 60, 500), (120, 60, 507)], (7, 60)),
        ([(60, None, 500), (120, None, 507), (180, None, 2)], (9, 120)),
        ([(60, 0, 10), (130, 70, 12)], (22, 120)),
        ([(60, 0, 10), (1000, 70, 12)], (22, 990)),
        ([(60, 0, 10), (200, 140, 3), (120, 0, 15), (200, 140, 3)], (18, 180)),
        ([(60, 0, 1), (9000, 8940, 2), (60, 0, 1)], (3, 120)),
    ],
    ids=["young", "old", "no span", "no start", "restart", "restart long ago", "late before a restart", "forgotten"],
)
def test_start_times(sqlite_service, form, points, expected):
    name = template(sqlite_service, "poisson")
    send_totals(sqlite_service, name, *points, form=form)
    assert events_and_seconds(sqlite_service, name) == expected


def test_totals_are_followed_for_each_resource_and_move_with_an_export(service):
    name, pods = template(service, "poisson"), [{"service.name": "shop", "k8s.pod.name": pod} for pod in "ab"]
    url = f"/v1/estimators/{name};service.name=shop"
    for step in range(3):
        for pod, first in zip(pods, (100, 9000), strict=True):
            send_totals(service, name, (1000 + 60 * step, 0, first + 6 * step), resource=pod)
        state = ok(service.http.get(f"{url}/state"))
        service.http.delete(url).raise_for_status()
        ok(service.http.put(f"{url}/state", json=state))
    assert events_and_seconds(service, f"{name};service.name=shop") == (24, 240)


def test_gauges_of_two_resources_at_one_time_both_count_once(service):
    name = template(service, "mean")
    for pod, value in [("a", 1.0), ("b", 3.0)] * 2:
        export(service, otlp(metric(name, "gauge", [point(5, asDouble=value)]), resource={"pod": pod}))
    assert count_and_mean(service, name) == (2, 2)


@pytest.mark.parametrize("made_by", ["template", "hand"])
def test_deltas_count_once_in_any_order_even_into_a_cumulative_definition(service, made_by):
    name = template(service, "mean", cumulative=True)
    if made_by == "hand":
        Remote(service, "mean", name, cumulative=True)
    for step in (1, 0, 2, 1, 0):
        export(service, otlp(metric(name, "sum", [point(10 * step + 10, 10 * step, asDouble=20.0 * step)], DELTA)))
    assert count_and_mean(service, name) == (3, 2)


def test_a_histogram_gives_other_kinds_its_exact_mean(sqlite_service):
    name = template(sqlite_service, "mean")
    for time, counts, total in [(60, [2, 1, 0], 26), (120, [2, 3, 1], 1000), (120, [2, 3, 1], 1000)]:
        sent = point(time, 0, bucketCounts=counts, explicitBounds=[10, 100], count=sum(counts), sum=total)
        export(sqlite_service, otlp(metric(name, "histogram", [sent])))
    found = summary(sqlite_service, name)
    assert (found["total_weight"], found["estimates"]["mean"]["value"]) == (6, pytest.approx(1000 / 6))


@pytest.mark.parametrize("form", ["protobuf", "json"])
def test_what_is_left_out_is_a_partial_success(sqlite_service, form):
    prefix = template(sqlite_service, "mean")
    gauges = [point(1, asInt="4"), point(2, asInt="9", flags=1), {"asInt": "9"}, point(3, asDouble="NaN")]
    document = otlp(
        metric(prefix, "gauge", gauges),
        metric(f"{prefix}.summary", "summary", [point(1), point(2)]),
        metric(f"{prefix}.uneven", "histogram", [point(1, 0, bucketCounts=[1], explicitBounds=[1, 2])]),
    )
    reply = export(sqlite_service, document, form)["partialSuccess"]
    assert reply["rejectedDataPoints"] == "5" and "summaries" in reply["errorMessage"]
    assert count_and_mean(sqlite_service, prefix) == (1, 4)
    assert sum(dropped(sqlite_service, prefix).values()) == 5


def test_refusals_are_a_status_in_the_requests_type(sqlite_service):
    def post(media_type, body):
        return sqlite_service.http.post("/v1/metrics", content=body, headers={"content-type": media_type})

    assert [post(sort, b"").status_code for sort in ("application/x-protobuf", "text/csv")] == [200, 415]
    as_protobuf, as_json = post("application/x-protobuf", b"\x0a\x7f"), post("application/json; charset=utf-8", b"[")
    assert (as_protobuf.status_code, Status.FromString(as_protobuf.content).code) == (400, 3)
    assert (as_json.status_code, as_json.json()["code"]) == (400, 3)


def test_an_estimator_of_vectors_refuses_only_its_own_series(sqlite_service):
    vectors, numbers = fresh(), template(sqlite_service, "mean")
    Remote(sqlite_service, "multivariate_gaussian", vectors).feed([[1, 2]])
    document = otlp(*(metric(name, "sum", [point(10, 0, asInt="30")]) for name in (vectors, numbers)))
    assert export(sqlite_service, document)["partialSuccess"]["rejectedDataPoints"] == "1"
    assert count_and_mean(sqlite_service, numbers) == (1, 3)


def test_totals_count_once_as_streams_take_turns_with_the_log(service):
    """Runs of one stream's points are appended, and any other point takes a commit of its own."""
    name, rng = template(service, "poisson"), np.random.default_rng(2)
    totals, starts, sent, events, pod = {"a": 0, "b": 0}, {"a": 0, "b": 0}, [], 0, "a"
    for time in range(1, 140):
        pod = pod if rng.random() < 0.85 else rng.choice(["a", "b"]).item()
        if rng.random() < 0.05:
            totals[pod], starts[pod] = 0, time - 0.5
        rise = int(rng.integers(20))
        totals[pod], events = totals[pod] + rise, events + rise
        sent.append(((time, starts[pod], totals[pod]), {"pod": pod}))
        for each, resource in [sent[-1], sent[rng.integers(len(sent))]][: 1 + (rng.random() < 0.2)]:
            send_totals(service, name, each, resource=resource)
    assert events_and_seconds(service, name)[0] == events

    ok(service.http.patch(f"/v1/estimators/{name}", json={"cumulative": False}))
    send_totals(service, name, *[(200 + k, starts[pod], totals[pod] + 3 * k) for k in range(2)], resource={"pod": pod})
    assert events_and_seconds(service, name)[0] == events + 3


def test_a_rise_that_its_kind_refuses_never_reaches_the_log(sqlite_service):
    name = template(sqlite_service, "poisson")
    for step, total in enumerate([0.5, 1.5, 2.5, 4.0, 6.0]):
        reply = export(sqlite_service, otlp(metric(name, "sum", [point(1000 + step, 0, asDouble=total)])))
        assert bool(reply) == (total == 4)
    assert events_and_seconds(sqlite_service, name) == (4, 3)
