FROM python:3.12-slim-bookworm
COPY requirements.txt server.py /embedder/
RUN pip install --no-cache-dir --requirement /embedder/requirements.txt \
    && install --directory --owner 65532 --group 65532 /models
USER 65532:65532
ENV HF_HOME=/models
ENTRYPOINT ["python", "/embedder/server.py"]
