# Your hermes image with the guard in it. Build it from the root of the checkout.
ARG HERMES_IMAGE

FROM python:3.11-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /src
COPY . .
RUN uv build --wheel --out-dir /build && cp "$(command -v uv)" /build/

# It keeps the base image's user and entry point. That starts as root, and runs hermes as 10000.
FROM ${HERMES_IMAGE}
ARG HERMES_VENV=/opt/hermes/.venv
# hermes's environment has no pip. What it holds already, such as its pinned honcho-ai, stays.
RUN --mount=from=build,source=/build,target=/build \
    /build/uv pip install --no-config --no-cache --compile-bytecode --python "$HERMES_VENV" /build/*.whl \
    && "$HERMES_VENV/bin/python" -m guard install --step image
