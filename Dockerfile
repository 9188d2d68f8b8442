FROM python:3.11-slim AS build
RUN python -m venv /opt/decisis
WORKDIR /source
COPY . .
RUN /opt/decisis/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --create-home decisis \
    && install -d -o decisis -g decisis -m 700 /var/lib/decisis /var/cache/decisis
COPY --from=build /opt/decisis /opt/decisis
ENV PATH=/opt/decisis/bin:$PATH \
    DECISIS_HOST=0.0.0.0 \
    DECISIS_DATA_DIR=/var/lib/decisis \
    XDG_CACHE_HOME=/var/cache/decisis
USER 10001
WORKDIR /home/decisis
EXPOSE 8470 47821
HEALTHCHECK --interval=10s --timeout=10s --start-period=60s CMD ["python", "-m", "decisis.api.server.probe"]
ENTRYPOINT ["decisis"]
CMD ["serve"]
