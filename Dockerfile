FROM python:3.11-slim-bookworm AS build

# Add `voice` for embedded speech. It brings Piper, which is under the GPL.
ARG EXTRAS=postgres,anthropic
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN --mount=type=cache,target=/root/.cache/pip \
    python -m venv /opt/fondly \
    && /opt/fondly/bin/pip install --constraint constraints.txt ".[${EXTRAS}]"


FROM python:3.11-slim-bookworm

# The embedded chat model needs libgomp.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home fondly \
    && install --directory --owner fondly --group fondly --mode 700 /data /models
COPY --from=build /opt/fondly /opt/fondly
ENV PATH=/opt/fondly/bin:$PATH \
    FONDLY_DATA_DIR=/data \
    FONDLY_CACHE_DIR=/models/fondly \
    HF_HOME=/models/huggingface \
    OLLAMA_HOST=http://host.docker.internal:11434 \
    PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
VOLUME ["/data", "/models"]
EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=5s --start-period=2m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8420); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["fondly", "serve", "--host", "0.0.0.0"]
