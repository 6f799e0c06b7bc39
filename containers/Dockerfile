# One image per dependency set: docker build --build-arg SET=call|train|blindspots|report -f containers/Dockerfile .
ARG BASE=debian:bookworm-slim

# Nextflow's tracing needs ps.
FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 procps \
    && rm -rf /var/lib/apt/lists/*
# Kernels are compiled for any x86-64-v3 (AVX2) processor, so that their cache fits every host.
ENV PATH=/opt/somacall/bin:$PATH LANG=C.UTF-8 MPLCONFIGDIR=/tmp/matplotlib \
    NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=+avx2

FROM python AS installer
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv ca-certificates \
    && python3 -m venv /opt/installer \
    && python3 -m venv --without-pip /opt/somacall
COPY containers/install.sh /opt/installer/

# Every set holds the calling set at the same versions, so the kernels are compiled once.
FROM installer AS calling
COPY containers/call.txt /tmp/
RUN /opt/installer/install.sh -r /tmp/call.txt

FROM calling AS package
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN /opt/installer/install.sh --target /package /source && PYTHONPATH=/package /package/bin/somacall warm

FROM calling AS dependencies
ARG SET=call
COPY containers/${SET}.txt /tmp/
RUN /opt/installer/install.sh -r /tmp/${SET}.txt

FROM python
COPY --from=dependencies /opt/somacall /opt/somacall
COPY --from=package /package /opt/somacall/lib/python3.11/site-packages
COPY --from=package /package/bin/somacall /opt/somacall/bin/
# Google Batch mounts the GPU's driver at /usr/local/nvidia. AWS lends it only to an image that names these capabilities.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 NVIDIA_DRIVER_CAPABILITIES=utility,compute
RUN useradd --create-home --uid 1000 somacall
USER somacall
WORKDIR /home/somacall
CMD ["somacall", "--help"]
