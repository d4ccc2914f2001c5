# From the project's root:
#   docker build -f deploy/Dockerfile -t lsm-cloud:0.1.0 .
#   docker build -f deploy/Dockerfile -t lsm-cloud-notebook:0.1.0 --build-arg EXTRA=jupyterlab .
FROM python:3.12-slim

# rasterio's wheel links against the system's expat. The fonts print names in any script.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 fonts-noto-core fonts-noto-cjk \
    && rm -rf /var/lib/apt/lists/*

# Further packages, such as a notebook server or another fsspec filesystem.
ARG EXTRA=""
COPY pyproject.toml requirements.txt README.md /source/
COPY lsm_cloud /source/lsm_cloud
RUN pip install --no-cache-dir --constraint /source/requirements.txt /source $EXTRA
COPY deploy/hyp3_pairs.py /opt/

# The demo compiles the kernels that most studies need, so that no pod has to.
COPY deploy/entrypoint.sh /opt/lsm/
RUN NUMBA_CACHE_DIR=/opt/lsm/kernels sh /opt/lsm/entrypoint.sh lsm demo /tmp/demo && rm -r /tmp/demo

# The root filesystem may be read-only, so caches go to /tmp.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /tmp
ENTRYPOINT ["sh", "/opt/lsm/entrypoint.sh"]
CMD ["lsm", "--help"]
