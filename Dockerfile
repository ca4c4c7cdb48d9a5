ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# Such as "[postgres,dask]".
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY service service
RUN python3 -m venv /opt/lowdim \
    && /opt/lowdim/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS}" \
    && /opt/lowdim/bin/pip uninstall --yes pip

FROM ${BASE}
RUN useradd --uid 10001 --no-create-home --home-dir /data lowdim && install -d -o lowdim -m 700 /data
COPY --from=build /opt/lowdim /opt/lowdim
ENV PATH=/opt/lowdim/bin:$PATH LOWDIM_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
# Listening this widely with no LOWDIM_API_KEYS, it makes a key, keeps it in /data and prints it.
CMD ["lowdim", "serve", "--host", "0.0.0.0"]
