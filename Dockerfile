FROM python:3.11-slim

WORKDIR /src
COPY pyproject.toml README.md ./
COPY app app
COPY bayesd bayesd
COPY estimators estimators
RUN pip install --no-cache-dir '.[kafka,mqtt]' \
    && useradd --system --uid 10001 bayesd \
    && install --directory --owner bayesd /data

USER bayesd
WORKDIR /data
ENV XDG_STATE_HOME=/data/state XDG_CACHE_HOME=/data/cache
# A new volume starts with this machine code. On another sort of CPU it is compiled once more, and the volume keeps it.
RUN python -m estimators.series.compiled
VOLUME /data
# Listening beyond loopback, as a container must, needs BAYESD_TOKEN.
ENV BAYESD_HOST=0.0.0.0 BAYESD_PORT=8000 BAYESD_STORE=sqlite:////data/bayesd.db
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['BAYESD_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["bayesd"]
CMD ["serve"]
