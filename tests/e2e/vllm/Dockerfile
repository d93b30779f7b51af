# vLLM on a CPU, for the tests alone. Jobs use the makers' own image, which needs a GPU.
ARG BASE
FROM ${BASE} AS vllm
RUN apt-get update && apt-get install --yes --no-install-recommends libnuma1
COPY tests/e2e/vllm/requirements.txt /opt/
# The command looks up its version under the makers' name for the package.
RUN python -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --no-compile --no-deps -r /opt/requirements.txt \
    && cd /opt/venv/lib/*/site-packages \
    && mkdir vllm-0.32.0+cpu.dist-info \
    && printf 'Name: vllm\nVersion: 0.32.0+cpu\n' >vllm-0.32.0+cpu.dist-info/METADATA
# Most of the Python is never imported, so it is compiled on first use, onto the volume for the next pod.
# There is no C++ compiler for torch.
ENV PATH=/opt/venv/bin:$PATH PYTHONPYCACHEPREFIX=/data/cache/pycache TORCH_COMPILE_DISABLE=1 \
    VLLM_CPU_KVCACHE_SPACE=1 VLLM_CPU_OMP_THREADS_BIND=nobind VLLM_HOST_IP=127.0.0.1 OMP_NUM_THREADS=1
