FROM python:3.14-slim

# OpenCV needs libgl1 and libglib2.0-0.
COPY packages.txt /tmp/
RUN apt-get update && xargs -a /tmp/packages.txt apt-get install -y --no-install-recommends && rm -rf /var/lib/apt/lists/*

RUN useradd --create-home --uid 1000 user
USER 1000
ENV HOME=/home/user PATH=/home/user/.local/bin:$PATH PYTHONUNBUFFERED=1 GRADIO_SERVER_NAME=0.0.0.0 GRADIO_SERVER_PORT=7860
WORKDIR /home/user/app

# PyTorch for the CPU is some gigabytes smaller. For a GPU, build with --build-arg TORCH_INDEX=
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
COPY --chown=1000:1000 requirements.txt .
RUN pip install --user --no-cache-dir ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch && pip install --user --no-cache-dir -r requirements.txt

COPY --chown=1000:1000 app.py ./
COPY --chown=1000:1000 rafswap rafswap

EXPOSE 7860
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:7860/config', timeout=10)"]
CMD ["python", "app.py"]
