FROM python:3.11-slim AS build
# PyTorch's own index has the CPU build; PyPI's Linux wheels bring several GB of CUDA. Set it empty to use PyPI's.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN python -m venv /opt/paretoboard
WORKDIR /source
COPY constraints.txt .
RUN /opt/paretoboard/bin/pip install --no-cache-dir --constraint constraints.txt ${TORCH_INDEX:+--index-url $TORCH_INDEX} torch
COPY pyproject.toml README.md ./
COPY backend backend
COPY frontend frontend
COPY migrations migrations
RUN /opt/paretoboard/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/paretoboard /opt/paretoboard
RUN useradd --create-home --uid 10001 paretoboard && install -d -o paretoboard /data
USER paretoboard
ENV PATH=/opt/paretoboard/bin:$PATH PARETOBOARD_DATA_DIR=/data PYTHONUNBUFFERED=1
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/api/health')"]
ENTRYPOINT ["paretoboard"]
# Not loopback, so the server asks for a token: PARETOBOARD_TOKEN, or one that it makes up and prints.
CMD ["serve", "--host", "0.0.0.0"]
