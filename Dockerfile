FROM python:3.13-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/sparkx \
    && /opt/sparkx/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.13-slim-bookworm
# The fonts draw the page images of PDFs that do not embed their Chinese fonts, and the labels of charts.
# bubblewrap is the sandbox; docs/sandbox.md says what it needs from the container.
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home sparkx \
    && install -d -o sparkx -g sparkx -m 0700 /data
COPY --from=build /opt/sparkx /opt/sparkx

# The data folder and every cache of models lie in the one volume.
ENV PATH=/opt/sparkx/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    SPARKX_HOME=/data/home \
    SPARKX_HOST=0.0.0.0 \
    XDG_CACHE_HOME=/data/cache
USER sparkx
WORKDIR /data
VOLUME /data
EXPOSE 8189

# The first start downloads a model. http.client, unlike urllib, ignores a proxy set for that download.
HEALTHCHECK --interval=30s --timeout=10s --start-period=10m \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('SPARKX_PORT') or 8189), timeout=5); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]

ENTRYPOINT ["sparkx"]
CMD ["serve"]
