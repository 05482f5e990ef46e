FROM python:3.12-slim

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --create-home --uid 10001 pagetrail
USER 10001
WORKDIR /home/pagetrail

# These compile every kernel into this folder, so that a new container need not.
ENV NUMBA_CACHE_DIR=/home/pagetrail/kernels
RUN pagetrail demo > /dev/null \
    && echo '::1 - u [01/Jan/2026:00:00:00 +0000] "GET /" 200 0' | pagetrail export hits --file - > /dev/null

ENTRYPOINT ["pagetrail"]
CMD ["worker"]
