# Kernels are compiled for a level of processor, and not for the machine that builds, so that they hold on any node.
FROM python:3.12-slim AS for-amd64
ENV NUMBA_CPU_NAME=x86-64-v3
FROM python:3.12-slim AS for-arm64
ENV NUMBA_CPU_NAME=generic

FROM for-${TARGETARCH}
ENV NUMBA_CPU_FEATURES=""
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && /source/scripts/compile_kernels.sh /opt/kernels \
    && useradd --uid 10001 --home-dir /site --create-home pagetrail

# Only /tmp must be writable. Numba reads no cache that it cannot write to, so the kernels are copied there.
ENV NUMBA_CACHE_DIR=/tmp/kernels
USER 10001
WORKDIR /site
ENTRYPOINT ["sh", "-c", "cp -r /opt/kernels /tmp/ && exec pagetrail \"$@\"", "pagetrail"]
CMD ["worker"]
