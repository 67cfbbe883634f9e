# Flower and the apps' libraries. The apps themselves reach the nodes from the SuperLink.
# The build context is this folder, or the one that `make wheels` fills.
ARG BASE_IMAGE=python:3.14-slim

FROM ${BASE_IMAGE} AS libraries
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/venv/bin:$PATH
RUN python -m venv /opt/venv
WORKDIR /context
COPY requirements.txt *.whl ./
ARG TORCH="torch torchvision"
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN if ls ./*.whl >/dev/null 2>&1; then \
        pip install --no-index --find-links . --requirement requirements.txt torch*.whl; \
    else \
        pip install --no-deps --index-url "$TORCH_INDEX" $TORCH && \
        pip install --requirement requirements.txt $TORCH; \
    fi

FROM ${BASE_IMAGE}
# Flower starts a process for each message. pip has compiled the libraries, but the official
# images come without the standard library's bytecode.
RUN python -m compileall -q -x '/(tests?|site-packages)/' \
        "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" && \
    groupadd --gid 49999 flower && \
    useradd --uid 49999 --gid flower --home-dir /tmp flower
COPY --from=libraries /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    FLWR_TELEMETRY_ENABLED=0 \
    FLWR_DISABLE_UPDATE_CHECK=1 \
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION=1
COPY supernode.py /opt/
RUN chmod a+r /opt/supernode.py
USER 49999:49999
