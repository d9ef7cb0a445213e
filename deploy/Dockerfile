# From the repository's root: docker build -f deploy/Dockerfile -t pricepilot .
FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/pricepilot \
    && /opt/pricepilot/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[postgres,dask]"

FROM python:3.11-slim
COPY --from=build /opt/pricepilot /opt/pricepilot
RUN useradd --system --uid 8750 --create-home --home-dir /var/lib/pricepilot pricepilot
USER pricepilot
WORKDIR /var/lib/pricepilot
ENV PATH=/opt/pricepilot/bin:$PATH PRICEPILOT_SERVER__HOST=0.0.0.0
# Settings, keys, the drop folder and, unless PRICEPILOT_STORE_URL is set, the store.
VOLUME /var/lib/pricepilot
EXPOSE 8750
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8750/healthz')"]
CMD ["sh", "-c", "pricepilot init && exec pricepilot run"]
