# From the top of the checkout:
#   docker build -f cluster/Dockerfile -t vad:0.1.0-cpu .
#   docker build -f cluster/Dockerfile -t vad:0.1.0-cuda --build-arg TORCH_INDEX=https://pypi.org/simple .
# PyPI's torch brings its own CUDA libraries, so the node needs only NVIDIA's driver.
FROM python:3.11-slim-bookworm

# KubeRay's probes use wget, and Ray's launcher rsync.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends rsync wget \
    && rm -rf /var/lib/apt/lists/*

ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --index-url "$TORCH_INDEX" torch==2.14.1 torchvision==0.29.1

WORKDIR /app
COPY pyproject.toml README.md LICENSE ./
COPY configs configs
COPY jobs jobs
COPY vad vad
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[cluster]" \
    && rm -r vad configs \
    && useradd --create-home --uid 1000 ray

USER 1000
ENV RAY_USAGE_STATS_ENABLED=0 NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
# The default model is part of the image, so that a new node downloads nothing.
RUN python -c "from vad.recipe import load_recipe; load_recipe().encoder.fetch()"
