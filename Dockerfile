# One image for every service of docker-compose.yml.
FROM python:3.11-slim-bookworm

ARG EXTRAS=postgres,vision,anthropic
# On Linux pip's usual build of torch brings gigabytes of CUDA libraries. Name an index of CPU builds to leave them out.
ARG PIP_EXTRA_INDEX_URL=

COPY . /tmp/source
RUN pip install --no-cache-dir --constraint /tmp/source/constraints.txt "/tmp/source[${EXTRAS}]" \
    && rm -r /tmp/source \
    && useradd --create-home --uid 10001 covey \
    && install --directory --owner covey /home/covey/models /srv/covey /srv/covey/agents

USER 10001
# Covey reads covey.toml from the folder that it runs in.
WORKDIR /srv/covey
ENV HF_HOME=/home/covey/models PYTHONUNBUFFERED=1

EXPOSE 8000
CMD ["covey", "router", "--host", "0.0.0.0"]
