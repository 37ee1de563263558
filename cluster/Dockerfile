# From the top of the checkout:
#   docker build -f cluster/Dockerfile -t vad:0.1.0-cpu .
#   docker build -f cluster/Dockerfile -t vad:0.1.0-cuda --build-arg TORCH_INDEX=https://pypi.org/simple .
# PyPI's torch brings its own CUDA libraries, so the node needs only NVIDIA's driver.
FROM python:3.11-slim-bookworm

# KubeRay's probes use wget, and Ray's launcher sets up workers from the head with ssh and rsync.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY requirements.lock ./
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# Their dependencies come with vad's, since this index may lack the locked versions.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --no-deps --index-url "$TORCH_INDEX" -c requirements.lock torch torchvision

COPY pyproject.toml README.md LICENSE ./
COPY configs configs
COPY jobs jobs
COPY vad vad
# hadolint ignore=DL3013
RUN pip install --no-cache-dir -c requirements.lock ".[cluster]" \
    && rm -r vad configs \
    && useradd --create-home --uid 1000 ray

USER 1000
# Ray's launcher reads HOME from the image to place its mounts, and would otherwise take /root.
ENV HOME=/home/ray
ENV RAY_USAGE_STATS_ENABLED=0 NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
# The default models are part of the image, so that a new node downloads and converts nothing.
RUN python -c "from vad.recipe import load_recipe; load_recipe().encoder.fetch()" \
    && python -c "from vad.objects.model import ObjectModel; ObjectModel().prepare(print)"
