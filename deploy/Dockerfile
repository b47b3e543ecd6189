# The console, the keeper and the broker. Build it from the root of the checkout.
FROM python:3.11-slim-bookworm AS build
ENV UV_PROJECT_ENVIRONMENT=/opt/peerwall UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
RUN pip install --no-cache-dir uv==0.13.15
WORKDIR /src
COPY . .
RUN uv sync --frozen --no-dev --extra console --no-editable

FROM python:3.11-slim-bookworm
RUN useradd --uid 18001 --user-group --no-create-home --home-dir /var/lib/peerwall peerwall
COPY --from=build /opt/peerwall /opt/peerwall
ENV PATH=/opt/peerwall/bin:$PATH PYTHONUNBUFFERED=1
USER 18001:18001
CMD ["peerwall", "--help"]
