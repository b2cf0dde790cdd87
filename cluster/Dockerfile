# From the repository's root:
#   docker build -f cluster/Dockerfile -t ddray:cpu .
#   docker build -f cluster/Dockerfile -t ddray:gpu --build-arg EXTRAS=gpu .
FROM python:3.14-slim

# Ray's launcher needs ssh and rsync, KubeRay's probes need wget, and right-to-left captions need FriBiDi.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libfribidi0 openssh-client procps rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 ray

WORKDIR /opt/ddray
COPY pyproject.toml constraints.txt README.md ./
COPY ddray ddray
# Any of gpu and openpose, with commas. They share CUDA 13's Python packages. The driver is the host's: 580 or later.
ARG EXTRAS=""
# The launcher's autoscaler needs boto3, in the version that fits s3fs, so the two are resolved together.
RUN pip install --no-cache-dir --only-binary :all: --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}" boto3
COPY jobs jobs

ENV HOME=/home/ray \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0
USER 1000
WORKDIR /home/ray
CMD ["ddray", "--help"]
